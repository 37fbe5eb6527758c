//! A HelmRelease: what it asks for, what Helm's storage holds, and the next thing to do about the difference.

mod actions;
mod chart;
mod course;
mod declare;
mod digest;
mod drift;
mod orders;
mod outcome;
mod remedy;
mod set;
mod snapshot;
mod spec;
mod status;
#[cfg(test)]
mod tests;
mod unknown;
mod values;

pub use actions::*;
pub use chart::{Wanted, check_source, helm_chart, is_chart_current, source_key};
pub use course::{Action, Course, Step, Storage};
pub use declare::{Context, agree, declare, hooks_of, placed, was_made_for};
pub use drift::Ignores;
pub use outcome::{Ending, News, Standing};
pub use snapshot::{Snapshot, TestRun};
pub use spec::*;
pub use status::Status;
pub use values::Values;

/// The field manager of a release's objects.
pub const MANAGER: &str = "helm-controller";

/// Why the object would be refused, and what in it has no effect.
pub fn review(object: &wharf_manifest::Object) -> (Option<String>, Vec<String>) {
    let course = Course::new(object, Status::default());
    match course.and_then(|course| source_key(object, &course.spec).map(|_| course)) {
        Ok(course) => (None, course.spec.not_honoured()),
        Err(failure) => (Some(failure.message), Vec::new()),
    }
}
