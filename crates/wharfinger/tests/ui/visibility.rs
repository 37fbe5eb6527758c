//! What somebody with the rights of one project sees and may press.

use std::io::{BufRead, BufReader};

use anyhow::Result;
use serde_json::{Value, json};
use wharf_testbed::objects::{self, merged, text};
use wharf_testbed::{App, Content, GitServer, until};

use crate::Site;

/// In the name of the other project, of its app and of its objects.
const WORD: &str = "classified";
const DEV: &str = "p, dev, applications, get, default/*, allow
p, dev, applications, action/apps/Deployment/restart, default/*, allow";
const AUDITOR: &str = "g, auditor, role:readonly
p, auditor, applications, get, classified/*, deny";

struct Visitor<'a> {
    site: &'a Site,
    token: String,
}

impl Visitor<'_> {
    fn ask(&self, method: &str, path: &str) -> Result<(u16, String)> {
        let answer = self.site.ask(method, path, &[("token", &self.token), ("origin", &self.site.url(""))], "")?;
        Ok((answer.status().as_u16(), answer.into_body().read_to_string()?))
    }

    /// It must be there, and say nothing of the other project.
    fn page(&self, path: &str) -> Result<String> {
        let (status, page) = self.ask("GET", path)?;
        assert!(status == 200 && !page.contains(WORD), "{path}: {status}: {page}");
        Ok(page)
    }
}

#[test]
fn nothing_of_another_project_is_shown_and_changed_rights_reach_an_open_page() -> Result<()> {
    let (web, common) = (objects::deployment("mixed", "web"), objects::config_map("mixed", "common", json!({})));
    let site = Site::new("mixed", &[&web])?;
    let (client, home) = (site.client, site.controller.namespace());
    let project = json!({"spec": {"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}]}});
    client.create(&objects::object("argoproj.io/v1alpha1", "AppProject", home, WORD, project))?;

    // Their objects share a namespace with ours, hang under ours, and are declared by us too.
    let owner = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": client.live(&web)?["metadata"]["uid"]});
    let child = objects::config_map("mixed", "classified-child", json!({}));
    let child = merged(child, json!({"metadata": {"ownerReferences": [owner]}}));
    let theirs =
        [child, merged(common.clone(), json!({"data": {"a": WORD}})), objects::claim("spare", "classified-data")];
    site.app.push([("spare.yaml", &objects::namespace("spare"))])?;
    site.app.sync(json!({}))?;
    let repo = GitServer::start()?.repo(WORD)?;
    repo.commit(theirs.iter().enumerate().map(|(index, object)| (format!("{index}.yaml"), object)))?;
    App::create(&site.controller, "classified-app", &repo, json!({"spec": {"project": WORD}}))?.sync(json!({}))?;
    let mark = json!({"argocd.argoproj.io/tracking-id": "classified-app:/ConfigMap:mixed/copy"});
    client
        .create(&merged(objects::config_map("mixed", "copy", json!({})), json!({"metadata": {"annotations": mark}})))?;
    client.create(&objects::config_map("mixed", "handmade", json!({"colour": "mauve"})))?;
    site.app.push([("common.yaml", Content::from(&common)), ("spare.yaml", Content::Removed)])?;
    site.app.try_sync(json!({"prune": true}))?;
    site.app.until("its status names theirs", |app: &Value| {
        let conditions = app["status"]["conditions"].to_string();
        conditions.contains("classified-app") && conditions.contains("classified-data")
    })?;

    let tokens =
        [site.controller.account("dev", DEV)?, site.controller.account("auditor", AUDITOR)?, site.controller.token()?];
    let [dev, auditor, admin] = tokens.map(|token| Visitor { site: &site, token });
    until("the admin sees all of it", || {
        Ok(admin.ask("GET", "/apps/mixed")?.1.contains("classified-child")
            && admin.ask("GET", "/unmanaged?q=mixed")?.1.contains("handmade"))
    })?;
    for visitor in [&dev, &auditor] {
        for path in ["/", "/apps/mixed/sync", "/apps/mixed/history", "/objects/ConfigMap/mixed/common?app=mixed"] {
            visitor.page(path)?;
        }
        assert!(visitor.page("/api/v1/applications/mixed/resource-tree")?.contains("ReplicaSet"));
        let (tree, plan) = (visitor.page("/apps/mixed")?, visitor.page("/apps/mixed/plan")?);
        assert!(tree.contains("belongs to the app (hidden)") && !tree.contains("open-plan"));
        assert!(plan.contains("1 object of apps that you may not see, 1 with") && !plan.contains("id=\"sync\""));
        for path in [
            "/apps/NAME",
            "/apps/NAME/plan",
            "/objects/ConfigMap/mixed/NAME",
            "/objects/Application.argoproj.io/mixed-home/NAME",
        ] {
            let answer = |name: &str| {
                visitor.ask("GET", &path.replace("NAME", name)).map(|(status, page)| (status, page.replace(name, "")))
            };
            let missing = answer("classified-nothing")?;
            assert!(missing.0 == 404 && answer("classified-app")? == missing && answer("classified-child")? == missing);
        }
        for path in ["/objects/ConfigMap/mixed/common", "/objects/ConfigMap/mixed/copy?app=mixed"] {
            assert_eq!(visitor.ask("GET", path)?.0, 404, "{path}");
        }
        for path in ["sync", "terminate", "actions/pause/Deployment.apps/mixed/web"] {
            assert_eq!(visitor.ask("POST", &format!("/apps/mixed/{path}"))?.0, 403, "{path}");
            assert_eq!(visitor.ask("POST", &format!("/apps/classified-app/{path}"))?.0, 404, "{path}");
        }
    }

    let page = dev.page("/objects/Deployment.apps/mixed/web")?;
    assert!(page.contains("action-restart") && !page.contains("action-scale") && !page.contains("/unmanaged"));
    let pod = client.list("v1", "Pod", "mixed")?.remove(0);
    let logs = format!("/objects/Pod/mixed/{}?tab=logs", text(&pod["metadata"]["name"]));
    assert!(dev.page(&logs)?.contains("takes the right logs, get") && auditor.page(&logs)?.contains("Containers"));

    let stray = "/objects/ConfigMap/mixed/handmade";
    assert_eq!((dev.ask("GET", "/unmanaged")?.0, dev.ask("GET", stray)?.0), (403, 404));
    // The auditor may get the project itself, which is among the strays.
    let strays = auditor.ask("GET", "/unmanaged?q=mixed")?.1;
    assert!(strays.contains("handmade") && !strays.contains("classified-") && !strays.contains(">copy<"), "{strays}");
    assert!(!auditor.page(stray)?.contains("mauve"));
    assert!(admin.ask("GET", stray)?.1.contains("mauve"));

    assert_eq!(dev.ask("POST", "/apps/mixed/refresh")?.0, 303);
    assert!(client.list("v1", "Event", home)?.iter().any(|event| event["message"] == "dev asked for a normal refresh"));

    // To declare an app of theirs gives no sight of its status.
    let spec =
        client.live(&objects::object("argoproj.io/v1alpha1", "Application", home, "classified-app", json!({})))?;
    let nested = objects::object("argoproj.io/v1alpha1", "Application", home, "nested", json!({"spec": spec["spec"]}));
    site.app.push([("nested.yaml", &nested)])?;
    site.app.try_sync(json!({}))?;
    let managed = "/api/v1/applications/mixed/managed-resources?kind=Application";
    until("its status lists their objects", || Ok(admin.ask("GET", managed)?.1.contains("classified-data")))?;
    let (status, answer) = dev.ask("GET", managed)?;
    assert!(status == 200 && answer.contains("nested") && !answer.contains("classified-data"), "{answer}");

    let stream = site.ask("GET", "/apps/mixed", &[("token", &dev.token), ("accept", "text/event-stream")], "")?;
    let lines = BufReader::new(stream.into_body().into_reader()).lines().map_while(Result::ok);
    let mut drawings = lines.filter(|line| line.starts_with("data:"));
    assert!(drawings.next().is_some_and(|drawing| drawing.contains("Deployment")));
    site.controller.account("dev", "")?;
    assert!(drawings.any(|drawing| drawing.contains("there is no app called mixed")));
    Ok(())
}
