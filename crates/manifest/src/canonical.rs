//! JSON in the bytes that Go's encoder gives: sorted, compact, and with `<`, `>` and `&` escaped.

use std::collections::BTreeMap;
use std::fmt::Write;

use serde_json::Value;

pub fn to_canonical_json(value: &Value) -> String {
    let mut out = String::with_capacity(128);
    write_value(value, &mut out);
    out
}

fn write_value(value: &Value, out: &mut String) {
    match value {
        Value::String(text) => write_text(text, out),
        Value::Array(items) => {
            out.push('[');
            for (index, item) in items.iter().enumerate() {
                out.push_str(if index == 0 { "" } else { "," });
                write_value(item, out);
            }
            out.push(']');
        }
        Value::Object(map) => {
            // Any crate in the build can turn on serde_json's `preserve_order`, so the map's order is not relied on.
            if map.keys().is_sorted() {
                write_fields(map, out);
            } else {
                write_fields(BTreeMap::from_iter(map), out);
            }
        }
        Value::Number(number) => out.push_str(&match number.as_f64().filter(|_| number.is_f64()) {
            Some(float) if float.abs() >= 1e21 => format!("{float:e}").replace('e', "e+"),
            Some(float) if float != 0.0 && float.abs() < 1e-6 => format!("{float:e}"),
            Some(float) => float.to_string(),
            None => number.to_string(),
        }),
        Value::Null | Value::Bool(_) => out.push_str(&value.to_string()),
    }
}

fn write_fields<'a>(fields: impl IntoIterator<Item = (&'a String, &'a Value)>, out: &mut String) {
    out.push('{');
    for (index, (name, field)) in fields.into_iter().enumerate() {
        out.push_str(if index == 0 { "" } else { "," });
        write_text(name, out);
        out.push(':');
        write_value(field, out);
    }
    out.push('}');
}

fn write_text(text: &str, out: &mut String) {
    let is_plain = |byte: &u8| matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\' | b'<' | b'>' | b'&');
    let (plain, rest) = text.split_at(text.bytes().take_while(is_plain).count());
    out.push('"');
    out.push_str(plain);
    for character in rest.chars() {
        match character {
            '"' => out.push_str("\\\""),
            '\\' => out.push_str("\\\\"),
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            '\u{8}' => out.push_str("\\b"),
            '\u{c}' => out.push_str("\\f"),
            '\0'..='\u{1f}' | '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => {
                write!(out, "\\u{:04x}", u32::from(character)).ok();
            }
            _ => out.push(character),
        }
    }
    out.push('"');
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn it_writes_what_go_writes() {
        let value = json!({"b": [1000.0, 1.5, 1e21, 1e-7, -3, null, true], "a": "<a href=\"x\">&\n\u{1}é\u{2028}"});
        let expected =
            r#"{"a":"\u003ca href=\"x\"\u003e\u0026\n\u0001é\u2028","b":[1000,1.5,1e+21,1e-7,-3,null,true]}"#;
        assert_eq!(to_canonical_json(&value), expected);
    }
}
