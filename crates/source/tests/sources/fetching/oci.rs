use std::time::Instant;

use wharf_source::{Address, Login};
use wharf_testbed::remotes::{Guard, Registry};

use super::{keyring, password};
use crate::helm::depending_on;
use crate::support::{World, assert_has, config_map};

const LAYER: &str = "application/vnd.oci.image.layer.v1.tar+gzip";

#[tokio::test]
async fn a_chart_comes_from_a_registry_by_token_or_password_in_every_spelling() {
    let Some(open) = Registry::start_or_skip().unwrap() else { return };
    let (world, versions) = (World::new(&[]), ["1.0.0", "1.1.0+build.5"]);
    world.package(&versions);
    for version in versions {
        world.run(
            "helm",
            &["push", "--plain-http", &format!("charts/lib-{version}.tgz"), &format!("oci://{}/team", open.host)],
        );
    }
    for guard in [Guard::Token("team/lib"), Guard::Password] {
        let registry = open.guarded(guard).unwrap();
        let folder = format!("{}/team", registry.host);
        let with = |secret| keyring(&[Login { is_oci: true, ..password(&folder, secret) }], &registry.authority);
        let chart = Address { url: folder.clone(), chart: "lib".into() };
        let with_scheme = Address { url: format!("oci://{folder}"), ..chart.clone() };
        for address in [&chart, &with_scheme, &Address::new(format!("oci://{folder}/lib"))] {
            assert_eq!(world.fetch(address, "1.x", "", &with("hunter2")).await, "lib-1.1.0+build.5");
        }
        assert_has(&world.fetch(&chart, "1.1.0+build.5", "", &with("hunter3")).await, "check the credentials");
        assert_has(&world.fetch(&chart, "1.0.0", "", &keyring(&[], &registry.authority)).await, "it needs credentials");
        assert_has(&world.fetch(&chart, "3.0.0", "", &with("hunter2")).await, "no tag that matches \"3.0.0\"");
        world.commit(&[("app/Chart.yaml", &depending_on(&with_scheme.url))]);
        assert_eq!(world.fetch(&Address::new(&world.url), "", "app", &with("hunter2")).await, "lib-1.0.0");
    }
}

#[tokio::test]
async fn an_artifact_resolves_to_its_digest_and_has_one_layer_that_stays_inside() {
    let Some(registry) = Registry::start_or_skip().unwrap() else { return };
    let world = World::new(&[("prod/a.yaml", &config_map("a")), ("out", "-> ../outside")]);
    let archive = |path| {
        world.git(&["archive", "--output=../layer.tar.gz", "HEAD", path]);
        std::fs::read(world.folder.path().join("layer.tar.gz")).unwrap()
    };
    let (good, leaving) = (archive("prod"), archive("out"));
    let digest = registry.push("shop", "latest", &[(LAYER, &good), ("text/plain", b"notes")]).unwrap();
    registry.push("shop", "two", &[(LAYER, &good), (LAYER, &leaving)]).unwrap();
    registry.push("shop", "leaving", &[(LAYER, &leaving)]).unwrap();
    let address = Address::new(format!("oci://{}/shop", registry.host));
    let plain = keyring(&[Login { url: address.url.clone(), plain_http: true, ..Login::default() }], "");
    assert_eq!(world.sources.resolve(&address, "latest", &plain, Instant::now()).await.unwrap(), digest);
    assert_eq!(world.fetch(&address, &digest, "prod", &plain).await, "a");
    assert_has(&world.fetch(&address, "two", "prod", &plain).await, "must have exactly one");
    assert_has(&world.fetch(&address, "leaving", "", &plain).await, "out: this leads out");
    assert_has(&world.fetch(&address, &digest, "prod", &keyring(&[], "")).await, "cannot reach https://");
}
