//! The web UI, in a real browser and over plain HTTP.

#[path = "ui/actions.rs"]
mod actions;
#[path = "ui/sets.rs"]
mod sets;
#[path = "ui/visibility.rs"]
mod visibility;

use std::io::{BufRead, BufReader};
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Result, anyhow};
use serde_json::{Value, json};
use ureq::Agent;
use ureq::http::{Request, Response};
use wharf_testbed::objects::{self, merged};
use wharf_testbed::{App, Browser, Client, Content, ControlPlane, Controller, GitServer, Key, until};

static PLANE: LazyLock<Result<ControlPlane>> = LazyLock::new(ControlPlane::start);

/// A controller, and one synced app in a namespace of the same name.
struct Site {
    client: &'static Client,
    controller: Controller,
    app: App,
}

impl Site {
    fn new(name: &str, objects: &[&Value]) -> Result<Self> {
        let plane = PLANE.as_ref().map_err(|error| anyhow!("{error:#}"))?;
        let mut controller = Controller::install(plane, env!("CARGO_BIN_EXE_wharf"), &format!("{name}-home"))?;
        controller.start()?;
        plane.client().ensure_namespace(name)?;
        let repo = GitServer::start()?.repo(name)?;
        repo.commit(objects.iter().enumerate().map(|(index, object)| (format!("{index}.yaml"), *object)))?;
        let app = App::create(&controller, name, &repo, json!({}))?;
        app.sync(json!({}))?;
        app.synced()?;
        Ok(Self { client: plane.client(), controller, app })
    }

    fn url(&self, path: &str) -> String {
        self.controller.url() + path
    }

    fn ask(&self, method: &str, path: &str, headers: &[(&str, &str)], form: &str) -> Result<Response<ureq::Body>> {
        let config = Agent::config_builder().proxy(None).http_status_as_error(false).max_redirects(0);
        let agent = config.timeout_global(Some(Duration::from_secs(120))).build().new_agent();
        let head = Request::builder().method(method).uri(self.url(path));
        let head = headers.iter().fold(head, |head, (name, value)| head.header(*name, *value));
        Ok(match method {
            "GET" => agent.run(head.body(())?)?,
            _ => agent.run(head.header("content-type", "application/x-www-form-urlencoded").body(form)?)?,
        })
    }
}

fn header<'a>(response: &'a Response<ureq::Body>, name: &str) -> &'a str {
    response.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

#[test]
fn drift_appears_by_itself_and_is_synced_from_the_plan_that_was_shown() -> Result<()> {
    let Some(browser) = Browser::start_or_skip()? else { return Ok(()) };
    let settings = |colour: &str| objects::config_map("shop", "settings", json!({"colour": colour}));
    let site = Site::new("shop", &[&settings("blue")])?;

    browser.go(&site.url("/apps/shop"))?;
    browser.type_into("[name=username]", "admin")?;
    browser.type_into("[name=password]", &site.controller.admin_password()?)?;
    browser.click(".login button")?;
    browser.wait_for_text_in("#states", "Synced")?;

    browser.run("window.sameDocument = true; document.getElementById('open-plan').focus()")?;
    site.client.patch(&settings("blue"), json!({"data": {"colour": "red"}}))?;
    browser.wait_for_text_in("#states", "OutOfSync")?;
    assert_eq!(browser.run("return [window.sameDocument, document.activeElement.id]")?, json!([true, "open-plan"]));

    browser.click(".wide .node.git")?;
    browser.wait_for_text_in(".removed", "\"red\"")?;
    browser.wait_for_text_in(".added", "\"blue\"")?;

    browser.click(".crumbs a:nth-of-type(2)")?;
    browser.click("#open-plan")?;
    browser.wait_for_text_in("#summary", "1 to update")?;
    let shown = site.app.repo().head()?;
    site.app.repo().commit([("0.yaml", &settings("green"))])?;
    browser.click("#sync")?;
    browser.wait_for_text_in("#phase", "Succeeded")?;
    assert_eq!(site.client.live(&settings("blue"))?["data"]["colour"], "blue");

    browser.go(&site.url("/apps/shop/history"))?;
    let latest = browser.text("#history tbody tr")?;
    assert!(latest.contains(&shown[..7]) && latest.contains("admin"), "{latest}");
    browser.click(".bar .quiet")?;
    browser.wait_for(".login")?;
    assert_eq!(browser.console_errors()?, Vec::<String>::new());
    Ok(())
}

