//! `argocd-rbac-cm`, with the built-in roles.

use std::collections::HashMap;

use wharf_manifest::{Object, yaml};

use crate::RESOURCES;
use crate::line::Line;
use crate::pattern::Mode;
use crate::rule::{BySubject, Rule, by_subject};

pub const CONFIG_MAP: &str = "argocd-rbac-cm";
pub const ADMIN_ROLE: &str = "role:admin";
const READONLY_ROLE: &str = "role:readonly";

#[derive(Debug)]
pub struct Policy {
    pub(crate) rules: BySubject,
    /// The roles of each member. The admin's own is not among them.
    pub(crate) links: HashMap<String, Vec<String>>,
    pub(crate) default_role: String,
    pub(crate) mode: Mode,
    /// The claims of a token that name groups.
    pub scopes: Vec<String>,
    /// What is wrong with it, and what follows from that.
    pub faults: Vec<String>,
}

impl Policy {
    /// One that cannot be read gives nobody anything, for the line at fault may be a denial. The admin stays one.
    pub fn read(config_map: Option<&Object>) -> Self {
        let data = config_map.and_then(|map| map.at(&["data"]).as_object()).into_iter().flatten();
        let data: Vec<(&str, &str)> = data.filter_map(|(key, text)| Some((key.as_str(), text.as_str()?))).collect();
        Self::parse(&data).unwrap_or_else(|fault| Self {
            faults: vec![format!("{fault}; until that is corrected, none of the policy holds")],
            ..Self::of(Vec::new(), HashMap::new())
        })
    }

    fn of(written: Vec<(String, Rule)>, mut links: HashMap<String, Vec<String>>) -> Self {
        links.entry(ADMIN_ROLE.to_owned()).or_default().push(READONLY_ROLE.to_owned());
        Self {
            rules: by_subject(built_in().chain(written)),
            links,
            default_role: String::new(),
            mode: Mode::Glob,
            scopes: vec!["groups".to_owned()],
            faults: Vec::new(),
        }
    }

    fn parse(data: &[(&str, &str)]) -> Result<Self, String> {
        let setting = |name: &str| data.iter().find(|(key, _)| *key == name).map_or("", |(_, text)| text.trim());
        let (mut rules, mut links, mut faults) = (Vec::new(), HashMap::<_, Vec<_>>::new(), Vec::new());
        let mode = match setting("policy.matchMode") {
            "regex" => Mode::Regex,
            "" | "glob" => Mode::Glob,
            _ => {
                faults
                    .push(format!("policy.matchMode in {CONFIG_MAP} is neither glob nor regex, and is taken for glob"));
                Mode::Glob
            }
        };
        for (key, text) in data.iter().filter(|(key, _)| key.starts_with("policy.") && key.ends_with(".csv")) {
            for (number, line) in (1_usize..).zip(text.lines()) {
                let placed = |fault| format!("line {number} of {key} in {CONFIG_MAP} {fault}");
                match Line::parse(line).map_err(placed)? {
                    Some(Line::Link { member, role }) => links.entry(member).or_default().push(role),
                    Some(Line::Rule { subject, patterns, effect }) => {
                        let (rule, fault) = Rule::read(&patterns, &effect, mode);
                        rules.extend(rule.map(|rule| (subject, rule)));
                        faults.extend(fault.map(placed));
                    }
                    None => {}
                }
            }
        }
        let default_role = setting("policy.default").to_owned();
        let mut policy = Self { default_role, mode, faults, ..Self::of(rules, links) };
        if !setting("scopes").is_empty() {
            let scopes = yaml::parse(setting("scopes")).ok().and_then(|list| serde_json::from_value(list).ok());
            policy.scopes =
                scopes.ok_or_else(|| format!("scopes in {CONFIG_MAP} is not a list such as [groups, email]"))?;
        }
        Ok(policy)
    }
}

/// These are globs in either mode.
fn built_in() -> impl Iterator<Item = (String, Rule)> {
    const WRITE: &[&str] = &["create", "update", "delete"];
    let rule = |role: &str, resource: &str, action: &str| {
        let is_of_app = matches!(resource, "applications" | "applicationsets" | "logs" | "exec");
        (role.to_owned(), Rule::allowing(resource, action, if is_of_app { "*/*" } else { "*" }))
    };
    let changes = |resource| match resource {
        "applications" => &["create", "update", "delete", "sync", "override", "update/*", "delete/*", "action/*"][..],
        "accounts" => &["update"],
        "gpgkeys" => &["create", "delete"],
        "exec" => &["create"],
        "logs" | "extensions" => &[],
        _ => WRITE,
    };
    RESOURCES.into_iter().flat_map(move |resource| {
        let reading = (!matches!(resource, "exec" | "extensions")).then(|| rule(READONLY_ROLE, resource, "get"));
        changes(resource).iter().map(move |action| rule(ADMIN_ROLE, resource, action)).chain(reading)
    })
}
