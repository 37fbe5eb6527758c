//! The demo: sets the stage, tells the story, then leaves the cluster to the user.

mod story;
mod watch;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::{Context, Result};
use serde_json::json;
use signal_hook::consts::{SIGINT, SIGTERM};
use wharf_testbed::programs::{CONTROL_PLANE, find};
use wharf_testbed::{App, ControlPlane, Controller, GitServer, Kubelet};

use crate::{cargo, programs};

/// What follows the story.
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
    let mut stage = Stage::set(&cargo::build_wharf()?)?;
    let app = story::tell(&stage).context("the story went wrong")?;
    stage.controller.ensure_running()?;

    if ending == Ending::Watch {
        // Until here a signal ends us at once, and the testbed's watchdogs clean up.
        let interrupted = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, Arc::clone(&interrupted))?;
        }
        invite(&stage, &app)?;
        watch::follow(&mut stage.controller, &app, &interrupted)?;
    }
    drop((app, stage));
    println!("\nStopped everything, and removed the cluster and the repository.");
    Ok(())
}

fn invite(stage: &Stage, app: &App) -> Result<()> {
    let kubectl = find("kubectl")?;
    println!(
        "
Your turn. In another terminal:

  export KUBECONFIG='{kubeconfig}'
  export PATH=\"$PATH\":'{tools}'
  cd '{repo}'

  kubectl get applications -n {namespace}
  kubectl get deployments,pods,configmaps,pvc -n {name} --show-labels
  kubectl scale deployment web -n {name} --replicas=5    # drift is undone
  git revert --no-edit HEAD                             # the banner comes back; a commit needs no push
  git rm database.yaml && git commit -m 'Drop it'       # the Database goes, and the claim still stays

The controller's log is {log}
Watching the app. Ctrl-C stops and removes everything.
",
        kubeconfig = stage.plane.kubeconfig().display(),
        tools = kubectl.parent().context("kubectl is in no folder")?.display(),
        repo = app.repo().folder().display(),
        namespace = stage.controller.namespace(),
        name = app.name(),
        log = stage.controller.log_path().display(),
    );
    Ok(())
}
