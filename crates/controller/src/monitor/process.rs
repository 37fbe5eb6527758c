//! The series that every Prometheus client has for its process. Most need Linux's `/proc`.

use std::{fmt, fs};

use jiff::Timestamp;
use rustix::process::{Resource, getrlimit};
use rustix::time::{ClockId, clock_gettime};

use super::page::Page;

pub fn write(page: &mut Page, started: Timestamp) -> fmt::Result {
    page.gauge("process_start_time_seconds", "When the process started, in Unix time.", started.as_second())?;
    let used = clock_gettime(ClockId::ProcessCPUTime);
    let used = used.tv_sec as f64 + used.tv_nsec as f64 / 1e9;
    page.counters("process_cpu_seconds_total", "CPU time used, without that of children.", [([("", ""); 0], used)])?;
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let open = fs::read_dir("/proc/self/fd").ok().map(|files| files.count() as u64);
    for (name, help, value) in [
        ("process_resident_memory_bytes", "Memory in use.", bytes(&status, "VmRSS:")),
        ("process_virtual_memory_bytes", "Address space in use.", bytes(&status, "VmSize:")),
        ("process_open_fds", "Open file descriptors.", open),
        ("process_max_fds", "The limit on open file descriptors.", getrlimit(Resource::Nofile).current),
    ] {
        value.map_or(Ok(()), |value| page.gauge(name, help, value))?;
    }
    Ok(())
}

fn bytes(status: &str, field: &str) -> Option<u64> {
    let value = status.lines().find_map(|line| line.strip_prefix(field))?;
    value.trim().strip_suffix(" kB")?.parse::<u64>().ok()?.checked_mul(1024)
}
