//! The demo: sets the stage, tells the story, shows lineage, then leaves the cluster to the user.

mod invitation;
mod lineage;
mod loose_ends;
mod story;
mod tree;
mod watch;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::{Context, Result};
use serde_json::json;
use signal_hook::consts::{SIGINT, SIGTERM};
use wharf_testbed::programs::CONTROL_PLANE;
use wharf_testbed::{ControlPlane, Controller, GitServer, Kubelet};

use crate::{cargo, programs};

/// What follows the checks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Exit,
    Watch,
}

/// Everything that runs. Fields drop in order, so the cluster goes last.
struct Stage {
    controller: Controller,
    git: GitServer,
    _kubelet: Kubelet,
    plane: ControlPlane,
}

impl Stage {
    fn set(wharf: &Path) -> Result<Self> {
        println!("Starting etcd, kube-apiserver and kube-controller-manager on loopback.");
        let plane = ControlPlane::start()?;
        println!("The cluster has no nodes: a stand-in for the kubelet marks Pods ready.");
        let kubelet = Kubelet::start(plane.client(), "");

        println!("Starting `wharf serve`, with Argo CD's tracking by label.");
        let mut controller = Controller::install(&plane, wharf, "argocd")?.with_flags(&["--poll-interval", "2s"]);
        controller.configure(json!({
            "application.resourceTrackingMethod": "label",
            "application.instanceLabelKey": story::TRACKING_LABEL,
        }))?;
        controller.start()?;
        Ok(Self { controller, git: GitServer::start()?, _kubelet: kubelet, plane })
    }
}

pub fn run(ending: Ending) -> Result<()> {
    programs::provide(CONTROL_PLANE)?;
    if ending == Ending::Watch {
        // The kubeconfig that we hand over is of no use without it.
        programs::provide(&["kubectl"])?;
    }
    let wharf = cargo::build_wharf()?;
    let mut stage = Stage::set(&wharf)?;
    let app = story::tell(&stage).context("the story went wrong")?;
    lineage::show(&stage).context("the stand-ins' trees went wrong")?;
    loose_ends::leave(&stage, &app).context("cannot leave things to explore")?;
    stage.controller.ensure_running()?;

    if ending == Ending::Watch {
        // Until here a signal ends us at once, and the testbed's watchdogs clean up.
        let interrupted = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, Arc::clone(&interrupted))?;
        }
        invitation::print(&stage, &wharf, &app)?;
        watch::follow(&mut stage.controller, &app, &interrupted)?;
    }
    drop((app, stage));
    println!("\nStopped everything, and removed the cluster and the repository.");
    Ok(())
}

/// Reports a fact that has just been checked.
fn confirm(fact: &str) {
    println!("   ✓ {fact}");
}
