//! The story: Git removes an object, and a volume claim that only looks like the app's survives the prune.
//!
//! Each line with a tick is printed after the API server has confirmed it.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use wharf_testbed::objects::{self, describe, items, merged};
use wharf_testbed::{App, Client, Content, throughout};

use super::watch::short;
use super::{Stage, confirm};

pub const TRACKING_LABEL: &str = "app.kubernetes.io/instance";

/// The name of the app, its repository and its namespace.
const SHOP: &str = "shop";
const FILES: [(&str, &str); 3] = [
    ("web.yaml", include_str!("shop/web.yaml")),
    ("banner.yaml", include_str!("shop/banner.yaml")),
    ("database.yaml", include_str!("shop/database.yaml")),
];

/// Longer than a poll of Git, so that a late prune would be seen.
const GRACE: Duration = Duration::from_secs(3);

pub fn tell(stage: &Stage) -> Result<App> {
    let app = an_app_syncs(stage)?;
    let claim = an_operator_makes_a_claim(stage.plane.client(), &app)?;
    a_commit_removes_an_object(stage, &app, &claim)?;
    println!("\nWharfinger deletes only what its ledger holds, and the ledger holds only what Git declared.");
    Ok(app)
}

fn an_app_syncs(stage: &Stage) -> Result<App> {
    println!("\n1. An Application follows a Git repository, with automated sync and pruning.");
    let client = stage.plane.client();
    client.ensure_namespace(SHOP)?;
    client.define(&[objects::definition("demo.example.com", "Database")])?;
    let repo = stage.git.repo(SHOP)?;
    let head = repo.commit(FILES)?;
    let app = App::create(&stage.controller, SHOP, &repo, App::automated())?;

    app.synced()?;
    for object in [objects::deployment(SHOP, "web"), banner(), database()] {
        client.live(&object)?;
        confirm(&format!("{} exists", describe(&object)));
    }
    app.healthy()?;
    confirm(&format!("the app is Synced at {} and Healthy", short(&head)));
    Ok(app)
}

fn an_operator_makes_a_claim(client: &Client, app: &App) -> Result<Value> {
    println!("\n2. A stand-in for an operator makes a volume claim for the Database.");
    println!("   As real operators do, it copies the labels and sets no owner reference.");
    let labels = client.live(&database())?["metadata"]["labels"].take();
    let claim = merged(objects::claim(SHOP, "data-orders-0"), json!({"metadata": {"labels": labels}}));
    let claim = client.create_as("stand-in-operator", &claim)?;
    ensure!(claim["metadata"]["labels"][TRACKING_LABEL] == SHOP, "the Database had no tracking label to copy");
    confirm(&format!("{} carries {TRACKING_LABEL}={SHOP}", describe(&claim)));
    println!("   By that label Argo CD would take the claim for the app's, find it missing from Git, and prune it.");

    app.refresh()?;
    let live = app.synced()?;
    let listed = items(&live["status"]["resources"]).iter().any(|resource| resource["kind"] == claim["kind"]);
    ensure!(!listed, "the app counts the claim among its resources");
    confirm("the app is still Synced, and does not count the claim as its own");
    Ok(claim)
}

fn a_commit_removes_an_object(stage: &Stage, app: &App, claim: &Value) -> Result<()> {
    println!("\n3. A commit removes banner.yaml.");
    let client = stage.plane.client();
    let mark = stage.controller.audit_mark()?;
    // No refresh: the controller has to notice by polling, as it will for the user's commits.
    let head = app.repo().commit([("banner.yaml", Content::Removed)])?;
    app.synced()?;
    client.gone(&banner())?;
    confirm(&format!("the app is Synced at {}, and {} is gone", short(&head), describe(&banner())));

    throughout(GRACE, "the claim is untouched", || client.is_intact(claim))?;
    confirm(&format!("{} is still there", describe(claim)));

    let writes: Vec<_> = stage.controller.writes_since(mark)?.iter().map(ToString::to_string).collect();
    ensure!(writes == ["delete configmaps/banner"], "the controller's writes were {writes:?}");
    confirm(&format!("the API server's audit log shows one write to the app's objects: {}", writes.concat()));
    Ok(())
}

fn banner() -> Value {
    objects::object("v1", "ConfigMap", SHOP, "banner", json!({}))
}

fn database() -> Value {
    objects::object("demo.example.com/v1", "Database", SHOP, "orders", json!({}))
}
