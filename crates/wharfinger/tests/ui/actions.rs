//! Resource actions, from an object's page.

use anyhow::Result;
use wharf_testbed::{Browser, objects};

use crate::Site;

#[test]
fn an_action_asks_first_and_takes_its_parameter() -> Result<()> {
    let Some(browser) = Browser::start_or_skip()? else { return Ok(()) };
    let web = objects::deployment("scaled", "web");
    let site = Site::new("scaled", &[&web])?;
    browser.go(&site.controller.sign_in_link()?)?;
    browser.go(&site.url("/objects/Deployment.apps/scaled/web"))?;
    assert_eq!(browser.text("#actions [disabled]")?, "Resume…");
    browser.click("#action-scale")?;
    browser.wait_for_text_in("#action h1", "Scale web?")?;
    assert_eq!(browser.run("return document.querySelector('#action input').value")?, "1");
    browser.run("document.querySelector('#action input').value = '2'")?;
    assert_eq!(site.client.live(&web)?["spec"]["replicas"], 1);
    browser.click("#run")?;
    browser.wait_for_text_in(".listing", "replicas: 2")?;
    assert_eq!(site.client.live(&web)?["spec"]["replicas"], 2);
    assert_eq!(browser.console_errors()?, Vec::<String>::new());
    Ok(())
}
