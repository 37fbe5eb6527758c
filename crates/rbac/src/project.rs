//! The roles of AppProjects.
//!
//! A project's rules are looked at only for a request about that project, so no pattern in them reaches another.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock};

use serde_json::Value;
use wharf_manifest::Object;

use crate::IN_PROJECTS;
use crate::line::{self, Line};
use crate::pattern::Mode;
use crate::rule::{BySubject, Rule, by_subject};

#[derive(Debug, Default)]
pub struct Projects {
    by_name: BTreeMap<String, Arc<Project>>,
    /// The projects in which a group has a role.
    by_group: HashMap<String, Vec<Arc<Project>>>,
}

#[derive(Debug)]
pub struct Project {
    pub(crate) name: String,
    roles: Vec<Role>,
    /// As globs and as regular expressions, compiled when a member first calls.
    rules: [OnceLock<BySubject>; 2],
}

#[derive(Debug)]
struct Role {
    /// `proj:PROJECT:ROLE`
    subject: String,
    policies: Vec<String>,
    groups: Vec<String>,
    /// The ID and the time of issue.
    tokens: Vec<(String, i64)>,
}

/// The project and the role in `proj:PROJECT:ROLE`.
pub fn project_role(subject: &str) -> Option<(&str, &str)> {
    subject.strip_prefix("proj:")?.split_once(':').filter(|(_, role)| !role.contains(':'))
}

impl FromIterator<Arc<Project>> for Projects {
    fn from_iter<I: IntoIterator<Item = Arc<Project>>>(all: I) -> Self {
        let mut projects = Self::default();
        for project in all {
            for group in project.roles.iter().flat_map(|role| &role.groups) {
                projects.by_group.entry(group.clone()).or_default().push(project.clone());
            }
            projects.by_name.insert(project.name.clone(), project);
        }
        projects
    }
}

impl Projects {
    pub fn get(&self, name: &str) -> Option<&Arc<Project>> {
        self.by_name.get(name)
    }

    /// Those that have something to say about the subject.
    pub(crate) fn naming(&self, subject: &str) -> impl Iterator<Item = &Arc<Project>> {
        let own = project_role(subject).and_then(|(project, _)| self.get(project));
        self.by_group.get(subject).into_iter().flatten().chain(own)
    }
}

impl Project {
    pub fn read(object: &Object) -> Self {
        let items = |value: &Value| value.as_array().cloned().unwrap_or_default();
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        // Argo CD puts a group into a line, so one with a comma is written in quotation marks.
        let group = |value: &Value| <[String; 1]>::try_from(line::fields(value.as_str()?)?).ok().map(|[group]| group);
        let role = |role: &Value| {
            let name = text(&role["name"]);
            // The status keeps the tokens of a project whose spec comes from Git.
            let tokens = [&role["jwtTokens"], object.at(&["status", "jwtTokensByRole", &name, "items"])].map(items);
            Role {
                subject: format!("proj:{}:{name}", object.name()),
                policies: items(&role["policies"]).iter().map(text).collect(),
                groups: items(&role["groups"]).iter().filter_map(group).collect(),
                tokens: tokens.iter().flatten().map(|it| (text(&it["id"]), it["iat"].as_i64().unwrap_or(0))).collect(),
            }
        };
        let roles = items(object.at(&["spec", "roles"])).iter().map(role).collect();
        Self { name: object.name().to_owned(), roles, rules: Default::default() }
    }

    /// Whether the role still lists that token. One from before there were IDs goes by its time.
    pub fn lists_token(&self, subject: &str, id: &str, issued_at: i64) -> bool {
        let mut tokens = self.roles.iter().filter(|role| role.subject == subject).flat_map(|role| &role.tokens);
        tokens.any(|(listed, at)| match (id, listed.as_str()) {
            ("", _) | (_, "") => *at == issued_at,
            // An ID can be given out again, and must not revive the token that had it.
            _ => (listed == id && issued_at >= *at) || (*at == issued_at && *listed == at.to_string()),
        })
    }

