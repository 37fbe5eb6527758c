//! Carries out a RollingSync.

use jiff::Timestamp;
use serde_json::json;
use wharf_appset::rollout::Rollout;
use wharf_appset::{Member, Terms, Wanted};
use wharf_argo::Application;
use wharf_cluster::Error;

use super::families::Members;
use super::keeper::Keeper;
use super::pass::Findings;

impl Keeper {
    pub(super) fn plan_rollout<'a>(
        &self,
        rollout: &Rollout,
        wanted: &Wanted,
        members: &Members,
        changing: impl Iterator<Item = &'a String>,
        may_start: bool,
        findings: &mut Findings,
    ) {
        let (members, changing): (Vec<&Member>, _) =
            (members.values().map(AsRef::as_ref).collect(), changing.map(String::as_str).collect());
        let may_start = |member: &Member| may_start && self.around.pause_of(&member.app()).is_none();
        findings.progress =
            Some(rollout.advance(&self.set, (wanted, &members), &changing, may_start, Timestamp::now()));
    }

    pub(super) async fn roll(
        &mut self,
        rollout: &Rollout,
        terms: &Terms,
        wanted: &Wanted,
        findings: &mut Findings,
    ) -> Result<(), Error> {
        let members = self.members();
        let unwritten = self.verdicts.iter().filter(|(_, (_, verdict))| verdict.is_err()).map(|(name, _)| name);
        // An app that is not valid may belong to an earlier step.
        let may_start = terms.policy.updates && wanted.faults.is_empty() && !findings.is_overtaken;
        self.plan_rollout(rollout, wanted, &members, unwritten, may_start, findings);
        let Some(mut progress) = findings.progress.clone().filter(|_| may_start) else { return Ok(()) };

        self.refreshed.retain(|name, _| progress.at_odds.contains(name));
        for member in progress.at_odds.iter().filter_map(|name| members.get(name)) {
            let standing = &member.standing;
            if standing.is_refreshing || self.refreshed.get(member.name()) == Some(&standing.revisions) {
                continue;
            }
            let patch = member.conditional(json!({"metadata": {"annotations": {Application::REFRESH: "normal"}}}));
            match self.patch_app(member, &patch).await? {
                Some(_) => drop(self.refreshed.insert(member.name().to_owned(), standing.revisions.clone())),
                None => findings.has_more = true,
            }
        }

        // The status says Pending before any sync starts, so that maxUpdate holds across a crash.
        if progress.entries.iter().any(|entry| entry.is_due()) && !self.report(findings).await? {
            findings.is_overtaken = true;
            return Ok(());
        }
        for entry in progress.entries.iter_mut().filter(|entry| entry.is_due()) {
            let Some(member) = members.get(&entry.application) else { continue };
            match self.patch_app(member, &entry.patch_to_sync(member)).await? {
                Some(app) => {
                    self.remember(&app);
                    self.announce("Syncing", &format!("Step {} syncs the app {}", entry.step, entry.application));
                    entry.start(Timestamp::now());
                }
                None => findings.has_more = true,
            }
        }
        findings.progress = Some(progress);
        Ok(())
    }
}
