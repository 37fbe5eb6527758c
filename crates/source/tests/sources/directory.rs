use wharf_source::{Directory, Recipe, Tool};

use crate::support::{LFS_POINTER, World, assert_has, at, config_map};

fn deep(path: &str, include: &str, exclude: &str) -> Recipe {
    Recipe { directory: Directory { recurse: true, include: include.into(), exclude: exclude.into() }, ..at(path) }
}

#[tokio::test]
async fn files_are_picked_by_extension_depth_and_glob() {
    let world = World::new(&[
        ("app.yaml", &config_map("outside")),
        ("app/a.yaml", &format!("# First\n---\n{}", config_map("a"))),
        ("app/b.yml", &config_map("b")),
        ("app/notes.txt", &config_map("notes")),
        ("app/skipped.yaml", "# +argocd:skip-file-rendering\n{{ broken"),
        ("app/values.yaml", "replicas: 2"),
        ("app/sub/c.json", r#"{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}}"#),
        ("app/sub/draft.yaml", &config_map("draft")),
    ]);
    let flat = world.render(&at("./app/")).await.unwrap();
    let places: Vec<_> = flat.documents.iter().map(|document| (document.file.as_str(), document.line)).collect();
    assert_eq!((flat.tool, places), (Tool::Directory, vec![("app/a.yaml", Some(3)), ("app/b.yml", Some(1))]));
    assert_eq!(world.names(&deep("app", "", "")).await, ["a", "b", "c", "draft"]);
    assert_eq!(world.names(&deep("app", "{*.yaml,*.json}", "sub/draft.yaml")).await, ["a", "c"]);
    assert_eq!(world.names(&at(".")).await, ["outside"]);
    assert_has(&world.error(&deep("app", "[", "")).await, "include pattern");
}

#[tokio::test]
async fn every_bad_file_is_reported_at_once() {
    let world = World::new(&[
        ("a.yaml", &"kind: Pod\n---\n".repeat(500)),
        ("b.yaml", &config_map("good")),
        ("c.yaml", "apiVersion: v1\nkind: Secret\nmetadata: {name: c}\nstringData:\n  key: \"hunter2\n"),
        ("e.yaml", LFS_POINTER),
    ]);
    let error = world.error(&at("")).await;
    for part in ["a.yaml:1: apiVersion is missing", "c.yaml:5: ", "e.yaml: this file is in Git LFS"] {
        assert_has(&error, part);
    }
    assert!(error.len() < 4000 && error.ends_with("more") && !error.contains("hunter2"), "{error}");
}

#[tokio::test]
async fn a_wrong_path_is_never_an_empty_render() {
    let world = World::new(&[("app/a.yaml", &config_map("a"))]);
    for (path, cause) in [
        ("ap", "does not exist"),
        (".git", "does not exist"),
        ("app/a.yaml", "is a file"),
        ("/app", "absolute"),
        ("app/../..", "out of the repository"),
    ] {
        assert_has(&world.error(&at(path)).await, cause);
    }
}

#[tokio::test]
async fn symlinks_are_followed_only_within_the_repository() {
    let world = World::new(&[("shared/a.yaml", &config_map("a")), ("good/a.yaml", "-> ../shared/a.yaml")]);
    let outside = world.folder.path().join("outside.yaml");
    std::fs::write(&outside, config_map("outside")).unwrap();
    world.commit(&[
        ("alias", "-> good"),
        ("good/root", "-> .."),
        ("bad/absolute.yaml", &format!("-> {}", outside.display())),
        ("bad/climbs.yaml", "-> ../../outside.yaml"),
        ("bad/dangling.yaml", "-> nothing"),
        ("bad/indirect.yaml", "-> ../good/root/../outside.yaml"),
        ("bad/loop.yaml", "-> loop.yaml"),
    ]);
    assert_eq!(world.names(&deep("alias", "", "")).await, ["a"]);
    let error = world.error(&at("bad")).await;
    assert_eq!(error.matches("leads out of the repository").count(), 3, "{error}");
    assert_has(&error, "bad/dangling.yaml: this symlink's target does not exist");
    assert_has(&error, "bad/loop.yaml: its symlinks form a loop");
}

#[tokio::test]
async fn a_submodule_is_refused_only_when_it_is_in_the_way() {
    let world = World::new(&[("a.yaml", &config_map("a")), (".gitmodules", "[submodule \"v\"]\n\tpath = vendor\n")]);
    std::fs::create_dir(world.repo.join("vendor")).unwrap();
    world.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{},vendor", world.head())]);
    world.commit(&[]);
    assert_eq!(world.names(&at("")).await, ["a"]);
    assert_eq!(world.names(&deep("", "", "vendor/*")).await, ["a"]);
    for recipe in [deep("", "", ""), deep("", "", "vendor/*.json"), at("vendor"), at("vendor/app")] {
        assert_has(&world.error(&recipe).await, "vendor: this is a Git submodule");
    }
}

#[tokio::test]
async fn spaces_accents_and_capitals_in_paths_are_found_in_either_unicode_form() {
    for (stored, typed) in [("caf\u{e9}", "cafe\u{301}"), ("cafe\u{301}", "caf\u{e9}"), ("cafe\u{301}", "cafe\u{301}")]
    {
        let world = World::new(&[
            (&format!("my {stored}/a b.YAML"), &config_map("a")),
            (&format!("my {stored}/{stored}.yaml"), &config_map("b")),
            ("overlay/kustomization.yaml", &format!("resources: ['../base {typed}']")),
            (&format!("base {stored}/kustomization.yaml"), &format!("resources: ['{typed}.yaml']")),
            (&format!("base {stored}/{stored}.yaml"), &config_map("c")),
        ]);
        let mut recipe = at(&format!("my {typed}/"));
        assert_eq!(world.names(&recipe).await, ["a", "b"]);
        recipe.directory.exclude = format!("{typed}.*");
        assert_eq!(world.names(&recipe).await, ["a"]);
        recipe.directory.include = "*.yaml".to_owned();
        assert_eq!(world.names(&recipe).await, ["a"]);
        recipe.directory.exclude = "a*.yaml".to_owned();
        assert_eq!(world.names(&recipe).await, ["b"]);
        assert_eq!(world.names(&at("overlay")).await, ["c"]);
    }
}
