//! Calls back into cargo.

use std::collections::BTreeSet;
use std::env;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use wharf_testbed::programs::search_path;

/// Becomes `cargo test`, with the programs on `PATH`. Returns only if that cannot be started.
pub fn test(arguments: &[&str]) -> Result<()> {
    let error = cargo().arg("test").args(scope(arguments)).args(arguments).env("PATH", search_path()?).exec();
    Err(error).context("cannot run cargo")
}

/// Builds `wharf` and gives its path, wherever the target folder is.
pub fn build_wharf() -> Result<PathBuf> {
    // Naming the workspace and any test gives the dependencies the features that they have in the tests, so that one
    // build serves both.
    build("build", &["--workspace", "--test=allocator"])
}

pub fn build_optimised() -> Result<PathBuf> {
    build("build", &["--release"])
}

/// On Linux it is static, so that it runs on any distribution and in any plugin's image.
pub fn build_release() -> Result<PathBuf> {
    let linking: &[&str] = if cfg!(target_os = "linux") { &["--", "-Ctarget-feature=+crt-static"] } else { &[] };
    build("rustc", &[&["--profile=shipped", "--locked"], linking].concat())
}

pub fn metadata() -> Result<Value> {
    Ok(serde_json::from_str(&output_of(&[
        "metadata",
        "--locked",
        "--format-version=1",
        "--filter-platform=host-tuple",
    ])?)?)
}

/// The name and version of each crate that goes into `wharf`, such as `serde v1.0.0`.
pub fn shipped_crates() -> Result<BTreeSet<String>> {
    let tree =
        output_of(&["tree", "--locked", "--package=wharfinger", "--edges=normal,no-proc-macro", "--prefix=none"])?;
    Ok(tree.lines().map(|line| line.split(" (").next().unwrap_or(line).to_owned()).collect())
}

fn build(subcommand: &str, flags: &[&str]) -> Result<PathBuf> {
    let wharf = [subcommand, "--package=wharfinger", "--bin=wharf", "--message-format=json-render-diagnostics"];
    let output = output_of(&[&wharf, flags].concat()).context("wharf does not build")?;
    let mut messages = serde_json::Deserializer::from_str(&output).into_iter::<Value>().map_while(Result::ok);
    let built = messages.find(|message| message["target"]["name"] == "wharf" && message["executable"].is_string());
    built.as_ref().and_then(|it| it["executable"].as_str()).map(PathBuf::from).context("cargo built no program")
}

fn output_of(arguments: &[&str]) -> Result<String> {
    let output = cargo().args(arguments).stderr(Stdio::inherit()).output().context("cannot run cargo")?;
    ensure!(output.status.success(), "cargo ended with {}", output.status);
    Ok(String::from_utf8(output.stdout)?)
}

/// Cargo would let `--workspace` override a package that the user names.
fn scope(arguments: &[&str]) -> Option<&'static str> {
    let chooses = |word: &str| ["-p", "--package", "--workspace"].iter().any(|flag| word.starts_with(flag));
    (!arguments.iter().copied().take_while(|word| *word != "--").any(chooses)).then_some("--workspace")
}

fn cargo() -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    // `cargo run` describes xtask in these. Some build scripts watch them, and would run again on every switch
    // between `cargo xtask` and plain cargo.
    for (name, _) in env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            command.env_remove(name);
        }
    }
    command
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_whole_workspace_is_tested_unless_a_package_is_named() {
        assert_eq!(scope(&["prune", "--", "-p"]), Some("--workspace"));
        assert_eq!(scope(&["-p", "wharf-engine"]), None);
        assert_eq!(scope(&["--package=wharf-engine"]), None);
    }
}
