//! Keeps `docs/settings.md` true to the source.
#![cfg(test)]

use std::fs;
use std::path::Path;

const PAGE: &str = include_str!("../../../docs/settings.md");
const CRATES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// All code below a folder, without its tests and build scripts.
fn code(path: &Path) -> String {
    match fs::read_dir(path) {
        _ if path.file_stem().is_some_and(|name| ["tests", "testbed", "xtask"].iter().any(|it| name == *it)) => {
            String::new()
        }
        _ if path.ends_with("build.rs") && path.with_file_name("Cargo.toml").exists() => String::new(),
        Ok(entries) => entries.map(|entry| code(&entry.unwrap().path())).collect(),
        Err(_) if path.extension().is_some_and(|it| it == "rs") => {
            fs::read_to_string(path).unwrap().split("#[cfg(test)]\nmod tests {").next().unwrap().to_owned()
        }
        Err(_) => String::new(),
    }
}

#[test]
fn our_annotations_and_variables_are_listed() {
    let code = code(Path::new(CRATES));
    for (before, start) in [("\"", "wharfinger.dev/"), ("env = \"", ""), ("env::var(\"", ""), ("env::var_os(\"", "")] {
        for rest in code.split(&format!("{before}{start}")).skip(1) {
            let name = rest.split(|c: char| !c.is_ascii_alphanumeric() && !"-_".contains(c)).next().unwrap();
            assert!(
                matches!(name, "" | "v1") || PAGE.contains(&format!("`{start}{name}`")),
                "{start}{name} is missing"
            );
        }
    }
}

#[test]
fn the_limits_are_those_of_the_code() {
    for (row, file, constant) in [
        ("A file", "source/src/tree.rs", "MAX_FILE_MIB"),
        ("Nesting", "manifest/src/yaml/tree.rs", "MAX_DEPTH"),
        ("Keys and values in one document", "manifest/src/yaml/tree.rs", "MAX_VALUES"),
        ("A file's content in memory", "manifest/src/yaml/tree.rs", "MAX_WRITTEN_MIB"),
        ("Objects in an app", "manifest/src/yaml/mod.rs", "MAX_OBJECTS"),
        ("An app's objects in memory", "source/src/recipe.rs", "MAX_RENDER_MIB"),
        ("A checkout", "source/src/git/index.rs", "MAX_CHECKOUT_MIB"),
        ("A download of a chart, an index or an artifact", "source/src/web.rs", "LARGE_MIB"),
        ("An archive, unpacked", "source/src/archive.rs", "MAX_MIB"),
        ("Entries in an archive", "source/src/archive.rs", "MAX_ENTRIES"),
        ("A header in an archive", "plugin/src/unpack.rs", "MAX_HEADER_KIB"),
        ("A chart's files", "source/src/render/chart.rs", "MAX_ENTRIES"),
        ("A chart's values", "source/src/render/values.rs", "MAX_MIB"),
        ("What a kustomization reads", "source/src/render/kustomize/copy.rs", "MAX_MIB"),
        ("Output of Git, Helm, Kustomize, sops or Jsonnet", "source/src/child.rs", "MAX_OUTPUT_MIB"),
        ("A repository sent to a plugin", "plugin/src/archive.rs", "MAX_MIB"),
        ("A plugin's output", "plugin/src/lib.rs", "MAX_OUTPUT_MIB"),
        ("Results of a set, or of one generator", "appset/src/generators/mod.rs", "MOST_RESULTS"),
        ("A forge's list", "forge/src/client.rs", "MAX_PAGES"),
        ("A form of the UI", "ui/src/guard.rs", "MAX_FORM_MIB"),
        ("A webhook's body", "api/src/webhook/settings.rs", "MOST_MEBIBYTES"),
    ] {
        let digits = |text: &str, after: &str| -> String {
            let rest = text.split_once(after).unwrap_or_else(|| panic!("there is no {after:?}")).1;
            let number = rest.split(" = ").nth(usize::from(after.starts_with("const"))).unwrap();
            number
                .chars()
                .take_while(|c| c.is_ascii_digit() || "_,".contains(*c))
                .filter(char::is_ascii_digit)
                .collect()
        };
        let in_code = digits(&code(&Path::new(CRATES).join(file)), &format!("const {constant}:"));
        assert!(!in_code.is_empty());
        assert_eq!(digits(PAGE, &format!("| {row} | ")), in_code, "{row}");
    }
}
