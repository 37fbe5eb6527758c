//! The pages of ApplicationSets.

use anyhow::Result;
use serde_json::json;
use wharf_testbed::objects::{self, items, merged};
use wharf_testbed::{Browser, GitServer, Viewport};

use crate::Site;

#[test]
fn a_set_shows_its_rollout_and_the_apps_that_the_visitor_may_get() -> Result<()> {
    let Some(browser) = Browser::start_or_skip()? else { return Ok(()) };
    let site = Site::new("fleet", &[&objects::config_map("fleet", "settings", json!({}))])?;
    let (client, home) = (site.client, site.controller.namespace());
    let switch = json!({"applicationsetcontroller.enable.progressive.syncs": "true"});
    let labels = json!({"metadata": {"labels": {"app.kubernetes.io/part-of": "argocd"}}});
    client.apply(&merged(objects::config_map(home, "argocd-cmd-params-cm", switch), labels))?;

    // With no kubelet, the second step never gets healthy.
    let repo = GitServer::start()?.repo("stages")?;
    let settings = |name| objects::config_map("fleet", name, json!({}));
    let files =
        [("test", settings("test")), ("canary", objects::deployment("fleet", "web")), ("live", settings("live"))];
    repo.commit(files.iter().map(|(stage, object)| (format!("{stage}/all.yaml"), object)))?;
    let stages = files.map(|(stage, _)| stage);
    let steps =
        stages.map(|stage| json!({"matchExpressions": [{"key": "stage", "operator": "In", "values": [stage]}]}));
    let spec = json!({
        "generators": [{"list": {"elements": stages.map(|stage| json!({"stage": stage}))}}],
        "strategy": {"type": "RollingSync", "rollingSync": {"steps": steps}},
        "template": {
            "metadata": {"name": "shop-{{stage}}", "labels": {"stage": "{{stage}}"}},
            "spec": {
                "project": "default", "source": {"repoURL": repo.url(), "path": "{{stage}}", "targetRevision": "main"},
                "destination": {"server": "https://kubernetes.default.svc", "namespace": "fleet"},
            },
        },
    });
    client.create(&objects::object("argoproj.io/v1alpha1", "ApplicationSet", home, "shops", json!({"spec": spec})))?;

    browser.go(&site.controller.sign_in_link()?)?;
    browser.click("#app-shop-live .name")?;
    browser.click("#set")?;
    browser.wait_for_text_in("#generators", "3 elements")?;
    browser.wait_for_text_in("#conditions", "Rolling out step 2")?;
    browser.wait_for_text_in("#rollout", "1 of 1 healthy")?;
    assert_eq!(browser.count("#apps tbody tr")?, 3);
    browser.set_viewport(Viewport::PHONE)?;
    assert_eq!(browser.run("return document.documentElement.scrollWidth")?, Viewport::PHONE.width);
    browser.click(".crumbs a")?;
    browser.wait_for_text_in("#set-shops", "3 apps")?;
    assert_eq!(browser.console_errors()?, Vec::<String>::new());

    let one_app = "p, dev, applications, get, default/shop-test, allow";
    let token = site.controller.account("dev", one_app)?;
    let page = |path: &str| {
        Ok::<_, anyhow::Error>(site.ask("GET", path, &[("token", &token)], "")?.into_body().read_to_string()?)
    };
    assert!(page("/sets/shops")?.contains("there is no ApplicationSet called shops"));
    assert!(!page("/sets")?.contains("shops") && !page("/apps/shop-test")?.contains("shops"));
    site.controller.account("dev", &format!("{one_app}\np, dev, applicationsets, get, default/*, allow"))?;
    let set = page("/sets/shops")?;
    assert!(set.contains("shop-test") && !set.contains("shop-live") && page("/sets")?.contains("1 app"), "{set}");
    let status = site.controller.get(&token, "/api/v1/applicationsets/shops")?["status"].take();
    assert!(status["resourcesCount"] == 1 && !status.to_string().contains("shop-live"), "{status}");
    assert_eq!(items(&site.controller.get(&token, "/api/v1/applicationsets/shops/resource-tree")?["nodes"]).len(), 1);

    site.controller.account("dev", "g, dev, role:readonly\np, dev, applications, get, default/shop-live, deny")?;
    let strays = page("/unmanaged?q=shops")?;
    assert!(strays.contains(r#"<td class="roomy">2</td>"#), "{strays}");
    Ok(())
}
