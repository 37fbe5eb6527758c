//! Resource actions.

use crate::rpc::{Call, Reply};
use crate::wire::Code;

pub async fn list(_: Call) -> Reply {
    Err(Code::Unimplemented.saying("this release has no resource actions"))
}

pub async fn run(call: Call) -> Reply {
    list(call).await
}
