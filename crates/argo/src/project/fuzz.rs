//! What holds for any text as a glob, a schedule, a duration, a sync window, sync options and settings.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::civil::date;
use serde_json::json;
use wharf_manifest::{GroupKind, Object};

use super::cron::Schedule;
use super::{Projects, pattern};
use crate::clusters::Cluster;
use crate::options::{ANNOTATION, Options};
use crate::spec::parse_duration;
use crate::{Application, Settings, glob, marks};

pub fn check(bytes: &[u8]) {
    let Ok(text) = str::from_utf8(bytes) else { return };
    let (first, rest) = text.split_once('\n').unwrap_or((text, ""));
    assert!(pattern::matches(&pattern::literal(first), first));
    assert!(!pattern::matches_url(first, rest) || pattern::matches(first, rest));
    glob::matches(first, rest);
    marks::parse_tracking_id(first);
    if let Some(duration) = parse_duration(rest) {
        assert!(parse_duration(&format!("{}", duration.as_secs())).is_some_and(|whole| whole <= duration));
    }

    let object = Object::new(json!({"metadata": {"annotations": {ANNOTATION: first, rest: first}}}));
    let (options, of_app) = (Options::of_object(&object), Options::of_app(&[first.to_owned()]));
    assert!(options.prune.is_some() || !first.split(',').any(|option| option == "Prune=false"));
    assert!(Options::of_operation(&[rest.to_owned()], &of_app).prune.is_some() || of_app.prune.is_none());

    let metadata = json!({"labels": {"app.kubernetes.io/part-of": "argocd"}});
    let settings = Settings::read(Some(&json!({"metadata": metadata, "data": {first: rest}}).into()));
    assert!(settings.excludes(&GroupKind::new("", "Event")));

    let after = date(2026, 3, 28).at(23, 59, 30, 0);
    if let Some(next) = Schedule::parse(first).ok().and_then(|schedule| schedule.next(after)) {
        assert!(next > after && next.second() == 0);
        window(first, rest);
    }
}

fn window(schedule: &str, duration: &str) {
    let window = json!({
        "kind": "deny", "schedule": schedule, "duration": duration, "timeZone": "Europe/Berlin", "applications": ["*"],
    });
    let objects = BTreeMap::from([("team".to_owned(), json!({"spec": {"syncWindows": [window]}}).into())]);
    let Ok(project) = Projects::read(&objects, None).get("team") else { return };
    let app = Application::new(json!({"metadata": {"name": "shop"}, "spec": {}}).into());
    // Some hours before the clocks change.
    let now = Timestamp::constant(1_774_735_200, 0);
    assert!(project.window(&app, &Cluster::own(), false, None, now).changes_at.is_none_or(|change| change > now));
}

#[cfg(test)]
#[path = "../../../../fuzz/replay.rs"]
mod replay;
