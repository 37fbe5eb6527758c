//! Collects the notices that the licences of the crates in `wharf` ask us to pass on.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;

/// `shipped` holds lines such as `serde v1.0.0`. A text that several crates share is given once.
pub fn text(metadata: &Value, shipped: &BTreeSet<String>) -> Result<String> {
    let mut crates_by_notice = BTreeMap::<String, Vec<String>>::new();
    for package in metadata["packages"].as_array().context("cargo listed no packages")? {
        let field = |key: &str| package[key].as_str().unwrap_or_default();
        let name = format!("{} v{}", field("name"), field("version"));
        if package["source"].is_null() || !shipped.contains(&name) {
            continue;
        }
        let folder = Path::new(field("manifest_path")).parent().context("a manifest is in no folder")?;
        let mut notices = notices_in(folder)?;
        // It carries the allocator's own sources.
        if field("name") == "tikv-jemalloc-sys" {
            notices.extend(notices_in(&folder.join("jemalloc"))?);
        }
        if notices.is_empty() {
            notices.push("These crates come with no licence file.".to_owned());
        }
        for notice in notices {
            crates_by_notice.entry(notice).or_default().push(format!("{name} ({})", field("license")));
        }
    }
    let section =
        |(notice, crates): (String, Vec<String>)| format!("{:=<80}\n{}\n\n{notice}\n\n", "", crates.join("\n"));
    Ok(crates_by_notice.into_iter().map(section).collect())
}

fn notices_in(folder: &Path) -> Result<Vec<String>> {
    let mut notices = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_uppercase();
        if entry.path().is_file() && ["COPYING", "COPYRIGHT", "LICEN", "NOTICE"].iter().any(|it| name.starts_with(it)) {
            notices.push(String::from_utf8_lossy(&fs::read(entry.path())?).trim().to_owned());
        }
    }
    Ok(notices)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn shipped_crates_are_listed_over_the_text_that_they_share() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("License-MIT"), "The terms\n").unwrap();
        let manifest = folder.path().join("Cargo.toml");
        let package =
            |name| json!({"name": name, "version": "1", "license": "MIT", "source": "-", "manifest_path": manifest});
        let metadata = json!({"packages": [package("a"), package("b"), package("only-for-tests")]});
        let text = text(&metadata, &["a v1".to_owned(), "b v1".to_owned()].into()).unwrap();
        assert_eq!(text.trim_start_matches('='), "\na v1 (MIT)\nb v1 (MIT)\n\nThe terms\n\n");
    }
}
