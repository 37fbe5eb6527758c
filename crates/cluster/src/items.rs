//! Cuts a list into its items as its bytes arrive, so that no more than one item is ever held.

use memchr::memchr2;
use wharf_manifest::Object;

use crate::error::Error;

/// It follows only strings and brackets. Whether the pieces are JSON is for their parser to say.
#[derive(Default)]
pub struct Splitter {
    /// The list without its items.
    envelope: Vec<u8>,
    item: Vec<u8>,
    depth: usize,
    in_items: bool,
    in_string: bool,
    /// The last byte was a backslash in a string.
    is_escaped: bool,
}

/// The depth at which the items of a list stand.
const ITEMS: usize = 2;

impl Splitter {
    pub fn feed(&mut self, bytes: &[u8], mut each: impl FnMut(&[u8]) -> Result<(), Error>) -> Result<(), Error> {
        // The bytes before `kept` are in one of the buffers.
        let (mut at, mut kept) = (0, 0);
        while let Some(&byte) = bytes.get(at) {
            if self.in_string {
                at += self.skip_text(&bytes[at..]);
                continue;
            }
            at += 1;
            match byte {
                b'{' if self.in_items && self.depth == ITEMS => (self.depth, kept) = (ITEMS + 1, at - 1),
                b']' if self.in_items && self.depth == ITEMS => {
                    (self.depth, self.in_items, kept) = (ITEMS - 1, false, at - 1)
                }
                _ if self.in_items && self.depth == ITEMS && !b", \t\r\n".contains(&byte) => return Err(no_list()),
                b'"' => self.in_string = true,
                b'[' if self.depth == ITEMS - 1 => {
                    self.envelope.extend_from_slice(&bytes[kept..at]);
                    (self.depth, self.in_items, kept) = (ITEMS, opens_items(&self.envelope), at);
                }
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' => {
                    self.depth = self.depth.checked_sub(1).ok_or_else(no_list)?;
                    if self.in_items && self.depth == ITEMS {
                        self.item.extend_from_slice(&bytes[kept..at]);
                        each(&self.item)?;
                        self.item.clear();
                    }
                }
                _ => {}
            }
        }
        match (self.in_items, self.depth) {
            (true, ITEMS) => {}
            (true, _) => self.item.extend_from_slice(&bytes[kept..]),
            (false, _) => self.envelope.extend_from_slice(&bytes[kept..]),
        }
        Ok(())
    }

    /// The list without its items. One that was cut short is an error.
    pub fn finish(self) -> Result<Object, Error> {
        let list = Object::new(serde_json::from_slice(&self.envelope).map_err(|_| no_list())?);
        let is_list = match list.at(&["items"]).as_array() {
            Some(unsplit) => unsplit.is_empty(),
            None => list.at(&["items"]).is_null() && list.kind().ends_with("List"),
        };
        if is_list { Ok(list) } else { Err(no_list()) }
    }

    /// Passes over some of a string, and says how many bytes.
    fn skip_text(&mut self, bytes: &[u8]) -> usize {
        if std::mem::take(&mut self.is_escaped) {
            return 1;
        }
        let Some(at) = memchr2(b'"', b'\\', bytes) else { return bytes.len() };
        self.is_escaped = bytes[at] == b'\\';
        self.in_string = self.is_escaped;
        at + 1
    }
}

fn opens_items(envelope: &[u8]) -> bool {
    let name = envelope.strip_suffix(b"[").and_then(|rest| rest.trim_ascii_end().strip_suffix(b":"));
    let before = name.and_then(|name| name.trim_ascii_end().strip_suffix(b"\"items\""));
    matches!(before.map(<[u8]>::trim_ascii_end), Some([.., b'{' | b',']))
}

fn no_list() -> Error {
    Error::Unreachable("its answer is not a list".to_owned())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    fn split(bytes: &[u8], piece: usize) -> Result<(Vec<Value>, Value), Error> {
        let (mut splitter, mut items) = (Splitter::default(), Vec::new());
        for piece in bytes.chunks(piece) {
            splitter
                .feed(piece, |item| serde_json::from_slice(item).map(|it| items.push(it)).map_err(|_| no_list()))?;
        }
        Ok((items, splitter.finish()?.into_json()))
    }

    fn any_object() -> impl Strategy<Value = Value> {
        let text = || r#"(items|[\]\[{}",:\\ é\n]){0,4}"#;
        let map = move |values| prop::collection::btree_map(text(), values, 0..3).prop_map(|map| json!(map));
        let values = text().prop_map(Value::from).prop_recursive(3, 12, 3, move |inner| {
            prop_oneof![prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from), map(inner)]
        });
        map(values.boxed())
    }

    proptest! {
        #[test]
        fn items_come_out_as_they_went_in(items in prop::collection::vec(any_object(), 0..4), other in any_object(), piece in 1..40_usize) {
            let list = |items: &[Value]| json!({"a\"items": [other], "items": items, "metadata": other, "z": [1]});
            for text in [list(&items).to_string(), format!("{:#}", list(&items))] {
                prop_assert_eq!(split(text.as_bytes(), piece), Ok((items.clone(), list(&[]))));
                prop_assert!((0..text.len()).all(|end| split(&text.as_bytes()[..end], piece).is_err()));
            }
        }

        #[test]
        fn no_input_causes_a_panic(text in r#"(\{"items":\[|[\]\[{}",:\\a]){0,20}"#, piece in 1..9_usize) {
            split(text.as_bytes(), piece).ok();
        }
    }

    #[test]
    fn what_is_no_list_is_never_taken_for_an_empty_one() {
        for text in ["{}", "[]", r#"{"kind":"Status"}"#, r#"{"items":[null]}"#, r#"{"\u0069tems":[{}]}"#, "<html>"] {
            assert!(split(text.as_bytes(), 5).is_err(), "{text}");
        }
        assert!(split(br#"{"kind":"PodList","items":null}"#, 5).is_ok());
    }

    #[test]
    fn only_one_item_is_held() {
        let (mut splitter, mut count) = (Splitter::default(), 0);
        let text = json!({"items": vec![json!({"data": "x".repeat(10_000)}); 100]}).to_string();
        for piece in text.as_bytes().chunks(4096) {
            let each = |_: &[u8]| {
                count += 1;
                Ok(())
            };
            splitter.feed(piece, each).unwrap();
        }
        assert!(count == 100 && splitter.item.capacity() + splitter.envelope.capacity() < 25_000);
    }
}
