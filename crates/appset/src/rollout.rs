//! RollingSync: the set syncs its apps itself, step by step.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use wharf_argo::settings::PARAMETERS_MAP;
use wharf_argo::whole_seconds;
use wharf_source::same_repository;

use crate::member::Member;
use crate::set::ApplicationSet;
use crate::spec::{Expression, Strategy};
use crate::wanted::Wanted;

const WAITING: &str = "Waiting";
const PENDING: &str = "Pending";
const PROGRESSING: &str = "Progressing";
const HEALTHY: &str = "Healthy";

#[derive(Clone, Debug)]
pub struct Rollout {
    steps: Vec<(Vec<Expression>, Limit)>,
    /// When the set is deleted, the last step's apps go first.
    pub deletes_in_reverse: bool,
}

/// How many apps of a step may be on their way at once.
#[derive(Clone, Copy, Debug)]
enum Limit {
    Apps(usize),
    Percent(usize),
}

/// Where one Application stands in a rollout.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Entry {
    pub application: String,
    /// Waiting, Pending, Progressing or Healthy.
    pub status: String,
    pub message: String,
    /// Counted from 1, and -1 for an Application that is in none.
    pub step: String,
    pub target_revisions: Vec<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub last_transition_time: String,
}

#[derive(Clone, Debug, Default)]
pub struct Progress {
    /// By name.
    pub entries: Vec<Entry>,
    /// The first that is not Healthy, counted from 1.
    pub step: Option<usize>,
    /// Apps that follow one branch and see it at different commits. None of them goes on until they agree.
    pub at_odds: BTreeSet<String>,
}

