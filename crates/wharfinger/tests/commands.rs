//! `plan`, `approve`, `pause` and `resume`, as a user runs them against a real control plane.

use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use serde_json::{Value, json};
use wharf_testbed::objects::{claim, config_map, deployment, items, merged, namespace, object, secret};
use wharf_testbed::remotes::{Response, WebServer};
use wharf_testbed::{App, Client, Content, ControlPlane, Controller, GitServer, Repo, throughout, until};

static PLANE: LazyLock<Result<ControlPlane>> = LazyLock::new(ControlPlane::start);

/// A controller of its own, and a namespace and a repository that are called `name`.
struct Site {
    name: &'static str,
    client: &'static Client,
    controller: Controller,
    repo: Repo,
}

impl Site {
    fn new(name: &'static str) -> Result<Self> {
        let plane = PLANE.as_ref().map_err(|error| anyhow!("{error:#}"))?;
        let controller = Controller::install(plane, env!("CARGO_BIN_EXE_wharf"), &format!("{name}-home"))?;
        plane.client().ensure_namespace(name)?;
        Ok(Self { name, client: plane.client(), controller, repo: GitServer::start()?.repo(name)? })
    }

    fn app(&self, overrides: Value) -> Result<App> {
        App::create(&self.controller, self.name, &self.repo, overrides)
    }

    /// Checks the exit status, and gives stdout or, if that is empty, stderr.
    fn wharf(&self, status: i32, words: &[&str]) -> Result<String> {
        let output = self.controller.command(&[words, &["--namespace", self.controller.namespace()]].concat())?;
        let (stdout, stderr) = (String::from_utf8(output.stdout)?, String::from_utf8(output.stderr)?);
        println!("$ wharf {}\n{stderr}{stdout}", words.join(" "));
        ensure!(output.status.code() == Some(status), "it ended with {}, not {status}", output.status);
        Ok(if stdout.is_empty() { stderr } else { stdout })
    }

    fn json(&self, status: i32, words: &[&str]) -> Result<Value> {
        Ok(serde_json::from_str(&self.wharf(status, &[words, &["-o", "json"]].concat())?)?)
    }
}

#[track_caller]
fn assert_says(output: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(output.contains(phrase), "the output lacks {phrase:?}");
    }
}

