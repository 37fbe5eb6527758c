use std::time::Instant;

use tokio::task::JoinSet;
use wharf_source::{Address, Keyring, Login};
use wharf_testbed::remotes::{Response, WebServer};

use super::{BASIC, files, keyring, only, password};
use crate::helm::chart;
use crate::support::{World, assert_has};

fn published(versions: &[&str]) -> (World, WebServer, Address) {
    let world = World::new(&[]);
    world.package(versions);
    world.run("helm", &["repo", "index", "charts"]);
    let server = WebServer::with_tls(files(&world, BASIC)).unwrap();
    let address = Address { url: format!("{}/charts/", server.url), chart: "lib".into() };
    (world, server, address)
}

#[tokio::test]
async fn apps_share_an_index_and_get_only_archives_that_match_it() {
    let (world, server, address) = published(&["1.0.0", "1.1.0", "2.0.0"]);
    let right = keyring(&[password(&address.url, "hunter2")], &server.authority);
    let (start, mut apps) = (Instant::now(), JoinSet::new());
    for _ in 0..10 {
        let (sources, address, keyring) = (world.sources.clone(), address.clone(), right.clone());
        apps.spawn(async move { sources.resolve(&address, "1.x", &keyring, start).await.unwrap() });
    }
    assert_eq!(apps.join_all().await, ["1.1.0"; 10]);
    assert_eq!(world.fetch(&address, "1.1.0", "", &right).await, "lib-1.1.0");
    assert_eq!(
        server.log().iter().map(|it| &it.path).collect::<Vec<_>>(),
        ["/charts/index.yaml", "/charts/lib-1.1.0.tgz"]
    );

    assert_has(&world.fetch(&address, "1.1.0", "", &keyring(&[], &server.authority)).await, "it needs credentials");
    assert_has(&world.fetch(&address, "1.1.0", "", &Keyring::default()).await, "argocd-tls-certs-cm");
    assert_has(&world.fetch(&address, "3.0.0", "", &right).await, "no version \"3.0.0\" of the chart \"lib\"");
    let folder = world.folder.path().join("charts");
    std::fs::copy(folder.join("lib-1.0.0.tgz"), folder.join("lib-2.0.0.tgz")).unwrap();
    assert_has(&world.fetch(&address, "2.0.0", "", &right).await, "does not match the digest");
}

#[tokio::test]
async fn another_host_gets_the_login_only_with_pass_credentials() {
    let (world, server, address) = published(&["1.0.0"]);
    let other = WebServer::plain(files(&world, "")).unwrap();
    let target = other.url.clone();
    world.run("helm", &["repo", "index", "charts", &format!("--url={target}/charts")]);
    let moved = WebServer::plain(move |asked| Response::redirect(&format!("{target}{}", asked.path))).unwrap();
    let moved_address = Address { url: format!("{}/charts", moved.url), ..address.clone() };
    let logins =
        keyring(&[password(&address.url, "hunter2"), password(&moved_address.url, "hunter2")], &server.authority);
    for address in [&address, &moved_address] {
        assert_eq!(world.fetch(address, "1.0.0", "", &logins).await, "lib-1.0.0");
    }
    assert!(other.log().iter().all(|asked| asked.authorization.is_empty()));
    let mut job = wharf_source::Job::new(wharf_source::Files::Pinned(address.at("1.0.0")), Default::default());
    (job.keyring, job.recipe.helm.pass_credentials) = (logins, true);
    world.sources.render(&job, wharf_source::Cache::Use).await.unwrap();
    assert_eq!(other.log().last().unwrap().authorization, BASIC);
}

#[tokio::test]
async fn dependencies_follow_the_lock_and_the_project() {
    let (world, server, charts) = published(&["1.0.0", "1.1.0", "2.0.0"]);
    let logins = keyring(&[Login { name: "ours".into(), ..password(&charts.url, "hunter2") }], &server.authority);
    let app = |repository: &str| {
        format!("{}dependencies: [{{name: lib, version: ^1, repository: '{repository}'}}]", chart("app"))
    };
    let lock =
        |version: &str| format!("dependencies: [{{name: lib, version: {version}, repository: '{}'}}]", charts.url);
    world.commit(&[
        ("url/Chart.yaml", &app(&charts.url)),
        ("at/Chart.yaml", &app("@ours")),
        ("locked/Chart.yaml", &app("alias:ours")),
        ("locked/Chart.lock", &lock("1.0.0")),
        ("stale/Chart.yaml", &app(&charts.url)),
        ("stale/Chart.lock", &lock("2.0.0")),
        ("unknown/Chart.yaml", &app("@theirs")),
    ]);
    let address = Address::new(&world.url);
    for (path, name) in [("url", "lib-1.1.0"), ("at", "lib-1.1.0"), ("locked", "lib-1.0.0")] {
        assert_eq!(world.fetch(&address, "", path, &logins).await, name);
    }
    assert_has(&world.fetch(&address, "", "stale", &logins).await, "run helm dependency update");
    assert_has(&world.fetch(&address, "", "unknown", &logins).await, "no repository Secret has the name \"theirs\"");
    assert_has(&world.fetch(&address, "", "url", &logins.within(only(&world.url))).await, "does not permit");
}
