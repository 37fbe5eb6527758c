//! Tells the user where to look and what to try.

use std::path::Path;

use anyhow::{Context, Result};
use wharf_testbed::App;
use wharf_testbed::programs::find;
use wharf_testbed::standins::StandIn;

use super::Stage;
use super::loose_ends::BILLING;

pub fn print(stage: &Stage, wharf: &Path, app: &App) -> Result<()> {
    let kubectl = find("kubectl")?;
    let [kafka, crossplane, minio] = StandIn::ALL.map(StandIn::name);
    println!(
        "
Your turn. This link opens the web UI, signed in:

  {link}

  {kafka:20} claims and volumes under the StrimziPodSet, with the evidence on each edge
  {crossplane:20} a claim, down to a managed resource that is not ready yet
  {minio:20} one CiliumIdentity, shared by two Pods
  {BILLING:20} Sync opens the plan: a diff, a masked Secret, and a claim whose data is at stake
  {unmanaged:20} a hand-made Deployment, and a claim that its StatefulSet left behind

In another terminal:

  export KUBECONFIG='{kubeconfig}'
  export PATH='{binaries}':\"$PATH\":'{tools}'
  cd '{repo}'

  wharf tree {kafka}
  wharf why pvc/data-{kafka}-brokers-0 -n {kafka}
  wharf unmanaged

  kubectl get applications -n {namespace}
  kubectl get deployments,pods,configmaps,pvc -n {name} --show-labels
  kubectl scale deployment web -n {name} --replicas=5    # drift is undone
  git revert --no-edit HEAD                             # the banner comes back; a commit needs no push
  git rm database.yaml && git commit -m 'Drop it'       # the Database goes, and the claim still stays

The controller's log is {log}
Watching the app {name}. Ctrl-C stops and removes everything.
",
        link = stage.controller.sign_in_link()?,
        unmanaged = "the unmanaged view",
        kubeconfig = stage.plane.kubeconfig().display(),
        binaries = wharf.parent().context("wharf is in no folder")?.display(),
        tools = kubectl.parent().context("kubectl is in no folder")?.display(),
        repo = app.repo().folder().display(),
        namespace = stage.controller.namespace(),
        name = app.name(),
        log = stage.controller.log_path().display(),
    );
    Ok(())
}
