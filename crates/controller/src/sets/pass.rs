//! One pass over a set: creates, updates, deletes and reports, in that order.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use jiff::Timestamp;
use serde_json::{Value, json};
use wharf_appset::rollout::Progress;
use wharf_appset::status::{self, Report};
use wharf_appset::{ApplicationSet, Failure, Member, Reason, Terms, Wanted};
use wharf_cluster::{Detail, Error, Resource};
use wharf_engine::request::{Request, Validation, Verb};
use wharf_manifest::{OWN_MANAGER, Object};

use super::changes::patches;
use super::families::Members;
use super::keeper::Keeper;
use crate::survey::concurrently;
use crate::world::{application_sets, applications};

/// What a pass has found so far.
#[derive(Default)]
pub(super) struct Findings {
    pub failures: Vec<Failure>,
    pub notes: Vec<String>,
    pub holds: Vec<String>,
    pub progress: Option<Progress>,
    /// Something has changed under it, so it has no verdict and another pass must follow.
    pub is_overtaken: bool,
    /// It has a verdict, and another pass must follow all the same.
    pub has_more: bool,
    /// A request failed.
    pub is_troubled: bool,
}

/// Why one app was not written.
enum Miss {
    Overtaken,
    /// It was there already. It is the set's now, and is yet to be compared.
    Adopted(Object),
    Failed(Failure),
}

impl Keeper {
    pub(super) async fn pass(&mut self) {
        let mut findings = Findings::default();
        let outcome = match self.set.object.is_terminating() {
            true => self.bid_farewell(&mut findings).await,
            false => self.tend(&mut findings).await,
        };
        if let Err(error) = &outcome {
            findings.is_troubled = true;
            tracing::warn!(%error, "the pass was cut short");
        }
        // A pass with no verdict says nothing of what failed before it.
        if !findings.is_overtaken || findings.is_troubled {
            self.write_retry.set(findings.is_troubled, Instant::now());
        }
        self.race_retry.set(findings.is_overtaken || findings.has_more, Instant::now());
    }

    async fn tend(&mut self, findings: &mut Findings) -> Result<(), Error> {
        match self.generation().await {
            Ok(generated) => self.converge(&generated.0, &generated.1, findings).await?,
            Err(failure) => findings.failures.push(failure),
        }
        if !findings.is_overtaken && self.report(findings).await? && self.set.wants_refresh() {
            self.patch_set(&self.set.patch_to_finish_refresh()).await?;
        }
        Ok(())
    }

    async fn converge(&mut self, terms: &Terms, wanted: &Wanted, findings: &mut Findings) -> Result<(), Error> {
        findings.notes.clone_from(&wanted.notes);
        findings.failures.extend(wanted.faults.values().map(|fault| Reason::Invalid.saying(fault)));
        if terms.rollout.as_ref().is_some_and(|rollout| rollout.deletes_in_reverse)
            && let Some(patch) = self.set.patch_to_hold(true)
        {
            findings.is_overtaken |= !self.patch_set(&patch).await?;
        }
        let members = self.members();
        let (absent, patches) = self.survey(terms, wanted, &members).await;
        // Generating takes a while, and what it began with must still be so.
        if (!absent.is_empty() || !patches.is_empty()) && !self.is_current().await? {
            findings.is_overtaken = true;
        }
        // The status goes first: after a crash, only it would say that a changed app has a sync to wait for.
        if let Some(rollout) = terms.rollout.as_ref().filter(|_| !findings.is_overtaken && !patches.is_empty()) {
            self.plan_rollout(rollout, wanted, &members, patches.keys(), false, findings);
            findings.failures.extend(self.known_failures(wanted));
            findings.is_overtaken |= !self.report(findings).await?;
            findings.failures.truncate(wanted.faults.len());
        }
        if findings.is_overtaken {
            return Ok(());
        }
        self.write(absent, &patches, &members, findings).await;
        let failures = self.known_failures(wanted);
        findings.is_troubled |= !failures.is_empty();
        self.inbox.awaits_name.store(failures.iter().any(|it| it.reason == Reason::Create), Ordering::Relaxed);
        findings.failures.extend(failures);
        if findings.is_overtaken {
            return Ok(());
        }
        if terms.policy.deletes && findings.failures.is_empty() {
            let surplus = members.values().filter(|member| !wanted.names(member.name()));
            self.delete(surplus.map(AsRef::as_ref).collect(), findings).await?;
        }
        match &terms.rollout {
            Some(rollout) => self.roll(rollout, terms, wanted, findings).await,
            None => Ok(()),
        }
    }

