//! `wharf install` and `wharf uninstall`.

use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};
use wharf_testbed::objects::{self, describe, items, merged};
use wharf_testbed::{App, Controller, GitServer, Kubelet, until};

use crate::support::*;

#[test]
fn a_dry_run_needs_no_cluster_and_says_what_it_assumed() -> Result<()> {
    let print = |flags: &[&str]| wharf(Path::new("/no/such/file"), &[&["install", "--dry-run"], flags].concat(), 0);
    let (alone, alongside) = (print(&[])?, print(&["--alongside"])?);
    assert!(alone.starts_with("# No cluster was read") && alone.contains("# No image is published"));
    let has_argos = |yaml: &str| yaml.contains("name: applications.argoproj.io");
    assert!(has_argos(&alone) && !has_argos(&alongside) && alongside.contains("name: ledgers.wharfinger.dev"));
    for mistake in [["--context", "absent"], ["--kubeconfig", "/no/such/file"]] {
        wharf(plane()?.kubeconfig(), &[&["install", "--dry-run"], &mistake[..]].concat(), 2)?;
    }
    assert!(wharf(Path::new("/no/such/file"), &["install"], 2)?.contains("cannot connect"));
    assert!(wharf(Path::new("/no/such/file"), &["install", "--dry-run", "-n", "Argo CD"], 2)?.contains("lower-case"));
    Ok(())
}

#[test]
fn an_install_is_restricted_and_the_next_keeps_its_choices() -> Result<()> {
    let (client, home) = (plane()?.client(), "again");
    restricted_namespace(client, home)?;
    let parts = objects_in(&wharf_in(home, &["install", "--dry-run"], 0)?)?;
    assert_eq!(client.get(&our_deployment(home))?, None);
    wharf_in(home, &["install", "--image", "example.com/wharf:1", "--insecure"], 0)?;
    parts.iter().try_for_each(|part| client.live(part).map(drop))?;
    new_pod(client, home)?;
    let kubelet = Kubelet::start(client, home);
    let budget = objects::object("policy/v1", "PodDisruptionBudget", home, "wharfinger", json!({}));
    until("the only Pod may be evicted", || Ok(client.live(&budget)?["status"]["disruptionsAllowed"] == 1))?;
    drop(kubelet);

    let flag = r#"[{"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": "--log-level=debug"}]"#;
    client.kubectl(&["-n", home, "patch", "deployment", "wharfinger", "--type=json", "-p", flag])?;
    client.kubectl(&["-n", home, "set", "env", "deployment/wharfinger", "NO_PROXY=example.com"])?;
    client.kubectl(&["-n", home, "set", "resources", "deployment/wharfinger", "--requests=memory=1Gi"])?;
    let spec = || Ok::<_, anyhow::Error>(client.live(&our_deployment(home))?["spec"].take());
    let mut before = spec()?;
    let text = wharf_in(home, &["install"], 0)?;
    assert!(!text.contains(" updated") && !text.contains(" created") && text.contains("The image stays"));
    assert_eq!(spec()?, before);
    wharf_in(home, &["install", "--replicas", "2", "--image", "example.com/wharf:2"], 0)?;
    before["replicas"] = 2.into();
    before["template"]["spec"]["containers"][0]["image"] = "example.com/wharf:2".into();
    assert_eq!(spec()?, before);

    assert!(wharf_in(home, &["install", "--artifacts"], 0)?.contains("again/wharfinger-artifacts created"));
    assert!(wharf_in(home, &["install"], 0)?.contains("again/wharfinger-artifacts unchanged"));
    assert_eq!(wharf_in(home, &["install", "--artifacts=false"], 0)?.matches("artifacts deleted").count(), 2);
    assert_eq!(spec()?, before);
    Ok(())
}

