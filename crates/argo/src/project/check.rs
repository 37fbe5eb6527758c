//! What the API refuses to store in a project. Fields that we do not know pass, so that an edit can keep them.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Deserialize;
use wharf_manifest::Object;
use wharf_source::display_url;

use super::spec::{DestinationAccount, ProjectSpec, SyncWindow};
use super::{denials, pattern, window};
use crate::spec::Fields;

const LONGEST_DESCRIPTION: usize = 255;

/// Judges one line of a role's policies, given the names of the project and the role.
pub type PolicyCheck = fn(&str, &str, &str) -> Result<(), String>;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Role {
    name: String,
    policies: Vec<String>,
    groups: Vec<String>,
}

pub fn check(project: &Object, check_policy: PolicyCheck, now: Timestamp) -> Result<(), String> {
    let unreadable = |error| format!("its spec cannot be read: {error}");
    let spec = Option::<ProjectSpec>::deserialize(project.at(&["spec"])).map_err(unreadable)?.unwrap_or_default();
    let roles = Option::<Vec<Role>>::deserialize(project.at(&["spec", "roles"])).map_err(unreadable)?;
    limits(&spec)?;
    accounts(&spec.destination_service_accounts)?;
    windows(&spec.sync_windows, now)?;
    once("role", roles.iter().flatten().map(|role| role.name.clone()))?;
    roles.iter().flatten().try_for_each(|role| role.check(project.name(), check_policy))
}

fn once(what: &str, names: impl IntoIterator<Item = String>) -> Result<(), String> {
    let mut seen = BTreeSet::new();
    let repeated = names.into_iter().find(|name| !seen.insert(name.clone()));
    repeated.map_or(Ok(()), |name| Err(twice(what, &name)))
}

fn twice(what: &str, name: &str) -> String {
    format!("the {what} {name:?} is there twice: remove one")
}

fn limits(spec: &ProjectSpec) -> Result<(), String> {
    let places = spec.destinations.iter().flat_map(|place| [&place.server, &place.name, &place.namespace]);
    if places.chain(&spec.source_repos).any(|rule| rule == "!*") {
        return Err("the pattern \"!*\" would deny everything: remove it".to_owned());
    }
    if let Some(text) = denials(spec).find(|text| !pattern::is_valid(text)) {
        return Err(format!("the pattern {:?} is malformed: close its brackets and braces", display_url(text)));
    }
    let places = spec.destinations.iter().map(|place| {
        format!("{},{}", if place.server.is_empty() { &place.name } else { &place.server }, place.namespace)
    });
    once("destination", places)?;
    once("source namespace", spec.source_namespaces.iter().cloned())?;
    let mut seen = BTreeSet::new();
    let repeated = spec.source_repos.iter().find(|url| !seen.insert(*url));
    repeated.map_or(Ok(()), |url| Err(twice("source repository", &display_url(url))))
}

fn accounts(accounts: &[DestinationAccount]) -> Result<(), String> {
    for DestinationAccount { server, namespace, default_service_account: account } in accounts {
        if let Some(text) = [server, namespace].into_iter().find(|text| text.contains('!') || !pattern::is_valid(text))
        {
            return Err(format!(
                "{text:?} in destinationServiceAccounts must be a pattern with no !, and its brackets closed"
            ));
        }
        if account.trim().is_empty() || account.contains(['!', '*', '[', ']', '{', '}', '\\', '/']) {
            return Err(format!("{account:?} names no service account: write NAME or NAMESPACE:NAME"));
        }
    }
    once("service account for", accounts.iter().map(|it| format!("{},{}", it.server, it.namespace)))
}

fn windows(windows: &[SyncWindow], now: Timestamp) -> Result<(), String> {
    let mut seen = BTreeSet::new();
    for spec in windows {
        let SyncWindow { kind, schedule, duration, applications, namespaces, clusters, .. } = spec;
        let fault = |fault: &str| format!("the sync window {schedule:?} ({duration}) is wrong: {fault}");
        window::check(&SyncWindow { other: Fields::new(), ..spec.clone() }, now).map_err(|it| fault(&it))?;
        let lists = [applications, namespaces, clusters];
        if lists.iter().all(|list| list.is_empty()) {
            return Err(fault("it covers nothing; give it applications, namespaces or clusters"));
        }
        if spec.description.len() > LONGEST_DESCRIPTION {
            return Err(fault(&format!("shorten its description to {LONGEST_DESCRIPTION} bytes")));
        }
        let zone = if spec.time_zone.is_empty() { "UTC" } else { &spec.time_zone };
        if !seen.insert((kind, schedule, duration, zone, lists, spec.and_operator)) {
            return Err(fault("it is there twice; remove one"));
        }
    }
    Ok(())
}

impl Role {
    fn check(&self, project: &str, check_policy: PolicyCheck) -> Result<(), String> {
        let name = &self.name;
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'));
        if !is_plain || name.is_empty() || name.trim_matches(['-', '_']) != name {
            return Err(format!("{name:?} is no name for a role: use letters and digits, with - or _ between them"));
        }
        let check = || {
            once("policy", self.policies.iter().cloned())?;
            once("group", self.groups.iter().cloned())?;
            self.policies.iter().try_for_each(|line| check_policy(project, name, line))?;
            self.groups.iter().try_for_each(|group| check_group(group))
        };
        check().map_err(|fault| format!("in the role {name}, {fault}"))
    }
}

/// A group becomes a field of a line of CSV.
fn check_group(group: &str) -> Result<(), String> {
    let quoted = group.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    let name = quoted.unwrap_or(group);
    let cure = if name.is_empty() {
        "is empty: remove it"
    } else if name.contains(['"', '\n', '\r', '\t']) || group.trim() != group {
        "has a quote, a tab or a line break in it, or a blank at one end: remove that"
    } else if quoted.is_none() && name.contains(',') {
        "has a comma in it: put it in double quotes"
    } else {
        return Ok(());
    };
    Err(format!("the group {group:?} {cure}"))
}
