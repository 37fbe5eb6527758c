//! A render is kept for another commit exactly while nothing that it rested on differs.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use wharf_source::{
    Basis, Cache, Config, Directory, Error, Helm, Job, Keyring, Kustomize, Location, Login, Offer, Recipe, Rendered,
    Sources,
};
use wharf_testbed::GitServer;
use wharf_testbed::remotes::{Response, WebServer};

use crate::helm::{chart, depending_on};
use crate::support::{World, at, config_map, find, job, names, only};

const REMOVED: &str = "(removed)";
const PRINT_VALUES: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, values: {{ toJson .Values }} }";

impl World {
    /// Commits a change to one path, whatever was there.
    pub fn change(&self, path: &str, content: &str) -> String {
        let file = self.repo.join(path);
        fs::remove_file(&file).or_else(|_| fs::remove_dir_all(&file)).ok();
        if content == REMOVED { self.commit(&[]) } else { self.commit(&[(path, content)]) }
    }

    pub async fn holds(&self, basis: &Basis, job: &Job) -> bool {
        let offer = Offer { files: &job.files, refs: &job.refs, keyring: &job.keyring };
        self.sources.files_hold(basis, offer).await.unwrap()
    }

    pub async fn basis(&self, job: &Job) -> Arc<Basis> {
        self.sources.render_with_basis(job, Cache::Use).await.unwrap().1
    }

    fn stranger(&self) -> Sources {
        Sources::new(Config { cache: self.folder.path().join("other"), allow_local: true }).unwrap()
    }

    /// Makes each change to the first commit, and expects it to touch the render or not.
    async fn expect(&self, recipe: &Recipe, changes: &[(&str, &str, bool)]) {
        let first = self.head();
        let basis = self.basis(&job(&self.url, &first, recipe)).await;
        for (path, content, touches) in changes {
            let now = job(&self.url, &self.change(path, content), recipe);
            assert_eq!(!self.holds(&basis, &now).await, *touches, "{path} with {content:?}");
            self.git(&["reset", "--quiet", "--hard", &first]);
        }
    }
}

#[tokio::test]
async fn a_directory_rests_on_its_names_its_manifests_and_the_links_to_them() {
    let [a, b, other] = ["a", "b", "other"].map(config_map);
    let world = World::new(&[
        ("app", "-> real"),
        ("real/a.yaml", &format!("{a}data: {{id: $Id$}}")),
        ("real/b.yaml", "-> ../shared/b.yaml"),
        ("real/README.md", "Text"),
        ("real/deep/c.yaml", &other),
        ("real-too/a.yaml", &other),
        ("shared/b.yaml", &b),
    ]);
    let changes = [
        ("real/a.yaml", other.as_str(), true),
        ("real/a.yaml", REMOVED, true),
        ("real/new.yaml", &other, true),
        ("real/kustomization.yaml", "{}", true),
        ("real/b.yaml", "-> deep/c.yaml", true),
        ("shared/b.yaml", &other, true),
        ("app", "-> real-too", true),
        ("real", REMOVED, true),
        (".gitattributes", "a.yaml ident", true),
        (".gitattributes", "*.md eol=crlf", false),
        (".sops.yaml", "creation_rules: []", false),
        ("real/README.md", "More", false),
        ("real/deep/c.yaml", &b, false),
        ("real-too/a.yaml", &b, false),
        ("shared/new.yaml", &b, false),
    ];
    world.expect(&at("app"), &changes).await;
    let recursive = Recipe { directory: Directory { recurse: true, ..Directory::default() }, ..at("app") };
    world.expect(&recursive, &[("real/deep/c.yaml", &b, true), ("real/deep/new/d.yaml", &b, true)]).await;
}

