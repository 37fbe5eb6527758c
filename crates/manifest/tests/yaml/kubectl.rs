//! The tables hold the answers of kubectl 1.34 to `kubectl label --local -f FILE -o json z=z`.
//!
//! A row is the input as a JSON string, a tab, and either `error` or a list with the field `v` of each object.

use serde_json::{Value, json};
use wharf_manifest::yaml::{parse, read_objects};

const HEAD: &str = "apiVersion: x.example.com/v1\nkind: X\nmetadata: {name: a}\n";

fn check(table: &str, file: impl Fn(String) -> String) {
    assert!(table.lines().count() > 30);
    for row in table.lines() {
        let (input, expected) = row.split_once('\t').unwrap();
        let (objects, errors) = read_objects(file(serde_json::from_str(input).unwrap()).as_bytes());
        let found: Value = objects.iter().map(|found| found.object.at(&["v"]).clone()).collect();
        if expected == "error" {
            assert!(!errors.is_empty(), "{input} gave {found}");
        } else {
            // Through text, so that both sides' floats pass the same parser.
            let [found, expected] = [&found.to_string(), expected].map(|it| serde_json::from_str::<Value>(it).unwrap());
            assert_eq!((found, errors), (expected, Vec::new()), "{input}");
        }
    }
}

#[test]
fn values_mean_what_they_mean_to_kubectl() {
    check(include_str!("values.tsv"), |value| format!("{HEAD}v: {value}\n"));
}

#[test]
fn files_are_split_as_kubectl_splits_them() {
    check(include_str!("files.tsv"), |file| file);
}

#[test]
fn utf16_and_byte_order_marks_change_nothing() {
    let plain = format!("---\n{HEAD}v: |\n  é😀\n---\n{HEAD}");
    let windows = format!("\u{feff}{}", plain.replace('\n', "\r\n"));
    let utf16 = |unit: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(unit).collect::<Vec<_>>();
    let expected = read_objects(plain.as_bytes());
    assert_eq!(expected.0.iter().map(|found| found.line).collect::<Vec<_>>(), [2, 8]);
    for bytes in [windows.clone().into_bytes(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
        assert_eq!(read_objects(&bytes), expected);
    }
}

#[test]
fn items_have_their_own_lines_and_may_take_the_type_of_their_list() {
    let list = r#"{"apiVersion": "v1", "kind": "PodList", "items": [
        {"metadata": {"name": "a"}},
        {"metadata": {"generateName": "b-"}}]}"#;
    let (objects, errors) = read_objects(format!("\n{list}\n{list}").as_bytes());
    let found: Vec<_> = objects.iter().map(|it| (it.object.api_version(), it.object.kind(), it.line)).collect();
    assert_eq!((found, errors), ([3, 4, 6, 7].map(|line| ("v1", "Pod", line)).to_vec(), Vec::new()));
}

#[test]
fn a_setting_is_one_document_of_any_shape() {
    assert_eq!(parse(""), Ok(Value::Null));
    assert_eq!(parse("# nothing\n"), Ok(Value::Null));
    assert_eq!(parse("---\n- on\n- 010\n---\n"), Ok(json!([true, 8])));
    assert_eq!(parse("a: |\n  text"), Ok(json!({"a": "text"})));
    assert_eq!(parse("a: 1\n---\nb: 2").unwrap_err().line, 3);
}
