//! Bodies and live objects that a plain server-side apply cannot handle.

use anyhow::Result;
use serde_json::{Value, json};
use wharf_testbed::objects::{config_map, merged};

use crate::support::{Case, containers, service, web};

#[test]
fn a_port_edited_by_hand_is_put_back() -> Result<()> {
    let case = Case::new("edited-port", json!({}))?;
    let front = service(case.ns(), "front", json!({"ports": [{"name": "http", "port": 80}]}));
    case.deploy(&[&front])?;
    let steps = json!([
        {"op": "replace", "path": "/spec/ports/0/port", "value": 81},
        {"op": "add", "path": "/spec/ports/-", "value": {"name": "debug", "port": 9000}},
    ]);
    case.edit("kubectl-edit", &front, steps)?;
    case.deploy(&[&front])?;
    let ports = case.live(&front)?["spec"]["ports"].take();
    let mut ports: Vec<_> = ports.as_array().into_iter().flatten().filter_map(|port| port["port"].as_u64()).collect();
    ports.sort_unstable();
    assert_eq!(ports, [80, 9000]);
    Ok(())
}

#[test]
fn a_repeated_env_key_is_created_changed_and_removed() -> Result<()> {
    let case = Case::new("repeated-env", json!({}))?;
    let histories: [&[(&str, &str)]; 6] = [
        &[("A", "1"), ("B", "1"), ("A", "2")],
        &[("A", "1"), ("B", "1"), ("A", "3")],
        &[("A", "1"), ("A", "3")],
        &[("A", "1")],
        &[("C", "1"), ("A", "1"), ("C", "2")],
        &[("A", "1")],
    ];
    for pairs in histories {
        let env: Value = pairs.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
        let declared = web(case.ns(), json!({"env": env}));
        case.deploy(&[&declared])?;
        assert_eq!(containers(&case.live(&declared)?)[0]["env"], env);
    }
    Ok(())
}

#[test]
fn a_hand_made_alternative_gives_way_to_the_declared_one() -> Result<()> {
    let case = Case::new("alternatives", json!({}))?;
    let env = json!([{"name": "A", "valueFrom": {"configMapKeyRef": {"name": "settings", "key": "a"}}}]);
    let declared = web(case.ns(), json!({"env": env}));
    case.deploy(&[&declared])?;
    let by_hand = json!([{"name": "A", "value": "debug"}, {"name": "THEIRS", "value": "1"}]);
    let step = json!({"op": "replace", "path": "/spec/template/spec/containers/0/env", "value": by_hand});
    case.edit("kubectl-edit", &declared, json!([step]))?;
    case.deploy(&[&declared])?;
    assert_eq!(containers(&case.live(&declared)?)[0]["env"], json!([env[0], by_hand[1]]));
    Ok(())
}

#[test]
fn an_unknown_field_is_refused_by_name() -> Result<()> {
    let case = Case::new("unknown-strict", json!({}))?;
    let (right, wrong) = (web(case.ns(), json!({})), web(case.ns(), json!({"imagePolicy": "Always"})));
    assert!(case.refused(&[&wrong])?.contains("imagePolicy"));
    case.deploy(&[&right])?;
    assert!(case.refused(&[&wrong])?.contains("imagePolicy"));
    Ok(())
}

#[test]
fn an_unknown_field_is_passed_over_without_validation() -> Result<()> {
    let case = Case::with_options("unknown-lax", &["Validate=false"])?;
    let plain = web(case.ns(), json!({"imagePolicy": "Always"}));
    case.deploy(&[&merged(plain.clone(), json!({"spec": {"minReadySeconds": 5}}))])?;
    assert_eq!(case.live(&plain)?["spec"]["minReadySeconds"], 5);
    case.deploy(&[&web(case.ns(), json!({"imagePolicy": "Always", "image": "example.com/app:2"}))])?;
    let live = case.live(&plain)?;
    assert_eq!(containers(&live)[0]["image"], "example.com/app:2");
    assert_eq!(live["spec"]["minReadySeconds"], Value::Null);
    Ok(())
}

#[test]
fn odd_text_arrives_as_it_is() -> Result<()> {
    let case = Case::new("odd-text", json!({}))?;
    for text in ["a\u{85}b\u{7f}c 🚢", "\u{feff}\u{2028} \u{9f}\0\u{fffd}\u{ffff} 👩‍🔧\r\n"] {
        let declared = config_map(case.ns(), "odd", json!({"text": text}));
        let escape = |unit: u16| format!("\\u{unit:04x}");
        let escaped: String = text.encode_utf16().map(escape).collect();
        let file = config_map(case.ns(), "odd", json!({"text": "TEXT"})).to_string().replace("TEXT", &escaped);
        case.app.repo().commit([("odd.json", file)])?;
        case.deploy(&[])?;
        assert_eq!(case.live(&declared)?["data"], declared["data"]);
    }
    Ok(())
}
