//! A HelmRelease's pass: let Helm bring the release up to date, look after its objects, and report.

mod answers;
mod chart;
mod definitions;
mod deletes;
mod round;
mod run;
mod uninstall;
mod upkeep;

use std::time::Instant;

use wharf_flux::release::{Course, Standing, Status, check_source};
use wharf_flux::{Artifact, Failure, Report};
use wharf_manifest::{Object, ObjectKey};

use crate::app::{Actor, Fault};

#[derive(Default)]
pub struct State {
    /// What Helm has done, until the object's status says so.
    unreported: Option<Box<Status>>,
    tried: Option<Box<Tried>>,
    /// The chart's name and version in that artifact, so that a release at rest need not fetch it.
    chart: Option<Box<(Artifact, String, String)>>,
    /// The round in which the HelmChart was last applied, and the version that it then had.
    applied: (u64, String),
    declared: Option<Box<Basis>>,
    /// Those that have been reported to have drifted.
    drifted: Vec<ObjectKey>,
    /// The round in which the uninstall last failed.
    failed_in: Option<u64>,
}

/// What the target was made from.
#[derive(PartialEq)]
struct Basis {
    /// Of the revision, if there is one.
    stamp: Option<String>,
    is_deployed: bool,
    /// The generation, and the digest of the values.
    spec: (i64, String),
}

/// The last round. It stands until the next, or until the chart or a pause changes.
struct Tried {
    of: (u64, Artifact, bool),
    standing: Standing,
}

impl State {
    /// Whether the release is not as its spec asks. The plan cannot tell, being about what Helm has stored.
    pub(in crate::app::flux) fn is_behind(&self) -> bool {
        self.tried.as_ref().is_some_and(|tried| tried.standing != Standing::Done)
    }
}

impl Actor {
    pub(super) async fn run_release(&mut self) -> Result<(), Fault> {
        let mut course = match self.course() {
            Ok(course) => course,
            Err(failure) => return self.refuse(&failure).await,
        };
        let outcome = self.follow_course(&mut course).await;
        self.flux.release.unreported = outcome.is_err().then(|| Box::new(course.status));
        outcome
    }

    fn course(&self) -> Result<Box<Course>, Failure> {
        let (object, unreported) = (self.app.real(), self.flux.release.unreported.as_deref());
        Course::new(object, unreported.cloned().unwrap_or_else(|| Status::of(object))).map(Box::new)
    }

    async fn follow_course(&mut self, course: &mut Course) -> Result<(), Fault> {
        let standing = match self.chart_source(course).await {
            Ok((source, artifact)) => self.standing(course, &source, artifact).await?,
            Err(failure) => {
                self.retry_after(&failure);
                self.cluster_retry.set(false, Instant::now());
                let standing = Standing::Hindered(failure);
                return self.report_flux(None, Vec::new(), |report| course.conclude(report, &standing)).await;
            }
        };
        let (plan, conditions) = Box::pin(self.keep_up(course)).await?;
        self.has_looked = true;
        self.books.settle(&self.term).await?;
        self.report_flux(plan.as_ref(), conditions, |report: &mut Report| course.conclude(report, &standing)).await
    }

    async fn chart_source(&mut self, course: &mut Course) -> Result<(Object, Artifact), Failure> {
        let namespace = self.app.object.namespace().to_owned();
        self.follow(course.spec.values_from.iter().map(|reference| reference.key(&namespace)));
        let key = self.tend_helm_chart(course).await?;
        self.check_dependencies(None).await?;
        let source = self.flux_source(&key).await?;
        let artifact = check_source(&key, &source)?;
        Ok((source, artifact))
    }

    async fn standing(&mut self, course: &mut Course, source: &Object, artifact: Artifact) -> Result<Standing, Fault> {
        let (of, catalog) = ((self.flux.round, artifact, self.is_paused()), self.world.discovery.catalog());
        let is_outdated = self.current.target.take_if(|target| !target.suits(&catalog)).is_some();
        if let Some(tried) = self.flux.release.tried.as_ref().filter(|tried| tried.of == of && !is_outdated) {
            return Ok(tried.standing.clone());
        }
        self.flux.release.tried = None;
        let standing = Box::pin(self.release_round(course, source, &of.1)).await?;
        match (&standing, course.retry_interval()) {
            (Standing::Done, _) => self.flux.failures.0 = 0,
            (Standing::Retrying, Some(interval)) => self.flux.next_round = Some(Instant::now() + interval),
            (Standing::Retrying, None) => self.retry_after(&Failure::new("", "")),
            (Standing::Hindered(failure), _) => self.retry_after(failure),
            (Standing::Paused | Standing::Stalled(_), _) => {}
        }
        self.flux.release.tried = Some(Box::new(Tried { of, standing: standing.clone() }));
        Ok(standing)
    }
}
