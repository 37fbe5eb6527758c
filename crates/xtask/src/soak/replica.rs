//! One controller process, with its own way to the API server and its own disk.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::Result;
use fastrand::Rng;
use wharf_testbed::{Call, ControlPlane, Controller, Fault, Proxy};

use super::disk::Disk;

pub struct Replica {
    // Fields drop in order: the process ends before its disk goes.
    pub controller: Controller,
    pub proxy: Proxy,
    pub disk: Disk,
    unlisted: Arc<Mutex<Option<&'static str>>>,
}

impl Replica {
    pub fn start(plane: &ControlPlane, wharf: &Path, home: &str, fills_disk: bool) -> Result<Self> {
        let controller = Controller::install(plane, wharf, home)?.with_flags(&["--poll-interval", "2s"]);
        let proxy = Proxy::start(plane, controller.user())?;
        let disk = Disk::at(controller.cache(), fills_disk)?;
        let mut controller = controller.through(&proxy);
        controller.start()?;
        Ok(Self { controller, proxy, disk, unlisted: Arc::default() })
    }

    /// Makes requests go wrong at random, until the proxy is calmed.
    pub fn trouble(&self, mut dice: Rng) {
        let unlisted = self.unlisted.clone();
        self.proxy.inject(move |call| {
            let kind = *unlisted.lock().unwrap_or_else(PoisonError::into_inner);
            let is_forbidden = kind.is_some_and(|kind| call.is_about(kind)) && Fault::ListForbidden.suits(call);
            if is_forbidden { Some(Fault::ListForbidden) } else { draw(&mut dice, call) }
        });
    }

    /// Names the one kind that may not be listed or watched.
    pub fn unlist(&self, kind: Option<&'static str>) {
        *self.unlisted.lock().unwrap_or_else(PoisonError::into_inner) = kind;
    }
}

pub fn request_faults(pause: Duration) -> [Fault; 9] {
    [
        Fault::Dropped,
        Fault::Delayed(pause / 2),
        Fault::LandsLate(pause),
        Fault::Throttled,
        Fault::Failed,
        Fault::AnswerLost,
        Fault::FailedAfterAll,
        Fault::WatchExpired,
        Fault::ListExpired,
    ]
}

/// Writes are the fewest and have the most to lose, so they go wrong most often.
fn draw(dice: &mut Rng, call: &Call) -> Option<Fault> {
    let faults = request_faults(Duration::from_millis(dice.u64(100..6000)));
    let is_rare = call.is_watch() || Fault::ListExpired.suits(call);
    let percent = if call.is_write() || is_rare { 20 } else { 6 };
    let suitable: Vec<Fault> = faults.into_iter().filter(|fault| fault.suits(call)).collect();
    (dice.u8(..100) < percent).then(|| dice.choice(suitable)).flatten()
}
