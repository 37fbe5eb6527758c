//! The files of Flux's sources, and the archives that are made of them.

use std::fs;
use std::io::Read;

use wharf_source::artifacts::{ChartOrigin, Order, Origin, Packing, Sieve, Ware};
use wharf_source::{Address, Cache, Config, Files, Job, Keyring, Offer, Sources};
use wharf_testbed::GitServer;

use crate::helm::chart;
use crate::support::{LFS_POINTER, World, assert_has, at, config_map, find, names};

impl World {
    fn sifted(&self) -> Files {
        Sieve::default().over(Origin::Commit(Address::new(&self.url).at(self.head())))
    }

    fn packing(&self, path: &str, values_files: &[&str]) -> Order {
        order(Ware::Chart(Box::new(Packing {
            origin: ChartOrigin::Path(self.sifted(), path.to_owned()),
            version: None,
            values_files: values_files.iter().map(|file| (*file).to_owned()).collect(),
            ignore_missing_values_files: false,
            dependencies: Vec::new(),
            edition: 1,
        })))
    }
}

fn order(ware: Ware) -> Order {
    Order { ware, keyring: Keyring::default() }
}

#[tokio::test]
async fn a_render_rests_only_on_the_files_that_are_not_ignored() {
    let [a, b] = ["a", "b"].map(config_map);
    let world =
        World::new(&[("app/a.yaml", &a), ("app/b.yaml", &b), ("app/c.yaml", "-> b.yaml"), (".sourceignore", "b*")]);
    let first = world.head();
    let (rendered, basis) =
        world.sources.render_with_basis(&Job::new(world.sifted(), at("app")), Cache::Use).await.unwrap();
    let copy = Job::new(Sieve::default().over(Origin::Folder(world.repo.clone())), at("app"));
    assert_eq!(names(&rendered), ["a"]);
    assert_eq!(world.sources.render(&copy, Cache::Use).await.unwrap(), rendered);
    for (path, content, holds) in [
        ("other/a.yaml", &*b, true),
        ("app/b.yaml", &a, true),
        ("app/b2.yaml", &a, true),
        (".sourceignore", "b*\nother", true),
        (".sourceignore", "other", false),
        ("app/a.yaml", &b, false),
    ] {
        world.commit(&[(path, content)]);
        let job = Job::new(world.sifted(), at("app"));
        let offer = Offer { files: &job.files, refs: &job.refs, keyring: &job.keyring };
        assert_eq!(world.sources.files_hold(&basis, offer).await.unwrap(), holds, "{path} with {content:?}");
        world.git(&["reset", "--quiet", "--hard", &first]);
    }
}

#[tokio::test]
async fn a_tarball_is_the_same_in_any_process_and_whatever_happens_to_the_cache() {
    let long = format!("{}/é.yaml", "deep/".repeat(30) + "x");
    let world = World::new(&[("a.yaml", "text"), (&long, ""), ("big.bin", LFS_POINTER)]);
    let order = order(Ware::Tarball(world.sifted()));
    let bytes = async |sources: &Sources| {
        let mut bytes = Vec::new();
        sources.open_artifact(&order).await.unwrap().1.read_to_end(&mut bytes).unwrap();
        bytes
    };
    let first = bytes(&world.sources).await;
    fs::write(world.folder.path().join("a.tgz"), &first).unwrap();
    assert_eq!(world.run("tar", &["-xOf", "a.tgz"]), format!("text{LFS_POINTER}"));
    for name in ["artifact", "a.yaml"] {
        find(&world.cache, name).iter().for_each(|file| fs::write(file, "tex!").unwrap());
    }
    let stranger = Sources::new(Config { cache: world.folder.path().join("other"), allow_local: true }).unwrap();
    assert!(bytes(&world.sources).await == first && bytes(&stranger).await == first);
}

#[tokio::test]
async fn a_chart_that_cannot_be_packed_says_where_and_why() {
    let needing = |repository: &str| {
        format!("{}\ndependencies: [{{name: lib, version: 9.x, repository: '{repository}'}}]", chart("a"))
    };
    let world = World::new(&[
        ("lib/Chart.yaml", &chart("lib")),
        ("old/Chart.yaml", &needing("file://../lib")),
        ("out/Chart.yaml", &needing("file://../../lib")),
        ("bare/Chart.yaml", &needing("")),
        ("vendored/Chart.yaml", &needing("file://../nowhere")),
        ("vendored/charts/x/Chart.yaml", &chart("lib")),
        ("name/Chart.yaml", "{name: ../a, version: 1.0.0}"),
        ("broken.tgz", "text"),
        ("list.yaml", "[1]"),
    ]);
    assert_eq!(world.sources.chart(&world.packing("./vendored/", &[])).await.unwrap().1.name, "a");
    for (path, values, cause) in [
        ("old", &[][..], "old/Chart.yaml: the dependency \"lib\" has the version"),
        ("out", &[], "leads out"),
        ("bare", &[], "is not in charts/"),
        ("name", &[], "name/Chart.yaml: give the chart a name"),
        ("broken.tgz", &[], "broken.tgz: this is no chart's archive"),
        (".", &[], "no Chart.yaml"),
        ("absent", &[], "no such chart"),
        ("lib", &["list.yaml"], "list.yaml: a file of values must hold a map"),
        ("lib", &["../list.yaml"], "leads out"),
    ] {
        assert_has(&world.sources.chart(&world.packing(path, values)).await.unwrap_err().to_string(), cause);
    }
}

#[tokio::test]
async fn a_submodule_is_absent_unless_it_is_asked_for() {
    let modules = GitServer::start().unwrap().repo("lib").unwrap();
    let commit = modules.commit([("a.yaml", config_map("lib"))]).unwrap();
    let world = World::new(&[(".gitmodules", &format!("[submodule \"m\"]\npath = lib\nurl = {}", modules.url()))]);
    world.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{commit},lib")]);
    world.git(&["commit", "--quiet", "--message=Add a submodule"]);
    let render = async |with_submodules| {
        let origin = Origin::Commit(Address::new(&world.url).at(world.head()));
        let job = Job::new(Sieve { with_submodules, ..Sieve::default() }.over(origin), at("lib"));
        world.sources.render(&job, Cache::Use).await
    };
    assert_eq!(names(&render(true).await.unwrap()), ["lib"]);
    assert_has(&render(false).await.unwrap_err().to_string(), "does not exist");
}
