//! The flags of `kustomize build`.

use std::path::PathBuf;

use crate::{Error, Release};

const WITH_VALUE: [&str; 5] = ["helm-api-versions", "helm-command", "helm-kube-version", "load-restrictor", "reorder"];
const SWITCHES: [&str; 3] = ["enable-helm", "enable-managedby-label", "helm-debug"];
/// These are set for all apps and needed by few. They are withheld, and a build that needs a plugin then fails.
const PLUGIN_SWITCHES: [&str; 5] = ["as-current-user", "enable-alpha-plugins", "enable-exec", "enable-star", "network"];
const PLUGIN_WITH_VALUE: [&str; 3] = ["env", "mount", "network-name"];

#[derive(Debug, Default, PartialEq)]
pub(super) struct Flags {
    pub passed: Vec<String>,
    /// The program, if charts are enabled.
    pub helm: Option<PathBuf>,
}

impl Flags {
    pub fn read(build_options: &str, can_confine: bool) -> Result<Self, Error> {
        let (mut passed, mut helm, mut has_charts) = (Vec::new(), "helm", false);
        let mut words = build_options.split_whitespace();
        while let Some(word) = words.next() {
            let (flag, joined) = word.split_once('=').map_or((word, None), |(flag, value)| (flag, Some(value)));
            let refuse = |why| Error::Program {
                command: "kustomize build",
                detail: format!("kustomize.buildOptions in argocd-cm has {flag}, which {why}; remove it"),
            };
            let name = &*flag.strip_prefix("--").unwrap_or_default().replace('_', "-");
            let value = if WITH_VALUE.contains(&name) || PLUGIN_WITH_VALUE.contains(&name) {
                joined.or_else(|| words.next()).ok_or_else(|| refuse("lacks its value"))?
            } else if SWITCHES.contains(&name) || PLUGIN_SWITCHES.contains(&name) {
                joined.unwrap_or("true")
            } else {
                return Err(refuse("is not supported"));
            };
            match name {
                "enable-helm" => has_charts = !matches!(value.to_ascii_lowercase().as_str(), "false" | "f" | "0"),
                "helm-command" => helm = value,
                _ if PLUGIN_SWITCHES.contains(&name) || PLUGIN_WITH_VALUE.contains(&name) => continue,
                _ => {}
            }
            if !can_confine && (has_charts || (name == "load-restrictor" && value != "LoadRestrictionsRootOnly")) {
                return Err(refuse("lets a repository read this host's files unless the kernel has Landlock"));
            }
            passed.push(format!("{flag}={value}"));
        }
        Ok(Self { passed, helm: has_charts.then(|| helm.into()) })
    }
}

pub(super) fn capabilities(release: &Release) -> impl Iterator<Item = String> {
    let version = Some(&release.kube_version).filter(|version| !version.is_empty());
    let apis = release.api_versions.iter().map(|api| format!("--helm-api-versions={api}"));
    version.map(|version| format!("--helm-kube-version={version}")).into_iter().chain(apis)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plugins_are_withheld_and_wider_reads_need_confinement() {
        let flags = Flags::read("--enable-exec --mount a --enable-helm  --load_restrictor none", true).unwrap();
        assert_eq!(flags.passed, ["--enable-helm=true", "--load_restrictor=none"]);
        assert_eq!(flags.helm, Some("helm".into()));
        for harmless in ["", "--enable-helm=false", "--load-restrictor=LoadRestrictionsRootOnly --enable-exec"] {
            assert_eq!(Flags::read(harmless, false).unwrap().helm, None);
        }
        for (options, cause) in [
            ("--enable-helm", "Landlock"),
            ("--load-restrictor LoadRestrictionsNone", "Landlock"),
            ("--output=a", "has --output, which is not supported"),
            ("--reorder", "lacks its value"),
        ] {
            assert!(Flags::read(options, false).unwrap_err().to_string().contains(cause), "{options}");
        }
    }
}
