//! Prints a row of Markdown for each step of a load.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use wharf_testbed::{AuditMark, ControlPlane, Controller, within};

const LIMIT: Duration = Duration::from_secs(3600);
const GLANCE: Duration = Duration::from_millis(10);
const SAMPLE: Duration = Duration::from_millis(250);
/// A controller that has used less than `IDLE` in each sample for this long is at rest.
const QUIET: Duration = Duration::from_secs(3);
const IDLE: Duration = Duration::from_millis(20);

pub fn print_head() {
    println!("| Step | Time, s | CPU, s | Control plane's CPU, s | Requests | Memory, MiB | Peak, MiB |");
    println!("| --- | ---: | ---: | ---: | ---: | ---: | ---: |");
}

/// A step that has begun.
pub struct Row<'a> {
    plane: &'a ControlPlane,
    began: Instant,
    cpu: Duration,
    plane_cpu: Duration,
    mark: AuditMark,
}

impl<'a> Row<'a> {
    /// The controller need not run yet.
    pub fn begin(plane: &'a ControlPlane, controller: &Controller) -> Result<Self> {
        let cpu = controller.usage().map_or(Duration::ZERO, |usage| usage.cpu);
        Ok(Self { plane, began: Instant::now(), cpu, plane_cpu: plane.cpu()?, mark: controller.audit_mark()? })
    }

    /// Ends as soon as `is_done`, which must be cheap to ask.
    pub fn end_when(&self, name: &str, controller: &Controller, is_done: impl Fn() -> Result<bool>) -> Result<()> {
        while !is_done()? {
            ensure!(self.began.elapsed() < LIMIT, "not within {LIMIT:?}: {name}");
            std::thread::sleep(GLANCE);
        }
        self.print(name, controller, Instant::now(), self.plane.cpu()?)
    }

    /// Ends when the controller was last busy. `is_done` is asked only at rest, so that a large list skews nothing.
    pub fn end_at_rest(
        &self,
        name: &str,
        controller: &Controller,
        mut is_done: impl FnMut() -> Result<bool>,
    ) -> Result<()> {
        let (mut ended, mut plane_cpu, mut cpu) = (Instant::now(), self.plane.cpu()?, self.cpu);
        within(LIMIT, name, || {
            std::thread::sleep(SAMPLE);
            let before = std::mem::replace(&mut cpu, controller.usage()?.cpu);
            if cpu - before >= IDLE {
                (ended, plane_cpu) = (Instant::now(), self.plane.cpu()?);
            }
            Ok(ended.elapsed() >= QUIET && is_done()?)
        })?;
        self.print(name, controller, ended, plane_cpu)
    }

    fn print(&self, name: &str, controller: &Controller, ended: Instant, plane_cpu: Duration) -> Result<()> {
        let (usage, requests) = (controller.usage()?, controller.requests_since(self.mark)?);
        println!(
            "| {name} | {:.2} | {:.1} | {:.1} | {} | {} | {} |",
            (ended - self.began).as_secs_f64(),
            (usage.cpu - self.cpu).as_secs_f64(),
            (plane_cpu - self.plane_cpu).as_secs_f64(),
            requests.iter().filter(|request| request.verb != "watch" && request.resource != "leases").count(),
            usage.resident_kib / 1024,
            usage.peak_kib / 1024,
        );
        Ok(())
    }
}
