//! What a Kustomization may delete, and whose its objects are.

use anyhow::Result;
use serde_json::{Value, json};
use wharf_testbed::objects::{self, merged};
use wharf_testbed::{Content, Controller, until};

use crate::kustomization::inventory;
use crate::stage::*;

fn marked(object: &Value, namespace: &str, app: &str) -> Value {
    let labels = json!({
        "kustomize.toolkit.fluxcd.io/name": app,
        "kustomize.toolkit.fluxcd.io/namespace": namespace,
        "kustomize.toolkit.fluxcd.io/checksum": "77dd8897",
    });
    merged(object.clone(), json!({"metadata": {"labels": labels}}))
}

#[test]
fn a_takeover_writes_nothing_and_prunes_only_what_flux_applied() -> Result<()> {
    let mut stage = Stage::alone("ks-takeover", &[])?;
    let (client, name) = (stage.client, stage.name);
    let (web, bare) = (objects::deployment(name, "web"), stage.config_map("bare", "1"));
    let service = objects::object("v1", "Service", name, "web", json!({"spec": {"ports": [{"port": 80}]}}));
    stage.repo.commit([("apps/all.yaml", json!([web, service, bare]))])?;

    // Flux passes what it applies through Go's types, which adds empty fields and defaults.
    let mut as_flux_sent = merged(web.clone(), json!({"spec": {"strategy": {}}}));
    as_flux_sent["spec"]["template"]["spec"]["containers"][0]["resources"] = json!({});
    let ports = json!({"spec": {"ports": [{"port": 80, "protocol": "TCP", "targetPort": 80}]}});
    for object in [as_flux_sent, merged(service, ports), stage.config_map("dropped", "1")] {
        client.apply_as("kustomize-controller", &marked(&object, name, "apps"))?;
    }
    client.create(&bare)?;
    let copy = client.create_as("operator", &marked(&objects::claim(name, "data"), name, "apps"))?;
    let moved = client.apply_as("kustomize-controller", &marked(&stage.config_map("moved", "1"), name, "other"))?;
    let ids = [
        "web_apps_Deployment",
        "web__Service",
        "dropped__ConfigMap",
        "moved__ConfigMap",
        "data__PersistentVolumeClaim",
    ];
    let entries = ids.map(|id| json!({"id": format!("{name}_{id}"), "v": "v1"}));
    client.create(&stage.git_repository())?;
    let apps = client.create(&stage.kustomization("apps", json!({})))?;
    client.patch_status_as("gotk-kustomize-controller", &apps, json!({"inventory": {"entries": entries}}))?;

    let mark = stage.controller().audit_mark()?;
    stage.own()?.start()?;
    assert_eq!(inventory(&stage.ready(&apps)?).len(), 3);
    stage.own()?.restart()?;
    assert_eq!(condition(&stage.reconcile(&apps)?, "Synced")["status"], "True");
    let own = ["events", "kustomizations", "gitrepositories"];
    let writes = stage.writes_since(mark)?;
    let managed: Vec<_> =
        writes.iter().filter(|it| !own.contains(&&*it.resource)).map(|it| (&*it.verb, &*it.name)).collect();
    assert_eq!(managed, [("delete", "dropped")]);
    assert!(client.is_intact(&copy)? && client.is_intact(&moved)?);

    // A real change leaves the marks as they are, the absent ones too.
    let changed = json!([merged(web.clone(), json!({"spec": {"replicas": 2}})), stage.config_map("bare", "2")]);
    stage.applied(&apps, &stage.push([("apps/all.yaml", changed)])?)?;
    assert_eq!(client.live(&web)?["metadata"]["labels"], marked(&web, name, "apps")["metadata"]["labels"]);
    assert!(client.live(&bare)?["metadata"]["labels"].is_null());

    // Flux has it back for a while, and lets an object go that it is told not to prune.
    stage.flux(&["suspend", "kustomization", "apps"])?;
    let under_flux = stage.push([("apps/all.yaml", &web)])?;
    stage.own()?.stop()?;
    client.patch(&apps, json!({"spec": {"suspend": false}}))?;
    client.patch_status_as("gotk-kustomize-controller", &apps, json!({"inventory": {"entries": [entries[0]]}}))?;
    stage.own()?.start()?;
    stage.applied(&apps, &under_flux)?;
    assert!(client.get(&bare)?.is_some());

    // A ledger whose object went while no controller ran is released.
    stage.own()?.stop()?;
    client.patch(&apps, json!({"metadata": {"finalizers": null}}))?;
    client.delete(&apps)?;
    stage.own()?.start()?;
    let has_ledger = |it: &Value| it["spec"]["app"]["uid"] == apps["metadata"]["uid"];
    until("the ledger is released", || Ok(!client.list("wharfinger.dev/v1", "Ledger", HOME)?.iter().any(has_ledger)))
}

