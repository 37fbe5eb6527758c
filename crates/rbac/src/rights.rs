//! What one caller may do.
//!
//! A caller has several names: the default role, their own and those of their groups. Each is judged by itself, with
//! the roles that it leads to: a denial outweighs what that name is allowed, and not what another is.

use std::collections::{BTreeMap, BTreeSet};

use crate::policy::{ADMIN_ROLE, Policy};
use crate::project::{Project, Projects, project_role};
use crate::rule::{Rule, Rules};
use crate::{ADMIN, IN_PROJECTS};

/// Argo CD follows no longer chain of roles.
const DEEPEST: usize = 10;

#[derive(Clone, Copy)]
pub enum Caller<'a> {
    /// A local account.
    Account(&'a str),
    /// The token of `proj:PROJECT:ROLE`.
    ProjectRole(&'a str),
    /// Somebody whom an identity provider vouches for. They may have chosen their names themselves, so those of
    /// accounts and roles do not count.
    Outsider { subject: &'a str, groups: &'a [String], is_account: &'a dyn Fn(&str) -> bool },
}

/// The default allows nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rights(Vec<Grant>);

/// The rules of one name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Grant {
    general: Vec<Rules>,
    /// In place of the general ones, for requests about these projects.
    within: BTreeMap<String, Vec<Rules>>,
    /// It has nothing in any other project.
    is_confined: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    Own,
    /// It counts only where some line or project gives it a role.
    Group,
}

impl Rights {
    pub fn of(caller: Caller, policy: &Policy, projects: &Projects) -> Self {
        let grant = |name: &str, standing| Grant::of(name, standing, policy, projects);
        let mut grants = Vec::new();
        if !policy.default_role.is_empty() {
            grants.push(grant(&policy.default_role, Standing::Own));
        }
        match caller {
            Caller::Account(name) => grants.push(grant(name, Standing::Own)),
            Caller::ProjectRole(subject) => {
                let mut grant = Grant { is_confined: true, ..grant(subject, Standing::Own) };
                grant.within.retain(|project, _| project_role(subject).is_some_and(|(own, _)| own == project));
                grants.push(grant);
            }
            Caller::Outsider { subject, groups, is_account } => {
                let is_ours = |name: &str| name.starts_with("role:") || name.starts_with("proj:") || is_account(name);
                grants.extend((subject != ADMIN && !is_ours(subject)).then(|| grant(subject, Standing::Own)));
                // The admin needs no line, so one that gives `admin` a role is meant for the group.
                let groups = groups.iter().filter(|group| *group == ADMIN || !is_ours(group));
                grants.extend(groups.map(|group| grant(group, Standing::Group)));
            }
        }
        grants.retain(|grant| *grant != Grant::default());
        Self(grants)
    }

    pub fn allows(&self, resource: &str, action: &str, object: &str) -> bool {
        let project = match resource {
            "projects" => Some(object),
            _ if IN_PROJECTS.contains(&resource) => object.split_once('/').map(|(project, _)| project),
            _ => None,
        };
        // The address of a repository or a cluster that is in no project has slashes too.
        let project = project.filter(|project| !project.contains(':'));
        self.0.iter().any(|grant| {
            let rules = match project.map(|project| grant.within.get(project)) {
                Some(Some(rules)) => rules,
                Some(None) if grant.is_confined => return false,
                _ => &grant.general,
            };
            let mut matching = concerning(rules, resource, action).filter(|rule| rule.object.matches(object));
            matching.next().is_some_and(|first| first.allows) && matching.all(|rule| rule.allows)
        })
    }

    /// Whether one rule allows it for every object, and none makes an exception.
    pub fn allows_all(&self, resource: &str, action: &str) -> bool {
        // No pattern matches all of these unless it was meant for everything.
        let is_for_all = |rule: &Rule| ["*/*", "a/b", "Z-9.0/_/~"].iter().all(|object| rule.object.matches(object));
        let holds = |rules: &Vec<Rules>| {
            concerning(rules, resource, action).any(is_for_all)
                && concerning(rules, resource, action).all(|it| it.allows)
        };
        self.0.iter().any(|grant| !grant.is_confined && holds(&grant.general) && grant.within.values().all(holds))
    }
}

fn concerning<'a>(rules: &'a [Rules], resource: &'a str, action: &'a str) -> impl Iterator<Item = &'a Rule> {
    rules.iter().flat_map(|rules| rules.iter()).filter(move |rule| rule.concerns(resource, action))
}

impl Grant {
    fn of(name: &str, standing: Standing, policy: &Policy, projects: &Projects) -> Self {
        let rules = |subjects: &BTreeSet<&str>, project: Option<&Project>| -> Vec<Rules> {
            let of_project = project.map(|project| project.rules(policy.mode));
            let of_subject = |subject: &&str| [policy.rules.get(*subject), of_project.and_then(|it| it.get(*subject))];
            subjects.iter().flat_map(of_subject).flatten().cloned().collect()
        };
        let subjects = reach(name, standing, policy, None);
        let named: BTreeMap<&str, &Project> =
            subjects.iter().flat_map(|it| projects.naming(it)).map(|project| (&*project.name, &**project)).collect();
        let within = |(key, project): (&str, &Project)| {
            (key.to_owned(), rules(&reach(name, standing, policy, Some(project)), Some(project)))
        };
        let counts = standing == Standing::Own || policy.links.contains_key(name);
        Self {
            general: if counts { rules(&subjects, None) } else { Vec::new() },
            within: named.into_iter().map(within).collect(),
            is_confined: false,
        }
    }
}

/// The name, and the roles that it leads to.
fn reach<'a>(name: &'a str, standing: Standing, policy: &'a Policy, project: Option<&'a Project>) -> BTreeSet<&'a str> {
    let (mut reached, mut newest) = (BTreeSet::from([name]), vec![name]);
    for depth in 0..DEEPEST {
        let roles = |member: &'a str| {
            let written = policy.links.get(member).into_iter().flatten().map(String::as_str);
            let is_admin = member == ADMIN && (depth > 0 || standing == Standing::Own);
            let in_project = project.into_iter().flat_map(move |project| project.roles_of(member));
            written.chain(is_admin.then_some(ADMIN_ROLE)).chain(in_project)
        };
        newest = newest.into_iter().flat_map(roles).filter(|role| reached.insert(role)).collect();
    }
    reached
}
