//! Deletes a set's apps, and sees a deleted set off.

use wharf_appset::{ApplicationSet, Cluster, Member, Reason};
use wharf_cluster::{Error, Query};

use super::changes::hold;
use super::keeper::Keeper;
use super::pass::Findings;
use crate::survey::concurrently;
use crate::world::applications;

impl Keeper {
    /// Kubernetes deletes the apps once the set is gone. Only a set with a finalizer waits for what is done here.
    pub(super) async fn bid_farewell(&mut self, findings: &mut Findings) -> Result<(), Error> {
        self.polls.begin();
        let terms = match self.terms() {
            Ok(terms) => terms,
            Err(failure) => {
                findings.failures.push(failure);
                return self.report(findings).await.map(drop);
            }
        };
        let members = self.members();
        let members: Vec<&Member> = members.values().map(AsRef::as_ref).collect();
        if !terms.policy.deletes {
            self.disown(findings).await?;
        } else if let Some(rollout) = terms.rollout.filter(|it| it.deletes_in_reverse && !self.set.orphans_its_apps())
            && let last @ [_, ..] = &rollout.last_step(&members)[..]
        {
            self.delete(last.to_vec(), findings).await?;
            findings.holds.extend(last.iter().map(|member| format!("the app {} is to go first", member.name())));
            return self.report(findings).await.map(drop);
        }
        match self.set.patch_to_hold(false).filter(|_| !findings.is_overtaken) {
            Some(patch) => self.patch_set(&patch).await.map(drop),
            None => Ok(()),
        }
    }

    /// The apps are read live, since one that the watch has yet to bring would go with the set.
    async fn disown(&self, findings: &mut Findings) -> Result<(), Error> {
        let (set, mut members) = (&self.set.object, Vec::new());
        let pick = |app| members.extend((ApplicationSet::owner_of(&app) == Some(set.uid())).then(|| Member::of(&app)));
        self.lead.term.world.api.scan(&applications(), &Query::metadata(set.namespace()), pick).await?;
        for member in &members {
            findings.is_overtaken |= self.patch_app(member, &member.patch_to_disown(set.uid())).await?.is_none();
        }
        Ok(())
    }

    pub(super) async fn delete(&mut self, mut members: Vec<&Member>, findings: &mut Findings) -> Result<(), Error> {
        members.retain(|member| {
            let hold = hold(member, &self.around).filter(|_| !member.is_terminating);
            let goes = hold.is_none() && (!member.is_terminating || self.may_be_stranded(member));
            findings.holds.extend(hold);
            goes
        });
        if members.is_empty() {
            return Ok(());
        }
        if !self.is_current().await? {
            findings.is_overtaken = true;
            return Ok(());
        }
        let this = &*self;
        let deletes = members.into_iter().map(|member| async move { (member.name(), this.delete_one(member).await) });
        let outcomes: std::collections::BTreeMap<_, _> = concurrently(deletes.collect()).await.into_iter().collect();
        for (name, outcome) in outcomes {
            match outcome {
                Ok(is_done) => findings.is_overtaken |= !is_done,
                Err(fault) => {
                    findings.failures.push(Reason::Delete.saying(format!("the app {name} cannot be deleted: {fault}")));
                    findings.is_troubled = true;
                }
            }
        }
        Ok(())
    }

    /// Whether its deletion would wait for a cluster that cannot be reached by any Secret in force.
    fn may_be_stranded(&self, member: &Member) -> bool {
        let app = member.app();
        app.cascade().is_some() && self.around.rules.clusters.resolve(&app.spec.destination).is_err()
    }

    async fn reason_to_spare(&self, member: &Member) -> Result<Option<&'static str>, String> {
        if self.set.spares_objects() && !member.is_terminating {
            return Ok(Some("goes under preserveResourcesOnDeletion"));
        } else if !self.may_be_stranded(member) {
            return Ok(None);
        }
        // Without its cluster's Secret, nothing of the app can be deleted, and it would never go.
        let clusters = self.lead.asker(&self.around, &self.set).clusters(self.polls.as_of()).await?;
        Ok((!Cluster::exists(&clusters, &member.app().spec.destination)).then_some("has no cluster"))
    }

    /// False if it has changed meanwhile.
    async fn delete_one(&self, member: &Member) -> Result<bool, String> {
        let (term, failed) = (&self.lead.term, |error: Error| error.to_string());
        let live = term.world.api.get(&applications(), self.set.object.namespace(), member.name()).await;
        let is_ours = |live: &_| ApplicationSet::owner_of(live) == Some(self.set.object.uid());
        let Some(live) = live.map_err(failed)?.filter(is_ours) else { return Ok(true) };
        let member = Member::of(&live);
        if let Some(patch) = member.patch_to_spare_objects()
            && let Some(reason) = self.reason_to_spare(&member).await?
        {
            if self.patch_app(&member, &patch).await.map_err(failed)?.is_none() {
                return Ok(false);
            }
            self.announce("Updated", &format!("The app {} {reason}, so its objects stay", member.name()));
        }
        if !member.is_terminating {
            term.world.api.delete_named(&term.permit, &applications(), &live).await.map_err(failed)?;
            self.announce("Deleted", &format!("Deleted the app {}", member.name()));
        }
        Ok(true)
    }
}
