//! What apps refer to: projects, repositories and clusters. All are read live, so that a command sees the one before.

mod project;

use crate::rpc::Method;

pub fn methods() -> Vec<Method> {
    project::methods()
}
