use jiff::{Timestamp, ToSpan};

use super::*;
use crate::Application;
use crate::project::cron::Schedule;

fn app() -> Application {
    let spec = json!({"destination": {"name": "prod", "namespace": "shop"}});
    Application::new(json!({"metadata": {"name": "web"}, "spec": spec}).into())
}

fn window(kind: &str, schedule: &str, duration: &str, more: Value) -> Value {
    let mut window = json!({"kind": kind, "schedule": schedule, "duration": duration, "applications": ["*"]});
    window.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
    window
}

fn at(time: &str) -> Timestamp {
    format!("2026-{time}Z").parse().unwrap()
}

fn gate(windows: &[Value], manual: bool, time: &str) -> Gate {
    project(json!({"syncWindows": windows})).window(&app(), &prod(), manual, None, at(time))
}

#[test]
fn a_denial_wins_and_closed_allowances_block() {
    let windows = [window("allow", "0 9 * * mon-fri", "8h", json!({})), window("deny", "0 12 * * *", "1h", json!({}))];
    for (time, is_blocked, changes_at) in [
        ("03-06T08:59", true, "03-06T09:00"),
        ("03-06T09:00", false, "03-06T12:00"),
        ("03-06T12:30", true, "03-06T13:00"),
        ("03-06T17:00", true, "03-09T09:00"),
    ] {
        let gate = gate(&windows, false, time);
        assert_eq!((gate.blocked.is_some(), gate.changes_at), (is_blocked, Some(at(changes_at))), "{time}");
    }
    assert_eq!(gate(&[], false, "03-06T12:00"), Gate::default());
}

#[test]
fn a_manual_sync_passes_only_if_every_obstacle_lets_it() {
    for (kind, schedule) in [("deny", "* * * * *"), ("allow", "0 0 1 1 *")] {
        let [lenient, strict] = [true, false].map(|manual| window(kind, schedule, "1h", json!({"manualSync": manual})));
        let blocks = |windows: &[Value], manual| gate(windows, manual, "03-06T12:00").blocked.is_some();
        let both = [lenient, strict];
        assert!(!blocks(&both[..1], true) && blocks(&both[..1], false) && blocks(&both, true), "{kind}");
    }
}

#[test]
fn an_overrun_needs_a_start_that_was_allowed() {
    let blocks = |overrun: bool, started| {
        let project =
            project(json!({"syncWindows": [window("deny", "0 12 * * *", "1h", json!({"syncOverrun": overrun}))]}));
        project.window(&app(), &prod(), false, Some(at(started)), at("03-06T12:30")).blocked.is_some()
    };
    assert!(!blocks(true, "03-06T11:59") && blocks(true, "03-06T12:01") && blocks(false, "03-06T11:59"));
}

#[test]
fn lists_are_joined_by_or_unless_told_otherwise() {
    for (lists, expected) in [
        (json!({"applications": []}), false),
        (json!({"applications": [], "andOperator": true}), false),
        (json!({"applications": ["db"], "namespaces": ["sh*"]}), true),
        (json!({"applications": ["db"], "namespaces": ["sh*"], "andOperator": true}), false),
        (json!({"clusters": ["prod"], "andOperator": true}), true),
        (json!({"applications": [], "clusters": ["https://prod.*"]}), true),
    ] {
        let gate = gate(&[window("deny", "* * * * *", "1h", lists.clone())], false, "03-06T12:00");
        assert_eq!(gate.blocked.is_some(), expected, "{lists}");
    }
}

#[test]
fn windows_follow_the_clock_of_their_zone() {
    let night = [window("deny", "0 22 * * *", "8h", json!({"timeZone": "Europe/Berlin"}))];
    assert_eq!(gate(&night, false, "03-28T12:00").changes_at, Some(at("03-28T21:00")));
    assert_eq!(gate(&night, false, "03-28T21:00").changes_at, Some(at("03-29T04:00")));
    assert_eq!(gate(&night, false, "10-24T20:00").changes_at, Some(at("10-25T05:00")));
    let prefixed = [window("deny", "CRON_TZ=Asia/Kolkata 0 9 * * *", "1h", json!({}))];
    assert_eq!(gate(&prefixed, false, "03-06T00:00").changes_at, Some(at("03-06T03:30")));
}

#[test]
fn the_answer_holds_until_it_is_said_to_change() {
    let zone = json!({"timeZone": "America/New_York"});
    let windows = [window("deny", "30 1,2 * * *", "20m", zone.clone()), window("allow", "0 */3 * * *", "170m", zone)];
    let project = project(json!({"syncWindows": windows}));
    for start in ["03-08T00:00", "11-01T00:00"] {
        let mut earlier = project.window(&app(), &prod(), false, None, at(start));
        for time in at(start).series(5.minutes()).take(200) {
            let gate = project.window(&app(), &prod(), false, None, time);
            assert_eq!(gate.blocked.is_some() != earlier.blocked.is_some(), earlier.changes_at == Some(time), "{time}");
            earlier = gate;
        }
    }
}

#[test]
fn a_window_that_cannot_be_read_blocks_its_own_apps() {
    for (field, value) in [
        ("kind", "Deny"),
        ("schedule", "@daily"),
        ("schedule", "0 0 30 2 *"),
        ("schedule", "0 24 * * *"),
        ("duration", "8"),
        ("duration", "-1h"),
        ("duration", "99999999999h"),
        ("timeZone", "Europe/Atlantis"),
    ] {
        let mut broken = window("allow", "* * * * *", "1h", json!({field: value, "manualSync": true}));
        assert!(gate(&[broken.clone()], true, "03-06T12:00").blocked.unwrap().contains(value), "{value}");
        broken["applications"] = json!(["db"]);
        assert_eq!(gate(&[broken], true, "03-06T12:00"), Gate::default());
    }
}

#[test]
fn cron_has_steps_names_and_either_day() {
    for (text, expected) in [
        ("5/20 * * * ?", "2026-03-06T12:25"),
        ("0 0 13 * MON", "2026-03-09T00:00"),
        ("0 0 * jun-aug 0", "2026-06-07T00:00"),
        ("0 0 */10 * mon", "2026-03-09T00:00"),
        ("0 0 29 2 *", "2028-02-29T00:00"),
    ] {
        assert_eq!(
            Schedule::parse(text).unwrap().next("2026-03-06T12:05".parse().unwrap()),
            expected.parse().ok(),
            "{text}"
        );
    }
    for text in ["* * * *", "*/0 * * * *", "5-1 * * * *", "* * 0 * *", "* * * * 7", ", * * * *"] {
        assert!(Schedule::parse(text).is_err(), "{text}");
    }
}