impl Rollout {
    pub(crate) fn of(strategy: &Strategy, is_enabled: bool, notes: &mut Vec<String>) -> Result<Option<Self>, String> {
        let steps = &strategy.rolling_sync.steps;
        let deletes_in_reverse = match strategy.deletion_order.to_lowercase().as_str() {
            "" | "allatonce" => false,
            "reverse" => true,
            _ => return Err("strategy.deletionOrder must be AllAtOnce or Reverse".to_owned()),
        };
        let note = match strategy.r#type.as_str() {
            "" | "AllAtOnce" if steps.is_empty() && !deletes_in_reverse => return Ok(None),
            "" | "AllAtOnce" => "the strategy has no effect unless its type is RollingSync".to_owned(),
            "RollingSync" if steps.is_empty() => "RollingSync has no effect without steps".to_owned(),
            "RollingSync" if !is_enabled => format!(
                "RollingSync has no effect, and each app syncs by its own policy: set \
                 applicationsetcontroller.enable.progressive.syncs in {PARAMETERS_MAP}"
            ),
            "RollingSync" => {
                let read = |(step, number): (&crate::spec::Step, usize)| {
                    let limit = step.match_expressions.iter().try_for_each(Expression::check);
                    let limit = limit.and_then(|()| Limit::read(&step.max_update));
                    Ok((
                        step.match_expressions.clone(),
                        limit.map_err(|it| format!("RollingSync step {number}: {it}"))?,
                    ))
                };
                let steps = steps.iter().zip(1..).map(read).collect::<Result<_, String>>()?;
                return Ok(Some(Self { steps, deletes_in_reverse }));
            }
            other => return Err(format!("strategy.type must be AllAtOnce or RollingSync, not {other:?}")),
        };
        notes.push(note);
        Ok(None)
    }

    /// The first that selects an app with these labels, counted from 0.
    fn step_of<'a>(&self, label: impl Fn(&str) -> Option<&'a str>) -> Option<usize> {
        self.steps.iter().position(|(expressions, _)| expressions.iter().all(|it| it.matches(label(&it.key))))
    }

    /// The apps to delete before any other. Those in no step go with the set itself.
    pub fn last_step<'a>(&self, members: &[&'a Member]) -> Vec<&'a Member> {
        let step = |member: &Member| self.step_of(|key| member.label(key));
        let last = members.iter().filter_map(|member| step(member)).max();
        members.iter().copied().filter(|member| last.is_some() && step(member) == last).collect()
    }

    /// `changing` are the apps whose spec is about to be written. `may_start` says which may be given a sync.
    pub fn advance(
        &self,
        set: &ApplicationSet,
        (wanted, members): (&Wanted, &[&Member]),
        changing: &BTreeSet<&str>,
        may_start: impl Fn(&Member) -> bool,
        now: Timestamp,
    ) -> Progress {
        let stored = set.object.items(&["status", "applicationStatus"]).iter().filter_map(|it| crate::read(it).ok());
        let mut stored: BTreeMap<String, Entry> = stored.map(|it: Entry| (it.application.clone(), it)).collect();
        let step_of = |name: &str| wanted.apps.get(name).and_then(|app| self.step_of(|key| app.label(key)));
        let mut rows: Vec<(&Member, Option<usize>, Entry)> = Vec::new();
        for member in members {
            let (name, step) = (member.name(), step_of(member.name()));
            let mut entry = stored.remove(name).unwrap_or_default();
            entry.application = name.to_owned();
            entry.step = step.map_or("-1".to_owned(), |step| (step + 1).to_string());
            entry.follow(member, changing.contains(name), now);
            rows.push((member, step, entry));
        }

        let mut progress = Progress::default();
        let count_in = |step| wanted.apps.keys().filter(|name| step_of(name) == Some(step)).count();
        let healthy_in = |step| rows.iter().filter(|row| row.1 == Some(step) && row.2.status == HEALTHY).count();
        let open = (0..self.steps.len()).find(|step| healthy_in(*step) < count_in(*step));
        // A sync that was decided on and not yet asked for must not overtake a change to an earlier step.
        for (.., entry) in rows.iter_mut().filter(|row| row.2.status == PENDING && row.1 != open) {
            entry.turn(WAITING, "An earlier step has changes to sync", now);
        }
        if let Some((step, (_, limit))) = open.and_then(|step| Some((step, self.steps.get(step)?))) {
            progress.step = Some(step + 1);
            let is_busy = |(member, _, entry): &&(&Member, _, Entry)| {
                member.standing.is_syncing || matches!(entry.status.as_str(), PENDING | PROGRESSING)
            };
            let busy = rows.iter().filter(|row| row.1 == open).filter(is_busy).count();
            let mut room = limit.of(count_in(step)).saturating_sub(busy);
            let earlier = rows.iter().filter(|row| row.1.is_some_and(|its| its < step));
            let (earlier, mut pins) = (earlier.map(|row| row.0).collect::<Vec<_>>(), None);
            for (member, _, entry) in rows.iter_mut().filter(|row| row.1 == open && row.2.status == WAITING) {
                let is_ready =
                    member.standing.sync == "OutOfSync" && is_settled(member, changing.contains(member.name()));
                if room == 0 || !is_ready || !may_start(member) {
                    continue;
                }
                let odd = pins.get_or_insert_with(|| Pins::of(&earlier)).at_odds_with(member);
                if odd.is_empty() {
                    entry.turn(PENDING, "Its step has come, and a sync is being asked for", now);
                    room -= 1;
                } else {
                    progress.at_odds.extend(odd.into_iter().chain([member.name()]).map(str::to_owned));
                }
            }
        }
        progress.entries = rows.into_iter().map(|(.., entry)| entry).collect();
        progress.entries.sort_by(|a, b| a.application.cmp(&b.application));
        progress
    }
}

fn is_settled(member: &Member, is_changing: bool) -> bool {
    member.standing.is_current && !(is_changing || member.standing.is_syncing || member.is_terminating)
}

impl Limit {
    fn read(value: &Value) -> Result<Self, String> {
        let limit = match value {
            Value::Null => Some(Self::Percent(100)),
            Value::String(text) => text.strip_suffix('%').and_then(|it| it.parse().ok()).map(Self::Percent),
            number => number.as_u64().and_then(|count| count.try_into().ok()).map(Self::Apps),
        };
        limit.ok_or_else(|| format!("maxUpdate must be a number or a percentage, not {value}"))
    }