#[test]
fn plan_shows_a_branch_in_each_format_and_writes_nothing() -> Result<()> {
    let mut site = Site::new("shop")?;
    let changing = |shade: &str| {
        let template = json!({"spec": {"template": {"metadata": {"labels": {"shade": shade}}}}});
        Content::Objects(vec![
            config_map("shop", "settings", json!({"file": format!("one\ntwo\n{shade}\n"), "tuned": shade})),
            secret("shop", "login", json!({"password": format!("llama-{shade}")})),
            merged(deployment("shop", "web"), template),
        ])
    };
    let (same, data) = (config_map("shop", "left-alone", json!({})), claim("shop", "orders"));
    site.repo.commit([("a.yaml", changing("light")), ("same.yaml", same.into()), ("data.yaml", (&data).into())])?;
    site.controller.start()?;
    let ignore = json!([{"kind": "ConfigMap", "jsonPointers": ["/data/tuned"]}]);
    site.app(json!({"spec": {"ignoreDifferences": ignore}}))?.sync(json!({}))?;
    site.controller.stop()?;
    let uid = &site.client.live(&data)?["metadata"]["uid"];
    let spec = json!({
        "capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "persistentVolumeReclaimPolicy": "Delete",
        "csi": {"driver": "disk.example.com", "volumeHandle": "1"},
        "claimRef": {"namespace": "shop", "name": "orders", "uid": uid},
    });
    site.client.create(&object("v1", "PersistentVolume", "", "disk", json!({"spec": spec})))?;

    let mark = site.controller.audit_mark()?;
    assert_says(&site.wharf(0, &["plan", "shop"])?, &["nothing to do, 5 objects unchanged"]);
    assert!(!site.controller.requests_since(mark)?.iter().any(|request| request.resource == "persistentvolumes"));

    site.repo.git(&["checkout", "-q", "-b", "proposal"])?;
    let token = secret("shop", "token", json!({"key": "llama"}));
    site.repo.commit([("a.yaml", changing("dark")), ("data.yaml", Content::Removed), ("new.yaml", token.into())])?;
    let [text, markdown, json] = ["text", "markdown", "json"]
        .map(|format| site.wharf(1, &["plan", "shop", "--revision", "proposal", "-o", format]));
    let (text, markdown, json) = (text?, markdown?, json?);
    for hidden in ["llama", "bGxhbW", "left-alone"] {
        assert!([&text, &markdown, &json].iter().all(|output| !output.contains(hidden)), "{hidden} is shown");
    }
    assert_says(&text, &["1 to prune, 3 to update, 1 to create, 1 unchanged", "would not prune by itself"]);
    assert_says(&text, &["takes along PersistentVolume disk [DATA]", "Pods would restart: Deployment shop/web."]);
    assert_says(&text, &["data.tuned differs from Git", "-   light", "+   dark"]);
    assert_says(&markdown, &["## shop at", "```diff"]);
    let pruned = json!({
        "group": "", "kind": "PersistentVolumeClaim", "namespace": "shop", "name": "orders", "action": "prune", "data": true,
        "takesAlong": [{
            "group": "", "kind": "PersistentVolume", "namespace": "", "name": "disk", "data": true,
            "reason": "bound to PersistentVolumeClaim shop/orders, with reclaim policy Delete",
        }],
    });
    assert_eq!(serde_json::from_str::<Value>(&json)?["apps"][0]["objects"][0], pruned);
    assert!(!site.controller.requests_since(mark)?.iter().any(|request| request.is_write()));
    Ok(())
}

#[test]
fn plan_reads_a_working_copy_and_one_broken_app_hides_no_other() -> Result<()> {
    let site = Site::new("blog")?;
    let settings = config_map("blog", "settings", json!({"a": "1"}));
    site.repo.commit([("apps/blog/a.yaml", &settings)])?;
    site.client.apply_as("argocd-controller", &settings)?;
    let app = site.app(json!({"spec": {"source": {"path": "apps/blog"}}}))?;
    App::create(&site.controller, "broken", &site.repo, json!({"spec": {"source": {"targetRevision": "absent"}}}))?;
    let stray = json!({"kind": "Service", "namespace": "blog", "name": "stray", "requiresPruning": true});
    let status = json!({"reconciledAt": "2025-01-01T00:00:00Z", "resources": [stray],
        "sync": {"status": "OutOfSync", "revision": site.repo.head()?}});
    site.client.patch_as("argocd-application-controller", app.address(), json!({"status": status}))?;

    let all = site.wharf(2, &["plan", "--all"])?;
    assert_says(&all, &["broken could not be planned", "Service blog/stray: Argo CD would prune it"]);
    assert_says(&site.wharf(2, &["plan", "blgo"])?, &["The nearest name is blog"]);

    let (root, folder) = (site.repo.folder(), site.repo.folder().join("apps/blog"));
    std::fs::write(folder.join("b.json"), config_map("blog", "Not_Valid", json!({})).to_string())?;
    let from_root = site.json(1, &["plan", "blog", "--local", &root.to_string_lossy()])?;
    assert_eq!(from_root, site.json(1, &["plan", "blog", "--local", &folder.to_string_lossy()])?);
    assert_eq!(from_root["apps"][0]["outcome"], "fails");
    assert_says(&site.wharf(1, &["plan", "blog", "--local", &root.to_string_lossy()])?, &["The sync would fail"]);
    Ok(())
}

