//! The pure code that runs for each app. Every figure is for one app of ten objects.

#![expect(clippy::expect_used, reason = "a benchmark that has lost its subject must stop")]

mod synced;

use std::collections::BTreeMap;

use divan::{Bencher, black_box};
use wharf_argo::admission::Rules;
use wharf_argo::metrics::Summary;
use wharf_argo::source::Origins;
use wharf_argo::{Application, IN_CLUSTER_SERVER, status};
use wharf_engine::ledger::{Adoption, arrange, assemble};
use wharf_engine::observed::Record;
use wharf_manifest::yaml;

use crate::synced::{MANIFESTS, NOW, Synced, compare_unchanged};

fn main() {
    divan::main();
}

#[divan::bench]
fn read_yaml(bencher: Bencher) {
    bencher.bench_local(|| yaml::read_objects(black_box(MANIFESTS)));
}

#[divan::bench]
fn declare(bencher: Bencher) {
    let it = Synced::new();
    bencher.bench_local(|| it.declare());
}

#[divan::bench]
fn admit(bencher: Bencher) {
    let it = Synced::new();
    let rules = Rules::read(&it.settings, &BTreeMap::new(), &BTreeMap::new(), &[]);
    bencher.bench_local(|| rules.admit(&it.app, &it.settings).expect("the default project permits it"));
}

#[divan::bench]
fn origins(bencher: Bencher) {
    let it = Synced::new();
    bencher.bench_local(|| Origins::of(&it.app).expect("the source is sound"));
}

#[divan::bench]
fn digest_live_objects(bencher: Bencher) {
    let it = Synced::new();
    bencher.bench_local(|| Vec::from_iter(it.live.iter().map(|live| Record::of(live, &it.digester))));
}

#[divan::bench]
fn compare(bencher: Bencher) {
    let it = Synced::new();
    let pairs = || it.declared.declaration.objects.values().zip(&it.live);
    bencher.bench_local(|| Vec::from_iter(pairs().map(|(desired, live)| compare_unchanged(desired, live))));
}

#[divan::bench]
fn observe_and_plan(bencher: Bencher) {
    let mut it = Synced::new();
    bencher.bench_local(|| {
        it.ledger.observe(&it.declared.declaration, &it.observed, Adoption::OnSight, NOW);
        it.plan()
    });
}

#[divan::bench]
fn write_ledger(bencher: Bencher) {
    let it = Synced::new();
    let stored = arrange(&it.ledger, &[]);
    bencher.bench_local(|| serde_json::to_vec(&arrange(&it.ledger, &stored)));
}

#[divan::bench]
fn assemble_ledger(bencher: Bencher) {
    let stored = arrange(&Synced::new().ledger, &[]);
    bencher.bench_local(|| assemble(black_box(&stored), "cluster"));
}

#[divan::bench]
fn status_patch(bencher: Bencher) {
    let it = Synced::new();
    let plan = it.plan();
    bencher.bench_local(|| it.patch(&plan, "second").expect("the revision is new"));
}

#[divan::bench]
fn status_events(bencher: Bencher) {
    let before = Synced::new().app;
    let mut after = before.clone();
    after.object.set(&["status", "sync", "revision"], "second");
    bencher.bench_local(|| status::events(&before, &after, NOW));
}

#[divan::bench]
fn summary(bencher: Bencher) {
    let it = Synced::new();
    bencher.bench_local(|| Summary::of(&it.app, IN_CLUSTER_SERVER, &it.settings));
}

#[divan::bench]
fn parse_application(bencher: Bencher) {
    let text = Synced::new().app.object.json().to_string();
    bencher.bench_local(|| Application::new(serde_json::from_str(black_box(&text)).expect("it is JSON")));
}

#[divan::bench]
fn rest_and_wake_application(bencher: Bencher) {
    let mut object = Synced::new().app.object;
    bencher.bench_local(|| {
        object.rest();
        black_box(object.json_mut());
    });
}