#[tokio::test]
async fn a_kustomization_rests_on_all_that_it_names_or_might_have_found() {
    let (other, component) = (config_map("other"), "{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component}");
    let world = World::new(&[
        ("app/kustomization.yaml", "{resources: [../base], configMapGenerator: [{name: g, files: [key=text]}]}"),
        ("app/text", "one"),
        ("base/kustomization.yaml", "resources: [a.yaml]"),
        ("base/a.yaml", &config_map("a")),
        ("parts/one/kustomization.yaml", &format!("{}, namePrefix: p-}}", component.trim_end_matches('}'))),
    ]);
    let with = |component: &str, ignore_missing_components| Recipe {
        kustomize: Kustomize { components: vec![component.into()], ignore_missing_components, ..Kustomize::default() },
        ..at("app")
    };
    let changes = [
        ("app/text", "two", true),
        ("app/kustomization.yml", "{}", true),
        ("base/a.yaml", &other, true),
        ("base/kustomization.yaml", "resources: []", true),
        ("parts/one/kustomization.yaml", component, true),
        ("parts/two/kustomization.yaml", component, true),
        ("base/unnamed.yaml", &other, false),
        ("app/unnamed.yaml", &other, false),
    ];
    world.expect(&with("../parts/*", false), &changes).await;
    let changes = [("late/kustomization.yaml", component, true), ("parts/one/kustomization.yaml", component, false)];
    world.expect(&with("../late", true), &changes).await;
}

#[tokio::test]
async fn a_chart_rests_on_its_folder_its_local_dependencies_and_its_values() {
    let world = World::new(&[
        ("app/Chart.yaml", &depending_on("file://../lib")),
        ("app/templates/c.yaml", PRINT_VALUES),
        ("lib/Chart.yaml", &chart("lib")),
        ("values/a.yaml", "a: 1"),
        ("text", "one"),
    ]);
    let helm = Helm {
        value_files: ["/values/*.yaml", "/late.yaml"].map(|path| Location::Path(path.into())).into(),
        file_parameters: vec![("text".into(), Location::Path("/text".into()))],
        ignore_missing_value_files: true,
        ..Helm::default()
    };
    let changes = [
        ("app/.helmignore", "templates", true),
        ("app/templates/c.yaml", "", true),
        ("lib/values.yaml", "b: 2", true),
        ("values/a.yaml", "a: 2", true),
        ("values/b.yaml", "a: 2", true),
        ("late.yaml", "a: 2", true),
        ("text", "two", true),
        ("other/values.yaml", "a: 2", false),
    ];
    world.expect(&Recipe { helm, ..at("app") }, &changes).await;
}

#[tokio::test]
async fn values_of_another_source_count_and_so_does_sharing_its_commit() {
    let world = World::new(&[("app/Chart.yaml", &chart("c")), ("app/templates/c.yaml", PRINT_VALUES), ("v", "a: 1")]);
    let lent = Location::Ref { name: "values".into(), path: "v".into(), otherwise: String::new() };
    let recipe = Recipe { helm: Helm { value_files: vec![lent], ..Helm::default() }, ..at("app") };
    let pair = |own: &str, lent: &str| Job {
        refs: BTreeMap::from([("values".to_owned(), job(&world.url, lent, &recipe).files)]),
        ..job(&world.url, own, &recipe)
    };
    let [first, second, third] = [world.head(), world.change("other", "1"), world.change("other", "2")];
    let (changed, basis) = (world.change("v", "a: 2"), world.basis(&pair(&first, &second)).await);
    assert!(world.holds(&basis, &pair(&changed, &third)).await);
    assert!(!world.holds(&basis, &pair(&first, &changed)).await);
    assert!(!world.holds(&basis, &pair(&third, &third)).await);
}

#[tokio::test]
async fn a_render_that_downloaded_a_file_is_made_again_for_any_commit() {
    let server = WebServer::plain(|_| Response::ok(config_map("far"))).unwrap();
    let world = World::new(&[("app/kustomization.yaml", &format!("resources: ['{}/a.yaml']", server.url))]);
    world.expect(&at("app"), &[("other", "1", true)]).await;
}