#[test]
fn beside_argo_cd_it_runs_alongside_until_told_otherwise() -> Result<()> {
    let (client, home) = (plane()?.client(), "beside");
    client.ensure_namespace(home)?;
    let release = json!({"metadata": {"annotations": {"meta.helm.sh/release-name": "argo"}}});
    let label = json!({"metadata": {"labels": {"app.kubernetes.io/name": "argocd-application-controller"}}});
    client.create(&merged(merged(argo_cds_controller(home, 1), release), label))?;
    assert!(wharf_in("apart", &["install", "--dry-run"], 0)?.contains("install with --namespace beside instead"));
    client.create(&objects::config_map(home, "argocd-cmd-params-cm", json!({"server.insecure": "true"})))?;
    client.create(&objects::deployment(home, "argocd-server"))?;
    let label = json!({"metadata": {"labels": {"app.kubernetes.io/name": "argocd-applicationset-controller"}}});
    let of_sets = client.create(&merged(objects::deployment(home, "argo-sets"), label))?;
    let spec = json!({"selector": {"app": "argocd-server"}, "ports": [{"port": 443, "targetPort": 8080}]});
    let service = client.create(&objects::object("v1", "Service", home, "argocd-server", json!({"spec": spec})))?;
    assert!(wharf_in(home, &["install"], 2)?.contains("Pass --alongside"));
    assert_eq!(client.get(&our_deployment(home))?, None);

    let has_flag = |flag: &str| {
        let deployment = client.live(&our_deployment(home))?;
        Ok::<_, anyhow::Error>(
            items(&deployment["spec"]["template"]["spec"]["containers"][0]["args"]).contains(&flag.into()),
        )
    };
    wharf_in(home, &["install", "--alongside"], 0)?;
    let text = wharf_in(home, &["install"], 0)?;
    assert!(has_flag("--alongside")? && has_flag("--insecure")? && text.contains("owner=helm,name=argo"));
    wharf_in(home, &["install", "--alone"], 2)?;

    let retirement = text.lines().skip_while(|line| !line.contains("retire Argo CD"));
    for line in retirement.filter(|line| line.starts_with("    ")) {
        match &line.split_whitespace().collect::<Vec<_>>()[..] {
            ["kubectl", words @ ..] => client.kubectl(words)?,
            [_, words @ ..] => {
                wharf_in(home, &["install"], 0)?;
                assert!(has_flag("--alongside")?, "it was dropped because Argo CD had stopped");
                wharf(plane()?.kubeconfig(), words, 0)?
            }
            [] => continue,
        };
    }
    assert!(!has_flag("--alongside")?);
    assert_eq!(client.live(&of_sets)?["spec"]["replicas"], 0);
    assert_eq!(
        client.live(&service)?["spec"]["selector"],
        client.live(&our_deployment(home))?["spec"]["selector"]["matchLabels"]
    );
    Ok(())
}

#[test]
fn an_uninstall_leaves_all_that_apps_made_and_no_finalizer_of_ours() -> Result<()> {
    let (plane, home) = (plane()?, "leaving-home");
    let (client, mut controller) =
        (plane.client(), Controller::install(plane, WHARF, home)?.with_flags(&["--alongside"]));
    client.ensure_namespace("leaving")?;
    client.create(&argo_cds_controller(home, 1))?;
    wharf_in(home, &["install", "--alongside"], 0)?;
    let mut parts = objects_in(&wharf_in(home, &["uninstall", "--dry-run"], 0)?)?;

    let hook = |name: &str, phase: &str| {
        let pod = json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": "example.com/job:1"}]});
        let fields = json!({"metadata": {"annotations": {"argocd.argoproj.io/hook": phase}}, "spec": {"template": {"spec": pod}}});
        objects::object("batch/v1", "Job", "leaving", name, fields)
    };
    let (settings, running) = (objects::config_map("leaving", "settings", json!({})), hook("check", "PostSync"));
    let repo = GitServer::start()?.repo("leaving")?;
    repo.commit([("a.yaml", &settings), ("b.yaml", &running), ("c.yaml", &hook("sweep", "PostDelete"))])?;
    let taken = json!({"wharfinger.dev/controller": "wharfinger", "argocd.argoproj.io/skip-reconcile": "true"});
    let metadata = json!({"metadata": {"annotations": taken, "finalizers": [CASCADE, "example.com/other"]}});
    let ours = App::create(&controller, "leaving", &repo, merged(App::automated(), metadata))?;
    let argos = App::create(
        &controller,
        "staying",
        &repo,
        json!({"metadata": {"finalizers": [CASCADE]}, "spec": {"source": {"path": "other"}}}),
    )?;
    controller.start()?;
    let finalizers = |object: &Value| Ok::<_, anyhow::Error>(client.live(object)?["metadata"]["finalizers"].take());
    assert_eq!(finalizers(&running)?, json!(["argocd.argoproj.io/hook-finalizer"]));
    assert!(wharf_in(home, &["uninstall"], 2)?.contains("stop it first"));
    controller.stop()?;

    let mut kept = client.list("wharfinger.dev/v1", "Ledger", home)?;
    assert!(!kept.is_empty());
    let definition = objects::definition("wharfinger.dev", "Ledger");
    for object in [&settings, &running, ours.address(), &objects::namespace(home), &definition] {
        kept.push(client.live(object)?);
    }
    let forecast = wharf_in(home, &["uninstall", "--dry-run"], 0)?;
    assert!(forecast.contains("# The app leaving would lose") && forecast.contains("# The hook Job leaving/check"));
    assert_eq!(items(&finalizers(ours.address())?).len(), 4);

    assert!(wharf_in(home, &["uninstall"], 0)?.contains("wharf handback"));
    assert_eq!(
        [finalizers(ours.address())?, finalizers(argos.address())?],
        [json!(["example.com/other"]), json!([CASCADE])]
    );
    assert_eq!(finalizers(&running)?, Value::Null);
    for object in &kept {
        assert!(client.is_intact(object)?, "{}", describe(object));
    }
    assert_eq!(parts.len(), 7);
    parts.retain(|part| !matches!(client.get(part), Ok(None)));
    assert_eq!(parts, [] as [Value; 0]);
    assert!(wharf_in(home, &["uninstall"], 0)?.contains("was not installed"));
    assert!(wharf_in(home, &["handback", "leaving"], 0)?.contains("is Argo CD's now"));
    Ok(())
}
