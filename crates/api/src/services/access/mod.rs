//! Who is calling, and how one becomes somebody.

mod account;
mod session;
mod settings;

use crate::rpc::Method;

pub fn methods() -> Vec<Method> {
    [account::methods(), session::methods(), settings::methods()].concat()
}
