//! ApplicationSets.

use crate::rpc::Method;

pub fn methods() -> Vec<Method> {
    Vec::new()
}
