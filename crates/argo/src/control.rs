//! What people tell us about apps, beyond Argo CD's own fields: who runs one, and whether it is paused.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use wharf_manifest::{GroupKind, Object};

use crate::application::Application;
use crate::condition::{Condition, Kind};

/// On an Application: `wharfinger` or `argocd`.
pub const CONTROLLER: &str = "wharfinger.dev/controller";
pub const SKIP_RECONCILE: &str = "argocd.argoproj.io/skip-reconcile";
/// Our own settings.
pub const SETTINGS_MAP: &str = "wharfinger-cm";
/// Users' lineage rules.
pub const LINEAGE_MAP: &str = "wharfinger-lineage";
/// Pauses are kept apart from the apps, where a parent or an ApplicationSet would revert them.
pub const PAUSES_MAP: &str = "wharfinger-pauses";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// Every app is ours, unless it says otherwise.
    #[default]
    Alone,
    /// Only the apps that were handed to us.
    Alongside,
}

impl Mode {
    /// How the Lease records it, for the commands to read.
    pub fn name(self) -> &'static str {
        if self == Self::Alongside { "alongside" } else { "alone" }
    }

    pub fn named(name: &str) -> Option<Self> {
        [Self::Alone, Self::Alongside].into_iter().find(|mode| mode.name() == name)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Runner {
    Us,
    /// Argo CD, or nobody. A ledger is kept in case the app comes back.
    Other,
    /// It was handed back, and its ledger is to be released.
    HandedBack,
}

pub fn runner(app: &Application, mode: Mode) -> Runner {
    match app.object.annotation(CONTROLLER) {
        Some("wharfinger") => Runner::Us,
        Some("argocd") => Runner::HandedBack,
        None if mode == Mode::Alone && !is_skipped(app) => Runner::Us,
        _ => Runner::Other,
    }
}

/// Whether Argo CD has been told to leave the app alone.
pub fn is_skipped(app: &Application) -> bool {
    app.object.annotation(SKIP_RECONCILE).is_some_and(is_true)
}

/// As Go reads a boolean.
fn is_true(text: &str) -> bool {
    matches!(text, "1" | "t" | "T" | "true" | "True" | "TRUE")
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OwnSettings {
    /// Every delete that would destroy data waits for an approval.
    pub confirm_data_deletion: bool,
    /// Patterns of the kinds that are left out of trees, such as `*.wgpolicyk8s.io`. None for the default.
    pub unwatched_kinds: Option<Vec<String>>,
    pub warnings: Vec<String>,
}

/// The keys that begin so are read elsewhere.
const OTHERS: &str = "flux.";
const UNWATCHED: &str = "unwatchedKinds";
/// They change all the time, and nothing hangs under them.
const UNWATCHED_BY_DEFAULT: [&str; 5] =
    ["event", "event.events.k8s.io", "lease.coordination.k8s.io", "*.wgpolicyk8s.io", "*report.*kyverno.io"];

impl OwnSettings {
    /// Whether objects of this kind are shown in trees.
    pub fn watches(&self, kind: &GroupKind) -> bool {
        let name = kind.to_string().to_lowercase();
        let matches = |pattern: &str| crate::glob::matches(pattern, &name);
        match &self.unwatched_kinds {
            Some(patterns) => !patterns.iter().any(|pattern| matches(pattern)),
            None => !UNWATCHED_BY_DEFAULT.into_iter().any(matches),
        }
    }

    pub fn read(config_map: Option<&Object>) -> Self {
        const CONFIRM: &str = "confirmDataDeletion";
        let mut settings = Self::default();
        for (key, value) in config_map.and_then(|map| map.at(&["data"]).as_object()).into_iter().flatten() {
            if key.starts_with(OTHERS) {
                continue;
            }
            let value = value.as_str().unwrap_or_default().trim().to_lowercase();
            if key == UNWATCHED {
                let patterns = crate::words(&value).filter(|word| *word != "-");
                settings.unwatched_kinds = Some(patterns.map(str::to_owned).collect());
                continue;
            }
            // Like any protection, it protects even when it is misspelt.
            let is_meant = strsim::damerau_levenshtein(&key.to_lowercase(), &CONFIRM.to_lowercase()) <= 3;
            settings.confirm_data_deletion |= is_meant && value != "false";
            if key != CONFIRM || !matches!(value.as_str(), "true" | "false") {
                settings.warnings.push(format!(
                    "{key} in {SETTINGS_MAP} is not understood: the settings are {CONFIRM} (\"true\" or \"false\") and {UNWATCHED}"
                ));
            }
        }
        settings
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default)]
pub struct Pause {
    pub by: String,
    pub reason: String,
    pub at: Option<Timestamp>,
}

/// The data of the ConfigMap: JSON under the key `all`, or under `app.` and an app's name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pauses(BTreeMap<String, Pause>);

impl Pauses {
    pub const ALL: &str = "all";

    /// A key may have neither a slash nor a colon, and no name has an underscore.
    pub fn key_of(app: &str) -> String {
        format!("app.{}", app.replace('/', "_").replace(':', "__"))
    }

    /// A value that is not our JSON was written by hand. It pauses too, and is the reason.
    pub fn read(config_map: Option<&Object>) -> Self {
        let data = config_map.and_then(|map| map.at(&["data"]).as_object()).into_iter().flatten();
        let pause = |text: &str| {
            serde_json::from_str(text).unwrap_or_else(|_| Pause { reason: text.to_owned(), ..Pause::default() })
        };
        Self(data.map(|(key, value)| (key.clone(), pause(value.as_str().unwrap_or_default()))).collect())
    }

    pub fn get(&self, key: &str) -> Option<&Pause> {
        self.0.get(key)
    }

    /// The pauses of single apps, by name.
    pub fn of_apps(&self) -> impl Iterator<Item = (String, &Pause)> {
        let name = |key: &str| Some(key.strip_prefix("app.")?.replace("__", ":").replace('_', "/"));
        self.0.iter().filter_map(move |(key, pause)| Some((name(key)?, pause)))
    }

    pub fn condition_for(&self, app: &str) -> Option<Condition> {
        let own = self.0.get(&Self::key_of(app)).map(|pause| (pause, "The app was", app));
        let (pause, subject, argument) = own.or_else(|| Some((self.0.get(Self::ALL)?, "All apps were", "--all")))?;
        let argument = argument.replace('_', "/");
        let by = if pause.by.is_empty() { String::new() } else { format!(" by {}", pause.by) };
        let at = pause.at.map(|time| format!(" at {time}")).unwrap_or_default();
        let reason = if pause.reason.is_empty() { String::new() } else { format!(": {}", pause.reason) };
        Some(Kind::PausedWarning.saying(format!(
            "{subject} paused{by}{at}{reason}. Nothing is synced or deleted until `wharf resume {argument}`"
        )))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_app_is_ours_when_handed_over_or_when_nobody_else_runs() {
        let runners = |annotations| {
            let app = Application::new(json!({"metadata": {"annotations": annotations}}).into());
            [Mode::Alone, Mode::Alongside].map(|mode| runner(&app, mode))
        };
        assert_eq!(runners(json!({})), [Runner::Us, Runner::Other]);
        assert_eq!(runners(json!({SKIP_RECONCILE: "true"})), [Runner::Other; 2]);
        assert_eq!(runners(json!({SKIP_RECONCILE: "true", CONTROLLER: "wharfinger"})), [Runner::Us; 2]);
        assert_eq!(runners(json!({CONTROLLER: "argocd"})), [Runner::HandedBack; 2]);
    }

    #[test]
    fn a_pause_says_who_and_why() {
        let pauses = Pauses::read(Some(&json!({"data": {"app.all": r#"{"by":"ada","reason":"restore"}"#}}).into()));
        assert!(pauses.condition_for("all").unwrap().message.starts_with("The app was paused by ada: restore."));
        assert_eq!(pauses.condition_for("shop"), None);
        let by_hand = Pauses::read(Some(&json!({"data": {"all": "upgrade"}}).into()));
        assert!(by_hand.condition_for("shop").unwrap().message.starts_with("All apps were paused: upgrade."));
    }

    #[test]
    fn any_apps_name_makes_a_key_and_comes_back() {
        let key = Pauses::key_of("team/helmrelease:web");
        assert_eq!(key, "app.team_helmrelease__web");
        let pauses = Pauses::read(Some(&json!({"data": {key: ""}}).into()));
        assert_eq!(pauses.of_apps().next().unwrap().0, "team/helmrelease:web");
        assert!(pauses.condition_for("team_helmrelease:web").unwrap().message.ends_with("team/helmrelease:web`"));
    }

    #[test]
    fn the_data_setting_protects_even_when_misspelt() {
        let read = |data| OwnSettings::read(Some(&json!({"data": data}).into()));
        assert_eq!(read(json!({"confirmDataDeletion": "false"})), OwnSettings::default());
        let misspelt = read(json!({"confirm-data-deletion": "yes"}));
        assert!(misspelt.confirm_data_deletion && misspelt.warnings.len() == 1);
    }
}