    fn of(self, apps: usize) -> usize {
        match self {
            Self::Apps(count) => count,
            Self::Percent(percent) => (apps.saturating_mul(percent) / 100).max(usize::from(percent > 0)),
        }
    }
}

impl Entry {
    fn turn(&mut self, status: &str, message: &str, now: Timestamp) {
        if self.status != status {
            (self.status, self.message) = (status.to_owned(), message.to_owned());
            self.last_transition_time = whole_seconds(now).to_string();
        }
    }

    /// Follows what the app's own status says.
    fn follow(&mut self, member: &Member, is_changing: bool, now: Timestamp) {
        let standing = &member.standing;
        let is_known = matches!(self.status.as_str(), WAITING | PENDING | PROGRESSING | HEALTHY);
        if !is_known || is_changing || !standing.is_current || self.target_revisions != standing.revisions {
            self.target_revisions.clone_from(&standing.revisions);
            self.turn(WAITING, "It has changes to sync, and waits for its step", now);
        }
        if standing.sync == "Synced" && is_settled(member, is_changing) && self.status != HEALTHY {
            match standing.health == HEALTHY {
                true => self.turn(HEALTHY, "It is Synced and Healthy", now),
                false => self.turn(PROGRESSING, "It is Synced, and not yet Healthy", now),
            }
        } else if standing.is_syncing && self.is_due() {
            self.start(now);
        }
    }

    /// Whether its app is to be given a sync.
    pub fn is_due(&self) -> bool {
        self.status == PENDING
    }

    pub fn start(&mut self, now: Timestamp) {
        self.turn(PROGRESSING, "A sync has been asked for", now);
    }

    /// It names the revisions, so that a later commit cannot reach this step before the earlier ones.
    pub fn patch_to_sync(&self, member: &Member) -> Value {
        let app = member.app();
        let policy = &app.spec.sync_policy;
        let mut sync = json!({"prune": policy.automated.as_ref().is_some_and(|automated| automated.prune)});
        match &self.target_revisions[..] {
            [] => {}
            [revision] if app.spec.sources.is_empty() => sync["revision"] = json!(revision),
            revisions => sync["revisions"] = json!(revisions),
        }
        if !policy.sync_options.is_empty() {
            sync["syncOptions"] = json!(policy.sync_options);
        }
        member.conditional(json!({"operation": {
            "initiatedBy": {"username": "applicationset-controller", "automated": true},
            "info": [{"name": "Reason", "value": format!("Step {} of a RollingSync", self.step)}],
            "retry": policy.retry.as_ref().map_or_else(|| json!({"limit": 5}), |retry| json!(retry)),
            "sync": sync,
        }}))
    }
}

/// An address, a chart, the revision that is followed, and what that was last found to be.
type Pin = [String; 4];

/// The apps of the earlier steps, by what they have been compared with.
struct Pins<'a>(BTreeMap<Pin, Vec<&'a str>>);

impl<'a> Pins<'a> {
    fn of(members: &[&'a Member]) -> Self {
        let mut pins: BTreeMap<Pin, Vec<&str>> = BTreeMap::new();
        for member in members {
            pins_of(member).into_iter().for_each(|pin| pins.entry(pin).or_default().push(member.name()));
        }
        Self(pins)
    }

    /// Apps notice a commit one by one, so an earlier step may be Healthy only because it has not yet.
    fn at_odds_with(&self, member: &Member) -> Vec<&'a str> {
        let own = pins_of(member);
        let differs = |[url, chart, followed, found]: &Pin| {
            own.iter()
                .any(|it| (&it[1], &it[2]) == (chart, followed) && it[3] != *found && same_repository(&it[0], url))
        };
        self.0.iter().filter(|(pin, _)| differs(pin)).flat_map(|(_, names)| names.iter().copied()).collect()
    }
}

fn pins_of(member: &Member) -> Vec<Pin> {
    let app = member.app();
    let pairs = app.sources().iter().zip(&member.standing.revisions);
    pairs.map(|(it, found)| [&it.repo_url, &it.chart, &it.target_revision, found].map(String::clone)).collect()
}
