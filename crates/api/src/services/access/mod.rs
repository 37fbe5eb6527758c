//! Who is calling, and how one becomes somebody.

mod session;
mod settings;

use crate::rpc::Method;

pub fn methods() -> Vec<Method> {
    [session::methods(), settings::methods()].concat()
}
