//! ApplicationSets, as the real `argocd` program sees them.

use anyhow::Result;
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use wharf_testbed::objects::{self, items, merged, text};
use wharf_testbed::remotes::{Response, WebServer};
use wharf_testbed::{Argocd, GitServer, until};

use crate::server::{Server, plane};

const SETS: &str = "/api/v1/applicationsets";

fn set(name: &str, project: &str, generator: Value) -> Value {
    let spec = json!({
        "project": project,
        "source": {"repoURL": "file:///nowhere", "path": "."},
        "destination": {"server": "https://kubernetes.default.svc", "namespace": "default"},
    });
    json!({
        "apiVersion": "argoproj.io/v1alpha1", "kind": "ApplicationSet", "metadata": {"name": name},
        "spec": {"generators": [generator], "template": {"metadata": {"name": format!("{name}-{{{{number}}}}")}, "spec": spec}},
    })
}

fn list(numbers: &[&str]) -> Value {
    json!({"list": {"elements": numbers.iter().map(|it| json!({"number": it})).collect::<Vec<_>>()}})
}

/// Runs `argocd appset VERB FILE FLAGS`, and gives all that it prints.
fn with_file(argocd: &Argocd, succeeds: bool, line: &str, set: &Value) -> Result<String> {
    let file = NamedTempFile::new()?;
    std::fs::write(&file, set.to_string())?;
    let path = file.path().to_string_lossy();
    let output = argocd.output(&["appset"].into_iter().chain(line.split(' ')).chain([&*path]).collect::<Vec<_>>())?;
    let said = String::from_utf8([output.stderr, output.stdout].concat())?;
    assert_eq!(output.status.success(), succeeds, "argocd appset {line}: {said}");
    Ok(said)
}

#[track_caller]
fn assert_says(output: &str, phrase: &str) {
    assert!(output.contains(phrase), "{phrase:?} is not in: {output}");
}

#[test]
fn a_set_is_generated_created_replaced_and_deleted() -> Result<()> {
    let (client, server) = (plane()?.client(), Server::new("sets-home")?);
    let token = server.token()?;
    let argocd = Argocd::bearing(&server.0, &token)?;
    let run = |line: &str| argocd.run(&line.split(' ').collect::<Vec<_>>());
    let mut fleet = merged(set("fleet", "default", list(&["1", "2"])), json!({"metadata": {"labels": {"team": "a"}}}));
    let address = merged(fleet.clone(), json!({"metadata": {"namespace": "sets-home"}}));

    let generated: Value = serde_json::from_str(&with_file(&argocd, true, "generate -o json", &fleet)?)?;
    assert_eq!(
        items(&generated).iter().map(|app| &app["metadata"]["name"]).collect::<Vec<_>>(),
        ["fleet-1", "fleet-2"]
    );
    assert_says(&with_file(&argocd, true, "create --dry-run -o yaml", &fleet)?, "name: fleet-2");
    for (bad, words) in [
        (set("fleet", "{{number}}", list(&["1"])), "templated project"),
        (set("fleet", "absent", list(&["1"])), "project absent which does not exist"),
        (
            set("fleet", "default", json!({"pullRequest": {"gitea": {"owner": "a"}}})),
            "pullRequest.gitea is not supported",
        ),
    ] {
        assert_says(&with_file(&argocd, false, "create", &bad)?, words);
    }
    assert_eq!(client.get(&address)?, None);

    assert_says(&with_file(&argocd, true, "create --wait", &fleet)?, "'fleet' created");
    assert_eq!(client.live(&address)?["spec"], fleet["spec"]);
    client.patch(&address, json!({"spec": {"template": {"spec": {"novel": 1}}}}))?;
    assert_says(&with_file(&argocd, true, "create", &fleet)?, "'fleet' unchanged");
    fleet["spec"]["generators"][0] = list(&["1"]);
    assert_says(&with_file(&argocd, false, "create", &fleet)?, "use upsert flag");
    assert_says(&with_file(&argocd, true, "create --upsert", &fleet)?, "'fleet' updated");
    assert_eq!(
        client.live(&address)?["spec"],
        merged(fleet["spec"].take(), json!({"template": {"spec": {"novel": 1}}}))
    );

    assert_says(&run("appset get fleet")?, "ResourcesUpToDate");
    assert_eq!(run("appset list -o name -l team=a -p default")?, "sets-home/fleet\n");
    assert_eq!(run("appset list -o name -l team=b")? + &run("appset list -o name -p other")?, "");
    assert_says(&argocd.refused(&["appset", "get", "absent"])?, "NotFound");
    until("the tree has the one app", || {
        let tree = server.send("GET", &format!("{SETS}/fleet/resource-tree"), &[("token", &token)], "")?.body;
        Ok(
            matches!(items(&tree["nodes"]), [app] if app["name"] == "fleet-1" && app["parentRefs"][0]["name"] == "fleet"),
        )
    })?;

    argocd.with_flag("--grpc-web").run(&["appset", "delete", "fleet", "--yes", "--wait"])?;
    assert_eq!(client.get(&address)?, None);
    let events = client.list("v1", "Event", "sets-home")?;
    for deed in ["created", "updated", "deleted"] {
        let told = |event: &&Value| text(&event["message"]).starts_with(&format!("admin {deed} ApplicationSet"));
        assert_eq!(events.iter().filter(told).count(), 1, "{deed}");
    }
    Ok(())
}

