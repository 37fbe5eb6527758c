//! The limits that a child puts on its own process, for good.

use std::io;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Threads' stacks count toward `memory`.
pub fn confine(memory: u64) -> io::Result<()> {
    // A core file would hold the documents.
    lower(Resource::Core, 0)?;
    // Only Linux counts mapped memory as data, and macOS refuses a limit this low.
    if cfg!(target_os = "linux") { lower(Resource::Data, memory) } else { Ok(()) }
}

pub fn lower(resource: Resource, limit: u64) -> io::Result<()> {
    let limit = Some(getrlimit(resource).maximum.map_or(limit, |maximum| maximum.min(limit)));
    Ok(setrlimit(resource, Rlimit { current: limit, maximum: limit })?)
}
