//! An app through which Argo CD deploys itself.

use anyhow::Result;
use serde_json::{Value, json};
use wharf_testbed::objects::{self, merged};
use wharf_testbed::{App, Controller, GitServer, until};

use crate::support::*;

fn is_held(app: &Value) -> bool {
    has_condition(app, "RivalHeldWarning", "argocd-application-controller is not started") && app["operation"].is_null()
}

#[test]
fn alone_it_syncs_all_of_argo_cd_but_never_starts_its_controller() -> Result<()> {
    let (plane, home) = (plane()?, "rival");
    let (client, mut controller) = (plane.client(), Controller::install(plane, WHARF, home)?);
    client.ensure_namespace("rival-elsewhere")?;
    let (rival, other) = (argo_cds_controller(home, 1), argo_cds_controller("rival-elsewhere", 1));
    let settings = |value: &str| objects::config_map(home, "argocd-notifications-cm", json!({"key": value}));
    let repo = GitServer::start()?.repo(home)?;
    repo.commit([("rival.yaml", &rival), ("other.yaml", &other), ("settings.yaml", &settings("1"))])?;
    let app = App::create(&controller, home, &repo, App::automated())?;
    controller.start()?;
    client.live(&other)?;
    app.until("the create is held", is_held)?;
    assert_eq!(client.get(&rival)?, None);

    // One that is running is not ours to stop.
    client.create(&rival)?;
    app.synced()?;
    assert!(wharf_in(home, &["plan", home], 0)?.contains("does not start it again"));

    client.patch(&rival, json!({"spec": {"replicas": 0}}))?;
    assert_eq!(app.until("the heal is held", is_held)?["status"]["sync"]["status"], "OutOfSync");
    app.push([("settings.yaml", settings("2"))])?;
    until("the rest is synced", || Ok(client.live(&settings(""))?["data"]["key"] == "2"))?;
    assert!(
        objects::text(&app.sync(json!({"prune": true}))?["message"]).contains("a rival controller was not started")
    );
    assert_eq!(client.live(&rival)?["spec"]["replicas"], 0);
    for (words, status) in [(&["plan", home][..], 1), (&["doctor"], 1), (&["takeover", home, "--dry-run"], 0)] {
        assert!(wharf_in(home, words, status)?.contains("Set its replicas to 0 in Git"), "{words:?}");
    }

    app.push([("rival.yaml", argo_cds_controller(home, 0))])?;
    assert!(!is_held(&app.synced()?));
    assert!(!wharf_in(home, &["doctor"], 0)?.contains("Set its replicas"));
    Ok(())
}

#[test]
fn alongside_argo_cd_is_an_app_like_any_other() -> Result<()> {
    let (plane, home) = (plane()?, "ally");
    let mut controller = Controller::install(plane, WHARF, home)?.with_flags(&["--alongside"]);
    let (ally, repo) = (argo_cds_controller(home, 1), GitServer::start()?.repo(home)?);
    repo.commit([("ally.yaml", &ally)])?;
    let taken = json!({"metadata": {"annotations": {"wharfinger.dev/controller": "wharfinger"}}});
    let app = App::create(&controller, home, &repo, merged(App::automated(), taken))?;
    controller.start()?;
    app.synced()?;
    controller.stop()?;
    plane.client().patch(&ally, json!({"spec": {"replicas": 0}}))?;
    assert!(!wharf_in(home, &["plan", home], 1)?.contains("not started"));
    controller.start()?;
    until("it is healed", || Ok(plane.client().live(&ally)?["spec"]["replicas"] == 1))
}
