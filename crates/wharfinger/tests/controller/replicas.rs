//! Two processes that share the apps of one cluster.

use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use wharf_engine::share::{Cut, replica_for};
use wharf_testbed::objects::{self, merged, text};
use wharf_testbed::{App, Content, Controller, Fault, Proxy, throughout, until, within};

use crate::clusters::{registration, to};
use crate::metrics::shows;
use crate::stage::{Stage, condition, plane};

const BEYOND_A_LEASE: Duration = Duration::from_secs(60);

fn another(stage: &Stage) -> Result<Controller> {
    Controller::install(plane()?, env!("CARGO_BIN_EXE_wharf"), stage.controller.namespace())
}

fn join(stage: &Stage, mut second: Controller) -> Result<Controller> {
    second.start()?;
    for replica in [&stage.controller, &second] {
        shows(replica, "wharfinger_replicas", &[], 2.0)?;
    }
    Ok(second)
}

/// For each of the two, a name that begins with its word and whose app falls to it.
fn names(stage: &Stage, second: &Controller, words: [&str; 2]) -> [String; 2] {
    names_in(wharf_argo::IN_CLUSTER_SERVER, stage, second, words)
}

fn names_in(server: &str, stage: &Stage, second: &Controller, words: [&str; 2]) -> [String; 2] {
    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let replicas =
        [&stage.controller, second].map(|it| format!("{host}:{}", it.url().rsplit(':').next().unwrap_or_default()));
    [0, 1].map(|index| {
        let falls_to_it = |name: &String| {
            let app = format!("{}/{name}", second.namespace());
            replica_for(&app, server, Cut::EachApp, &replicas) == Some(&replicas[index])
        };
        (0..).map(|number| format!("{}-{number}", words[index])).find(falls_to_it).unwrap_or_default()
    })
}

/// An automated app for each name, with one ConfigMap of that name.
fn deploy(stage: &Stage, names: &[String; 2]) -> Result<Vec<App>> {
    stage.repo.commit(names.iter().map(|name| (format!("{name}/all.yaml"), stage.config_map(name, "git"))))?;
    let create = |name: &String| stage.app_for(name, App::automated()).and_then(|app| app.synced().map(|_| app));
    names.iter().map(create).collect()
}

/// Makes the ConfigMap drift, and sees that replica heal it.
fn heals(stage: &Stage, replica: &Controller, name: &str) -> Result<()> {
    let (object, mark) = (stage.config_map(name, "git"), replica.audit_mark()?);
    stage.client.patch(&object, json!({"data": {"key": "drift"}}))?;
    within(BEYOND_A_LEASE, "the drift is healed", || Ok(stage.value_of(&object)? == "git"))?;
    until("that replica has done it", || Ok(replica.writes_since(mark)?.iter().any(|write| write.name == name)))
}

fn holders(stage: &Stage) -> Result<Vec<String>> {
    let leases = stage.client.list("coordination.k8s.io/v1", "Lease", stage.controller.namespace())?;
    let port = |lease: &Value| text(&lease["spec"]["holderIdentity"]).rsplit(':').next().map(str::to_owned);
    Ok(leases.iter().filter_map(port).collect())
}

#[test]
fn a_newcomer_is_handed_its_share_and_a_clean_stop_hands_over_without_waiting() -> Result<()> {
    let mut stage = Stage::new("joining")?;
    let second = another(&stage)?;
    let names = names(&stage, &second, ["stays", "moves"]);
    deploy(&stage, &names)?;
    let mark = second.audit_mark()?;
    let second = join(&stage, second)?;
    shows(&second, "argocd_app_info", &[&names[1]], 1.0)?;
    assert_eq!(second.writes_since(mark)?, []);
    heals(&stage, &stage.controller, &names[0])?;
    heals(&stage, &second, &names[1])?;
    assert_eq!(stage.controller.writes_since(mark)?.len(), 1);

    stage.controller.stop()?;
    assert!(!holders(&stage)?.iter().any(|port| !port.is_empty() && stage.controller.url().ends_with(port)));
    heals(&stage, &second, &names[0])?;
    until("it has moved to the first Lease", || {
        Ok(matches!(&holders(&stage)?[..], [it] if second.url().ends_with(it)))
    })?;
    heals(&stage, &second, &names[1])
}

