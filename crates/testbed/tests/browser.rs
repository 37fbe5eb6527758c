//! The browser, on a page of the test's own.

use std::fs;

use anyhow::Result;
use serde_json::json;
use wharf_testbed::{Browser, Key, Scheme, Viewport, until};

const PAGE: &str = r#"<!doctype html>
<meta name="viewport" content="width=device-width">
<input onkeydown="if (event.key == 'Enter') setTimeout(greet, 200, value)">
<script>
  function greet(name) {
    document.body.insertAdjacentHTML('beforeend', `<button onclick="location.hash = 'done'; missing()">Hello, ${name}`);
  }
</script>"#;

#[test]
fn a_page_can_be_used_and_seen_and_nothing_stays_behind() -> Result<()> {
    let Some(browser) = Browser::start_or_skip()? else { return Ok(()) };
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("page.html"), PAGE)?;
    browser.go(&format!("file://{}/page.html", folder.path().display()))?;

    browser.type_into("input", "wharf")?;
    browser.press(Key::Enter)?;
    browser.wait_for_text("Hello, wharf")?;
    assert_eq!((browser.count("button")?, browser.text("button")?.as_str()), (1, "Hello, wharf"));
    assert_eq!(browser.console_errors()?, [""; 0]);
    browser.click("button")?;
    assert!(browser.url()?.ends_with("#done"));
    assert!(browser.console_errors()?.concat().contains("missing is not defined"));
    assert!(browser.wait_for("not a selector!").is_err());

    let looks = "return [innerWidth, matchMedia('(prefers-color-scheme: dark)').matches]";
    assert_eq!(browser.run(looks)?, json!([1440, false]));
    browser.set_viewport(Viewport::PHONE)?;
    browser.set_scheme(Scheme::Dark)?;
    browser.go(&browser.url()?.replace("#done", ""))?;
    assert_eq!(browser.run(looks)?, json!([390, true]));
    browser.screenshot(folder.path().join("shots/phone.png"))?;
    let image = fs::read(folder.path().join("shots/phone.png"))?;
    assert_eq!((&image[1..4], &image[16..20]), (&b"PNG"[..], &390_u32.to_be_bytes()[..]));

    if cfg!(target_os = "linux") {
        browser.go("chrome://version")?;
        let profile = browser.text("#profile_path")?;
        let scratch = profile.trim_end_matches("/profile/Default");
        assert!(is_named_by_a_process(scratch)?);
        drop(browser);
        until("Chromium's processes have ended", || Ok(!is_named_by_a_process(scratch)?))?;
        assert!(!fs::exists(scratch)?);
    }
    Ok(())
}

fn is_named_by_a_process(folder: &str) -> Result<bool> {
    let mut commands = fs::read_dir("/proc")?.flatten().flat_map(|entry| fs::read(entry.path().join("cmdline")));
    Ok(commands.any(|command| String::from_utf8_lossy(&command).contains(folder)))
}