    /// What is wrong with its roles, and what follows from that.
    pub fn faults(&self) -> Vec<String> {
        let fault = |line: &str| match self.rule(line, Mode::Glob) {
            Ok((_, fault)) => fault.map(str::to_owned),
            Err(fault) => Some(format!("{fault}; until that is corrected, none of the project's policies holds")),
        };
        let placed = |line| Some(format!("the policy {line:?} of the AppProject {} {}", self.name, fault(line)?));
        self.lines().filter_map(placed).collect()
    }

    pub(crate) fn roles_of<'a>(&'a self, group: &'a str) -> impl Iterator<Item = &'a str> {
        self.roles.iter().filter(move |role| role.groups.iter().any(|it| it == group)).map(|role| &*role.subject)
    }

    pub(crate) fn rules(&self, mode: Mode) -> &BySubject {
        self.rules[mode as usize].get_or_init(|| {
            let Ok(written) = self.lines().map(|line| self.rule(line, mode)).collect::<Result<Vec<_>, _>>() else {
                return BySubject::new();
            };
            let sight = |role: &Role| (role.subject.clone(), Rule::allowing("projects", "get", &self.name));
            by_subject(self.roles.iter().map(sight).chain(written.into_iter().filter_map(|(rule, _)| rule)))
        })
    }

    fn lines(&self) -> impl Iterator<Item = &str> {
        self.roles.iter().flat_map(|role| &role.policies).flat_map(|policy| policy.lines())
    }

    fn rule(&self, line: &str, mode: Mode) -> Result<Reading, &'static str> {
        Ok(match Line::parse(line)? {
            None => (None, None),
            Some(Line::Rule { subject, patterns, effect })
                if project_role(&subject).is_some_and(|(project, _)| project == self.name) =>
            {
                let (rule, fault) = Rule::read(&patterns, &effect, mode);
                (rule.map(|rule| (subject, Rule { is_of_project: true, ..rule })), fault)
            }
            Some(_) => (None, Some("is not a rule for one of its own roles, and is passed over")),
        })
    }
}

/// A rule with its subject, and what is wrong with it.
type Reading = (Option<(String, Rule)>, Option<&'static str>);

/// Whether the API may store this line among the policies of that role.
pub fn check_project_policy(project: &str, role: &str, line: &str) -> Result<(), String> {
    let subject = format!("proj:{project}:{role}");
    let fields: Vec<&str> = line.split(',').map(|field| field.trim_matches(' ')).collect();
    let is_action = |action: &str| match action.split_once('/') {
        Some((verb, _)) => ["action", "update", "delete"].contains(&verb),
        None => ["get", "create", "update", "delete", "sync", "override", "*"].contains(&action),
    };
    let is_name =
        |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "*_-.".contains(c));
    let is_object = |object: &str| {
        let names = object.strip_prefix(project).and_then(|rest| rest.strip_prefix('/'));
        names.is_some_and(|names| names.splitn(2, '/').all(is_name))
    };
    let cure = match fields[..] {
        _ if line.contains(char::is_control) || line.contains('"') => {
            "write it on one line, with no quotation marks".to_owned()
        }
        ["p", written, ..] if written != subject => format!("its subject must be {subject}"),
        ["p", _, resource, _, _, _] if !IN_PROJECTS.contains(&resource) => {
            format!("its resource must be one of {}", IN_PROJECTS.join(", "))
        }
        ["p", _, _, action, _, _] if !is_action(action) => {
            "its action must be get, create, update, delete, sync, override, action/..., update/..., delete/... or *"
                .to_owned()
        }
        ["p", _, _, _, object, _] if !is_object(object) => {
            format!("its object must be {project}/NAME or {project}/NAMESPACE/NAME, in which a name may have stars")
        }
        ["p", _, _, _, _, "allow" | "deny"] => return Ok(()),
        ["p", _, _, _, _, _] => "its effect must be allow or deny".to_owned(),
        _ => format!("write it as `p, {subject}, RESOURCE, ACTION, {project}/NAME, allow`"),
    };
    Err(format!("the policy {line:?} of the role {role} is invalid: {cure}"))
}
