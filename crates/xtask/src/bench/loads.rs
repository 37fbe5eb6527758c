//! The loads: many apps, one large app, and large objects that are none of ours.

use std::path::Path;
use std::thread;

use anyhow::{Result, anyhow, ensure};
use serde_json::{Value, json};
use wharf_testbed::objects::{config_map, merged, secret};
use wharf_testbed::{App, Content, ControlPlane, Controller, GitServer, Repo};

use super::table::{Row, print_head};

const HOME: &str = "argocd";
const NAMESPACE: &str = "bench";
const THREADS: usize = 8;

pub struct Bench<'a> {
    plane: &'a ControlPlane,
    wharf: &'a Path,
    controller: Controller,
    repo: Repo,
}

impl<'a> Bench<'a> {
    pub fn new(plane: &'a ControlPlane, wharf: &'a Path) -> Result<Self> {
        plane.client().ensure_namespace(NAMESPACE)?;
        let (controller, repo) = (Controller::install(plane, wharf, HOME)?, GitServer::start()?.repo(NAMESPACE)?);
        print_head();
        Ok(Self { plane, wharf, controller, repo })
    }

    fn begin(&self) -> Result<Row<'a>> {
        Row::begin(self.plane, &self.controller)
    }

    fn app(&self, folder: &str) -> Result<App> {
        let place = json!({"spec": {"source": {"path": folder}, "destination": {"namespace": NAMESPACE}}});
        App::create(&self.controller, folder, &self.repo, merged(place, App::automated()))
    }

    /// Ends the row once every app is Synced at the head.
    fn end(&self, row: &Row, name: &str) -> Result<()> {
        let head = self.repo.head()?;
        let is_synced = |app: &Value| {
            let sync = &app["status"]["sync"];
            sync["status"] == "Synced" && sync["revision"] == head && app["operation"].is_null()
        };
        let apps = || self.plane.client().list("argoproj.io/v1alpha1", "Application", HOME);
        row.end_at_rest(name, &self.controller, || Ok(apps()?.iter().all(is_synced)))
    }

    fn start(&mut self, name: &str) -> Result<()> {
        let row = self.begin()?;
        self.controller.start()?;
        self.end(&row, name)
    }

    fn restart(&mut self) -> Result<()> {
        self.controller.stop()?;
        self.start("Restart")
    }

    /// Sends what GitHub would for the last commit.
    fn announce(&self, file: &str) -> Result<()> {
        let push = json!({
            "ref": "refs/heads/main", "after": self.repo.head()?,
            "commits": [{"added": [], "modified": [file], "removed": []}],
            "repository": {"html_url": self.repo.url(), "default_branch": "main"},
        });
        let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
        let request = agent.post(format!("{}/api/webhook", self.controller.url())).header("X-GitHub-Event", "push");
        Ok(request.content_type("application/json").send(push.to_string()).map(drop)?)
    }

    fn end_when_live(&self, row: &Row, name: &str, wanted: &Value) -> Result<()> {
        row.end_when(name, &self.controller, || Ok(self.plane.client().live(wanted)?["data"] == wanted["data"]))
    }

    fn confirm(&self, count: usize, value: &str) -> Result<()> {
        let live = self.plane.client().list("v1", "ConfigMap", NAMESPACE)?;
        let ours: Vec<_> = live.iter().filter_map(|it| it["data"]["key"].as_str()).collect();
        ensure!(ours == vec![value; count], "all is Synced, but the objects are not as in Git");
        Ok(())
    }

    fn drift(&self, declared: &Value) -> Result<()> {
        let row = self.begin()?;
        self.plane.client().patch(declared, json!({"data": {"key": "drifted"}}))?;
        self.end_when_live(&row, "Drift to healed", declared)
    }
}

fn map(number: usize, value: &str) -> Value {
    config_map(NAMESPACE, &format!("map-{number}"), json!({"key": value}))
}

fn for_each_of(count: usize, work: impl Fn(usize) -> Result<()> + Sync) -> Result<()> {
    thread::scope(|scope| {
        let work = &work;
        let spawn = |first: usize| scope.spawn(move || (first..count).step_by(THREADS).try_for_each(work));
        let threads: Vec<_> = (0..THREADS).map(spawn).collect();
        threads.into_iter().try_for_each(|thread| thread.join().map_err(|_| anyhow!("a thread panicked"))?)
    })
}

fn file(app: usize) -> String {
    format!("app-{app}/map.yaml")
}

fn start_apps(bench: &mut Bench, count: usize) -> Result<()> {
    bench.repo.commit((0..count).map(|number| (file(number), map(number, "1"))))?;
    for_each_of(count, |number| bench.app(&format!("app-{number}")).map(drop))?;
    bench.start("First sync")
}

/// So many apps of one ConfigMap each, in one repository.
pub fn apps(bench: &mut Bench, count: usize) -> Result<()> {
    start_apps(bench, count)?;
    bench.drift(&map(0, "1"))?;

    let (file, changed) = (file(count / 2), map(count / 2, "2"));
    bench.repo.commit([(&file, &changed)])?;
    let row = bench.begin()?;
    bench.announce(&file)?;
    bench.end_when_live(&row, "One-app commit to live", &changed)?;
    bench.end(&row, "The same, until every app reports it")?;
    bench.restart()?;

    let second = Controller::install(bench.plane, bench.wharf, HOME)?;
    let _first = std::mem::replace(&mut bench.controller, second);
    bench.start("A second replica takes half; its figures")
}

/// So many apps, of which each must hear all the others before it prunes.
pub fn prunes(bench: &mut Bench, count: usize) -> Result<()> {
    start_apps(bench, count)?;
    bench.repo.commit((0..count).map(|number| (file(number), map(count + number, "2"))))?;
    let row = bench.begin()?;
    bench.announce(&file(0))?;
    bench.end(&row, "One commit replaces the object of each")?;
    bench.confirm(count, "2")
}

/// One app of so many ConfigMaps.
pub fn objects(bench: &mut Bench, count: usize) -> Result<()> {
    let (file, mut largest) = ("large/maps.yaml", 0);
    bench.repo.commit([("large/stays.yaml", secret(NAMESPACE, "stays", json!({})))])?;
    let app = bench.app("large")?;
    bench.start("Start")?;
    for (name, count, value) in [("Create all", count, "1"), ("Change all", count, "2"), ("Prune all", 0, "")] {
        bench.repo.commit([(file, Content::Objects((0..count).map(|number| map(number, value)).collect()))])?;
        let row = bench.begin()?;
        bench.announce(file)?;
        bench.end(&row, name)?;
        largest = largest.max(app.read()?.to_string().len());
        bench.confirm(count, value)?;
        if value == "1" {
            bench.drift(&map(0, value))?;
            bench.restart()?;
        }
    }
    println!("\nThe Application, with its status, took at most {largest} bytes.");
    Ok(())
}

/// One app of one ConfigMap, among so many others.
pub fn foreign(bench: &mut Bench, count: usize) -> Result<()> {
    let client = bench.plane.client();
    let fill = |size: usize| for_each_of(count, |number| client.apply(&map(number, &"x".repeat(size))).map(drop));
    bench.repo.commit([("small/map.yaml", map(count, "1"))])?;
    bench.app("small")?;
    fill(100)?;
    bench.start("Start among objects of 100 bytes")?;
    let row = bench.begin()?;
    fill(100_000)?;
    bench.end(&row, "Each grows to 100,000 bytes")?;
    bench.restart()
}