#[test]
fn approve_releases_what_is_held_and_nothing_that_is_protected() -> Result<()> {
    let mut site = Site::new("bank")?;
    let keep = json!({"metadata": {"annotations": {"argocd.argoproj.io/sync-options": "Prune=false"}}});
    let (theirs, kept) = (claim("bank", "theirs"), merged(claim("bank", "kept"), keep));
    site.client.create(&theirs)?;
    site.client.create(&kept)?;
    let own = config_map("bank", "own", json!({}));
    site.repo
        .commit([("own.yaml", own.into()), ("oops.yaml", Content::Objects(vec![theirs.clone(), kept.clone()]))])?;
    site.controller.start()?;
    let app = site.app(App::automated())?;
    app.synced()?;
    assert_says(&site.wharf(0, &["approve", "bank"])?, &["nothing to approve"]);
    assert!(!app.read()?["metadata"]["annotations"].to_string().contains("deletion-approved"));

    app.push([("oops.yaml", Content::Removed)])?;
    app.until("the claim is held", |app| app["status"]["conditions"].to_string().contains("wharf approve"))?;
    assert_says(&site.wharf(1, &["plan", "bank"])?, &["hold PersistentVolumeClaim bank/theirs [DATA]"]);
    let shown = site.wharf(0, &["approve", "bank"])?;
    assert_says(&shown, &["would be lost", "deleting:\n  PersistentVolumeClaim bank/theirs\n\nApproved"]);
    site.client.gone(&theirs)?;
    app.until("one hold is left", |app| !app["status"]["resources"].to_string().contains("theirs"))?;
    assert_says(&site.wharf(1, &["approve", "bank", "--yes"])?, &["Prune=false", "Nothing was written"]);
    assert!(site.client.get(&kept)?.is_some());
    Ok(())
}

#[test]
fn a_pause_holds_from_when_it_returns_until_both_kinds_are_lifted() -> Result<()> {
    let mut site = Site::new("mill")?;
    let settings = config_map("mill", "settings", json!({}));
    site.repo.commit([("a.yaml", &settings)])?;
    site.controller.start()?;
    let app = site.app(App::automated())?;
    app.synced()?;
    let argos = json!({"metadata": {"annotations": {"wharfinger.dev/controller": "argocd"}}});
    let foreign = App::create(&site.controller, "foreign", &site.repo, argos)?;

    site.wharf(0, &["pause", "mill", "--reason", "restoring"])?;
    let message = items(&app.read()?["status"]["conditions"])[0]["message"].to_string();
    assert_says(&message, &[site.controller.user(), "restoring"]);
    site.client.delete(&settings)?;
    assert_says(&site.wharf(0, &["pause", "mill"])?, &["restoring) stays as it is"]);
    assert_says(&site.wharf(0, &["pause", "--all"])?, &["does not run foreign"]);
    assert_says(&site.wharf(0, &["resume", "mill"])?, &["mill stays paused under the pause of all apps"]);
    throughout(Duration::from_secs(1), "nothing heals", || Ok(site.client.get(&settings)?.is_none()))?;

    site.wharf(0, &["pause", "foreign"])?;
    assert_says(&site.wharf(0, &["resume", "--all"])?, &["foreign stays paused under its own pause"]);
    site.client.live(&settings)?;
    site.client.delete(foreign.address())?;
    assert_says(&site.wharf(0, &["resume", "foreign"])?, &["is lifted"]);
    assert_says(&site.wharf(2, &["resume", "foreign"])?, &["there is no app foreign"]);

    site.controller.crash();
    assert_says(&site.wharf(2, &["pause", "mill", "--timeout", "1s"])?, &["has not confirmed it for mill"]);
    Ok(())
}

/// With an automated app for each folder under `apps`.
fn folders_set(site: &Site) -> Value {
    let (url, here) = (site.repo.url(), "https://kubernetes.default.svc");
    let app = json!({
        "project": "default", "syncPolicy": {"automated": {"prune": true}},
        "source": {"repoURL": url, "targetRevision": "main", "path": "{{path}}"},
        "destination": {"server": here, "namespace": site.name},
    });
    let spec = json!({
        "generators": [{"git": {"repoURL": url, "revision": "main", "directories": [{"path": "apps/*"}]}}],
        "template": {"metadata": {"name": "{{path.basename}}"}, "spec": app},
    });
    object("argoproj.io/v1alpha1", "ApplicationSet", site.controller.namespace(), site.name, json!({"spec": spec}))
}

