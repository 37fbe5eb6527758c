//! What apps refer to: projects, repositories and clusters. All are read live, so that a command sees the one before.

mod cluster;
mod probe;
mod project;
mod repository;
mod store;

pub use self::project::lookup as lookup_project;
use crate::rpc::Method;

pub fn methods() -> Vec<Method> {
    [project::methods(), repository::methods(), cluster::methods()].concat()
}