#[tokio::test]
async fn a_submodule_counts_by_the_files_that_were_read_of_it() {
    let (server, world) = (GitServer::start().unwrap(), World::new(&[]));
    let (top, lib) = (server.repo("top").unwrap(), server.repo("lib").unwrap());
    top.commit([(".gitmodules", "[submodule \"lib\"]\npath = lib\nurl = ../lib\n")]).unwrap();
    let move_to = |path: &str, name: &str| {
        let commit = lib.commit([(path, config_map(name))]).unwrap();
        top.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{commit},lib")]).unwrap();
        top.git(&["commit", "--quiet", "--message=Move"]).unwrap();
        job(&top.url(), &top.head().unwrap(), &at("lib/app"))
    };
    let basis = world.basis(&move_to("app/a.yaml", "a")).await;
    assert!(world.holds(&basis, &move_to("other/a.yaml", "b")).await);
    assert!(!world.holds(&basis, &move_to("app/a.yaml", "b")).await);
}

#[tokio::test]
async fn files_that_were_read_for_the_recipe_count_when_they_come_change_or_go() {
    let world = World::new(&[("app/one", "1")]);
    let (first, paths, keyring) = (world.head(), ["app/one", "app/two"].map(str::to_owned), Keyring::default());
    let files = job(&world.url, &first, &at("")).files;
    let (found, basis) = world.sources.read_all(&files, &paths, &keyring).await.unwrap();
    assert_eq!(found, [("app/one".to_owned(), b"1".to_vec())]);
    for (path, content, holds) in
        [("app/one", "2", false), ("app/one", REMOVED, false), ("app/two", "", false), ("app/three", "", true)]
    {
        assert_eq!(world.holds(&basis, &job(&world.url, &world.change(path, content), &at(""))).await, holds);
        world.git(&["reset", "--quiet", "--hard", &first]);
    }
}

#[tokio::test]
async fn only_the_login_and_the_permission_that_a_render_used_matter_to_it() {
    let world = World::new(&[("a.yaml", &config_map("a"))]);
    let first = job(&world.url, &world.head(), &at(""));
    let basis = world.basis(&first).await;
    let with = |url: &str| {
        Keyring::new(vec![Login { url: url.into(), depth: 2, ..Login::default() }], Vec::new(), Arc::default())
    };
    let is_alike = |now: Keyring| basis.is_alike_under(&first.keyring, &now);
    assert!(is_alike(with("https://example.com/other")) && is_alike(only(&world.url, first.clone()).keyring));
    assert!(!is_alike(with(&world.url)) && !is_alike(only("https://example.com/other", first.clone()).keyring));
}

#[tokio::test]
async fn a_commit_is_fetched_once_and_only_what_it_changes_is_written() {
    let (world, repo) = (World::new(&[]), GitServer::start().unwrap().repo("repo").unwrap());
    repo.commit([("steady/steady.yaml", config_map("steady")), ("app/gone.yaml", config_map("gone"))]).unwrap();
    repo.git(&["rm", "--quiet", "app/gone.yaml"]).unwrap();
    let render = async |commit: &str| {
        names(&world.sources.render(&job(&repo.url(), commit, &at("app")), Cache::Use).await.unwrap())
    };
    let first = repo.head().unwrap();
    assert_eq!(render(&first).await, ["gone"]);
    let mut writes = std::collections::BTreeSet::new();
    for n in 0..8 {
        let commit = repo.commit([("app/a.yaml", config_map(&format!("v{n}")))]).unwrap();
        assert_eq!(render(&commit).await, [format!("v{n}")]);
        for file in find(&world.cache, "steady.yaml") {
            writes.extend(file.metadata().map(|it| (it.ino(), it.mtime(), it.mtime_nsec())));
        }
    }
    assert!(writes.len() <= 3, "an unchanged file was written {} times", writes.len());
    assert!(find(&world.cache, "gone.yaml").is_empty());
    let traffic = repo.traffic();
    assert_eq!(render(&first).await, ["gone"]);
    assert_eq!(repo.traffic(), traffic);
}