    /// The apps to create, and the patches for those to update. One that has not changed is not looked at again.
    async fn survey<'a>(
        &mut self,
        terms: &Terms,
        wanted: &'a Wanted,
        members: &Members,
    ) -> (Vec<&'a Object>, BTreeMap<String, Value>) {
        let (mut absent, mut pairs) = (Vec::new(), Vec::new());
        for (name, app) in &wanted.apps {
            let member = members.get(name).map(AsRef::<Member>::as_ref);
            let digest = member.map(|member| member.digest);
            if self.verdicts.get(name).is_some_and(|(known, _)| *known == digest) {
                continue;
            }
            self.verdicts.remove(name);
            match member {
                None => absent.push(app),
                Some(member) if terms.policy.updates && !member.is_terminating => pairs.push((app, member)),
                Some(_) => drop(self.verdicts.insert(name.clone(), (digest, Ok(())))),
            }
        }
        let (patches, verdict) = match patches(&self.lead.term.world.jq, &self.set, terms, &pairs).await {
            Ok(patches) => (patches, Ok(())),
            Err(fault) => (BTreeMap::new(), Err(Reason::Update.saying(fault))),
        };
        for (_, member) in pairs.into_iter().filter(|(_, member)| !patches.contains_key(member.name())) {
            self.verdicts.insert(member.name().to_owned(), (Some(member.digest), verdict.clone()));
        }
        (absent, patches)
    }

    fn known_failures(&self, wanted: &Wanted) -> Vec<Failure> {
        let failures = wanted.apps.keys().filter_map(|name| self.verdicts.get(name)?.1.clone().err());
        let mut failures: Vec<_> = failures.collect();
        failures.dedup();
        failures
    }

    async fn write(
        &mut self,
        absent: Vec<&Object>,
        patches: &BTreeMap<String, Value>,
        members: &Members,
        findings: &mut Findings,
    ) {
        let this = &*self;
        let creates = absent.into_iter().map(|app| async move { (app.name(), None, this.create(app).await) });
        let mut outcomes = concurrently(creates.collect()).await;
        let updates = patches.iter().filter_map(|(name, patch)| Some((members.get(name)?, patch)));
        let updates =
            updates.map(|(it, patch)| async move { (it.name(), Some(it.digest), this.update(it, patch).await) });
        outcomes.extend(concurrently(updates.collect()).await);
        for (name, before, outcome) in outcomes {
            let verdict = match outcome {
                Ok(app) => {
                    let verb = if before.is_some() { "Updated" } else { "Created" };
                    self.announce(verb, &format!("{verb} the app {name}"));
                    (Some(self.remember(&app).digest), Ok(()))
                }
                Err(Miss::Failed(failure)) => (before, Err(failure)),
                Err(Miss::Adopted(app)) => {
                    self.announce("Adopted", &format!("Adopted the app {name}"));
                    self.remember(&app);
                    findings.is_overtaken = true;
                    continue;
                }
                Err(Miss::Overtaken) => {
                    findings.is_overtaken = true;
                    continue;
                }
            };
            self.verdicts.insert(name.to_owned(), verdict);
        }
    }

    async fn create(&self, app: &Object) -> Result<Object, Miss> {
        let (term, name, body) = (&self.lead.term, app.name(), Wanted::owned(app, &self.set));
        let failed = |error| Miss::Failed(Reason::Create.saying(format!("the app {name} cannot be created: {error}")));
        let request = Request {
            verb: Verb::Create,
            body,
            manager: OWN_MANAGER,
            validation: Validation::Lax,
            confidential: false,
        };
        match term.world.api.write(&term.permit, &applications(), &request).await {
            Err(error) if error.code() == Some(409) => {}
            outcome => return outcome.map(rested).map_err(failed),
        }
        let other = term.world.api.get(&applications(), app.namespace(), name).await.map_err(failed)?;
        let other = other.filter(|other| ApplicationSet::owner_of(other) != Some(self.set.object.uid()));
        let other = other.ok_or(Miss::Overtaken)?;
        if !Wanted::may_adopt(app, &other, &self.around.rules) {
            return Err(Miss::Failed(Reason::Create.saying(Wanted::taken_by(&other))));
        }
        // The set may have just been deleted so as to leave its apps behind, and would take this one along.
        if !self.is_current().await.map_err(failed)? {
            return Err(Miss::Overtaken);
        }
        let member = Member::of(&other);
        Err(Miss::Adopted(self.update(&member, &member.patch_to_adopt(&self.set, json!({}))).await?))
    }

    async fn update(&self, member: &Member, patch: &Value) -> Result<Object, Miss> {
        let failed = |error| Reason::Update.saying(format!("the app {} cannot be updated: {error}", member.name()));
        let answer = self.patch_app(member, &member.conditional(patch.clone())).await;
        answer.map_err(|error| Miss::Failed(failed(error)))?.map(rested).ok_or(Miss::Overtaken)
    }

    /// None if the app is no longer the version that the patch names.
    pub(super) async fn patch_app(&self, member: &Member, patch: &Value) -> Result<Option<Object>, Error> {
        let (term, namespace) = (&self.lead.term, self.set.object.namespace());
        match term.world.api.patch(&term.permit, &applications(), namespace, member.name(), patch).await {
            Err(error) if matches!(error.code(), Some(404 | 409)) => Ok(None),
            answer => answer.map(Some),
        }
    }

    /// Whether the set, the settings and the pauses are as we know them.
    pub(super) async fn is_current(&self) -> Result<bool, Error> {
        let (api, set) = (&self.lead.term.world.api, &self.set.object);
        let live = api.get_in(Detail::Metadata, &application_sets(), set.namespace(), set.name()).await?;
        let are_settings_current = Arc::ptr_eq(&self.around, &self.lead.term.surroundings.borrow());
        Ok(are_settings_current && live.is_some_and(|live| live.resource_version() == set.resource_version()))
    }

    /// False if the set has changed meanwhile.
    pub(super) async fn patch_set(&mut self, patch: &Value) -> Result<bool, Error> {
        let (term, set) = (&self.lead.term, &self.set.object);
        let answer = term.world.api.patch(&term.permit, &application_sets(), set.namespace(), set.name(), patch).await;
        self.take_answer(answer)
    }

    /// False if the set has changed meanwhile.
    pub(super) async fn report(&mut self, findings: &Findings) -> Result<bool, Error> {
        let members = self.members();
        let members: Vec<&Member> = members.values().map(AsRef::as_ref).collect();
        let Findings { failures, notes, holds, progress, .. } = findings;
        let report = Report { members: &members, failures, notes, holds, rollout: progress.as_ref() };
        let Some(patch) = status::patch(&self.set, &report, &self.around.sets, Timestamp::now()) else {
            return Ok(true);
        };
        let (term, set, before) = (&self.lead.term, &self.set.object, self.set.error());
        // The subresource is reached as an item below the set. It is counted apart, as its route has the set's name.
        let route = Resource { plural: format!("{}/{}", application_sets().plural, set.name()), ..application_sets() };
        let api = term.world.api.for_reports().counted_in(&Arc::default());
        let answer = api.patch(&term.permit, &route, set.namespace(), "status", &patch).await;
        let is_current = self.take_answer(answer)?;
        if let Some(error) = self.set.error().filter(|error| Some(error) != before.as_ref()) {
            tracing::warn!("{error}");
        }
        Ok(is_current)
    }
}

/// Thousands may be written in one pass.
fn rested(mut app: Object) -> Object {
    app.rest();
    app
}
