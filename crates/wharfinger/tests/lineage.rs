//! `tree`, `why` and `unmanaged`, as a user runs them against a real control plane.

use std::process::Command;
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};
use wharf_testbed::objects::{claim, config_map, definition, deployment, items, merged, object, text};
use wharf_testbed::{App, Client, ControlPlane, Controller, GitServer, until};

const WHARF: &str = env!("CARGO_BIN_EXE_wharf");

/// And what `unmanaged` said while it was empty.
static PLANE: LazyLock<Result<(ControlPlane, Value)>> = LazyLock::new(|| {
    let plane = ControlPlane::start()?;
    let output =
        Command::new(WHARF).args(["unmanaged", "-o", "json", "--kubeconfig"]).arg(plane.kubeconfig()).output()?;
    let said = serde_json::from_slice(&output.stdout).with_context(|| format!("{output:?}"))?;
    Ok((plane, said))
});

fn plane() -> Result<&'static (ControlPlane, Value)> {
    PLANE.as_ref().map_err(|error| anyhow!("{error:#}"))
}

/// An app and a namespace that are called `name`, synced by a controller that has since stopped.
struct Site {
    client: &'static Client,
    controller: Controller,
    commit: String,
}

impl Site {
    fn new(name: &str, declared: &Value) -> Result<Self> {
        let plane = &plane()?.0;
        let mut controller = Controller::install(plane, WHARF, &format!("{name}-home"))?;
        plane.client().ensure_namespace(name)?;
        let repo = GitServer::start()?.repo(name)?;
        let commit = repo.commit([("all.yaml", declared)])?;
        controller.start()?;
        let app = App::create(&controller, name, &repo, json!({}))?;
        app.sync(json!({}))?;
        app.synced()?;
        controller.stop()?;
        Ok(Self { client: plane.client(), controller, commit })
    }

    /// Checks the exit status and that nothing is written, and gives stdout and stderr.
    fn run(&self, status: i32, line: &str) -> Result<(String, String)> {
        let flag = if line.starts_with("tree") { "-n" } else { "--controller-namespace" };
        let words: Vec<&str> = line.split(' ').chain([flag, self.controller.namespace()]).collect();
        let mark = self.controller.audit_mark()?;
        let output = self.controller.command(&words)?;
        let (stdout, stderr) = (String::from_utf8(output.stdout)?, String::from_utf8(output.stderr)?);
        println!("$ wharf {line}\n{stderr}{stdout}");
        ensure!(output.status.code() == Some(status), "it ended with {}, not {status}", output.status);
        ensure!(self.controller.writes_since(mark)?.is_empty(), "it wrote");
        Ok((stdout, stderr))
    }

    fn says(&self, status: i32, line: &str, phrases: &[&str]) -> Result<String> {
        let (stdout, stderr) = self.run(status, line)?;
        let output = stderr + &stdout;
        phrases.iter().try_for_each(|phrase| output.find(phrase).map(drop).context(format!("it lacks {phrase:?}")))?;
        Ok(output)
    }

    fn json(&self, line: &str) -> Result<Value> {
        Ok(serde_json::from_str(&self.run(0, &format!("{line} -o json"))?.0)?)
    }
}

#[test]
fn an_empty_cluster_has_nothing_unmanaged() -> Result<()> {
    let said = &plane()?.1;
    assert_eq!((&said["objects"], &said["problems"]), (&json!([]), &json!([])));
    assert!(said["hidden"].as_u64() > Some(50));
    Ok(())
}

