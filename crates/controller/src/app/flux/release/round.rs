//! One round: reads the values and Helm's storage, and takes each step that follows from them.

use std::mem::discriminant;
use std::sync::Arc;

use wharf_argo::ConditionKind;
use wharf_engine::desired::Declaration;
use wharf_engine::desired::Desired;
use wharf_flux::inventory::{Entry, Inventory, id_of, key_of};
use wharf_flux::release::{Action, Course, News, Standing, Step, Values, Wanted, agree};
use wharf_flux::{Artifact, Failure, READY, Truth, condition, generation};
use wharf_manifest::Object;
use wharf_source::release::{Chart, Release, Wait};

use super::Basis;
use super::run::{Job, Setback};
use crate::app::{Actor, Fault};
use crate::flux::artifacts::chart_of;
use crate::flux::release::{Place, Setting, Stored, objects_of, package, render, state_error, values_of};

struct Round<'a> {
    source: &'a Object,
    values: Values,
    wanted: Wanted,
    /// Once an action has needed it.
    chart: Option<Chart>,
    stored: Stored,
    /// Those of the chart's `crds/`, once Helm has stored a revision of it.
    definitions: Option<Vec<Entry>>,
    news: Vec<News>,
}

impl Actor {
    pub(super) async fn release_round(
        &mut self,
        course: &mut Course,
        source: &Object,
        artifact: &Artifact,
    ) -> Result<Standing, Fault> {
        let mut round = match self.prepare(course, source, artifact).await {
            Ok(round) => round,
            Err(failure) => {
                self.current.target = None;
                return Ok(Standing::Hindered(failure));
            }
        };
        if course.aim_at(&round.wanted) {
            self.flux.failures.0 = 0;
        }
        let outcome = self.take_steps(course, &mut round).await;
        // What Ready says becomes an Event anyway.
        let (Ok((_, ready)) | Err((_, ready))) = course.readiness();
        for News { is_good, reason, message } in round.news.iter().filter(|news| news.message != ready) {
            self.flux_event(if *is_good { "Normal" } else { "Warning" }, reason, message);
        }
        let standing = match outcome {
            Ok(standing) => standing,
            Err(Setback::Failure(failure)) => Standing::Hindered(failure),
            Err(Setback::Fault(fault)) => return Err(fault),
        };
        Ok(self.declare_stored(course, &round).await.map_or_else(Standing::Hindered, |()| standing))
    }

