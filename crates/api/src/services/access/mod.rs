//! Who is calling, and how one becomes somebody.

mod session;

use crate::rpc::Method;

pub fn methods() -> Vec<Method> {
    session::methods()
}
