//! Apps that wait for other apps.

use std::collections::{BTreeSet, VecDeque};

use crate::application::Application;

/// On an Application: names, with commas between them. One in another namespace is `namespace/name`.
pub const DEPENDS_ON: &str = "wharfinger.dev/depends-on";

/// `namespace/name`.
pub type AppName = String;

/// What the apps that wait for this one need to know of it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Standing {
    pub name: AppName,
    pub depends_on: Vec<AppName>,
    /// Why it is not ready to be relied on.
    pub lack: Option<String>,
    /// What its status is about.
    pub revisions: Vec<String>,
}

impl Standing {
    pub fn of(app: &Application) -> Self {
        let status = |part: &str| Some(app.object.text(&["status", part, "status"])).filter(|word| !word.is_empty());
        let lack = match (status("sync"), status("health")) {
            _ if app.object.is_terminating() => Some("being deleted"),
            _ if app.operation().is_some() => Some("syncing"),
            (None, _) | (_, None) => Some("not compared yet"),
            (Some("Synced"), Some("Healthy")) => None,
            (Some("Synced"), word) | (word, _) => word,
        };
        let namespace = app.object.namespace();
        let names = crate::words(app.object.annotation(DEPENDS_ON).unwrap_or_default());
        let whole = |name: &str| if name.contains('/') { name.to_owned() } else { format!("{namespace}/{name}") };
        Self {
            name: whole(app.name()),
            depends_on: names.map(whole).collect(),
            lack: lack.map(str::to_owned),
            revisions: app.compared().all_revisions().to_vec(),
        }
    }

    /// The shortest chain of waiting that leads from this app back to it.
    pub fn cycle<'a>(&'a self, find: impl Fn(&str) -> Option<&'a Self>) -> Option<Vec<&'a str>> {
        let (mut seen, mut chains) = (BTreeSet::new(), VecDeque::from([(self, vec![self.name.as_str()])]));
        while let Some((last, chain)) = chains.pop_front() {
            for name in &last.depends_on {
                let longer = [&chain[..], &[name.as_str()]].concat();
                if *name == self.name {
                    return Some(longer);
                }
                chains.extend(find(name).filter(|_| seen.insert(name)).map(|next| (next, longer)));
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn standing(name: &str, depends_on: &str, status: Value) -> Standing {
        let metadata = json!({"name": name, "namespace": "cd", "annotations": {DEPENDS_ON: depends_on}});
        Standing::of(&Application::new(json!({"metadata": metadata, "status": status}).into()))
    }

    #[test]
    fn only_synced_and_healthy_is_ready() {
        let lack =
            |sync, health| standing("a", "", json!({"sync": {"status": sync}, "health": {"status": health}})).lack;
        assert_eq!(lack("Synced", "Healthy"), None);
        assert_eq!(lack("Synced", "Degraded").unwrap(), "Degraded");
        assert_eq!(lack("OutOfSync", "Healthy").unwrap(), "OutOfSync");
        assert_eq!(lack("Synced", "").unwrap(), "not compared yet");
    }

    #[test]
    fn a_cycle_is_found_only_by_its_members() {
        let apps = [("a", "b, team/x"), ("b", "cd/c"), ("c", "a absent"), ("d", "a"), ("e", "e")];
        let apps = apps.map(|(name, depends_on)| standing(name, depends_on, Value::Null));
        let cycle = |at: usize| apps[at].cycle(|name| apps.iter().find(|app| app.name == name));
        assert_eq!(cycle(0).unwrap(), ["cd/a", "cd/b", "cd/c", "cd/a"]);
        assert_eq!((cycle(3), cycle(4).unwrap()), (None, vec!["cd/e", "cd/e"]));
    }
}