#[test]
fn a_tenant_borrows_no_right_of_the_controllers() -> Result<()> {
    let (client, home) = (plane()?.client(), "tenant-sets-home");
    let controller = Server::install(home)?;
    let git = GitServer::start()?;
    let (own, other) = (git.repo("own")?, git.repo("other")?);
    for repo in [&own, &other] {
        repo.commit([("a.json", r#"{"number": "7"}"#)])?;
    }
    let anywhere = json!([{"server": "*", "namespace": "*"}]);
    let spec = json!({"spec": {"sourceRepos": [own.url()], "destinations": anywhere}});
    client.create(&objects::object("argoproj.io/v1alpha1", "AppProject", home, "team", spec))?;
    controller.configure(json!({"accounts.ci": "apiKey"}))?;
    let policy = json!({"policy.csv": "p, ci, applicationsets, *, team/*, allow"});
    client.create(&objects::config_map(home, "argocd-rbac-cm", policy))?;
    for (name, kind, data) in [
        ("forge", "scm-creds", json!({"token": "meant"})),
        ("private", "other", json!({"token": "llama"})),
        ("far", "cluster", json!({"name": "far", "server": "https://127.0.0.1:1", "config": "{}"})),
    ] {
        let labels = json!({"metadata": {"labels": {"argocd.argoproj.io/secret-type": kind}}});
        client.create(&merged(objects::secret(home, name, data), labels))?;
    }
    client.create(&merged(set("theirs", "default", list(&[])), json!({"metadata": {"namespace": home}})))?;
    let server = Server::start(controller)?;
    let admin = server.token()?;
    let tenant = Argocd::bearing(&server.0, &admin)?.run(&["account", "generate-token", "--account", "ci"])?;
    let send = |token: &str, verb, path: &str, body: &Value| {
        let answer = server.send(verb, &format!("{SETS}{path}"), &[("token", token.trim())], &body.to_string())?;
        anyhow::Ok((answer.status, answer.body))
    };
    let generate = |token: &str, set: &Value| send(token, "POST", "/generate", &json!({"applicationSet": set}));

    let pull = json!([{"number": 7, "title": "T", "head": {"ref": "a", "sha": "1"}, "base": {"ref": "main"}}]);
    let forge = WebServer::plain(move |_| Response::ok(pull.to_string()))?;
    let pulls = |secret: &str| {
        let token = json!({"secretName": secret, "key": "token"});
        json!({"pullRequest": {"github": {"owner": "a", "repo": "b", "api": forge.url, "tokenRef": token}}})
    };
    let files = |url: &str| json!({"git": {"repoURL": url, "revision": "main", "files": [{"path": "*.json"}]}});
    let filled = |key: &str, value: &str, second| json!({"matrix": {"generators": [{"list": {"elements": [{key: value}]}}, second]}});
    for generator in [pulls("forge"), files(&own.url())] {
        let (status, body) = generate(&tenant, &set("ours", "team", generator))?;
        assert_eq!((status, &body["applications"][0]["metadata"]["name"]), (200, &json!("ours-7")), "{body}");
    }
    let elsewhere =
        merged(list(&["1"]), json!({"list": {"template": {"metadata": {}, "spec": {"project": "default"}}}}));
    for (generator, words, may_be_stored) in [
        (pulls("private"), "scm-creds", false),
        (pulls("absent"), "scm-creds", false),
        (filled("secret", "private", pulls("{{secret}}")), "write its Secret's name out", false),
        (elsewhere, "applicationsets, create, default/ours", false),
        (files(&other.url()), "sourceRepos", true),
        (filled("url", &other.url(), files("{{url}}")), "sourceRepos", true),
        (json!({"clusters": {}}), "every cluster", true),
    ] {
        let set = set("ours", "team", generator);
        let mut refusals = vec![generate(&tenant, &set)?, send(&tenant, "POST", "?dryRun=true", &set)?];
        refusals.extend((!may_be_stored).then(|| send(&tenant, "POST", "", &set)).transpose()?);
        for (status, body) in refusals {
            assert!(status == 403 && text(&body["message"]).contains(words), "{status} {body} for {set}");
        }
    }
    assert_eq!(generate(&admin, &set("ours", "team", pulls("private")))?.0, 403);
    assert_eq!(generate(&admin, &set("ours", "team", files(&other.url())))?.0, 200);
    assert_eq!(forge.log().iter().map(|asked| &*asked.authorization).collect::<Vec<_>>(), ["Bearer meant"]);

    let (mine, stolen) = (set("ours", "team", list(&[])), set("theirs", "team", list(&[])));
    assert_eq!(send(&tenant, "POST", "", &mine)?.0, 200);
    let listed = send(&tenant, "GET", "", &Value::Null)?.1;
    assert_eq!(items(&listed["items"]).iter().map(|set| &set["metadata"]["name"]).collect::<Vec<_>>(), ["ours"]);
    for (verb, path) in
        [("GET", "/theirs"), ("GET", "/theirs/resource-tree"), ("DELETE", "/theirs"), ("POST", "?upsert=true")]
    {
        let (status, body) = send(&tenant, verb, path, &stolen)?;
        assert_eq!((status, text(&body["message"])), (403, "permission denied"), "{verb} {path}");
    }
    Ok(())
}