#[test]
fn an_object_survives_moving_to_a_new_child_and_the_childs_renaming() -> Result<()> {
    let stage = Stage::new("ks-moves")?;
    let (data, gate) = (objects::claim(stage.name, "data"), stage.kustomization("gate", json!({})));
    let root = stage.client.create(&stage.kustomization("root", json!({})))?;
    stage.applied(&root, &stage.push([("root/data.yaml", &data)])?)?;
    let before = stage.client.live(&data)?;

    // The child cannot act yet, and is heard all the same.
    let child = |name| stage.kustomization(name, json!({"path": "./child", "dependsOn": [{"name": "gate"}]}));
    let files = [
        ("root/data.yaml", Content::Removed),
        ("child/data.yaml", (&data).into()),
        ("root/child.yaml", child("child").into()),
    ];
    stage.push(files)?;
    stage.says(&root, "DeletionHeldWarning", &["kustomization:child declares it"])?;
    let revision = stage.push([("gate/map.yaml", stage.config_map("gate", "1")), ("root/gate.yaml", gate)])?;
    assert_eq!(inventory(&stage.applied(&child("child"), &revision)?), ["ks-moves_data__PersistentVolumeClaim"]);

    stage.push([("root/child.yaml", child("renamed"))])?;
    stage.client.gone(&child("child"))?;
    stage.until(&child("renamed"), "owns the claim", |live| inventory(live).len() == 1)?;
    assert_eq!(stage.client.live(&data)?["metadata"]["resourceVersion"], before["metadata"]["resourceVersion"]);
    Ok(())
}

#[test]
fn a_held_prune_is_explained_left_out_of_the_inventory_and_can_be_approved() -> Result<()> {
    let stage = Stage::new("ks-held")?;
    let data = stage.client.create(&objects::claim(stage.name, "data"))?;
    let apps = stage.client.create(&stage.kustomization("apps", json!({})))?;
    let files =
        [("apps/data.yaml", objects::claim(stage.name, "data")), ("apps/map.yaml", stage.config_map("map", "1"))];
    stage.applied(&apps, &stage.push(files)?)?;
    let live = stage.applied(&apps, &stage.push([("apps/data.yaml", Content::Removed)])?)?;
    assert_eq!(
        (inventory(&live), &condition(&live, "Synced")["status"]),
        (vec!["ks-held_map__ConfigMap"], &json!("False"))
    );
    stage.says(&apps, "DeletionHeldWarning", &["would be lost", "wharf approve ks-held/kustomization:apps"])?;
    assert!(stage.client.is_intact(&data)?);

    let approval = jiff::Timestamp::now() + jiff::SignedDuration::from_secs(1);
    stage
        .client
        .patch(&apps, json!({"metadata": {"annotations": {"argocd.argoproj.io/deletion-approved": approval}}}))?;
    until("the claim is deleted", || Ok(!stage.client.is_intact(&data)?))
}

