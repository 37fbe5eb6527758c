//! JSON in one block of memory, about the size of its text.
//!
//! Unlike JSON text it holds any value exactly, however deep, and its strings can be borrowed where they lie. It is
//! never stored or sent. Each value is a tag and a number: a scalar's bits, a string's length or a count of members.
//! Both are ASCII, so the whole is a `str` and nothing has to be validated again.

use std::sync::Arc;

use serde_json::{Number, Value};

const NULL: u8 = b'n';
const BOOL: u8 = b'b';
const UNSIGNED: u8 = b'u';
const SIGNED: u8 = b'i';
const FLOAT: u8 = b'f';
const TEXT: u8 = b's';
const LIST: u8 = b'[';
const MAP: u8 = b'{';

/// A number is written six bits to a byte, the lowest first. This bit says that another byte follows.
const MORE: u8 = 1 << 6;

/// Only [`Packed::of`] makes one, so reading it cannot fail.
#[derive(Clone, PartialEq)]
pub(crate) struct Packed(Arc<str>);

impl Packed {
    pub fn of(value: &Value) -> Self {
        let mut out = String::with_capacity(1024);
        write(value, &mut out);
        Self(out.into())
    }

    pub fn unpack(&self) -> Value {
        self.reader().value()
    }

    /// The string under a path of field names.
    pub fn text(&self, path: &[&str]) -> Option<&str> {
        let mut reader = self.reader();
        path.iter().try_for_each(|field| reader.enter(field))?;
        (reader.byte() == TEXT).then(|| reader.text())
    }

    fn reader(&self) -> Reader<'_> {
        Reader { packed: &self.0, at: 0 }
    }
}

fn write(value: &Value, out: &mut String) {
    let mut head = |tag: u8, number: u64| {
        out.push(tag.into());
        write_number(number, out);
    };
    match value {
        Value::Null => head(NULL, 0),
        Value::Bool(flag) => head(BOOL, u64::from(*flag)),
        Value::Number(number) => match (number.as_u64(), number.as_i64()) {
            (Some(unsigned), _) => head(UNSIGNED, unsigned),
            (None, Some(signed)) => head(SIGNED, signed.cast_unsigned()),
            (None, None) => head(FLOAT, number.as_f64().unwrap_or_default().to_bits()),
        },
        Value::String(text) => {
            head(TEXT, text.len() as u64);
            out.push_str(text);
        }
        Value::Array(items) => {
            head(LIST, items.len() as u64);
            items.iter().for_each(|item| write(item, out));
        }
        Value::Object(map) => {
            head(MAP, map.len() as u64);
            for (name, field) in map {
                write_number(name.len() as u64, out);
                out.push_str(name);
                write(field, out);
            }
        }
    }
}

fn write_number(mut number: u64, out: &mut String) {
    while number >= u64::from(MORE) {
        out.push(((number as u8 % MORE) | MORE).into());
        number >>= 6;
    }
    out.push((number as u8).into());
}

struct Reader<'a> {
    packed: &'a str,
    at: usize,
}

impl<'a> Reader<'a> {
    fn byte(&mut self) -> u8 {
        self.at += 1;
        self.packed.as_bytes()[self.at - 1]
    }

    fn number(&mut self) -> u64 {
        let (mut number, mut shift) = (0, 0);
        loop {
            let byte = self.byte();
            number |= u64::from(byte % MORE) << shift;
            if byte < MORE {
                return number;
            }
            shift += 6;
        }
    }

    fn text(&mut self) -> &'a str {
        let length = self.number() as usize;
        self.at += length;
        &self.packed[self.at - length..self.at]
    }

    fn value(&mut self) -> Value {
        match self.byte() {
            TEXT => self.text().into(),
            LIST => Value::Array((0..self.number()).map(|_| self.value()).collect()),
            MAP => {
                let mut map = serde_json::Map::new();
                for _ in 0..self.number() {
                    map.insert(self.text().to_owned(), self.value());
                }
                Value::Object(map)
            }
            scalar => match (scalar, self.number()) {
                (BOOL, flag) => Value::Bool(flag != 0),
                (UNSIGNED, unsigned) => unsigned.into(),
                (SIGNED, signed) => signed.cast_signed().into(),
                (FLOAT, bits) => Number::from_f64(f64::from_bits(bits)).into(),
                _ => Value::Null,
            },
        }
    }

    fn skip(&mut self) {
        match (self.byte(), self.number()) {
            (TEXT, length) => self.at += length as usize,
            (LIST, count) => (0..count).for_each(|_| self.skip()),
            (MAP, count) => (0..count).for_each(|_| {
                self.text();
                self.skip();
            }),
            _ => {}
        }
    }

    /// Moves from a map to the value of one of its fields.
    fn enter(&mut self, field: &str) -> Option<()> {
        let count = (self.byte() == MAP).then(|| self.number())?;
        for _ in 0..count {
            if self.text() == field {
                return Some(());
            }
            self.skip();
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    const NAME: &str = "[abé]?";

    fn any_value() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![
            Just(Value::Null),
            any::<bool>().prop_map(Value::from),
            any::<u64>().prop_map(Value::from),
            any::<i64>().prop_map(Value::from),
            any::<f64>().prop_map(Value::from),
            "(?s).{0,80}".prop_map(Value::from),
        ];
        leaf.prop_recursive(4, 40, 5, |inner| {
            let fields = prop::collection::vec((NAME, inner.clone()), 0..5).prop_map(Value::from_iter);
            prop_oneof![1 => prop::collection::vec(inner, 0..5).prop_map(Value::from), 3 => fields]
        })
    }

    proptest! {
        #[test]
        fn what_is_packed_reads_the_same(value in any_value(), path in prop::collection::vec(NAME, 0..3)) {
            let (packed, path) = (Packed::of(&value), Vec::from_iter(path.iter().map(String::as_str)));
            prop_assert_eq!(packed.text(&path), path.iter().fold(&value, |value, field| &value[*field]).as_str());
            prop_assert_eq!(packed.unpack(), value);
        }
    }

    #[test]
    fn extremes_come_back_exactly() {
        let deep = (0..500).fold(json!("end"), |inner, _| Value::Array(vec![inner]));
        let numbers = json!([0, 63, 64, u64::MAX, i64::MIN, -1, 1.0, -0.0, 5e-324, f64::MAX]);
        let value = json!({"deep": deep, "long": "é".repeat(100_000), "numbers": numbers, "z": "last"});
        let packed = Packed::of(&value);
        assert_eq!((packed.unpack().to_string(), packed.text(&["z"])), (value.to_string(), Some("last")));
    }
}