#[test]
fn the_three_commands_tell_git_from_descendants_and_strays() -> Result<()> {
    let site = Site::new("shop", &deployment("shop", "web"))?;
    let mark = json!({"argocd.argoproj.io/tracking-id": "shop:/ConfigMap:shop/copy"});
    let labels = json!({"strimzi.io/kind": "Kafka", "strimzi.io/cluster": "events"});
    site.client.create(&merged(config_map("shop", "copy", json!({})), json!({"metadata": {"annotations": mark}})))?;
    site.client.create(&merged(claim("shop", "broker"), json!({"metadata": {"labels": labels}})))?;
    site.client.create_as("by-hand", &deployment("shop", "debug"))?;
    let pods =
        until("both have Pods", || Ok(Some(site.client.list("v1", "Pod", "shop")?).filter(|pods| pods.len() == 2)))?;
    let pod = text(&pods[1]["metadata"]["name"]);

    let drawn = ["├─ Deployment shop/web  Synced", "│  └─ ReplicaSet web-", "└─ ConfigMap shop/copy  [look-alike]"];
    assert!(!site.says(0, "tree shop", &drawn)?.contains("debug"));
    let tree = site.json("tree shop")?;
    let standings: Vec<&str> = items(&tree["objects"]).iter().map(|entry| text(&entry["standing"])).collect();
    assert_eq!(standings, ["fromGit", "lookAlike", "descendant", "descendant"]);

    let told = ["ReplicaSet shop/web-", "all.yaml", &site.commit, "Not directly", "by garbage collection"];
    site.says(0, &format!("why po/{pod} -n shop"), &told)?;
    let why = site.json("why deployments.apps web -n shop")?;
    assert_eq!(why["prune"], json!({"by": "wharfinger", "app": "shop", "due": false}));
    assert_eq!((text(&why["app"]["commit"]), text(&why["goesWith"][0]["cause"])), (&*site.commit, "namespace"));
    site.says(0, "why cm/copy -n shop", &["a look-alike", "No. Wharfinger prunes only"])?;
    site.says(2, "why deploy/web", &["add -n shop"])?;

    site.says(0, "unmanaged -n shop", &["left behind by Kafka events", "has the mark of the app shop"])?;
    let unmanaged = site.json("unmanaged -n shop")?;
    let strays = items(&unmanaged["objects"]);
    assert_eq!(strays.iter().map(|row| text(&row["name"])).collect::<Vec<_>>(), ["broker", "copy", "debug"]);
    assert_eq!((&strays[2]["manager"], &strays[2]["descendants"]), (&json!("by-hand"), &json!(2)));
    site.says(0, "unmanaged -n shop --all", &["kube-root-ca.crt"])?;
    site.says(2, "unmanaged -n shpo", &["no namespace shpo"])?;

    let app = object("argoproj.io/v1alpha1", "Application", site.controller.namespace(), "shop", json!({}));
    site.client.patch(&app, json!({"metadata": {"annotations": {"wharfinger.dev/controller": "argocd"}}}))?;
    site.says(0, "why cm/copy -n shop", &["Yes. Argo CD runs the app shop, and would prune it"]).map(drop)
}

#[test]
fn the_documented_rule_places_an_excluded_kind_until_that_is_unwatched() -> Result<()> {
    plane()?.0.client().define(&["Cache", "Dump"].map(|kind| definition("example.com", kind)))?;
    let site = Site::new("cache", &object("example.com/v1", "Cache", "cache", "sessions", json!({})))?;
    let home = site.controller.namespace();
    site.controller.configure(json!({"resource.exclusions": "- {apiGroups: [example.com], kinds: [Dump]}"}))?;
    let labels = json!({"example.com/cache": "sessions"});
    let dump = json!({"metadata": {"labels": labels}, "status": {"conditions": [{"type": "Ready", "status": "True"}]}});
    site.client.create(&object("example.com/v1", "Dump", "cache", "monday", dump))?;
    assert!(!site.says(0, "tree cache", &["Cache cache/sessions"])?.contains("monday"));

    let example = include_str!("../../../docs/lineage.md").split("```yaml\n").nth(1).context("no example")?;
    let example = wharf_manifest::yaml::parse(example.split("```").next().unwrap_or_default())?;
    site.client
        .create(&merged(example, json!({"metadata": {"namespace": home}, "data": {"bad": "- name: broken"}})))?;
    let skipped = "warning: the rule broken in wharfinger-lineage/bad is skipped";
    site.says(0, "tree cache", &["└─ Dump monday  Healthy  [DATA]", "↑ its label names the cache", skipped])?;
    let why = site.json("why Dump/monday -n cache")?;
    assert_eq!((text(&why["chain"][0]["rule"]), items(&why["problems"]).len()), ("cache-dump", 1));

    site.client.create(&config_map(home, "wharfinger-cm", json!({"unwatchedKinds": "dump.example.com"})))?;
    assert!(!site.says(0, "tree cache", &["Cache cache/sessions"])?.contains("monday"));
    site.says(2, "why dump/monday -n cache", &["unwatchedKinds"]).map(drop)
}

#[test]
fn forbidden_kinds_are_one_warning() -> Result<()> {
    let kubeconfig = plane()?.0.unprivileged_kubeconfig("visitor")?;
    let output = Command::new(WHARF).args(["unmanaged", "--kubeconfig"]).arg(kubeconfig).output()?;
    let stderr = String::from_utf8(output.stderr)?;
    assert!(
        output.status.success() && stderr.matches("forbidden").count() == 1 && stderr.contains("more kinds"),
        "{stderr}"
    );
    Ok(())
}
