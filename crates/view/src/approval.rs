//! The deletes that an app holds back, and the annotation that lets exactly those go ahead.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use wharf_argo::status::approval_advice;
use wharf_argo::{Application, ConditionKind};
use wharf_cluster::{Api, Ledgers, Permit};
use wharf_controller::flux::{kind_of, route_of};
use wharf_engine::ledger::Ledger;
use wharf_engine::{app_name, guard};
use wharf_manifest::{Object, ObjectKey};

use crate::Error;

pub struct Approval<'a> {
    app: &'a Application,
    /// What people call the app.
    pub name: String,
    /// As its status has them.
    reasons: Vec<&'a str>,
    reports: Vec<(ObjectKey, guard::Report)>,
}

impl<'a> Approval<'a> {
    /// `home` is the controller's namespace.
    pub async fn of(api: &Api, home: &str, app: &'a Application) -> Result<Self, Error> {
        let (conditions, kind) = (app.object.items(&["status", "conditions"]), ConditionKind::DeletionHeldWarning);
        let held = conditions.iter().filter(|condition| condition["type"] == kind.to_string());
        let reasons: Vec<&str> = held.filter_map(|condition| condition["message"].as_str()).collect();
        let mut reports = reports(api, home, app).await?;
        reports.retain(|(key, report)| report.is_approved_by(app.approval()) || is_held(key, &reasons));
        Ok(Self { app, name: app_name::qualified(home, app.object.namespace(), app.name()), reasons, reports })
    }

    /// Why deletes are held back, without the advice to approve them.
    pub fn reasons(&self) -> Vec<&'a str> {
        let advice = approval_advice(&self.name);
        self.reasons.iter().map(|reason| reason.trim_end_matches(&advice)).collect()
    }

    /// What an approval would release. The status has room for only so many reasons, but this is every object.
    pub fn waiting(&self) -> Vec<&ObjectKey> {
        let waiting = self.reports.iter().filter(|(_, report)| !report.is_approved_by(self.app.approval()));
        waiting.map(|(key, _)| key).collect()
    }

    /// What it would do to [`Self::waiting`].
    pub fn effect(&self) -> &'static str {
        if self.reasons.iter().any(|reason| reason.contains(OUT_OF_REACH)) {
            "An approval allows deleting, or forgetting if it is out of reach:"
        } else {
            "An approval allows deleting:"
        }
    }

    /// Whether more is at stake than the reasons name.
    pub fn is_abridged(&self) -> bool {
        self.reasons.iter().any(|reason| reason.contains(" more") || reason.ends_with('…'))
    }

    /// Why nothing waits, though deletes are held back. An error if they will stay held.
    pub fn standstill(&self) -> Result<&'static str, &'static str> {
        if self.reports.iter().any(|(key, _)| is_held(key, &self.reasons)) {
            Ok("This is approved already")
        } else if self.reasons.iter().any(|reason| reason.ends_with(&approval_advice(&self.name))) {
            Err("The ledger has no record of this yet: start a sync, and approve then")
        } else {
            Err("No approval releases this")
        }
    }

    /// A short text that changes when something else comes to be at stake.
    pub fn stakes(&self) -> String {
        let reports: Vec<_> = self.reports.iter().map(|(key, report)| (key, report.since, &report.stakes)).collect();
        format!("{:016x}", BuildHasherDefault::<DefaultHasher>::default().hash_one((self.app.object.uid(), reports)))
    }

    /// Writes to the version of the app that it was worked out for, and gives the object as it then is.
    pub async fn grant(&self, api: &Api) -> Result<Object, Error> {
        let (app, key) = (self.app, self.app.key());
        let time = approval_time(self.reports.iter().map(|(_, report)| report), app.approval()).ok_or_else(|| {
            Error::Refused("the app's ledger has a report with an impossible date: check the controller's clock".into())
        })?;
        let annotations = json!({Application::APPROVAL: time});
        let patch = json!({"metadata": {"resourceVersion": app.object.resource_version(), "annotations": annotations}});
        let resource = route_of(kind_of(app));
        match api.patch(&Permit::for_command(), &resource, &key.namespace, &key.name, &patch).await {
            Err(error) if error.code() == Some(409) => {
                Err(Error::Refused(format!("{} has changed since this was shown, so nothing was approved", self.name)))
            }
            written => Ok(written?),
        }
    }
}

