//! What this release would refuse, and what it would accept and treat differently.

use wharf_manifest::ObjectKey;

use super::{Check, Finding, Setup};
use crate::admission::{Rules, check_spec, not_honoured};
use crate::application::Application;
use crate::options::{Options, is_protection};

use crate::source::Origins;

const LEAVE: &str =
    "Change that, or leave these apps to Argo CD: run `wharf serve --alongside`, and take over the others";
pub const REVIEW: &str = "Check that you can do without, or correct the setting. None of this stops a takeover";

pub fn of_installation(setup: &Setup) -> Vec<Finding> {
    let settings = &setup.settings;
    let faults = settings.faults.iter().map(|fault| {
        Check::Unsupported.finds(setup.settings_key(), fault, "Correct or remove that. Until then every app is refused")
    });
    let mut notes = settings.warnings.clone();
    notes.extend(setup.rules.iter().flat_map(Rules::warnings));
    let notes = notes.into_iter().map(|note| Check::WorksDifferently.finds(setup.settings_key(), note, REVIEW));
    faults.chain(notes).collect()
}

pub fn of_app(app: &Application, setup: &Setup) -> Vec<Finding> {
    // The settings' faults are told once, and must not hide the app's own.
    let mut settings = setup.settings.clone();
    settings.faults.clear();
    let admitted = setup.rules.as_ref().map_or_else(|| check_spec(app), |rules| rules.admit(app, &settings).map(drop));
    let renderable = check_spec(app).map_or(Ok(()), |()| Origins::check(app, &settings));
    let refusals: Vec<String> =
        [admitted, renderable].into_iter().filter_map(|check| Some(check.err()?.message)).collect();

    let mut notes: Vec<(ObjectKey, String)> =
        not_honoured(app).into_iter().map(|note| (app.object.key(), note)).collect();
    let of_objects = setup.objects_of(app).into_iter().map(|live| (live.key(), Options::of_object(live)));
    for (key, options) in of_objects.chain([(app.object.key(), app.options())]) {
        notes.extend(option_notes(options).into_iter().map(|note| (key.clone(), note)));
    }
    let refusals = refusals.into_iter().map(|reason| Check::Unsupported.finds(app.object.key(), reason, LEAVE));
    let notes = notes.into_iter().map(|(key, note)| Check::WorksDifferently.finds(key, note, REVIEW));
    refusals.chain(notes).map(|finding| finding.within(app)).collect()
}

/// A misspelt protection has a graver finding of its own.
fn option_notes(options: Options) -> Vec<String> {
    let (protections, others): (Vec<String>, Vec<String>) =
        options.respelt.into_iter().partition(|option| is_protection(option));
    let awakened =
        others.into_iter().map(|option| format!("Argo CD passes over {option} as spelt, and Wharfinger honours it"));
    awakened.chain(options.notes.into_iter().filter(|_| protections.is_empty())).collect()
}