#[test]
fn a_cluster_is_watched_only_by_the_replica_that_runs_its_app() -> Result<()> {
    let stage = Stage::new("watching")?;
    let (second, secret) = (another(&stage)?, registration(&stage, "far", plane()?)?);
    let server = text(&secret["stringData"]["server"]);
    let [_, name] = names_in(server, &stage, &second, ["unused", "moves"]);
    stage.client.create(&secret)?;
    stage.repo.commit([(format!("{name}/all.yaml"), stage.config_map(&name, "git"))])?;
    stage.app_for(&name, to("far"))?.synced()?;
    shows(&stage.controller, "argocd_cluster_connection_status", &[server], 1.0)?;

    let second = join(&stage, second)?;
    shows(&second, "argocd_cluster_connection_status", &[server], 1.0)?;
    until("the first has let go of the cluster", || Ok(!stage.controller.text("/metrics")?.contains(server)))
}

#[test]
fn a_paused_replica_loses_its_apps_writes_nothing_when_it_wakes_and_joins_again() -> Result<()> {
    let stage = Stage::new("freezing")?;
    let second = join(&stage, another(&stage)?)?;
    let names = names(&stage, &second, ["awake", "asleep"]);
    let apps = deploy(&stage, &names)?;
    second.freeze()?;
    heals(&stage, &stage.controller, &names[0])?;
    heals(&stage, &stage.controller, &names[1])?;
    // The sleeper still has the commit before this one, and would take the change for a drift.
    let changed = stage.config_map(&names[1], "newer");
    apps[1].push([(format!("{}/all.yaml", names[1]), &changed)])?;
    apps[1].synced()?;

    let mark = second.audit_mark()?;
    second.thaw()?;
    until("it notices", || Ok(second.log().contains("another process has taken the Lease")))?;
    shows(&stage.controller, "wharfinger_replicas", &[], 2.0)?;
    shows(&second, "argocd_app_info", &[&names[1], "Synced"], 1.0)?;
    throughout(Duration::from_secs(1), "it writes nothing", || Ok(second.writes_since(mark)?.is_empty()))
}

#[test]
fn an_app_waits_for_the_claim_of_a_replica_that_has_not_heard_of_the_newcomer() -> Result<()> {
    let mut stage = Stage::stopped("deaf", &[])?;
    let proxy = Proxy::start(plane()?, stage.controller.user())?;
    stage.controller = stage.controller.through(&proxy);
    stage.controller.start()?;
    let mut second = another(&stage)?;
    let names = names(&stage, &second, ["stays", "moves"]);
    deploy(&stage, &names)?;
    proxy.inject(|call| (call.is_about("leases") && !call.is_write()).then_some(Fault::Failed));
    proxy.cut_watches(|call| call.is_about("leases"));
    let mark = second.audit_mark()?;
    second.start()?;
    shows(&second, "wharfinger_replicas", &[], 2.0)?;
    heals(&stage, &stage.controller, &names[1])?;
    assert!(!second.requests_since(mark)?.iter().any(|it| it.is_write() && it.resource != "leases"));

    proxy.calm()?;
    within(BEYOND_A_LEASE, "the app is handed over", || Ok(second.text("/metrics")?.contains(&names[1])))?;
    heals(&stage, &second, &names[1])
}

#[test]
fn an_object_has_one_owner_and_moves_between_replicas_without_a_delete() -> Result<()> {
    let stage = Stage::new("crossing")?;
    let second = join(&stage, another(&stage)?)?;
    let names = names(&stage, &second, ["from", "to"]);
    let (apps, [from, to]) = (deploy(&stage, &names)?, &names);
    let (file, data) = (|app: &str| format!("{app}/data.yaml"), stage.config_map("data", "1"));
    apps[0].push([(file(from), &data)])?;
    let live = stage.client.live(&data)?;
    apps[0].synced()?;
    apps[1].push([(file(to), stage.config_map("data", "2"))])?;
    condition(&apps[1], "SharedResourceWarning", &[from])?;
    assert_eq!(stage.value_of(&data)?, "1");
    apps[1].push([(file(to), Content::Removed)])?;

    // Only the app that drops it is told of this commit, and of the one that takes it back.
    for (giver, giving, taking) in [(&apps[0], from, to), (&apps[1], to, from)] {
        giver.push([(file(giving), Content::Removed), (file(taking), data.clone().into())])?;
        let owners = || Ok(Vec::from_iter(stage.entries()?.into_iter().filter(|entry| entry.ends_with(" data"))));
        until("it has passed over", || owners().map(|owners| owners == [format!("{taking} data")]))?;
        apps.iter().try_for_each(|app| app.synced().map(drop))?;
        assert!(stage.client.is_intact(&live)?);
    }
    apps[0].push([(file(from), Content::Removed)])?;
    stage.client.gone(&data)
}

