//! From a set's generators to its apps.

mod clusters;
mod combine;
mod forge;
mod git;
mod list;
mod selection;

use std::collections::BTreeSet;

use serde::de::DeserializeOwned;
use serde_json::Value;
use wharf_argo::spec::Fields;
use wharf_manifest::{Object, drop_nulls};

pub use self::clusters::Cluster;
pub use self::selection::Selection;
use crate::params::{Filler, Params, flatten};
use crate::question::{Answer, Answers, Question};
use crate::selector::Selector;
use crate::set::ApplicationSet;
use crate::settings::Settings;
use crate::status::{Failure, Reason};
use crate::template::Template;

/// Of apps, and of the results of any one generator. A matrix multiplies.
const MOST_RESULTS: usize = 20_000;
const MOST_NOTES: usize = 10;

pub enum Generation {
    /// It is to be tried again with the answers to these.
    Needs(BTreeSet<Question>),
    Apps {
        apps: Vec<Object>,
        /// What was rendered to no effect.
        notes: Vec<String>,
    },
}

/// Why a generator gives nothing.
enum Halt {
    Unanswered,
    Failed(String),
}

type Results = Result<Vec<Params>, Halt>;

impl From<String> for Halt {
    fn from(message: String) -> Self {
        Self::Failed(message)
    }
}

impl Halt {
    fn within(self, place: impl std::fmt::Display) -> Self {
        match self {
            Self::Failed(message) => Self::Failed(format!("{place}: {message}")),
            Self::Unanswered => self,
        }
    }
}

struct Run<'a> {
    set: &'a ApplicationSet,
    settings: &'a Settings,
    filler: &'a Filler,
    answers: &'a Answers,
    needs: BTreeSet<Question>,
}

pub fn generate(set: &ApplicationSet, settings: &Settings, answers: &Answers) -> Result<Generation, Failure> {
    let spec = &set.spec;
    let filler = Filler::new(spec.go_template, &spec.go_template_options).map_err(|it| Reason::Template.saying(it))?;
    let generators = spec.generators.as_ref().ok_or_else(|| Reason::Generator.saying("spec.generators is missing"))?;
    let mut run = Run { set, settings, filler: &filler, answers, needs: BTreeSet::new() };
    let mut count = 0;
    let batches = all(generators.iter().enumerate().map(|(at, generator)| {
        let batches = run.each_kind(generator, None, 0).map_err(|halt| halt.within(format!("generators[{at}]")))?;
        count += batches.iter().map(|(_, results)| results.len()).sum::<usize>();
        check_count(count).map(|()| batches)
    }));
    let batches = match batches {
        Ok(batches) => batches,
        Err(Halt::Unanswered) => return Ok(Generation::Needs(run.needs)),
        Err(Halt::Failed(message)) => return Err(Reason::Generator.saying(message)),
    };
    let (mut apps, mut idle) = (Vec::new(), BTreeSet::new());
    for (body, results) in batches.into_iter().flatten() {
        let template = Template::new(set, &body["template"], &filler);
        for params in results {
            apps.push(template.app(&params, &mut idle).map_err(|fault| Reason::Template.saying(fault))?);
        }
    }
    let notes = idle.iter().take(MOST_NOTES).map(|field| format!("{field} in templatePatch has no effect")).collect();
    Ok(Generation::Apps { apps, notes })
}

impl<'a> Run<'a> {
    /// The results of each kind of generator that one item names. `outer` are those of a matrix's first generator.
    fn each_kind<'g>(
        &mut self,
        generator: &'g Fields,
        outer: Option<&Params>,
        depth: usize,
    ) -> Result<Vec<(&'g Value, Vec<Params>)>, Halt> {
        let selector: Selector = match generator.get("selector").filter(|it| !it.is_null()) {
            Some(selector) => fields(selector).map_err(|fault| format!("selector: {fault}"))?,
            None => Selector::default(),
        };
        selector.check()?;
        let kinds = generator.iter().filter(|(kind, body)| *kind != "selector" && !body.is_null());
        let batches = all(kinds.map(|(kind, body)| {
            let filled = outer.map(|outer| combine::fill(self.filler, body, outer)).transpose();
            let filled = filled.map_err(|fault| format!("{kind}{fault}"))?;
            let results = self.results(kind, filled.as_ref().unwrap_or(body), depth);
            let mut results = results.map_err(|halt| halt.within(kind))?;
            check_count(results.len())?;
            if !selector.is_empty() {
                results.retain(|params| {
                    let flat = flatten(params);
                    selector.matches(|key| flat.get(key)?.as_str())
                });
            }
            Ok((body, results))
        }))?;
        if batches.is_empty() {
            return Err("it names no generator: write an empty one as in `clusters: {}`".to_owned().into());
        }
        Ok(batches)
    }

    fn results(&mut self, kind: &str, body: &Value, depth: usize) -> Results {
        let refusal = match kind {
            "list" => return Ok(list::results(body, self.filler.is_go)?),
            "clusters" => return self.clusters(body),
            "git" => return self.git(body),
            "pullRequest" | "scmProvider" => return self.forge(kind == "pullRequest", body),
            "matrix" | "merge" if depth > 1 => "matrix and merge can be nested only once",
            "matrix" => return self.matrix(body, depth),
            "merge" => return self.merge(body, depth),
            "plugin" | "clusterDecisionResource" => "this release does not support this generator",
            _ => "there is no such generator: use list, clusters, git, matrix, merge, pullRequest or scmProvider",
        };
        Err(refusal.to_owned().into())
    }

    fn ask(&mut self, question: Question) -> Result<&'a Answer, Halt> {
        self.answers.get(&question).ok_or_else(|| {
            self.needs.insert(question);
            Halt::Unanswered
        })
    }
}

/// Goes on past what is unanswered, so that all questions are asked together.
fn all<T>(outcomes: impl Iterator<Item = Result<T, Halt>>) -> Result<Vec<T>, Halt> {
    let (mut values, mut is_whole) = (Vec::new(), true);
    for outcome in outcomes {
        match outcome {
            Ok(value) => values.push(value),
            Err(Halt::Unanswered) => is_whole = false,
            Err(failed) => return Err(failed),
        }
    }
    if is_whole { Ok(values) } else { Err(Halt::Unanswered) }
}

fn check_count(count: usize) -> Result<(), Halt> {
    if count > MOST_RESULTS {
        return Err(format!("there are more than {MOST_RESULTS} results: split the set").into());
    }
    Ok(())
}

fn mismatch() -> Halt {
    Halt::Failed("the answer does not fit the question".to_owned())
}

/// A generator's own fields, which are all but its template.
fn fields<T: DeserializeOwned>(body: &Value) -> Result<T, String> {
    let own = body.as_object().ok_or("it must be a map")?.iter();
    let own = own.filter(|(name, value)| *name != "template" && !value.is_null());
    let mut own: Fields = own.map(|(name, value)| (name.clone(), value.clone())).collect();
    let settings = own.iter_mut().filter(|(name, _)| !matches!(name.as_str(), "elements" | "generators"));
    settings.for_each(|(_, value)| drop_nulls(value));
    crate::read(&own.into())
}

fn interval(seconds: i64) -> std::time::Duration {
    // Beyond a year, adding it to a time could overflow.
    std::time::Duration::from_secs(seconds.clamp(0, 365 * 24 * 3600).unsigned_abs())
}