/// In whichever cluster: one that the app has left may hold deletes too.
async fn reports(api: &Api, home: &str, app: &Application) -> Result<Vec<(ObjectKey, guard::Report)>, Error> {
    let ledgers = Ledgers::new(api.clone(), home, &api.cluster_id().await?);
    let shelf = match ledgers.load(app.object.uid()).await {
        Err(wharf_cluster::Error::Unserved(_)) => return Ok(Vec::new()),
        shelf => shelf?,
    };
    let ledger =
        shelf.ledger().map_err(|damage| Error::Refused(format!("the app's ledger cannot be had: {damage}")))?;
    let Some(mut ledger) = ledger.map(|ledger| Ledger::clone(ledger)) else { return Ok(Vec::new()) };
    let clusters: Vec<String> =
        ledger.other_clusters().into_iter().chain([ledger.cluster()]).map(str::to_owned).collect();
    let mut reports = Vec::new();
    for cluster in &clusters {
        ledger.face(cluster);
        reports.extend(ledger.entries().iter().filter_map(|(key, entry)| Some((key.clone(), entry.report.clone()?))));
    }
    Ok(reports)
}

const OUT_OF_REACH: &str = ": not pruned, being in a cluster";

/// A report outlives its hold. The status tells which still count, except for objects beyond its room.
fn is_held(key: &ObjectKey, reasons: &[&str]) -> bool {
    let is_out_of_reach = |reason: &str| {
        let keys = reason.split_once(OUT_OF_REACH).map_or("", |(keys, _)| keys);
        keys.contains(&key.to_string()) || keys.ends_with(" more")
    };
    reasons
        .iter()
        .any(|it| it.starts_with(&format!("{key} is ")) || it.ends_with("more like these") || is_out_of_reach(it))
}

/// The earliest time that covers every report. This machine's clock plays no part: if it ran ahead, or the question
/// stood for long, its time would cover reports that nobody was shown.
fn approval_time<'a>(
    reports: impl Iterator<Item = &'a guard::Report> + Clone,
    current: Option<Timestamp>,
) -> Option<Timestamp> {
    let newest = reports.clone().map(|report| report.since).max();
    std::iter::successors(newest, |time| time.checked_add(SignedDuration::from_secs(1)).ok())
        .find(|time| Some(*time) != current && reports.clone().all(|report| report.is_approved_by(Some(*time))))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn time_for(reports: &[(i64, Option<i64>)], current: Option<i64>) -> Option<i64> {
        let at = |second| Timestamp::from_second(second).unwrap();
        let report = |&(since, earlier): &(i64, Option<i64>)| guard::Report {
            since: at(since),
            earlier_approval: earlier.map(at),
            stakes: Default::default(),
        };
        let reports: Vec<_> = reports.iter().map(report).collect();
        approval_time(reports.iter(), current.map(at)).map(Timestamp::as_second)
    }

    #[test]
    fn a_report_counts_only_while_the_status_asks_for_an_approval() {
        let key = ObjectKey::new("", "Namespace", "", "old");
        let held = format!("Namespace old is not pruned: it would take along Pod old/a{}", approval_advice("shop"));
        assert!(is_held(&key, &[&held]));
        assert!(is_held(&key, &["and 3 more like these"]));
        assert!(!is_held(&key, &["Namespace other is not pruned: it is marked to be kept"]));
        assert!(!is_held(&key, &[]));
    }

    #[test]
    fn the_time_covers_every_report_and_repeats_no_approval() {
        assert_eq!(time_for(&[(10, None), (20, None)], None), Some(20));
        assert_eq!(time_for(&[(10, Some(20)), (20, Some(21))], Some(22)), Some(23));
        assert_eq!(time_for(&[(10, Some(9999))], Some(9999)), Some(10));
        assert_eq!(time_for(&[], None), None);
    }
}
