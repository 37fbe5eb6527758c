//! JSON to protobuf. What does not fit its field is left out, so that one odd object cannot fail a whole list.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;
use prost::encoding::{WireType, encode_key, encode_varint};
use serde_json::Value;

use crate::schema::{Count, Field, Kind, Message};

impl Message {
    pub fn encode(&self, json: &Value) -> Vec<u8> {
        let mut out = Vec::new();
        for field in self.fields {
            match (field.kind, &json[field.name]) {
                (Kind::Inline(inner), _) if inner.keys().iter().any(|key| !json[key.name].is_null()) => {
                    bytes(field.number, &inner.encode(json), &mut out);
                }
                (_, Value::Array(items)) if field.count == Count::Many => {
                    for item in items {
                        one(field, item, &mut out);
                    }
                }
                (_, value) if field.count != Count::Many => one(field, value, &mut out),
                _ => {}
            }
        }
        out
    }
}

fn one(field: &Field, value: &Value, out: &mut Vec<u8>) {
    let mut inner = Vec::new();
    match (field.kind, value) {
        (_, Value::Null) => return,
        (Kind::Bool, Value::Bool(flag)) => return integer(field.number, i64::from(*flag), out),
        (Kind::Integer, _) => return value.as_i64().map_or((), |number| integer(field.number, number, out)),
        (Kind::Text, Value::String(text)) => return bytes(field.number, text.as_bytes(), out),
        (Kind::Bytes, Value::String(text)) => inner = STANDARD.decode(text).unwrap_or_default(),
        (Kind::Message(message), Value::Object(_)) => inner = message.encode(value),
        (Kind::Json, _) => bytes(1, value.to_string().as_bytes(), &mut inner),
        (Kind::Time, Value::String(text)) => {
            let Ok(time) = text.parse::<Timestamp>() else { return };
            integer(1, time.as_second(), &mut inner);
        }
        (Kind::IntOrString, Value::Number(number)) => integer(2, number.as_i64().unwrap_or_default(), &mut inner),
        (Kind::IntOrString, Value::String(text)) => {
            integer(1, 1, &mut inner);
            bytes(3, text.as_bytes(), &mut inner);
        }
        (Kind::Map(Message { fields: [_, of_value], .. }), Value::Object(entries)) => {
            for (key, value) in entries {
                inner.clear();
                bytes(1, key.as_bytes(), &mut inner);
                one(of_value, value, &mut inner);
                bytes(field.number, &inner, out);
            }
            return;
        }
        _ => return,
    }
    bytes(field.number, &inner, out);
}

fn integer(number: u32, value: i64, out: &mut Vec<u8>) {
    encode_key(number, WireType::Varint, out);
    encode_varint(value.cast_unsigned(), out);
}

fn bytes(number: u32, value: &[u8], out: &mut Vec<u8>) {
    encode_key(number, WireType::LengthDelimited, out);
    encode_varint(value.len() as u64, out);
    out.extend_from_slice(value);
}