    async fn prepare<'a>(
        &mut self,
        course: &Course,
        source: &'a Object,
        artifact: &Artifact,
    ) -> Result<Round<'a>, Failure> {
        let (values, mut archive) = (values_of(&self.world, &self.app, course).await?, None);
        let known = match self.flux.release.chart.take().filter(|known| known.0 == *artifact) {
            Some(known) => known,
            None => {
                let chart = chart_of(&self.term.world, source).await?;
                archive = Some(chart.bytes);
                Box::new((artifact.clone(), chart.name, chart.version))
            }
        };
        let (_, name, version) = &**self.flux.release.chart.insert(known);
        let wanted = Wanted::new((name, version), &source.key(), artifact, &values)?;
        let chart = archive.map(|archive| package(archive, &self.app, course, &wanted, &values));
        let stored = Place::of(course).read(&self.world).await.map_err(state_error)?;
        Ok(Round { source, values, wanted, chart, stored, definitions: None, news: Vec::new() })
    }

    async fn take_steps(&mut self, course: &mut Course, round: &mut Round<'_>) -> Result<Standing, Setback> {
        let mut done: Vec<Action> = Vec::new();
        // The last run may have ended between Helm's wait and the expressions.
        let mut is_unchecked = condition(self.app.real(), READY).is_some_and(|ready| ready.status == Truth::Unknown)
            && !course.spec.health_check_exprs.is_empty()
            && course.options(Action::Upgrade, None).wait != Wait::HooksOnly;
        loop {
            let (before, was_known) = (course.status.clone(), course.known().is_some());
            let step = course.next(round.stored.storage(), &round.wanted);
            if !was_known && course.known().is_some() {
                self.take_over(&round.stored).await.inspect_err(|_| course.status = before)?;
            }
            let action = match step {
                Step::Rest | Step::Run(Action::Test) if is_unchecked && done.is_empty() && !self.is_paused() => {
                    is_unchecked = false;
                    self.declare_stored(course, round).await?;
                    self.check_expressions(course, &mut round.stored, course.timeout_of(Action::Upgrade)).await?.ok();
                    continue;
                }
                Step::Rest => return Ok(Standing::Done),
                Step::Stall(failure) if !failure.is_final => return Err(failure.into()),
                Step::Stall(failure) => return Ok(Standing::Stalled(failure)),
                Step::Compare => {
                    course.compared(self.renders_the_same(course, round).await?);
                    continue;
                }
                Step::Run(_) if self.is_paused() => return Ok(Standing::Paused),
                Step::Run(action) => action,
            };
            // Another attempt waits for the next round.
            let bars = |earlier: &Action| match earlier {
                Action::Install | Action::Upgrade | Action::Rollback(_) | Action::Remove if action.releases() => true,
                _ => discriminant(earlier) == discriminant(&action),
            };
            if done.iter().any(bars) {
                return Ok(Standing::Retrying);
            }
            done.push(action);
            if action.releases() {
                self.fetch_chart(course, round).await?;
            }
            let job = Job { action, chart: round.chart.as_ref(), secrets: &round.values.secrets };
            let (news, definitions) = Box::pin(self.carry_out(course, job, &mut round.stored)).await?;
            round.definitions = definitions.or(round.definitions.take());
            round.news.push(news);
        }
    }

    /// Enters the objects of a release that was found, before the status says that it is ours.
    async fn take_over(&mut self, stored: &Stored) -> Result<(), Setback> {
        let Some(release) = stored.installed() else { return Ok(()) };
        let found = objects_of(&self.world, &self.app, release).await.map_err(state_error)?;
        tracing::info!(objects = found.len(), "taking over a Helm release");
        self.enter_found(&found);
        Ok(self.books.store(&self.term).await?)
    }

    async fn fetch_chart<'a>(&self, course: &Course, round: &'a mut Round<'_>) -> Result<&'a Chart, Failure> {
        let chart = match round.chart.take() {
            Some(chart) => chart,
            None => {
                let archive = chart_of(&self.term.world, round.source).await?.bytes;
                package(archive, &self.app, course, &round.wanted, &round.values)
            }
        };
        Ok(round.chart.insert(chart))
    }

    async fn renders_the_same(&self, course: &Course, round: &mut Round<'_>) -> Result<bool, Failure> {
        let chart = self.fetch_chart(course, round).await?.clone();
        let rendered = render(&self.world, course, &chart, &round.values.secrets, &round.stored).await?;
        let stored = round.stored.installed().map(|release| release.objects()).transpose().map_err(state_error)?;
        Ok(stored.is_some_and(|stored| agree(stored, rendered, &self.app.key())))
    }

    /// Makes the newest revision what the app declares, and what its inventory lists.
    async fn declare_stored(&mut self, course: &mut Course, round: &Round<'_>) -> Result<(), Failure> {
        let release = round.stored.installed().filter(|release| course.owns(release));
        let basis = Some(Box::new(Basis {
            stamp: release.map(|_| round.stored.stamp()),
            is_deployed: release.is_some_and(|release| release.status == "deployed"),
            spec: (generation(self.app.real()), round.values.digest.clone()),
        }));
        if self.flux.release.declared == basis && self.current.target.is_some() {
            return Ok(());
        }
        self.current.target = None;
        let secrets = &round.values.secrets_with(&course.spec, release.map_or(&round.values.tree, |it| &it.config));
        let setting = Setting { world: &self.world, around: &self.around, app: &self.app, course, secrets };
        let mut target = setting.target_of(release).await?;
        if let Some(release) = release.filter(|_| self.world.identity().is_some()) {
            self.keep_to_what_helm_wrote(release, &mut target.declared.declaration).await?;
        }
        let Wanted { config_digest, flux_digest, .. } = &round.wanted;
        if flux_digest != config_digest && course.known().is_some_and(|known| known.config_digest == *flux_digest) {
            target.declared.conditions.push(ConditionKind::NotHonouredWarning.saying(
                "Flux let spec.values win over a targetPath. That stays until the spec next changes: set the value in one place only",
            ));
        }
        let declared = &target.declared.declaration.objects;
        let is_of_crds = |entry: &Entry| {
            let key = key_of(&entry.id).filter(|key| key.is_definition() && !declared.contains_key(key));
            key.is_some_and(|key| self.books.ledger.get(&key).is_none())
        };
        let listed = course.status.inventory.take().map(|inventory| inventory.entries);
        let definitions = round.definitions.clone().or(listed).into_iter().flatten().filter(is_of_crds);
        let entry = |desired: &Arc<Desired>| Entry { id: id_of(&desired.key), v: desired.body.version().to_owned() };
        course.status.inventory =
            release.map(|_| Inventory { entries: declared.values().map(entry).chain(definitions).collect() });
        (self.current.target, self.flux.release.declared) = (Some(Arc::new(target)), basis);
        self.tell_siblings(Vec::new(), true);
        Ok(())
    }

    /// A tenant can write a revision's Secret, so its manifest alone gives no say over an object.
    async fn keep_to_what_helm_wrote(
        &mut self,
        release: &Release,
        declaration: &mut Declaration,
    ) -> Result<(), Failure> {
        let ledger = &mut self.books.ledger;
        if declaration.objects.keys().all(|key| ledger.get(key).is_some()) {
            return Ok(());
        }
        for (key, uid) in objects_of(&self.world, &self.app, release).await.map_err(state_error)? {
            if ledger.get(&key).is_none() {
                ledger.adopt(&key, &uid);
            }
        }
        declaration.objects.retain(|key, _| ledger.get(key).is_some());
        Ok(())
    }
}
