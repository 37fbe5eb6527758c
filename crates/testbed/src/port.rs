//! Ports for programs that must be told where to listen.

use std::hash::{BuildHasher, RandomState};
use std::net::{Ipv4Addr, TcpStream};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU16, Ordering};

use anyhow::{Context, Result};

// Below the range that the kernel draws from, where any outgoing connection could take the port before the program
// binds it, or while the program restarts.
const FIRST: u16 = 20_000;
const COUNT: u16 = 12_000;

/// Starts at random so that test processes running side by side keep apart.
static NEXT: LazyLock<AtomicU16> =
    LazyLock::new(|| AtomicU16::new((RandomState::new().hash_one(()) % u64::from(COUNT)) as u16));

pub(crate) fn free_port() -> Result<u16> {
    (0..COUNT)
        .map(|_| FIRST + NEXT.fetch_add(1, Ordering::Relaxed) % COUNT)
        .find(|port| !is_listening(*port))
        .context("no port is free on loopback")
}

/// Connects rather than binds: a probe's listener could live on in a child that another thread is just starting.
pub(crate) fn is_listening(port: u16) -> bool {
    TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok()
}
