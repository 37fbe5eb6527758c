//! What a method is given.

use std::sync::{Arc, OnceLock};

use axum::http::HeaderMap;
use serde::de::DeserializeOwned;
use serde_json::Value;
use wharf_proto::Message;
use wharf_view::Observatory;

use crate::wire::{ApiError, Code};
use crate::{Sessions, User};

#[derive(Clone)]
pub struct Backend {
    pub view: Observatory,
    pub sessions: Sessions,
}

/// Not `Debug`, since a request may hold a password.
pub struct Call {
    pub view: Observatory,
    pub sessions: Sessions,
    /// [Nobody](User::nobody), if the method is open and there is no good token.
    pub user: User,
    /// Its types have been checked. For a method that takes a stream, a list of messages.
    pub request: Value,
    pub schema: &'static Message,
    pub headers: HeaderMap,
    /// Whether the client speaks protobuf, and so cannot have seen a field that the schema lacks.
    pub is_grpc: bool,
    /// For the `Set-Cookie` header of a REST answer.
    pub cookie: Arc<OnceLock<String>>,
}

impl Call {
    /// Empty if it is not set.
    pub fn text(&self, field: &str) -> &str {
        self.request[field].as_str().unwrap_or_default()
    }

    pub fn flag(&self, field: &str) -> bool {
        self.request[field] == true
    }

    /// The items of a list, or the one value of a field that is none.
    pub fn texts(&self, field: &str) -> Vec<&str> {
        let value = &self.request[field];
        let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        items.iter().filter_map(Value::as_str).filter(|text| !text.is_empty()).collect()
    }

    /// Whether the field is not set, or has this value.
    pub fn allows(&self, field: &str, value: &str) -> bool {
        ["", value].contains(&self.text(field))
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, ApiError> {
        T::deserialize(&self.request)
            .map_err(|_| Code::InvalidArgument.saying("the request has an unknown field, or lacks one that it needs"))
    }

    /// Checks the token again, and takes up the rights that it now has.
    pub async fn renew(&mut self) -> Result<(), ApiError> {
        self.user = self.sessions.identify(&self.headers).await?;
        Ok(())
    }
}
