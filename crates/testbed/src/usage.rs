//! What a process has spent, as Linux tells it.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result};

/// The unit of CPU time in `/proc`.
const TICK: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Usage {
    /// With that of the children that have ended.
    pub cpu: Duration,
    pub resident_kib: u32,
    pub peak_kib: u32,
}

impl Usage {
    pub(crate) fn of(process: impl std::fmt::Display) -> Result<Self> {
        let read = |name: &str| fs::read_to_string(format!("/proc/{process}/{name}")).context("cannot read /proc");
        Self::read(&read("stat")?, &read("status")?).context("/proc has another form than Linux gives it")
    }

    fn read(stat: &str, status: &str) -> Option<Self> {
        let ticks = stat.rsplit_once(") ")?.1.split(' ').skip(11).take(4).map(|ticks| ticks.parse::<u32>().ok());
        let kib = |name: &str| status.split_once(name)?.1.split_whitespace().next()?.parse().ok();
        Some(Self { cpu: TICK * ticks.sum::<Option<u32>>()?, resident_kib: kib("VmRSS:")?, peak_kib: kib("VmHWM:")? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn children_count_and_a_name_may_hold_anything() {
        let stat = "7 (a) b) S 1 7 7 0 -1 4194304 90 0 0 0 100 20 3 4 20 0 1 0";
        let usage = Usage::read(stat, "VmHWM:\t  2048 kB\nVmRSS:\t  1024 kB\n");
        assert_eq!(usage, Some(Usage { cpu: Duration::from_millis(1270), resident_kib: 1024, peak_kib: 2048 }));
    }
}