#[test]
fn markup_stays_text_a_secret_stays_masked_and_typing_survives() -> Result<()> {
    let Some(browser) = Browser::start_or_skip()? else { return Ok(()) };
    let markup = "</pre><img id=injected src=x><script>window.injected=1</script>";
    let secret = |value: &str| objects::secret("vault", "keys", json!({"password": value}));
    let site =
        Site::new("vault", &[&merged(secret("llamas"), json!({"metadata": {"annotations": {"note": markup}}}))])?;
    let leaks = "return /llamas|bGxhbWFz|alpaca|YWxwYWNh/.test(document.documentElement.outerHTML)";

    browser.go(&site.controller.sign_in_link()?)?;
    browser.type_into("[type=search]", "vau")?;
    until("the search is in the address", || Ok(browser.url()?.ends_with("/?q=vau")))?;
    site.app.push([("0.yaml", &secret("alpaca"))])?;
    browser.wait_for_text_in("#app-vault", "OutOfSync")?;
    assert_eq!(browser.run("return document.activeElement.value")?, "vau");

    for path in ["/objects/Secret/vault/keys?tab=diff", "/apps/vault/plan", "/objects/Secret/vault/keys"] {
        browser.go(&site.url(path))?;
        browser.wait_for_text_in(".listing", "++++++++")?;
        browser.wait_for_text_in(".listing", markup)?;
        assert_eq!((browser.run(leaks)?, browser.count("#injected, main script")?), (json!(false), 0), "{path}");
    }
    browser.wait_for_text_in("#pulse", "Live")?;
    assert_eq!(browser.count("#injected, main script")?, 0);

    browser.click(".themes [value=dark]")?;
    browser.wait_for("html[data-theme=dark] #lineage")?;
    assert_eq!(browser.console_errors()?, Vec::<String>::new());
    Ok(())
}

#[test]
fn a_fan_unfolds_by_keyboard_and_a_waiting_sync_can_be_terminated() -> Result<()> {
    let Some(browser) = Browser::start_or_skip()? else { return Ok(()) };
    let fan: Vec<Value> = (0..9).map(|index| objects::config_map("fan", &format!("part-{index}"), json!({}))).collect();
    let site = Site::new("fan", &fan.iter().collect::<Vec<_>>())?;

    browser.go(&site.controller.sign_in_link()?)?;
    browser.click("#app-fan .name")?;
    browser.wait_for_text("Show 6 more")?;
    browser.run("document.querySelector('.wide .why').focus()")?;
    browser.wait_for_text_in(".why:focus .tip", "Git declares")?;
    browser.run("document.querySelector('.wide .fold').focus()")?;
    browser.press(Key::Enter)?;
    browser.wait_for_text_in(".fold:focus", "Fold 6 away")?;
    browser.go(&browser.url()?)?;
    assert_eq!(browser.count(".wide .node.git")?, 9);

    // With no kubelet, the first wave never gets healthy.
    let wave = json!({"metadata": {"annotations": {"argocd.argoproj.io/sync-wave": "-1"}}});
    let last = objects::config_map("fan", "last", json!({}));
    site.app.push([("web.yaml", &merged(objects::deployment("fan", "web"), wave)), ("last.yaml", &last)])?;
    browser.click("#open-plan")?;
    browser.click("#sync")?;
    browser.wait_for_text_in("#run", "web")?;
    browser.click("#terminate")?;
    browser.wait_for_text_in("#phase", "Failed")?;
    assert_eq!(site.client.get(&last)?, None);
    let events = site.client.list("v1", "Event", site.controller.namespace())?;
    assert!(events.iter().any(|event| event["message"] == "admin terminated running operation"));
    Ok(())
}

