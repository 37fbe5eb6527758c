//! Runs expressions through a real child: this very program, when it is called as `cel-tests`.
#![allow(clippy::unwrap_used)]

use std::process::ExitCode;

use serde_json::{Value, json};
use wharf_script::{Cel, Error, Fault, answer_cel_request};

fn main() -> ExitCode {
    if std::env::args().nth(1).as_deref() == Some("cel-tests") {
        return answer_cel_request();
    }
    the_usual_expressions_are_answered();
    a_failure_costs_its_case_and_quotes_no_value();
    each_of_many_cases_sees_only_its_own_object();
    an_endless_expression_is_stopped_and_named();
    println!("test cel ... ok");
    ExitCode::SUCCESS
}

fn test(cases: &[(&str, &Value)]) -> Result<Vec<Result<bool, String>>, Error> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(Cel::new(std::env::current_exe().unwrap()).test(cases))
}

fn object() -> Value {
    json!({
        "metadata": {"generation": 2, "labels": {"app/version": "v1"}},
        "spec": {"password": "hunter2", "ratio": 0.5, "zones": ["a", "b"], "nothing": null},
        "status": {"observedGeneration": 2, "conditions": [
            {"type": "Synced", "status": "False"},
            {"type": "Ready", "status": "True", "observedGeneration": 2},
        ]},
    })
}

fn the_usual_expressions_are_answered() {
    let object = object();
    for (expression, expected) in [
        ("status.conditions.filter(e, e.type == 'Synced').all(e, e.status == 'True')", false),
        ("status.conditions.filter(e, e.type == 'Absent').all(e, e.status == 'True')", true),
        ("status.conditions.exists(e, e.observedGeneration == metadata.generation && e.type == 'Ready')", true),
        ("status.conditions.exists_one(e, e.status in ['True']) && size(spec.zones.map(z, z + z)) == 2", true),
        ("has(status.phase) && status.phase == 'Ready'", false),
        ("status.phase == 'Ready' || metadata.generation - 1 > spec.ratio", true),
        ("status.?phase.orValue('none') == 'none' && spec.nothing == null", true),
        ("metadata.labels['app/version'].upperAscii().matches('^V[0-9]$') && spec.zones.join('') == 'ab'", true),
        ("sets.contains(spec.zones, ['b']) && sets.intersects([1], [2, 1]) && !sets.equivalent([1], [1, 2])", true),
        ("string(base64.decode('YQ==')) == spec.zones[0] // a comment\n", true),
    ] {
        assert_eq!(test(&[(expression, &object)]).unwrap(), [Ok(expected)], "{expression}");
    }
    let ready = "dep.metadata.labels['app/version'] == self.metadata.labels['app/version'] &&\n\
        dep.metadata.generation == dep.status.observedGeneration\n";
    assert_eq!(test(&[(ready, &json!({"dep": object, "self": object}))]).unwrap(), [Ok(true)]);
}

fn a_failure_costs_its_case_and_quotes_no_value() {
    let (object, deep) = (object(), "(".repeat(5000));
    for (expression, cause) in [
        ("status.conditions.", "does not compile"),
        ("", "does not compile"),
        (&deep, "does not compile"),
        ("status.phase == 'Ready'", "no such key: phase"),
        ("data.key == 'a'", "no such field or function: data"),
        ("spec.password", "neither true nor false"),
        ("status[spec.password] == 1", "no such key"),
        ("int(spec.password) == 1", "fails"),
        ("spec.password + 1 > spec", "fails"),
        ("'a'.matches(spec.password + '(')", "fails"),
        ("spec.zones[7] == 'a'", "out of range"),
    ] {
        let outcomes = test(&[(expression, &object), ("true", &object)]).unwrap();
        let error = outcomes[0].as_ref().unwrap_err();
        assert!(
            error.starts_with("the CEL expression") && error.contains(cause) && !error.contains("hunter"),
            "{error}"
        );
        assert_eq!(outcomes[1], Ok(true));
    }
}

fn each_of_many_cases_sees_only_its_own_object() {
    let objects: Vec<_> = (0..300).map(|n| if n % 3 == 2 { json!({}) } else { json!({"n": n % 3}) }).collect();
    let cases: Vec<_> = objects.iter().flat_map(|object| [("n == 0", object), ("n == 1", object)]).collect();
    let outcomes: Vec<_> = test(&cases).unwrap().into_iter().map(Result::ok).collect();
    assert_eq!(outcomes, [Some(true), Some(false), Some(false), Some(true), None, None].repeat(100));
    assert_eq!(test(&[]).unwrap(), []);
}

fn an_endless_expression_is_stopped_and_named() {
    let (object, endless) = (json!({"a": vec![0; 1000]}), "a.all(b, a.all(c, a.all(d, a.all(e, true))))");
    let error = test(&[("true", &object), (endless, &object)]).unwrap_err();
    assert_eq!((error.expression.as_str(), error.fault), (endless, Fault::Exhausted));
}
