//! `plugin.yaml`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;
use wharf_manifest::yaml;

use crate::server::Pattern;
use crate::wire::Parameter;

const KIND: &str = "ConfigManagementPlugin";

/// A program and its arguments. Empty if there is none to run.
pub(crate) type Words = Vec<String>;

#[derive(Debug)]
pub struct Config {
    /// With its version, as apps name it.
    pub name: String,
    /// What the file sets to no effect, for the log.
    pub warnings: Vec<String>,
    pub(crate) init: Words,
    pub(crate) generate: Words,
    pub(crate) discovery: Option<Discovery>,
    pub(crate) parameters: Vec<Parameter>,
    pub(crate) more_parameters: Words,
    pub(crate) keep_modes: bool,
    pub(crate) wants_git_credentials: bool,
}

#[derive(Debug)]
pub(crate) enum Discovery {
    Files(Pattern),
    Command(Words),
}

#[derive(Debug, thiserror::Error)]
#[error("{}: {message}", file.display())]
pub struct ConfigError {
    file: PathBuf,
    message: String,
}

type Unknown = BTreeMap<String, IgnoredAny>;

#[derive(Default, Deserialize)]
#[serde(default)]
struct File {
    kind: String,
    metadata: Metadata,
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    version: String,
    init: Command,
    generate: Command,
    discover: Discover,
    parameters: Parameters,
    preserve_file_mode: bool,
    provide_git_creds: bool,
    #[serde(flatten)]
    unknown: Unknown,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Command {
    command: Words,
    args: Words,
    #[serde(flatten)]
    unknown: Unknown,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Discover {
    #[serde(alias = "filename")]
    file_name: String,
    find: Find,
    #[serde(flatten)]
    unknown: Unknown,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Find {
    glob: String,
    command: Words,
    args: Words,
    #[serde(flatten)]
    unknown: Unknown,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Parameters {
    r#static: Vec<Parameter>,
    dynamic: Command,
    #[serde(flatten)]
    unknown: Unknown,
}

impl Config {
    /// Reads the `plugin.yaml` in a folder.
    pub fn read(folder: &Path) -> Result<Self, ConfigError> {
        let file = folder.join("plugin.yaml");
        let bytes = std::fs::read(&file).map_err(|error| format!("{error}; mount it there, or use --config-dir-path"));
        bytes.and_then(|bytes| Self::parse(&bytes)).map_err(|message| ConfigError { file, message })
    }

    fn parse(bytes: &[u8]) -> Result<Self, String> {
        let value = yaml::decode(bytes).and_then(|text| yaml::parse(&text)).map_err(|error| error.to_string())?;
        let File { kind, metadata, spec } = typed(value)?;
        if kind != KIND {
            return Err(format!("kind must be {KIND}, not {kind:?}"));
        }
        let name =
            if spec.version.is_empty() { metadata.name.clone() } else { format!("{}-{}", metadata.name, spec.version) };
        if metadata.name.is_empty() || !crate::is_name(&name) {
            return Err("metadata.name must be set, and neither it nor spec.version may hold a /".to_owned());
        }
        if spec.generate.command.is_empty() {
            return Err("spec.generate.command is missing; list the program that prints the manifests".to_owned());
        }
        let warnings = warnings(&spec);
        let Spec { init, generate, discover: Discover { file_name, find, .. }, parameters, .. } = spec;
        let discovery = if !file_name.is_empty() {
            Some(Discovery::Files(Pattern::shallow(&file_name).map_err(|it| format!("spec.discover.fileName: {it}"))?))
        } else if !find.glob.is_empty() {
            Some(Discovery::Files(Pattern::deep(&find.glob).map_err(|it| format!("spec.discover.find.glob: {it}"))?))
        } else {
            (!find.command.is_empty()).then(|| Discovery::Command(words(find.command, find.args)))
        };
        Ok(Self {
            name,
            warnings,
            init: words(init.command, init.args),
            generate: words(generate.command, generate.args),
            discovery,
            parameters: parameters.r#static,
            more_parameters: words(parameters.dynamic.command, parameters.dynamic.args),
            keep_modes: spec.preserve_file_mode,
            wants_git_credentials: spec.provide_git_creds,
        })
    }
}

fn words(command: Words, args: Words) -> Words {
    if command.is_empty() { command } else { [command, args].concat() }
}

fn warnings(spec: &Spec) -> Vec<String> {
    let (discover, find, dynamic) = (&spec.discover, &spec.discover.find, &spec.parameters.dynamic);
    let blocks = [
        ("", &spec.unknown),
        ("init.", &spec.init.unknown),
        ("generate.", &spec.generate.unknown),
        ("discover.", &discover.unknown),
        ("discover.find.", &find.unknown),
        ("parameters.", &spec.parameters.unknown),
        ("parameters.dynamic.", &dynamic.unknown),
    ];
    let mut warnings = Vec::new();
    for (block, unknown) in blocks {
        warnings
            .extend(unknown.keys().map(|field| format!("spec.{block}{field} is not a known field, and is ignored")));
    }
    for (block, command, args) in [
        ("init", &spec.init.command, &spec.init.args),
        ("discover.find", &find.command, &find.args),
        ("parameters.dynamic", &dynamic.command, &dynamic.args),
    ] {
        if command.is_empty() && !args.is_empty() {
            warnings.push(format!("spec.{block} has args and no command, and is ignored"));
        }
    }
    let rules = [!discover.file_name.is_empty(), !find.glob.is_empty(), !find.command.is_empty()];
    if rules.into_iter().filter(|is_set| *is_set).count() > 1 {
        warnings.push("of spec.discover's fileName, find.glob and find.command, only the first is used".to_owned());
    }
    if spec.provide_git_creds {
        warnings.push("spec.provideGitCreds is not supported: the controller will not render with it".to_owned());
    }
    warnings
}

/// Reads a value as Go would, for which a null is an absent field. The error names the place.
pub(crate) fn typed<T: DeserializeOwned>(mut value: Value) -> Result<T, String> {
    wharf_manifest::drop_nulls(&mut value);
    serde_path_to_error::deserialize(value).map_err(|error| {
        // What was found is left out, as it may be a secret.
        let cause = error.inner().to_string();
        let expected = match cause.rsplit_once(", expected ").map(|(_, expected)| expected) {
            Some("a string") => "text; put it in quotes",
            Some("a sequence") => "a list, such as [a, b]",
            Some("a boolean") => "true or false",
            Some(_) => "a map of fields",
            None => return format!("{}: {cause}", error.path()),
        };
        match error.path().iter().next() {
            Some(_) => format!("{} must be {expected}", error.path()),
            None => format!("it must be {expected}"),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(spec: &str) -> Result<Config, String> {
        Config::parse(format!("kind: {KIND}\nmetadata: {{name: tanka}}\nspec: {{{spec}}}").as_bytes())
    }

    #[test]
    fn the_version_is_part_of_the_name_and_args_follow_the_command() {
        let config = parse("version: v1.0, init: null, generate: {command: [tk, show], args: [.]}").unwrap();
        assert_eq!((config.name.as_str(), config.generate.join(" ")), ("tanka-v1.0", "tk show .".to_owned()));
        assert!(config.init.is_empty() && config.discovery.is_none() && config.warnings.is_empty());
    }

    #[test]
    fn a_mistake_is_named_with_its_cure() {
        for (spec, expected) in [
            ("", "spec.generate.command is missing"),
            ("generate: {command: tk show}", "spec.generate.command must be a list"),
            ("generate: {command: [sleep, 1]}", "spec.generate.command[1] must be text; put it in quotes"),
            ("version: 1.0", "spec.version must be text"),
            ("version: a/b", "metadata.name must be set, and neither"),
            ("generate: {command: [a]}, discover: {fileName: '[a'}", "spec.discover.fileName: "),
        ] {
            let error = parse(spec).unwrap_err();
            assert!(error.starts_with(expected), "{error}");
        }
    }

    #[test]
    fn what_has_no_effect_is_reported() {
        let config = parse("generate: {command: [a]}, lockRepo: true, init: {args: [b]}").unwrap();
        let expected =
            ["spec.lockRepo is not a known field, and is ignored", "spec.init has args and no command, and is ignored"];
        assert_eq!(config.warnings, expected);
    }
}