#[test]
fn pages_need_a_token_and_posts_must_come_from_them() -> Result<()> {
    let site = Site::new("gate", &[&objects::config_map("gate", "settings", json!({}))])?;
    let pages = ["/", "/apps/gate", "/apps/gate/plan", "/apps/gate/sync", "/apps/gate/history", "/unmanaged"];
    let pages = [&pages[..], &["/objects/ConfigMap/gate/settings", "/sets"]].concat();
    let stream = ("accept", "text/event-stream");
    for path in pages.iter().chain(&["/nowhere"]) {
        assert!(header(&site.ask("GET", path, &[], "")?, "location").starts_with("/login"), "{path}");
        assert_eq!(site.ask("GET", path, &[stream], "")?.status(), 401, "{path}");
    }
    let (origin, long) = (site.url(""), "a".repeat((2 << 20) + 1));
    let refusal = site.ask("POST", "/login", &[("origin", &origin)], &long)?;
    assert!(refusal.status() == 413 && refusal.into_body().read_to_string()?.contains("the limit of 2 MiB"));
    assert_eq!(site.ask("GET", "/login?token=wrong", &[], "")?.status(), 401);
    assert_eq!(site.ask("GET", "/static/wharf.css", &[], "")?.status(), 200);

    let admitted = site.ask("GET", &format!("/login?token={}&next=//a.invalid", site.controller.token()?), &[], "")?;
    assert_eq!(header(&admitted, "location"), "/");
    assert!(header(&admitted, "set-cookie").contains("SameSite"));
    let cookie = ("cookie", header(&admitted, "set-cookie").split(';').next().unwrap_or_default());
    for path in pages.iter().chain(&["/login"]) {
        let page = site.ask("GET", path, &[cookie], "")?;
        let policy = header(&page, "content-security-policy");
        assert!(page.status() == 200 && policy.contains("default-src 'none'") && !policy.contains("unsafe"), "{path}");
    }

    let (before, form) = (site.app.read()?, format!("revision={}", site.app.repo().head()?));
    for path in ["/apps/gate/sync", "/apps/gate/terminate", "/apps/gate/refresh", "/theme", "/logout", "/login"] {
        for foreign in [("sec-fetch-site", "cross-site"), ("origin", "https://a.invalid")] {
            assert_eq!(site.ask("POST", path, &[cookie, foreign], &form)?.status(), 403, "{path}");
        }
    }
    assert_eq!(header(&site.ask("POST", "/apps/gate/sync", &[], &form)?, "location"), "/login");
    let after = site.app.read()?;
    assert!(after["operation"].is_null() && after["status"]["history"] == before["status"]["history"]);
    let own = site.ask("POST", "/apps/gate/sync", &[cookie, ("origin", &site.url(""))], &form)?;
    assert_eq!(header(&own, "location"), "/apps/gate/sync");

    let provider = json!({"name": "Okta", "issuer": site.url("/issuer"), "clientID": "wharf"}).to_string();
    site.controller.configure(json!({"url": origin, "oidc.config": provider}))?;
    until("the provider is offered", || {
        let page = site.ask("GET", "/login?next=/apps/gate", &[], "")?.into_body().read_to_string()?;
        Ok(page.contains(r#"href="/auth/login?return_url=%2Fapps%2Fgate">Sign in with Okta"#))
    })?;

    let mut lines = BufReader::new(site.ask("GET", "/", &[cookie, stream], "")?.into_body().into_reader()).lines();
    assert!(lines.next().transpose()?.is_some_and(|line| line.contains("app-gate")));
    site.controller.configure(json!({"admin.enabled": "false"}))?;
    assert!(lines.collect::<Result<Vec<_>, _>>()?.contains(&"event: signed-out".to_owned()));
    Ok(())
}

#[test]
fn a_sync_prunes_nothing_that_its_plan_did_not_show() -> Result<()> {
    let Some(browser) = Browser::start_or_skip()? else { return Ok(()) };
    let [kept, dropped, later] = ["kept", "dropped", "later"].map(|name| objects::config_map("stale", name, json!({})));
    let site = Site::new("stale", &[&kept, &dropped])?;
    site.app.push([("1.yaml", Content::Removed)])?;
    browser.go(&site.controller.sign_in_link()?)?;
    let open_the_plan = || {
        browser.go(&site.url("/apps/stale/plan"))?;
        browser.click("[name=prune]")
    };
    open_the_plan()?;
    site.app.push([("later.yaml", &later)])?;
    site.app.sync(json!({}))?;
    browser.click("#sync")?;
    browser.wait_for_text("open the plan again")?;
    open_the_plan()?;
    browser.click("#sync")?;
    site.client.gone(&dropped)?;
    assert!(site.client.get(&later)?.is_some());
    Ok(())
}