#[test]
fn a_sync_that_was_refused_has_come_to_own_nothing() -> Result<()> {
    let stage = Stage::new("ks-refused")?;
    let theirs = stage.client.create(&stage.config_map("theirs", "1"))?;
    let refused = merged(stage.config_map("refused", "1"), json!({"metadata": {"labels": {"a": "not a label"}}}));
    let wrong = json!([stage.config_map("theirs", "1"), refused]);
    let revision = stage.push([("apps/all.yaml", wrong), ("right/map.yaml", stage.config_map("ours", "1"))])?;
    let apps = stage.client.create(&stage.kustomization("apps", json!({})))?;
    stage.failed(&apps, "ReconciliationFailed")?;
    stage.client.patch(&apps, json!({"spec": {"path": "./right"}}))?;
    stage.applied(&apps, &revision)?;
    assert!(stage.client.is_intact(&theirs)?);
    Ok(())
}

#[test]
fn tenants_are_held_to_their_account_and_their_namespace() -> Result<()> {
    let mut stage = Stage::alone("ks-tenant", &[])?;
    stage.configure(json!({"flux.noCrossNamespaceRefs": "true", "flux.defaultServiceAccount": "tenant"}))?;
    stage.own()?.start()?;
    let (client, name) = (stage.client, stage.name);
    let (inside, outside) = (stage.config_map("inside", "1"), objects::config_map("default", "outside", json!({})));
    let revision = stage.push([("apps/map.yaml", &inside), ("greedy/map.yaml", &outside)])?;
    let apps = client.create(&stage.kustomization("apps", json!({})))?;
    assert!(stage.failed(&apps, "ReconciliationFailed")?.contains("system:serviceaccount:ks-tenant:tenant"));
    let account = client.create(&objects::object("v1", "ServiceAccount", name, "tenant", json!({})))?;
    client.kubectl(&["create", "role", "maps", "-n", name, "--verb=*", "--resource=configmaps"])?;
    client.kubectl(&[
        "create",
        "rolebinding",
        "maps",
        "-n",
        name,
        "--role=maps",
        "--serviceaccount=ks-tenant:tenant",
    ])?;
    stage.applied(&apps, &revision)?;

    stage.failed(&client.create(&stage.kustomization("greedy", json!({})))?, "ReconciliationFailed")?;
    assert!(client.get(&outside)?.is_none());
    let nosy = client.create(&stage.kustomization("nosy", json!({"sourceRef": {"namespace": "default"}})))?;
    assert!(stage.failed(&nosy, "AccessDenied")?.contains("flux.noCrossNamespaceRefs"));

    client.delete(&account)?;
    client.delete(&apps)?;
    client.gone(&apps)?;
    client.live(&inside).map(drop)
}

#[test]
fn a_kubeconfig_leads_to_another_cluster_whichever_replica_runs_the_app() -> Result<()> {
    let (mut stage, remote) = (Stage::alone("ks-remote", &[])?, Stage::new("ks-remote")?);
    stage.own()?.start()?;
    let mut second = Controller::install(stage.plane, WHARF, HOME)?;
    second.start()?;
    let flat = remote.client.kubectl(&["config", "view", "--raw", "--flatten"])?;
    stage.client.create(&objects::secret(stage.name, "there", json!({"value": flat})))?;
    let names = ["a", "b", "c", "d"];
    let revision = stage.push(names.map(|name| (format!("{name}/map.yaml"), stage.config_map(name, "git"))))?;
    let apps = names.map(|name| stage.kustomization(name, json!({"kubeConfig": {"secretRef": {"name": "there"}}})));
    for app in &apps {
        stage.applied(&stage.client.create(app)?, &revision)?;
    }
    let map = stage.config_map("a", "git");
    assert!(stage.client.get(&map)?.is_none());
    let before = remote.client.patch(&map, json!({"data": {"key": "by hand"}}))?;
    until("the drift is healed", || Ok(remote.client.live(&map)?["data"]["key"] == "git"))?;

    let moved = stage.push([
        ("a/map.yaml", Content::Removed),
        ("a/keep.yaml", stage.config_map("keep", "1").into()),
        ("d/moved.yaml", (&map).into()),
    ])?;
    stage.until(&apps[3], "has taken it over", |live| inventory(live).len() == 2)?;
    stage.applied(&apps[0], &moved)?;
    assert!(remote.client.is_intact(&before)?);
    second.stop()?;
    stage.client.delete(&apps[3])?;
    remote.client.gone(&map)
}
