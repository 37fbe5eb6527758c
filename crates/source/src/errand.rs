//! One request to a service that is no repository, such as an identity provider or a Git host's API.

use std::sync::Arc;

use ureq::http::Method;

use crate::url::{Remote, host};
use crate::web::{Request, Response, SMALL_MIB};
use crate::{Error, Trust};

/// Not `Debug`, so that it cannot be logged.
#[derive(Clone, Default)]
pub struct Errand {
    pub url: String,
    /// The whole header. It goes to the scheme, host and port of `url` only.
    pub authorization: Option<String>,
    /// URL-encoded. With it the request is a POST, which follows no redirect.
    pub form: Option<String>,
    /// PEM certificates to trust beside the system's.
    pub authorities: String,
    /// Believes any certificate.
    pub insecure: bool,
}

impl Errand {
    /// Asks for JSON. Any status is an answer, but only a success has a body.
    pub async fn send(self) -> Result<Response, Error> {
        let mut remote = Remote::parse(self.url.split('?').next().unwrap_or_default())?;
        remote.login.insecure = self.insecure;
        remote.trust =
            Arc::new(Trust { authorities: [(host(&self.url), self.authorities)].into(), ..Trust::default() });
        let method = if self.form.is_some() { Method::POST } else { Method::GET };
        let plain = Request::get(self.url, self.authorization, SMALL_MIB);
        Request { method, form: self.form, accept: "application/json", may_compress: true, ..plain }.send(&remote).await
    }
}
