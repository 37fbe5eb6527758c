//! A real, headless Chromium, used as a person would use it.

mod devices;
mod driver;

use std::io::{self, Write};
use std::path::Path;
use std::{env, fs, thread};

use anyhow::{Context, Result, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

pub use self::devices::{Key, Scheme, Viewport};
use self::driver::{Driver, Installation, Refusal};
use crate::objects::{items, text};
use crate::wait::until;

/// The key under which WebDriver gives an element's id.
const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";

/// Elements are named by CSS selectors and looked up anew for each step, which waits for them, because a live page
/// replaces them at any time. The browser ends when this is dropped.
pub struct Browser {
    driver: Driver,
}

impl Browser {
    /// Starts with an empty profile, a desktop's viewport and the light scheme.
    pub fn start() -> Result<Self> {
        let browser = Self { driver: Driver::start(&Installation::find()?)? };
        browser.set_viewport(Viewport::DESKTOP)?;
        browser.set_scheme(Scheme::Light)?;
        Ok(browser)
    }

    /// Why the tests that need a browser are skipped, if they are. Where `CI` is set they never are, and a missing
    /// browser is an error.
    pub fn reason_to_skip() -> Result<Option<String>> {
        match Installation::find() {
            Ok(_) => Ok(None),
            Err(error) if env::var_os("CI").is_some_and(|value| !value.is_empty()) => {
                Err(error.context("CI is set, so the browser tests must run"))
            }
            Err(error) => Ok(Some(error.to_string())),
        }
    }

    /// How a test begins: `let Some(browser) = Browser::start_or_skip()? else { return Ok(()) };`.
    pub fn start_or_skip() -> Result<Option<Self>> {
        let Some(reason) = Self::reason_to_skip()? else { return Self::start().map(Some) };
        // Not `eprintln!`, whose output the harness hides when a test passes.
        writeln!(io::stderr(), "SKIPPED {}: {reason}", thread::current().name().unwrap_or("a browser test"))?;
        Ok(None)
    }

    /// Returns once the page has loaded.
    pub fn go(&self, url: &str) -> Result<()> {
        self.driver.post("url", json!({"url": url})).map(drop)
    }

    pub fn url(&self) -> Result<String> {
        Ok(text(&self.driver.get("url")?).to_owned())
    }

    /// Waits until an element matches.
    pub fn wait_for(&self, selector: &str) -> Result<()> {
        self.with_element(selector, "exists", |_| Ok(Some(())))
    }

    /// Waits until the page shows the text.
    pub fn wait_for_text(&self, wanted: &str) -> Result<()> {
        self.wait_for_text_in("body", wanted)
    }

    /// Waits until the first element that matches shows the text.
    pub fn wait_for_text_in(&self, selector: &str, wanted: &str) -> Result<()> {
        self.with_element(selector, &format!("shows {wanted:?}"), |element| {
            Ok(self.text_of(element)?.contains(wanted).then_some(()))
        })
    }

    /// The visible text of the first element that matches.
    pub fn text(&self, selector: &str) -> Result<String> {
        self.with_element(selector, "can be read", |element| self.text_of(element).map(Some))
    }

    /// How many elements match now.
    pub fn count(&self, selector: &str) -> Result<usize> {
        Ok(items(&self.driver.post("elements", json!({"using": "css selector", "value": selector}))?).len())
    }

    pub fn click(&self, selector: &str) -> Result<()> {
        self.with_element(selector, "can be clicked", |element| {
            self.driver.post(&format!("{element}/click"), json!({})).map(|_| Some(()))
        })
    }

    /// Types key by key, after whatever the field holds.
    pub fn type_into(&self, selector: &str, keys: &str) -> Result<()> {
        self.with_element(selector, "takes keys", |element| {
            self.driver.post(&format!("{element}/value"), json!({"text": keys})).map(|_| Some(()))
        })
    }

    /// Presses a key wherever the focus is.
    pub fn press(&self, key: Key) -> Result<()> {
        self.press_together(&[key])
    }

    /// Holds the keys down in order, then lets them go: `&[Key::Shift, Key::Tab]`.
    pub fn press_together(&self, keys: &[Key]) -> Result<()> {
        let down = keys.iter().map(|key| json!({"type": "keyDown", "value": key.code()}));
        let up = keys.iter().rev().map(|key| json!({"type": "keyUp", "value": key.code()}));
        let keyboard = json!({"type": "key", "id": "keyboard", "actions": down.chain(up).collect::<Vec<_>>()});
        self.driver.post("actions", json!({"actions": [keyboard]})).map(drop)
    }

    /// Runs the body of a function in the page, and gives what it returns; a promise is awaited.
    pub fn run(&self, script: &str) -> Result<Value> {
        self.driver.post("execute/sync", json!({"script": script, "args": []}))
    }

    /// The errors since the last call: exceptions, failed loads and breaches of the content security policy.
    pub fn console_errors(&self) -> Result<Vec<String>> {
        let entries = self.driver.post("se/log", json!({"type": "browser"}))?;
        Ok(items(&entries).iter().map(|entry| text(&entry["message"]).to_owned()).collect())
    }

    pub fn set_viewport(&self, Viewport { width, height, phone }: Viewport) -> Result<()> {
        let metrics = json!({"width": width, "height": height, "mobile": phone, "deviceScaleFactor": 1});
        self.driver.devtools("Emulation.setDeviceMetricsOverride", metrics).map(drop)
    }

    pub fn set_scheme(&self, scheme: Scheme) -> Result<()> {
        let value = match scheme {
            Scheme::Light => "light",
            Scheme::Dark => "dark",
        };
        let media = json!({"features": [{"name": "prefers-color-scheme", "value": value}]});
        self.driver.devtools("Emulation.setEmulatedMedia", media).map(drop)
    }

    /// For a test's own server on loopback, whose authority the browser does not know.
    pub fn accept_any_certificate(&self) -> Result<()> {
        self.driver.devtools("Security.setIgnoreCertificateErrors", json!({"ignore": true})).map(drop)
    }

    /// Writes what the viewport shows as a PNG, making the folder if need be.
    pub fn screenshot(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let image = BASE64_STANDARD.decode(text(&self.driver.get("screenshot")?))?;
        path.parent().map(fs::create_dir_all).transpose()?;
        fs::write(path, image).with_context(|| format!("cannot write {}", path.display()))
    }

    fn text_of(&self, element: &str) -> Result<String> {
        Ok(text(&self.driver.get(&format!("{element}/text"))?).to_owned())
    }

    /// Tries `step` on the element's WebDriver path until it gives a value. A failure says what the page shows.
    fn with_element<T>(&self, selector: &str, what: &str, step: impl Fn(&str) -> Result<Option<T>>) -> Result<T> {
        let mut obstacle = String::new();
        let outcome = until(&format!("`{selector}` {what}"), || {
            obstacle.clear();
            let found = self.driver.post("element", json!({"using": "css selector", "value": selector}));
            match found.and_then(|found| step(&format!("element/{}", text(&found[ELEMENT])))) {
                Err(error) if error.downcast_ref().is_some_and(Refusal::may_pass) => {
                    obstacle = format!("\n{error}");
                    Ok(None)
                }
                outcome => outcome,
            }
        });
        outcome.map_err(|error| {
            let page = self.run("return `${location.href} shows:\\n${document.body.innerText.slice(0, 2000)}`");
            anyhow!("{error:#}{obstacle}\n{}", text(&page.unwrap_or_default()))
        })
    }
}
