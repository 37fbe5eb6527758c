//! What apps refer to: projects, repositories and clusters.

use crate::rpc::Method;

pub fn methods() -> Vec<Method> {
    Vec::new()
}
