use std::fs;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::task::JoinSet;
use wharf_source::{Address, Cache, Config, Keyring, Sources};

use crate::helm::chart;
use crate::support::{World, at, config_map, find, job, names};

#[tokio::test]
async fn a_hundred_apps_share_one_checkout() {
    let files: Vec<_> = (0..100).map(|n| (format!("app-{n}/a.yaml"), config_map(&format!("app-{n}")))).collect();
    let world = World::new(&files.iter().map(|(path, text)| (path.as_str(), text.as_str())).collect::<Vec<_>>());
    let (start, mut apps) = (Instant::now(), JoinSet::new());
    for n in 0..100 {
        let (sources, url, name) = (world.sources.clone(), world.url.clone(), format!("app-{n}"));
        apps.spawn(async move {
            let commit = sources.resolve(&Address::new(&url), "main", &Keyring::default(), start).await.unwrap();
            assert_eq!(names(&sources.render(&job(&url, &commit, &at(&name)), Cache::Use).await.unwrap()), [name]);
        });
    }
    apps.join_all().await;
    println!("100 apps in {:?}", start.elapsed());
    assert_eq!(find(&world.cache, "app-0").len(), 1);
}

#[tokio::test]
async fn a_render_is_reused_unless_bypassed() {
    let world = World::new(&[("a.yaml", &config_map("a")), ("kustomization.yaml", "resources: [a.yaml]")]);
    let render = async |cache| world.sources.render(&job(&world.url, &world.head(), &at("")), cache).await.unwrap();
    let (first, second) = tokio::join!(render(Cache::Use), render(Cache::Use));
    let fresh = render(Cache::Bypass).await;
    assert!(Arc::ptr_eq(&first, &second) && !Arc::ptr_eq(&first, &fresh));
    assert!(Arc::ptr_eq(&fresh, &render(Cache::Use).await));
    world.commit(&[("README.md", "Text")]);
    assert!(Arc::ptr_eq(&fresh, &render(Cache::Use).await));
}

#[tokio::test]
async fn a_cache_that_vanishes_in_whole_or_in_part_loses_no_object() {
    let world = World::new(&[
        ("Chart.yaml", &chart("c")),
        ("templates/a.yaml", &config_map("a")),
        ("templates/b.yaml", &config_map("b")),
    ]);
    let render = async |path| {
        names(&world.sources.render(&job(&world.url, &world.head(), &at(path)), Cache::Bypass).await.unwrap())
    };
    for path in ["templates", ""] {
        for lost in ["b.yaml", "templates", "objects", "lock"] {
            assert_eq!(render(path).await, ["a", "b"]);
            for found in find(&world.cache, lost) {
                // A discarded checkout may be on its way out at the same time.
                fs::remove_dir_all(&found).or_else(|_| fs::remove_file(&found)).ok();
            }
            assert_eq!(render(path).await, ["a", "b"], "without {lost}");
            world.commit(&[]);
        }
        fs::rename(&world.cache, world.folder.path().join(format!("gone-{path}"))).unwrap();
        assert_eq!(render(path).await, ["a", "b"]);
    }
}

#[tokio::test]
async fn files_that_change_in_the_cache_never_change_a_render() {
    let world = World::new(&[
        (".gitattributes", "b.yaml text eol=crlf\nstamp ident"),
        ("stamp", "$Id$"),
        ("Chart.yaml", &chart("c")),
        ("templates/a.yaml", &config_map("a")),
        ("templates/b.yaml", &config_map("b")),
        ("base/kustomization.yaml", "resources: [a.yaml, b.yaml]"),
        ("base/a.yaml", &config_map("a")),
        ("base/b.yaml", &config_map("b")),
    ]);
    let render = async |path| {
        names(&world.sources.render(&job(&world.url, &world.head(), &at(path)), Cache::Bypass).await.unwrap())
    };
    for path in ["templates", "", "base"] {
        for (file, content) in [("a.yaml", String::new()), ("a.yaml", config_map("x")), ("b.yaml", String::new())] {
            assert_eq!(render(path).await, ["a", "b"]);
            for found in find(&world.cache, file) {
                fs::write(found, &content).ok();
            }
            assert_eq!(render(path).await, ["a", "b"], "with {content:?} in {file}");
        }
    }
}

#[tokio::test]
async fn a_start_removes_what_the_dead_left_and_spares_the_living() {
    let world = World::new(&[("a.yaml", &config_map("a"))]);
    assert_eq!(world.names(&at("")).await, ["a"]);
    let (dead, foreign) = (world.cache.join("wharf-sources-dead"), world.cache.join("notes"));
    for folder in [&dead, &foreign] {
        fs::create_dir(folder).unwrap();
        fs::write(folder.join("lock"), "").unwrap();
    }
    Sources::new(Config { cache: world.cache.clone(), allow_local: true }).unwrap();
    assert_eq!((dead.exists(), foreign.exists(), find(&world.cache, "a.yaml").len()), (false, true, 1));
}

#[tokio::test]
async fn old_checkouts_are_removed() {
    let world = World::new(&[]);
    for n in 0..8 {
        world.commit(&[("a.yaml", &config_map(&format!("v{n}")))]);
        assert_eq!(world.names(&at("")).await, [format!("v{n}")]);
    }
    let deadline = Instant::now() + Duration::from_secs(20);
    while find(&world.cache, "a.yaml").len() > 4 {
        assert!(Instant::now() < deadline, "the checkouts stay");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}
