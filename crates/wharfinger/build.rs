//! Packs the program's relocations where the C library can read them so. Unpacked they are 2 MiB, all of which the
//! loader reads and so makes resident.

use std::env::var;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let is_native =
        ["HOST", "TARGET"].into_iter().all(|name| var(name).is_ok_and(|it| it == "x86_64-unknown-linux-gnu"));
    if is_native && glibc().is_some_and(|version| version >= (2, 36)) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}

fn glibc() -> Option<(u32, u32)> {
    let printed = String::from_utf8(Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?.stdout).ok()?;
    let mut parts = printed.trim().strip_prefix("glibc ")?.split('.');
    Some((parts.next()?.parse().ok()?, parts.next()?.parse().ok()?))
}
