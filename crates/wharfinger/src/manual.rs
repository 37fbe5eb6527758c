//! Tests that keep the manual true to the command line, and its links whole.

use std::fs;
use std::path::{Path, PathBuf};

use clap::CommandFactory;

use crate::Cli;

fn pages() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let docs = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let paths = docs.chain(["README.md", "CONTRIBUTING.md"].map(|name| root.join(name)));
    let is_page = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "md");
    paths.filter(is_page).map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

/// As GitHub makes them.
fn anchors(page: &str) -> Vec<String> {
    let headings = page.split("```").step_by(2).flat_map(str::lines).filter(|line| line.starts_with('#'));
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.chars().filter(|it| it.is_alphanumeric() || "-_".contains(*it)).collect()
    };
    headings.map(anchor).collect()
}

#[test]
fn every_link_leads_somewhere() {
    let mut broken = Vec::new();
    for (path, text) in pages() {
        let targets = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for target in targets.filter(|target| !target.contains("://")) {
            let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
            let file = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_anchor = || anchors(&fs::read_to_string(&file).unwrap()).iter().any(|it| it == anchor);
            if !file.exists() || !(anchor.is_empty() || has_anchor()) {
                broken.push(format!("{}: {target}", path.file_name().unwrap().display()));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}

#[test]
fn every_command_and_flag_is_in_the_manual() {
    let manual: String = pages().into_iter().map(|(_, text)| text).collect();
    let mut missing = Vec::new();
    for command in Cli::command().get_subcommands().filter(|command| !command.is_hide_set()) {
        if !include_str!("../../../docs/commands.md").contains(&format!("`{}`", command.get_name())) {
            missing.push(command.get_name().to_owned());
        }
        for flag in command.get_arguments().filter(|flag| !flag.is_hide_set()) {
            let spellings = [flag.get_long().map(|it| format!("--{it}")), flag.get_short().map(|it| format!("-{it} "))];
            if !flag.is_positional() && !spellings.iter().flatten().any(|it| manual.contains(it)) {
                missing.push(format!("{} {flag}", command.get_name(), flag = flag.get_id()));
            }
        }
    }
    assert_eq!(missing, [""; 0]);
}

#[test]
fn every_example_uses_commands_and_flags_that_exist() {
    let (mut program, mut unknown) = (Cli::command(), Vec::new());
    program.build();
    for (_, text) in pages() {
        let code = text.split("```").skip(1).step_by(2).collect::<String>().replace("\\\n", " ");
        for example in code.lines().filter_map(|line| line.trim_start_matches("$ ").strip_prefix("wharf ")) {
            let mut words = example.split_whitespace().take_while(|word| !word.starts_with(['#', '|', '>']));
            let is_known = words.next().and_then(|name| program.find_subcommand(name)).is_some_and(|command| {
                let mut flags = words.filter_map(|word| word.strip_prefix("--")?.split('=').next());
                flags.all(|name| command.get_arguments().any(|flag| flag.get_long() == Some(name)))
            });
            if !is_known && example != "--version" {
                unknown.push(example.to_owned());
            }
        }
    }
    assert_eq!(unknown, [""; 0]);
}
