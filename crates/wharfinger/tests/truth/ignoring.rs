//! Ignore rules hold in the sync as in the diff, and end fights.

use anyhow::{Context, Result};
use serde_json::{Value, json};
use wharf_testbed::objects::{config_map, merged};
use wharf_testbed::{App, until};

use crate::support::{Case, IGNORED_EVERYWHERE, TRUSTED_EVERYWHERE, annotated, conditions, containers, web};

const VALUE: &str = "/spec/template/spec/containers/0/env/1/value";

/// Under `rule`, what `manager` writes at `pointer` is no drift, and survives a real change.
fn is_left_alone(name: &str, rule: Option<Value>, manager: &str, pointer: &str) -> Result<()> {
    let rules: Vec<_> =
        rule.into_iter().map(|rule| merged(rule, json!({"group": "apps", "kind": "Deployment"}))).collect();
    let case = Case::new(name, json!({"ignoreDifferences": rules}))?;
    let declared = |image: &str| {
        let env = json!([{"name": "A", "value": "git"}, {"name": "B", "value": "git"}]);
        let annotations = IGNORED_EVERYWHERE.map(|key| (key, "git")).into_iter().collect();
        annotated(web(name, json!({"image": image, "env": env})), annotations)
    };
    case.deploy(&[&declared("one")])?;
    case.edit(manager, &declared("one"), json!([{"op": "replace", "path": pointer, "value": "theirs"}]))?;
    assert_eq!(case.hard_refresh()?["status"]["sync"]["status"], "Synced");

    let neighbour = "/spec/template/spec/containers/0/env/0/value";
    case.edit("kubectl-edit", &declared("one"), json!([{"op": "replace", "path": neighbour, "value": "drift"}]))?;
    case.deploy(&[&declared("two")])?;
    let live = case.live(&declared("two"))?;
    assert_eq!([live.pointer(pointer), live.pointer(neighbour)], [Some(&json!("theirs")), Some(&json!("git"))]);
    assert_eq!(containers(&live)[0]["image"], "two");
    Ok(())
}

#[test]
fn by_pointer() -> Result<()> {
    is_left_alone("by-pointer", Some(json!({"jsonPointers": [VALUE]})), "operator", VALUE)
}

#[test]
fn by_a_plain_jq_path() -> Result<()> {
    let rule = json!({"jqPathExpressions": [".spec.template.spec.containers[].env[1].value"]});
    is_left_alone("by-jq", Some(rule), "operator", VALUE)
}

#[test]
fn by_a_jq_select() -> Result<()> {
    let rule = json!({"jqPathExpressions": [r#".spec.template.spec.containers[].env[] | select(.name == "B")"#]});
    is_left_alone("by-select", Some(rule), "operator", VALUE)
}

#[test]
fn by_field_manager() -> Result<()> {
    is_left_alone("by-manager", Some(json!({"managedFieldsManagers": ["operator"]})), "operator", VALUE)
}

#[test]
fn by_the_settings_for_all_kinds() -> Result<()> {
    for key in IGNORED_EVERYWHERE {
        is_left_alone(key, None, "operator", &format!("/metadata/annotations/{key}"))?;
    }
    is_left_alone(TRUSTED_EVERYWHERE, None, TRUSTED_EVERYWHERE, VALUE)
}

/// Undoes each heal at `pointer` until the app says so, and then takes its advice.
fn fight(name: &str, declared: &Value, pointer: &str) -> Result<()> {
    let case = Case::new(name, App::automated()["spec"].take())?;
    case.commit(&[declared])?;
    case.app.refresh()?;
    case.app.synced()?;
    let is_theirs = || anyhow::Ok(case.live(declared)?.pointer(pointer) == Some(&json!("theirs")));
    let undo = || case.edit("stubborn", declared, json!([{"op": "replace", "path": pointer, "value": "theirs"}]));
    let mark = case.controller.audit_mark()?;
    let warning = until("the fight is reported", || {
        if !is_theirs()? {
            undo()?;
        }
        Ok(Some(case.conditions("FightWarning")?).filter(|warning| !warning.is_empty()))
    })?;
    assert!(warning.contains("The field manager stubborn keeps changing"), "{warning}");
    // The pauses grow so fast that the minute which this may take has no room for more.
    let heals = case.writes_since(mark)?;
    assert!(heals.len() <= 5, "{heals:?}");

    let rule: Value = serde_json::from_str(warning.split_once("ignoreDifferences: ").context("no rule is offered")?.1)?;
    case.client.patch(case.app.address(), json!({"spec": {"ignoreDifferences": [rule]}}))?;
    case.app.until("the warning goes", |app| conditions(app, "FightWarning").is_empty())?;
    undo()?;
    case.at_rest()?;
    assert!(is_theirs()?);
    Ok(())
}

#[test]
fn the_offered_pointer_ends_a_fight() -> Result<()> {
    fight("fight-map", &config_map("fight-map", "settings", json!({"a.conf": "git"})), "/data/a.conf")
}

#[test]
fn the_offered_jq_path_ends_a_fight_in_a_list() -> Result<()> {
    fight("fight-list", &web("fight-list", json!({})), "/spec/template/spec/containers/0/image")
}
