//! A method is one function from JSON to JSON. gRPC, gRPC-Web and REST are ways to call it.

mod call;
pub mod gate;
pub mod grpc;
pub mod rest;

use std::sync::Arc;

use futures::future::BoxFuture;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryFutureExt};
use serde_json::Value;

pub use self::call::{Backend, Call};
use crate::wire::ApiError;

pub type Reply = Result<Value, ApiError>;
pub type Replies = BoxStream<'static, Reply>;
type Handler = Arc<dyn Fn(Call) -> BoxFuture<'static, Result<Replies, ApiError>> + Send + Sync>;

#[derive(Clone)]
pub struct Method {
    /// As in `version.VersionService/Version`. The `.proto` files give its messages.
    pub name: &'static str,
    pub routes: Vec<Route>,
    /// Whether it answers without a token.
    pub is_open: bool,
    /// Whether unknown keys of a REST body are passed over.
    is_lenient: bool,
    handler: Handler,
}

#[derive(Clone, Copy, Debug)]
pub struct Route {
    pub verb: &'static str,
    /// With `{field}` or `{field.field}` for parts of the request.
    pub path: &'static str,
    /// The field of the request that the body is: `*` for all of it, and empty if the body is not read.
    pub body: &'static str,
}

impl Method {
    pub(crate) fn unary<F>(name: &'static str, answer: fn(Call) -> F) -> Self
    where
        F: Future<Output = Reply> + Send + 'static,
    {
        Self::new(name, Arc::new(move |call| answer(call).map_ok(|reply| stream::iter([Ok(reply)]).boxed()).boxed()))
    }

    /// A stream must [renew](Call::renew) its user as it goes.
    pub(crate) fn streaming<F>(name: &'static str, answer: fn(Call) -> F) -> Self
    where
        F: Future<Output = Result<Replies, ApiError>> + Send + 'static,
    {
        Self::new(name, Arc::new(move |call| answer(call).boxed()))
    }

    fn new(name: &'static str, handler: Handler) -> Self {
        Self { name, routes: Vec::new(), is_open: false, is_lenient: false, handler }
    }

    /// As in `GET /api/v1/projects/{name}`, or `POST /api/v1/projects *` with the [body](Route::body) last.
    pub(crate) fn rest(mut self, route: &'static str) -> Self {
        let mut words = route.split(' ');
        let [verb, path, body] = [(); 3].map(|()| words.next().unwrap_or_default());
        self.routes.push(Route { verb, path, body });
        self
    }

    pub(crate) fn open(self) -> Self {
        Self { is_open: true, ..self }
    }

    pub(crate) fn lenient(self) -> Self {
        Self { is_lenient: true, ..self }
    }
}