#[test]
fn a_prune_waits_for_another_replicas_app_that_cannot_render_or_is_yet_to_be_made() -> Result<()> {
    let stage = Stage::new("hearing")?;
    let second = join(&stage, another(&stage)?)?;
    let names = names(&stage, &second, ["pruner", "other"]);
    let (apps, [pruner, other]) = (deploy(&stage, &names)?, &names);
    let (file, data) = (format!("{pruner}/data.yaml"), stage.config_map("data", "1"));
    apps[0].push([(&file, &data)])?;
    let live = stage.client.live(&data)?;
    let broken = format!("{other}/broken.yaml");
    apps[0].push([(&file, Content::Removed), (&broken, "{".into())])?;
    condition(&apps[0], "DeletionHeldWarning", &[other])?;

    let mut child = objects::object("argoproj.io/v1alpha1", "Application", second.namespace(), "child", json!({}));
    child["spec"] = merged(apps[0].read()?["spec"].clone(), json!({"source": {"path": "child"}}));
    stage.client.patch(apps[1].address(), json!({"spec": {"syncPolicy": null}}))?;
    apps[0].push([(&broken, Content::from(child))])?;
    condition(&apps[0], "DeletionHeldWarning", &["child"])?;
    stage.spares(&live)?;
    apps[0].push([(&broken, Content::Removed)])?;
    stage.client.gone(&data)
}

#[test]
fn an_app_waits_for_another_replicas_app_at_the_same_commit() -> Result<()> {
    let stage = Stage::new("relying")?;
    let second = join(&stage, another(&stage)?)?;
    let [web, database] = names(&stage, &second, ["web", "database"]);
    let both = |value| [&web, &database].map(|name| (format!("{name}/all.yaml"), stage.config_map(name, value)));
    stage.repo.commit(both("1"))?;
    let after = json!({"metadata": {"annotations": {"wharfinger.dev/depends-on": database}}});
    let (app, first) = (stage.app_for(&web, merged(App::automated(), after))?, stage.app_for(&database, json!({}))?);
    for value in ["1", "2"] {
        condition(&app, "DependencyInfo", &["(OutOfSync)"])?;
        first.sync(json!({}))?;
        app.synced()?;
        assert_eq!(stage.value_of(&stage.config_map(&web, ""))?, value);
        app.push(both("2"))?;
    }
    Ok(())
}

#[test]
fn a_push_wakes_the_apps_of_both_replicas_and_annotates_only_the_others() -> Result<()> {
    let stage = Stage::new("ringing")?;
    let second = join(&stage, another(&stage)?)?;
    let apps = deploy(&stage, &names(&stage, &second, ["near", "far"]))?;
    let (head, mark) = (stage.repo.commit([("README.md", "news")])?, second.audit_mark()?);
    let body = json!({"ref": "refs/heads/main", "repository": {"html_url": stage.repo.url()}}).to_string();
    let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
    agent.post(format!("{}/api/webhook", stage.controller.url())).header("X-GitHub-Event", "push").send(body)?;
    for app in &apps {
        app.until("it sees the commit", |app| app["status"]["sync"]["revision"] == head)?;
    }
    let patches = |app: &App| -> Result<usize> {
        Ok(stage.controller.requests_since(mark)?.iter().filter(|it| it.is_write() && it.name == app.name()).count())
    };
    until("each has one patch from the receiver", || Ok([patches(&apps[0])?, patches(&apps[1])?] == [1, 1]))
}

#[test]
fn without_the_right_to_watch_leases_one_process_runs_all_apps() -> Result<()> {
    let mut stage = Stage::stopped("lonely", &[])?;
    let proxy = Proxy::start(plane()?, stage.controller.user())?;
    proxy.inject(|call| (call.is_about("leases") && Fault::ListForbidden.suits(call)).then_some(Fault::ListForbidden));
    stage.controller = stage.controller.through(&proxy);
    stage.controller.start()?;
    let mut second = another(&stage)?;
    let names = names(&stage, &second, ["one", "other"]);
    deploy(&stage, &names)?;
    second.start()?;
    until("the second waits", || Ok(second.log().contains("does not share")))?;
    stage.controller.log().find("allow us to list and watch leases").context("the cure is not named")?;
    heals(&stage, &stage.controller, &names[1])
}