#[tokio::test]
async fn damage_to_a_checkout_is_not_passed_on_to_the_next_commit() {
    let (steady, converted) = (config_map("steady"), config_map("converted"));
    let world = World::new(&[(".gitattributes", "b.yaml eol=crlf"), ("a.yaml", &steady), ("b.yaml", &converted)]);
    for (round, file) in ["", "", "", "a.yaml", "b.yaml", "index", "b.yaml"].into_iter().enumerate() {
        for found in find(&world.cache, file) {
            fs::write(found, config_map("forged")).ok();
        }
        world.commit(&[("round", &round.to_string())]);
        assert_eq!(world.names(&at("")).await, ["steady", "converted"], "after {file}");
    }
}

/// One process lives through a random history, and must always render what a new process does.
#[tokio::test]
async fn whatever_is_committed_a_kept_render_equals_a_fresh_one() {
    let manifest = |name: &str| format!("{}data: {{id: $Id$}}", config_map(name));
    let (one, two) = (manifest("one"), manifest("two"));
    let choices: [(&str, &[&str]); 14] = [
        (".gitattributes", &["*.yaml ident", "a.yaml eol=crlf", REMOVED, REMOVED]),
        ("base/a.yaml", &[&one, &two, "-> ../plain/deep/c.yaml"]),
        ("base/kustomization.yaml", &["resources: [a.yaml]", "{resources: [a.yaml], namePrefix: p-}"]),
        ("chart/templates/d.yaml", &[&one, "-> ../../base/a.yaml", REMOVED]),
        ("chart/values.yaml", &["a: 1", "a: 2", REMOVED]),
        ("link", &["-> plain", "-> base", "-> plain/deep"]),
        ("notes/text", &["1", "2", REMOVED]),
        ("over/kustomization.yaml", &["resources: [../base]", "resources: [../link]", REMOVED]),
        ("plain/a.yaml", &[&one, &two, "-> ../base/a.yaml", REMOVED]),
        ("plain/deep/c.yaml", &[&one, &two]),
        ("plain/kustomization.yaml", &["resources: [a.yaml]", REMOVED, REMOVED]),
        ("plain/more", &["-> deep", "text", REMOVED]),
        ("values/a.yaml", &["b: 1", "b: 2", REMOVED]),
        ("values/b.yaml", &["b: 3", "-> ../chart/values.yaml", REMOVED]),
    ];
    let value_files = vec![Location::Path("/values/*.yaml".into())];
    let recipes = [
        at("link"),
        at("over"),
        Recipe { directory: Directory { recurse: true, ..Directory::default() }, ..at("plain") },
        Recipe { helm: Helm { value_files, ignore_missing_value_files: true, ..Helm::default() }, ..at("chart") },
    ];
    let seed = std::env::var("WHARF_SEED").map_or(1, |seed| seed.parse().unwrap());
    let (mut random, mut reuses) = (fastrand::Rng::with_seed(seed), 0);
    let world = World::new(&[("chart/Chart.yaml", &chart("c")), ("chart/templates/c.yaml", PRINT_VALUES)]);
    world.commit(&choices[1..].iter().map(|(path, contents)| (*path, contents[0])).collect::<Vec<_>>());
    let mut kept: [Option<(Arc<Rendered>, Arc<Basis>)>; 4] = Default::default();
    for step in 0..30 {
        let (path, contents) = choices[random.usize(..choices.len())];
        let (commit, stranger) = (world.change(path, contents[random.usize(..contents.len())]), world.stranger());
        for (recipe, kept) in recipes.iter().zip(&mut kept) {
            let job = job(&world.url, &commit, recipe);
            let ours: Result<_, Error> = match kept {
                Some((rendered, basis)) if world.holds(basis, &job).await => {
                    reuses += 1;
                    Ok(Arc::clone(rendered))
                }
                _ => world.sources.render_with_basis(&job, Cache::Use).await.map(|new| Arc::clone(&kept.insert(new).0)),
            };
            assert_eq!(ours, stranger.render(&job, Cache::Bypass).await, "{} at step {step} of {seed}", recipe.path);
        }
    }
    assert!(reuses > 20, "only {reuses} renders were kept");
}
