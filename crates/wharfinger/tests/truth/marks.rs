//! Bookkeeping writes no object.

use anyhow::Result;
use serde_json::{Value, json};
use wharf_testbed::objects::{config_map, merged};
use wharf_testbed::{App, until};

use crate::support::{Case, install, shared, web};

fn marks(live: &Value) -> [&Value; 2] {
    [&live["metadata"]["labels"], &live["metadata"]["annotations"]["argocd.argoproj.io/tracking-id"]]
}

#[test]
fn changing_how_objects_are_tracked_writes_none() -> Result<()> {
    // The settings hold for all of a controller's apps.
    let mut controller = install(&shared()?.plane, "argocd-tracking")?;
    controller.configure(json!({"application.resourceTrackingMethod": "label"}))?;
    controller.start()?;
    let case = Case::under(&controller, "tracking", json!({}))?;
    let first = web(case.ns(), json!({}));
    case.deploy(&[&first])?;
    let before = case.live(&first)?;
    assert_eq!(before["metadata"]["labels"], json!({"app.kubernetes.io/instance": "tracking"}));

    let mut count = 0;
    for (method, key) in
        [("label", "example.com/app"), ("annotation+label", "example.com/other"), ("annotation", "unused")]
    {
        controller
            .configure(json!({"application.resourceTrackingMethod": method, "application.instanceLabelKey": key}))?;
        let labels = if method == "annotation" { Value::Null } else { json!({key: "tracking"}) };
        until("a new object is marked the new way", || {
            count += 1;
            let new = config_map(case.ns(), &format!("new-{count}"), json!({}));
            let writes = case.deploy(&[&first, &new])?;
            assert!(writes.iter().all(|write| write.contains("configmaps/new-")), "{method}: {writes:?}");
            Ok(case.live(&new)?["metadata"]["labels"] == labels)
        })?;
    }
    case.deploy(&[&merged(first.clone(), json!({"spec": {"replicas": 2}}))])?;
    assert_eq!(marks(&case.live(&first)?), marks(&before));
    Ok(())
}

#[test]
fn renaming_an_app_writes_no_object() -> Result<()> {
    let mut case = Case::new("old-name", json!({}))?;
    let declared = web(case.ns(), json!({}));
    case.deploy(&[&declared])?;
    let (before, mark) = (case.live(&declared)?, case.controller.audit_mark()?);
    case.client.delete(case.app.address())?;
    let overrides = merged(App::automated(), json!({"spec": {"destination": {"namespace": case.ns()}}}));
    case.app = App::create(case.controller, "new-name", case.app.repo(), overrides)?;
    case.at_rest()?;
    assert_eq!(case.writes_since(mark)?, [""; 0]);

    case.deploy(&[&merged(declared.clone(), json!({"spec": {"replicas": 2}}))])?;
    let after = case.live(&declared)?;
    assert_eq!((marks(&after), &after["spec"]["replicas"]), (marks(&before), &json!(2)));
    Ok(())
}
