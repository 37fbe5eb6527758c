//! No input panics, and whatever comes out keeps the reader's promises.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use wharf_manifest::yaml::{is_other_data, parse, read_objects};

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\n", "kind: List\nitems:\n", "metadata:", "labels: ", "v: ", "<<: ",
    "\n", "\n  ", "\r", "\t", " ", "---", "\n---\n", "...", "- ", "-", "? ", "?", ": ", ":", ",", "[", "]", "{", "}",
    "\"", "'", "\\", "\\'", "\\u", "#", "|", ">+", "&a ", "*a", "!", "!!binary ", "!!float ", "%TAG ", "%YAML 1.1",
    "0", "0x", "0b", "9223372036854775808", "_", ".", "e", "a", "é", "\u{85}", "\u{2028}", "\u{feff}", "{\"a\":1}",
];

fn check(bytes: &[u8]) -> Result<(), TestCaseError> {
    let (objects, errors) = read_objects(bytes);
    for found in &objects {
        prop_assert!(!found.object.kind().is_empty() && !found.object.api_version().is_empty());
    }
    let mut lines = objects.iter().map(|found| found.line).chain(errors.iter().map(|error| error.line));
    prop_assert!(lines.all(|line| (1..=bytes.len() + 2).contains(&line)));
    prop_assert!(objects.is_empty() || !is_other_data(bytes));
    Ok(())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 20_000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn pieces_of_yaml(pieces in prop::collection::vec(select(PIECES), 0..24)) {
        let text = pieces.concat();
        check(text.as_bytes())?;
        if let Ok(value) = parse(&text) {
            prop_assert!(serde_json::from_str::<serde_json::Value>(&value.to_string()).is_ok());
        }
    }

    #[test]
    fn raw_bytes(mark in select(vec![&b""[..], b"\xff\xfe", b"\xfe\xff"]), bytes in prop::collection::vec(any::<u8>(), 0..24)) {
        check(&[mark, &bytes].concat())?;
    }
}
