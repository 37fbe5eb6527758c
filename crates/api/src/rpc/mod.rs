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
use crate::wire::{ApiError, LARGEST_BODY_MIB};

const LARGEST_UPLOAD_MIB: usize = 32;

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
    /// Of a gRPC request.
    most_mib: usize,
    handler: Handler,
}

#[derive(Clone, Copy, Debug)]
pub struct Route {
    pub verb: &'static str,
    /// With `{field}` or `{field.field}` for parts of the request.
    pub path: &'static str,
    /// The field of the request that the body is: `*` for all of it, and empty if it needs none.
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
        Self { name, routes: Vec::new(), is_open: false, is_lenient: false, most_mib: LARGEST_BODY_MIB, handler }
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

    /// Its request holds files, or several states of an app's objects.
    pub(crate) fn bulky(self) -> Self {
        Self { most_mib: LARGEST_UPLOAD_MIB, ..self }
    }

    pub(crate) fn lenient(self) -> Self {
        Self { is_lenient: true, ..self }
    }
}
