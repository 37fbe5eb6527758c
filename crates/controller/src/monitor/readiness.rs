//! Whether a process is ready. No app and no Git server has a say in it.

use std::fmt;

/// How far a process has come towards running the apps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stage {
    #[default]
    Standby,
    LoadingLedgers,
    ListingApps,
    Running,
}

#[derive(Clone, Copy, Default)]
pub struct Installation {
    pub has_definitions: bool,
    pub may_lead: bool,
    pub has_settings: bool,
}

#[derive(Clone, Copy)]
pub struct Facts {
    pub is_answered: bool,
    pub installation: Installation,
    pub stage: Stage,
    pub is_stopping: bool,
}

pub struct Check {
    pub name: &'static str,
    /// Anybody may read it, so it quotes nothing.
    pub fault: Option<&'static str>,
}

pub struct Readiness(pub(super) [Check; 7]);

impl Readiness {
    pub(super) fn of(Facts { is_answered, installation, stage, is_stopping }: Facts) -> Self {
        let check = |name, passes: bool, fault| Check { name, fault: (!passes).then_some(fault) };
        Self([
            check("api-server", is_answered, "it has not answered lately, or refuses our credentials"),
            check(
                "definitions",
                installation.has_definitions,
                "Applications, AppProjects or Ledgers cannot be read; apply `wharf crds`, and check our roles",
            ),
            check(
                "lease",
                installation.may_lead || stage != Stage::Standby,
                "the Lease may not be written; check our roles",
            ),
            check("settings", installation.has_settings, "they have not been read yet; see the log"),
            check("ledgers", stage != Stage::LoadingLedgers, "they have not been loaded yet; see the log"),
            // A standby is ready, or a rolling update would wait for a Lease that the old process never gives up.
            check(
                "apps",
                matches!(stage, Stage::Standby | Stage::Running),
                "they have not been listed yet; see the log",
            ),
            check("running", !is_stopping, "the process is stopping"),
        ])
    }

    pub fn is_ready(&self) -> bool {
        self.0.iter().all(|check| check.fault.is_none())
    }
}

/// As the API server's own `/readyz?verbose`.
impl fmt::Display for Readiness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Check { name, fault } in &self.0 {
            match fault {
                None => writeln!(f, "[+]{name} ok")?,
                Some(fault) => writeln!(f, "[-]{name} failed: {fault}")?,
            }
        }
        writeln!(f, "{}", if self.is_ready() { "ready" } else { "not ready" })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_fault_is_named_and_a_standby_is_ready() {
        let installation = Installation { has_definitions: true, may_lead: true, has_settings: true };
        let sound = Facts { is_answered: true, installation, stage: Stage::Standby, is_stopping: false };
        for (facts, failing) in [
            (sound, ""),
            (Facts { stage: Stage::Running, ..sound }, ""),
            (Facts { stage: Stage::LoadingLedgers, ..sound }, "ledgers apps"),
            (Facts { stage: Stage::ListingApps, ..sound }, "apps"),
            (Facts { is_answered: false, ..sound }, "api-server"),
            (Facts { installation: Installation::default(), ..sound }, "definitions lease settings"),
            (Facts { is_stopping: true, ..sound }, "running"),
        ] {
            let readiness = Readiness::of(facts);
            let shown = readiness.to_string();
            let named: Vec<_> = shown.lines().filter_map(|line| line.strip_prefix("[-]")?.split(' ').next()).collect();
            assert_eq!((named.join(" ").as_str(), readiness.is_ready()), (failing, failing.is_empty()));
        }
    }
}
