//! What holds for any bytes, as YAML, as JSON and as a set of field paths.

use serde_json::Value;

use crate::{FieldSet, to_canonical_json, yaml};

pub fn check(bytes: &[u8]) {
    let (objects, errors) = yaml::read_objects(bytes);
    assert!(errors.iter().all(|error| (1..=bytes.len() + 2).contains(&error.line)));
    assert!(objects.is_empty() || !yaml::is_other_data(bytes));
    let written: Vec<String> = objects.iter().map(|found| yaml::write(found.object.json())).collect();
    let (again, errors) = yaml::read_objects(written.join("---\n").as_bytes());
    assert_eq!(errors, []);
    assert!(again.iter().map(|found| &found.object).eq(objects.iter().map(|found| &found.object)), "{written:?}");

    let Ok(text) = str::from_utf8(bytes) else { return };
    let Ok(value) = yaml::parse(text) else { return };
    let utf16: Vec<u8> = [0xfeff].into_iter().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    assert_eq!(yaml::decode(&utf16).and_then(|text| yaml::parse(&text)).as_ref(), Ok(&value));
    if !text.contains('\r') {
        assert_eq!(yaml::parse(&text.replace('\n', "\r\n")).as_ref(), Ok(&value));
    }
    assert_eq!(yaml::parse(&yaml::write(&value)).as_ref(), Ok(&value));
    assert!(serde_json::from_str::<Value>(&to_canonical_json(&value)).is_ok());

    let fields = FieldSet::from_json(&value).to_json();
    assert_eq!(FieldSet::from_json(&fields).to_json(), fields);
    for path in FieldSet::of(&value, &FieldSet::default()).leaves() {
        assert!(path.get(&value).is_some(), "{path}");
    }
}

#[cfg(test)]
#[path = "../../../fuzz/replay.rs"]
mod replay;
