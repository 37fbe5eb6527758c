//! How an action is carried out, and the flags that say so.

use std::time::Duration;

use super::DEADLINE;

/// Helm's timeout is for each wait: one for the objects, and one for every hook.
const MOST_WAITS: u32 = 10;
const LONGEST_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// Each action takes those that apply to it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// For each wait.
    pub timeout: Duration,
    pub wait: Wait,
    pub wait_for_jobs: bool,
    pub no_hooks: bool,
    /// Applies on the server, and wins every conflict.
    pub server_side: bool,
    /// Replaces objects rather than patching them. A server-side apply cannot.
    pub force: bool,
    pub cleanup_on_fail: bool,
    pub take_ownership: bool,
    /// Installs over a release that was uninstalled or has failed.
    pub replace: bool,
    pub create_namespace: bool,
    /// 0 keeps every revision.
    pub max_history: u32,
    pub skip_schema_validation: bool,
    pub skip_openapi_validation: bool,
    /// Merges the values over those of the last revision.
    pub preserve_values: bool,
    pub keep_history: bool,
    pub cascade: Cascade,
    pub filters: Vec<Filter>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Wait {
    /// By kstatus.
    #[default]
    Watcher,
    /// As Helm 3 did.
    Legacy,
    HooksOnly,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Cascade {
    #[default]
    Background,
    Foreground,
    Orphan,
}

/// A test to run, or to leave out.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Filter {
    pub name: String,
    pub exclude: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    Install,
    Upgrade,
    Rollback,
    Uninstall,
    Test,
}

impl Action {
    pub fn command(self) -> &'static str {
        match self {
            Self::Install => "helm install",
            Self::Upgrade => "helm upgrade",
            Self::Rollback => "helm rollback",
            Self::Uninstall => "helm uninstall",
            Self::Test => "helm test",
        }
    }
}

impl Options {
    /// After which helm is taken to hang.
    pub(super) fn deadline(&self) -> Duration {
        self.timeout.min(LONGEST_TIMEOUT) * MOST_WAITS + DEADLINE
    }

    pub(super) fn flags(&self, action: Action) -> Vec<String> {
        use Action::{Install, Rollback, Test, Uninstall, Upgrade};
        const RENDERING: &[Action] = &[Install, Upgrade];
        const APPLYING: &[Action] = &[Install, Upgrade, Rollback];
        const CHANGING: &[Action] = &[Upgrade, Rollback];
        const WAITING: &[Action] = &[Install, Upgrade, Rollback, Uninstall];

        let wait = match self.wait {
            Wait::Watcher => "watcher",
            Wait::Legacy => "legacy",
            Wait::HooksOnly => "hookOnly",
        };
        let cascade = match self.cascade {
            Cascade::Background => "background",
            Cascade::Foreground => "foreground",
            Cascade::Orphan => "orphan",
        };
        let table: [(&[Action], &str, &dyn ToString); 17] = [
            (WAITING, "wait", &wait),
            (WAITING, "no-hooks", &self.no_hooks),
            (APPLYING, "wait-for-jobs", &self.wait_for_jobs),
            (APPLYING, "server-side", &self.server_side),
            (APPLYING, "force-conflicts", &self.server_side),
            (CHANGING, "force-replace", &(self.force && !self.server_side)),
            (CHANGING, "cleanup-on-fail", &self.cleanup_on_fail),
            (CHANGING, "history-max", &self.max_history),
            (RENDERING, "take-ownership", &self.take_ownership),
            (RENDERING, "skip-schema-validation", &self.skip_schema_validation),
            (RENDERING, "disable-openapi-validation", &self.skip_openapi_validation),
            (&[Install], "replace", &self.replace),
            (&[Install], "create-namespace", &self.create_namespace),
            (&[Upgrade], "reuse-values", &self.preserve_values),
            (&[Upgrade], "reset-values", &!self.preserve_values),
            (&[Uninstall], "keep-history", &self.keep_history),
            (&[Uninstall], "cascade", &cascade),
        ];
        let applying = table.iter().filter(|(actions, ..)| actions.contains(&action));
        let mut flags: Vec<_> = applying.map(|(_, name, value)| format!("--{name}={}", value.to_string())).collect();
        // Some flags exclude each other even when they are off, and only one is on by default.
        flags.retain(|flag| !flag.ends_with("=false") || flag == "--server-side=false");
        flags.push(format!("--timeout={}ms", self.timeout.min(LONGEST_TIMEOUT).as_millis()));
        // Helm reads this flag as a line of CSV.
        let filter = |it: &Filter| {
            format!("--filter=\"{}name={}\"", if it.exclude { "!" } else { "" }, it.name.replace('"', "\"\""))
        };
        flags.extend(self.filters.iter().filter(|_| action == Test).map(filter));
        flags
    }
}
