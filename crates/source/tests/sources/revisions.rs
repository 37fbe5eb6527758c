use std::time::Instant;

use wharf_source::{Address, Cache, Config, Error, Keyring, Sources};

use crate::support::{World, assert_has, at, config_map, job, names};

#[tokio::test]
async fn every_kind_of_revision_resolves_to_its_commit() {
    let world = World::new(&[("a.yaml", &config_map("oldest"))]);
    let (oldest, tagged) = (world.head(), world.commit(&[("a.yaml", &config_map("tagged"))]));
    world.git(&["tag", "light"]);
    world.git(&["tag", "--message=Release", "v1"]);
    world.git(&["tag", "both"]);
    let head = world.commit(&[]);
    world.git(&["branch", "both"]);
    let now = Instant::now();
    for (commit, revisions) in [
        (&head, vec!["", "HEAD", "main", "refs/heads/main", "both", &head[..7]]),
        (&tagged, vec!["light", "v1", "tags/v1", "refs/tags/v1", "refs/tags/both"]),
        (&oldest, vec![&oldest, &oldest[..8], &oldest.to_uppercase()]),
    ] {
        for revision in revisions {
            assert_eq!(
                &world.sources.resolve(&Address::new(&world.url), revision, &Keyring::default(), now).await.unwrap(),
                commit,
                "{revision}"
            );
        }
    }
    let rendered = world.sources.render(&job(&format!("file://{}", world.url), &oldest, &at("")), Cache::Use).await;
    assert_eq!(names(&rendered.unwrap()), ["oldest"]);
}

#[tokio::test]
async fn an_unknown_revision_is_named() {
    let world = World::new(&[]);
    for revision in ["mian", "0000000", "--help", "1.*"] {
        let error = world
            .sources
            .resolve(&Address::new(&world.url), revision, &Keyring::default(), Instant::now())
            .await
            .unwrap_err();
        assert_has(&error.to_string(), &format!("has no branch, tag or commit {revision:?}"));
    }
    for commit in ["1".repeat(40).as_str(), "--help"] {
        let result = world.sources.render(&job(&world.url, commit, &at("")), Cache::Use).await;
        assert!(matches!(result, Err(Error::Revision { .. })), "{result:?}");
    }
}

#[tokio::test]
async fn a_listing_serves_only_those_who_accept_its_age() {
    let world = World::new(&[]);
    let (start, first) = (Instant::now(), world.head());
    assert_eq!(
        world.sources.resolve(&Address::new(&world.url), "main", &Keyring::default(), start).await.unwrap(),
        first
    );
    let second = world.commit(&[]);
    assert_eq!(
        world.sources.resolve(&Address::new(&world.url), "main", &Keyring::default(), start).await.unwrap(),
        first
    );
    assert_eq!(
        world.sources.resolve(&Address::new(&world.url), "main", &Keyring::default(), Instant::now()).await.unwrap(),
        second
    );
}

#[tokio::test]
async fn a_repository_that_goes_away_is_an_error_until_it_returns() {
    let world = World::new(&[("a.yaml", &config_map("a"))]);
    let (head, hidden) = (world.head(), world.folder.path().join("hidden"));
    std::fs::rename(&world.repo, &hidden).unwrap();
    assert!(matches!(
        world.sources.resolve(&Address::new(&world.url), "", &Keyring::default(), Instant::now()).await,
        Err(Error::Fetch { .. })
    ));
    assert!(matches!(
        world.sources.render(&job(&world.url, &head, &at("")), Cache::Use).await,
        Err(Error::Fetch { .. })
    ));
    std::fs::rename(&hidden, &world.repo).unwrap();
    assert_eq!(
        world.sources.resolve(&Address::new(&world.url), "", &Keyring::default(), Instant::now()).await.unwrap(),
        head
    );
    assert_eq!(world.names(&at("")).await, ["a"]);
}

#[tokio::test]
async fn local_repositories_need_the_flag() {
    let world = World::new(&[]);
    let strict = Sources::new(Config { cache: world.cache.clone(), allow_local: false }).unwrap();
    for url in [world.url.clone(), format!("file://{}", world.url)] {
        assert_has(
            &strict
                .resolve(&Address::new(&url), "", &Keyring::default(), Instant::now())
                .await
                .unwrap_err()
                .to_string(),
            "--allow-local-repos",
        );
        assert!(matches!(strict.render(&job(&url, &world.head(), &at("")), Cache::Use).await, Err(Error::Url { .. })));
    }
}
