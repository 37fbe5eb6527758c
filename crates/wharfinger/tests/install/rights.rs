//! Each command under nothing but its roles from `deploy/rbac`. None may be refused anything, or leave a right unused.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use wharf_testbed::objects::{self, items, merged, text};
use wharf_testbed::{App, Argocd, AuditMark, Controller, GitServer, Request, until};

use crate::support::*;

const HOME: &str = "least";
const RBAC: &str = "rbac.authorization.k8s.io";

/// A user with the roles of some files.
struct Holder {
    user: String,
    kubeconfig: PathBuf,
    /// Those of the first file, which must all be needed.
    roles: Vec<Value>,
    mark: AuditMark,
}

impl Holder {
    fn new(user: &str, files: &[&str]) -> Result<Self> {
        let (plane, mut all) = (plane()?, Vec::new());
        for file in files {
            let yaml = std::fs::read_to_string(deploy(&format!("rbac/{file}.yaml")))?;
            let yaml =
                yaml.replace("namespace: argocd", "namespace: least").replace("wharfinger-argocd", "wharfinger-least");
            let roles = objects_in(&yaml.replace("[argocd]", "[least]").replace("[argocd,", "[least,"))?;
            roles.iter().try_for_each(|role| bind(role, user))?;
            all.push(roles);
        }
        let (kubeconfig, mark) = (plane.unprivileged_kubeconfig(user)?, plane.audit_mark()?);
        Ok(Self { user: user.to_owned(), kubeconfig, roles: all.swap_remove(0), mark })
    }

    fn run(&self, words: &str, status: i32) -> Result<&Self> {
        let flag = if words.starts_with("why") || words == "unmanaged" { "--controller-namespace" } else { "-n" };
        let words: Vec<&str> = words.split(' ').chain([flag, HOME]).collect();
        wharf(&self.kubeconfig, &words, status).inspect_err(|_| println!("{:#?}", self.faults())).map(|_| self)
    }

    /// What was refused, and what was granted for nothing.
    fn faults(&self) -> Result<BTreeSet<String>> {
        let mut requests = plane()?.requests_since(self.mark)?;
        requests.retain(|request| request.user == self.user);
        let refused = requests.iter().filter(|request| request.status == 403);
        let mut faults: BTreeSet<String> =
            refused.map(|it| format!("{}: refused {it} in {:?}", self.user, it.namespace)).collect();
        for rule in self.roles.iter().flat_map(|role| items(&role["rules"])) {
            for (verb, resource) in items(&rule["verbs"])
                .iter()
                .flat_map(|verb| items(&rule["resources"]).iter().map(move |it| (text(verb), text(it))))
            {
                // An apply that creates needs both rights, and the two for roles are checked within a write.
                let is_implied = |it: &Request| it.verb == "patch" && ["create", "bind", "escalate"].contains(&verb);
                let is_about = |it: &Request| {
                    ["*", &it.resource, &format!("{}/{}", it.resource, it.subresource)].contains(&resource)
                };
                let uses = |it: &Request| is_about(it) && (it.verb == verb || is_implied(it));
                // These are for handing over to another replica.
                if !requests.iter().any(uses)
                    && ![("patch", "ledgers"), ("get", "leases"), ("delete", "leases")].contains(&(verb, resource))
                {
                    faults.insert(format!("{}: unused {verb} {resource}", self.user));
                }
            }
        }
        Ok(faults)
    }
}

