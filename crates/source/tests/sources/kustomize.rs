use wharf_source::{Recipe, Tool};

use crate::support::{LFS_POINTER, World, assert_has, at, config_map};

#[tokio::test]
async fn an_overlay_builds_on_its_base() {
    let world = World::new(&[
        ("base/Kustomization", "resources: [a.yaml]"),
        ("base/a.yaml", &config_map("a")),
        ("--prod/kustomization.yaml", "namePrefix: prod-\nresources: [../base]"),
        ("--prod/Chart.yaml", "name: loses"),
    ]);
    let rendered = world.render(&at("--prod")).await.unwrap();
    let [document] = &rendered.documents[..] else { panic!("{rendered:?}") };
    assert_eq!((rendered.tool, document.object.name()), (Tool::Kustomize, "prod-a"));
    assert_eq!((document.file.as_str(), document.line), ("--prod/kustomization.yaml", None));
    assert_eq!(
        world.render(&Recipe { tool: Some(Tool::Directory), ..at("base") }).await.unwrap().tool,
        Tool::Directory
    );
    assert_has(&world.error(&Recipe { tool: Some(Tool::Kustomize), ..at("") }).await, "no kustomization.yaml");
}

#[tokio::test]
async fn no_base_lies_outside_the_repository() {
    let world = World::new(&[
        ("climbs/kustomization.yaml", "resources: [../../outside]"),
        ("nested/kustomization.yaml", "bases: [../climbs]"),
        ("capital/kustomization.yaml", "Components: [../../outside]"),
        ("linked/kustomization.yaml", "resources: [base]"),
        ("linked/base", "-> ../../outside"),
    ]);
    world.commit(&[("cloned/kustomization.yaml", &format!("resources: ['file://{}']", world.url))]);
    for path in ["climbs", "nested", "capital", "linked", "cloned"] {
        assert_has(&world.error(&at(path)).await, "leads out of the repository");
    }
}

#[tokio::test]
async fn no_file_is_loaded_from_outside_or_from_lfs() {
    let generator = "configMapGenerator: [{name: a, files: [key=data]}]";
    let world = World::new(&[("lfs/kustomization.yaml", generator), ("lfs/data", LFS_POINTER)]);
    let outside = world.folder.path().join("outside");
    std::fs::write(&outside, "private").unwrap();
    world.commit(&[("link/kustomization.yaml", generator), ("link/data", &format!("-> {}", outside.display()))]);
    assert_has(&world.error(&at("lfs")).await, "lfs/data: this file is in Git LFS");
    assert_has(&world.error(&at("link")).await, "link/data: this leads out of the repository");
}

#[tokio::test]
async fn failures_name_the_cause_but_no_secret() {
    let secret = "apiVersion: v1\nkind: Secret\nstringData: {key: hunter2}\n";
    let world = World::new(&[
        ("missing/kustomization.yaml", "resources: [gone.yaml]"),
        ("literal/kustomization.yaml", "secretGenerator: [{name: a, literals: [hunter2]}]"),
        ("twice/kustomization.yaml", "secretGenerator: [{name: a, literals: [k=hunter2, k=hunter2]}]"),
        ("nameless/kustomization.yaml", "resources: [a.yaml]"),
        ("nameless/a.yaml", secret),
        ("patch/kustomization.yaml", &format!("patches: [{{patch: {secret:?}}}]")),
        ("field/kustomization.yaml", "resourses: []"),
    ]);
    for (path, cause) in [
        ("missing", "missing/gone.yaml: no such file"),
        ("literal", "literal source"),
        ("twice", "repeats the key"),
        ("nameless", "missing metadata.name"),
        ("patch", "PatchTransformer"),
        ("field", "unknown field \"resourses\""),
    ] {
        let error = world.error(&at(path)).await;
        assert_has(&error, cause);
        assert!(!error.contains("hunter2"), "{error}");
    }
}
