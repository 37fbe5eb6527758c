//! The series of Flux's controllers, for the objects that this replica runs.

use std::fmt::Result;

use wharf_flux::{READY, Truth, condition, is_suspended};
use wharf_manifest::ObjectKey;

use super::page::Page;
use crate::app::Term;

const TRUTHS: [(Truth, &str); 3] = [(Truth::True, "True"), (Truth::False, "False"), (Truth::Unknown, "Unknown")];

pub fn write(page: &mut Page, term: Option<&Term>) -> Result {
    let Some(term) = term else { return Ok(()) };
    let read = |(key, timer)| {
        let object = term.flux.get(&key)?;
        Some((key, condition(&object, READY).unwrap_or_default().status, is_suspended(&object), timer))
    };
    let all: Vec<_> = term.meters.timers().into_iter().filter_map(read).collect();
    let conditions = all.iter().flat_map(|(key, ready, ..)| {
        TRUTHS.map(|(truth, word)| ((identity(key), [("type", READY), ("status", word)]), u64::from(truth == *ready)))
    });
    page.gauges("gotk_reconcile_condition", "1 for the status that the object's Ready condition has.", conditions)?;
    let suspensions = all.iter().map(|(key, _, is_suspended, _)| (identity(key), u64::from(*is_suspended)));
    page.gauges("gotk_suspend_status", "Whether the object is suspended.", suspensions)?;
    let timers = all.iter().map(|(key, .., timer)| (identity(key), &**timer));
    page.histograms("gotk_reconcile_duration_seconds", "The time that a pass over the object takes.", timers)
}

fn identity(key: &ObjectKey) -> [(&str, &str); 3] {
    [("kind", &key.kind), ("name", &key.name), ("namespace", &key.namespace)]
}