/// Waits until the binding is in force.
fn bind(role: &Value, user: &str) -> Result<()> {
    let (client, name, namespace) =
        (plane()?.client(), text(&role["metadata"]["name"]), text(&role["metadata"]["namespace"]));
    let fields = json!({"roleRef": {"apiGroup": RBAC, "kind": role["kind"], "name": name}, "subjects": [{"kind": "User", "name": user}]});
    let (version, kind) = (text(&role["apiVersion"]), format!("{}Binding", text(&role["kind"])));
    client.apply(role)?;
    client.apply(&objects::object(version, &kind, namespace, &format!("{name}-{user}"), fields))?;
    let rule = &role["rules"][0];
    let asked = json!({
        "namespace": namespace, "verb": rule["verbs"][0], "group": rule["apiGroups"][0],
        "resource": rule["resources"][0], "name": rule["resourceNames"][0],
    });
    let spec = json!({"user": user, "resourceAttributes": asked});
    let review = json!({"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "spec": spec});
    until("the role is in force", || Ok(client.create(&review)?["status"]["allowed"] == true))
}

fn set(name: &str, elements: Value) -> Value {
    let spec = json!({
        "project": "default",
        "source": {"repoURL": "file:///nowhere", "path": "."},
        "destination": {"server": "https://kubernetes.default.svc", "namespace": "shop"},
    });
    let spec = json!({
        "generators": [{"list": {"elements": elements}}],
        "syncPolicy": {"preserveResourcesOnDeletion": true},
        "template": {"metadata": {"name": "{{name}}"}, "spec": spec},
    });
    objects::object("argoproj.io/v1alpha1", "ApplicationSet", HOME, name, json!({"spec": spec}))
}

fn run_a_set() -> Result<()> {
    let client = plane()?.client();
    let member = objects::object("argoproj.io/v1alpha1", "Application", HOME, "member", json!({}));
    client.create(&set("fleet", json!([{"name": "member"}])))?;
    client.live(&member)?;
    let fleet = set("fleet", json!([]));
    let refresh = json!({"metadata": {"annotations": {"argocd.argoproj.io/application-set-refresh": "true"}}});
    client.patch(&fleet, merged(refresh, json!({"spec": fleet["spec"]})))?;
    client.gone(&member)?;
    until("it is refreshed", || Ok(client.live(&fleet)?["metadata"]["annotations"].is_null()))
}

fn edit_through_the_api(controller: &Controller) -> Result<()> {
    let (argocd, file) = (Argocd::bearing(controller, &controller.token()?)?, tempfile::NamedTempFile::new()?);
    let run = |line: &str| argocd.run(&line.split(' ').collect::<Vec<_>>());
    for team in ["a", "b"] {
        let set =
            merged(set("made", json!([])), json!({"spec": {"template": {"metadata": {"labels": {"team": team}}}}}));
        std::fs::write(&file, set.to_string())?;
        run(&format!("appset create --upsert {}", file.path().display()))?;
    }
    for line in [
        "appset delete made --yes",
        "proj create made",
        "proj add-source made *",
        "proj delete made",
        "app create made --repo file:///nowhere --path . --dest-name in-cluster --dest-namespace shop --validate=false",
        "app set made --path other --validate=false",
        "app delete made --cascade=false --yes",
        "repocreds add https://localhost:1/ --username a --password b",
        "repocreds rm https://localhost:1/",
    ] {
        run(line)?;
    }
    for _ in ["makes the list", "adds to it"] {
        let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
        agent.delete(format!("{}/api/v1/session", controller.url())).header("token", controller.token()?).call()?;
    }
    Ok(())
}

#[test]
fn each_command_works_with_just_its_roles() -> Result<()> {
    let (plane, mut faults) = (plane()?, BTreeSet::new());
    let client = plane.client();
    faults.extend(Holder::new("installer", &["install"])?.run("install --alongside --artifacts", 0)?.faults()?);

    // The controller takes the Pod that has its host name for its own.
    let pod = new_pod(client, HOME)?;
    let owner = merged(pod["metadata"]["ownerReferences"][0].clone(), json!({"controller": null}));
    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let fields = json!({"metadata": {"ownerReferences": [owner]}, "spec": pod["spec"]});
    client.create(&objects::object("v1", "Pod", HOME, &host, fields))?;
    client.ensure_namespace("shop")?;
    let mut controller = Controller::install(plane, WHARF, HOME)?.unprivileged(plane)?;
    let server = Holder::new(controller.user(), &["serve", "app-objects"])?;
    controller.start()?;
    let map = |name: &str, value: &str| objects::config_map("shop", name, json!({"key": value}));
    let confirm = json!({"metadata": {"annotations": {"argocd.argoproj.io/sync-options": "Prune=confirm"}}});
    let (old, repo) = (merged(map("old", "1"), confirm), GitServer::start()?.repo("shop")?);
    repo.commit([("a.yaml", &map("settings", "1")), ("b.yaml", &old)])?;
    let app = App::create(
        &controller,
        "shop",
        &repo,
        merged(App::automated(), json!({"metadata": {"finalizers": [CASCADE]}})),
    )?;
    app.synced()?;
    app.push([("b.yaml", map("new", "1"))])?;
    app.until("the prune is held", |app| {
        has_condition(app, "DeletionHeldWarning", "old") && app["operation"].is_null()
    })?;

    faults.extend(Holder::new("doctor", &["doctor"])?.run("doctor", 0)?.faults()?);
    let reader = Holder::new("reader", &["lineage"])?;
    faults.extend(reader.run("tree shop", 0)?.run("why configmap/settings -n shop", 0)?.run("unmanaged", 0)?.faults()?);
    faults.extend(Holder::new("approver", &["approve"])?.run("approve shop", 0)?.faults()?);
    client.gone(&old)?;
    app.synced()?;

    let pauser = Holder::new("pauser", &["pause"])?;
    pauser.run("pause shop", 0)?;
    repo.commit([("a.yaml", &map("settings", "2")), ("c.yaml", &map("newer", "1"))])?;
    let planner = Holder::new("planner", &["plan", "app-objects"])?;
    planner.run("plan shop", 1)?;
    faults.extend(pauser.run("resume shop", 0)?.run("pause --all", 0)?.run("resume --all", 0)?.faults()?);
    app.refresh()?;
    app.synced()?;
    faults.extend(Holder::new("taker", &["takeover", "plan", "app-objects"])?.run("takeover shop", 0)?.faults()?);

    let brief = App::create(&controller, "brief", &repo, json!({"spec": {"source": {"path": "none"}}}))?;
    brief.until("it has a ledger", |app| has_condition(app, "ComparisonError", ""))?;
    client.delete(brief.address())?;
    until("its ledger is released", || Ok(controller.log().contains("its ledger is released")))?;
    // A watch is logged when it ends.
    controller.stop()?;
    faults.extend(server.faults()?);

    controller.start()?;
    let runner = Holder::new(controller.user(), &["sets"])?;
    run_a_set()?;
    faults.extend(planner.run("plan --set fleet", 0)?.faults()?);
    let editor = Holder::new(controller.user(), &["api"])?;
    edit_through_the_api(&controller)?;
    controller.stop()?;
    faults.extend(&runner.faults()? | &editor.faults()?);

    faults.extend(Holder::new("remover", &["uninstall", "plan"])?.run("uninstall", 0)?.faults()?);
    faults.extend(Holder::new("giver", &["handback", "plan", "app-objects"])?.run("handback shop", 0)?.faults()?);
    ensure!(faults.is_empty(), "{faults:#?}");
    Ok(())
}