#[test]
fn the_plan_of_a_set_names_what_then_goes_and_what_stays() -> Result<()> {
    let mut site = Site::new("fleet")?;
    let optioned = |object: Value, option: &str| {
        merged(object, json!({"metadata": {"annotations": {"argocd.argoproj.io/sync-options": option}}}))
    };
    let map = |name| config_map("fleet", name, json!({}));
    // Only Delete=false protects from an app's deletion, and it keeps the Namespace around its object too.
    let going = [optioned(claim("fleet", "orders"), "Prune=false"), map("plain")];
    let staying =
        [optioned(claim("fleet-vault", "ledger"), "Delete=false"), namespace("fleet-vault"), claim("fleet", "moved")];
    site.repo.commit([
        ("apps/shop/all.yaml", Content::Objects([&going[..], &staying[..2]].concat())),
        ("apps/old/all.yaml", (&staying[2]).into()),
        ("apps/same/all.yaml", map("same").into()),
    ])?;
    site.controller.start()?;
    let set = site.client.create(&folders_set(&site))?;
    let apps = || site.client.list("argoproj.io/v1alpha1", "Application", "fleet-home");
    let settle = |count| {
        until("the apps are synced", || {
            let apps = apps()?;
            let is_done = |app: &Value| {
                app["status"]["sync"]["status"] == "Synced" && app["metadata"]["deletionTimestamp"].is_null()
            };
            Ok(apps.len() == count && apps.iter().all(is_done))
        })
    };
    settle(3)?;
    site.controller.stop()?;
    let before: Vec<Value> = staying.iter().map(|object| site.client.live(object)).collect::<Result<_>>()?;
    let mark = site.controller.audit_mark()?;
    assert_says(&site.wharf(0, &["plan", "fleet"])?, &["ApplicationSet fleet: nothing to do, 3 apps unchanged"]);

    site.repo.git(&["checkout", "-q", "-b", "proposal"])?;
    site.repo.commit([
        ("apps/shop/all.yaml", Content::Removed),
        ("apps/old/all.yaml", Content::Removed),
        ("apps/new/all.yaml", (&staying[2]).into()),
    ])?;
    let text = site.wharf(1, &["plan", "--set", "fleet", "--revision", "proposal"])?;
    assert_says(&text, &["2 to remove, 1 to add, 1 app unchanged", "add new", "remove old", "1 object marked [DATA]"]);
    assert_says(
        &text,
        &["Deleting shop: 2 to delete, 2 left behind", "delete PersistentVolumeClaim fleet/orders [DATA]"],
    );
    let plan = site.json(1, &["plan", "fleet", "--revision", "proposal"])?;
    let fates = |list: &Value| {
        items(list).iter().map(|it| format!("{} {}", it["action"], it["name"]).replace('"', "")).collect::<Vec<_>>()
    };
    assert_eq!(fates(&plan["sets"][0]["apps"]), ["remove old", "remove shop", "add new"]);
    assert_eq!(fates(&plan["apps"][0]["objects"]), ["none moved"]);
    assert_eq!(fates(&plan["apps"][1]["objects"]), ["prune orders", "prune plain", "none fleet-vault", "none ledger"]);
    assert!(!site.controller.requests_since(mark)?.iter().any(|request| request.is_write()));

    site.repo.git(&["checkout", "-q", "main"])?;
    site.repo.git(&["merge", "-q", "proposal"])?;
    site.repo.commit([("README", "merged")])?;
    site.controller.start()?;
    site.client.gone(&going[1])?;
    site.client.gone(&going[0])?;
    settle(2)?;
    site.controller.stop()?;
    for object in &before {
        assert!(site.client.is_intact(object)?, "{object}");
    }

    // A file stands for the stored set, and a working copy for the generator's repository.
    let folder = tempfile::tempdir()?;
    std::fs::create_dir_all(folder.path().join("apps/same"))?;
    std::fs::write(folder.path().join("apps/same/all.yaml"), map("other").to_string())?;
    let (root, file) = (folder.path().display().to_string(), folder.path().join("set.json").display().to_string());
    let plan = |status, patch: Value| {
        std::fs::write(&file, merged(folders_set(&site), json!({"spec": patch})).to_string())?;
        site.wharf(status, &["plan", "--file", &file, "--local", &root])
    };
    let recursing = json!({"template": {"spec": {"source": {"directory": {"recurse": true}}}}});
    let text = plan(1, recursing)?;
    assert_says(&text, &["change same", "+ spec.source.directory", "prune ConfigMap fleet/same", "fleet/moved [DATA]"]);
    assert_says(
        &plan(0, json!({"syncPolicy": {"applicationsSync": "create-update"}}))?,
        &["keep new", "deletes no app"],
    );
    let invalid = plan(1, json!({"template": {"metadata": {"name": "No_{{path.basename}}"}}}))?;
    assert_says(&invalid, &["fails: the app \"No_same\" is not valid", "keep new"]);
    let text = plan(1, json!({"syncPolicy": {"preserveResourcesOnDeletion": true}}))?;
    assert_says(&text, &["Deleting new: 1 left behind", "preserveResourcesOnDeletion"]);
    assert!(!text.contains("DATA"));

    let same = object("argoproj.io/v1alpha1", "Application", "fleet-home", "same", json!({}));
    site.client.patch(&same, json!({"metadata": {"ownerReferences": null}}))?;
    assert_says(&site.wharf(1, &["plan", "fleet"])?, &["1 to change", "change same", "+ metadata.ownerReferences"]);

    // A file may come from anybody's pull request, so it cannot choose where a Secret goes.
    let forge = WebServer::plain(|_| Response::ok("[]"))?;
    site.client.create(&wharf_testbed::objects::secret("fleet-home", "token", json!({"key": "llama"})))?;
    let github =
        json!({"owner": "a", "repo": "b", "api": forge.url, "tokenRef": {"secretName": "token", "key": "key"}});
    let pulls = json!({"spec": {"generators": [{"pullRequest": {"github": github}}], "syncPolicy": {"applicationsSync": "create-only"}}});
    std::fs::write(&file, merged(folders_set(&site), pulls.clone()).to_string())?;
    assert_says(&site.wharf(2, &["plan", "--file", &file])?, &["would send the Secret token", "--allow-forge"]);
    assert!(forge.log().is_empty());
    site.wharf(0, &["plan", "--file", &file, "--allow-forge", &forge.url])?;
    site.client.patch(&set, pulls)?;
    site.wharf(0, &["plan", "--file", &file])?;
    assert_eq!(forge.log().iter().map(|asked| &*asked.authorization).collect::<Vec<_>>(), ["Bearer llama"; 2]);

    // The doctor has nothing against a set, until it has a generator that we lack.
    assert!(!site.wharf(0, &["doctor"])?.contains("ApplicationSet"));
    site.client.patch(&set, json!({"spec": {"generators": [{"plugin": {"configMapRef": {"name": "a"}}}]}}))?;
    assert_says(&site.wharf(1, &["doctor"])?, &["fleet: the plugin generator is not supported"]);
    assert_says(&site.wharf(2, &["plan", "fleet"])?, &["cannot plan fleet", "does not support this generator"]);
    assert_says(&site.wharf(2, &["plan", "fleet", "--revision", "main"])?, &["git generator, and there is none"]);
    assert_says(&site.wharf(2, &["plan", "--set", "absent"])?, &["there is no ApplicationSet absent"]);
    Ok(())
}
