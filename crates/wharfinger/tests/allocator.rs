//! The children that run users' scripts limit their mapped data. What the allocator maps in advance would be theirs to
//! fill whatever the limit, or else would leave them no room.
#![cfg(target_os = "linux")]

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

#[test]
fn a_child_maps_little_before_it_needs_it() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_wharf"));
    let mut child =
        command.arg("lua-scripts").env_clear().stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    writeln!(child.stdin.as_mut().unwrap(), "no request").unwrap();
    let mut answer = String::new();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut answer).unwrap();
    let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
    assert!(child.wait().unwrap().success() && answer.contains("malformed"), "{answer}");

    let data = status.lines().find_map(|line| line.strip_prefix("VmData:")).unwrap();
    let kib: u64 = data.trim_end_matches("kB").trim().parse().unwrap();
    assert!(kib < 96 << 10, "{kib} KiB are mapped");
}
