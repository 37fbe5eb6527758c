//! Protobuf to JSON.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;
use prost::encoding::{WireType, decode_key, decode_varint};
use serde_json::{Map, Value, json};

use crate::Error;
use crate::schema::{Count, Field, Kind, Message};

const DEEPEST: usize = 32;
/// An empty message takes two bytes on the wire and many more as JSON.
const MOST_FIELDS: usize = 500_000;

#[derive(Clone, Copy)]
enum Raw<'a> {
    Number(u64),
    Bytes(&'a [u8]),
}

struct Budget {
    depth: usize,
    fields: usize,
}

impl Message {
    pub fn decode(&self, bytes: &[u8]) -> Result<Value, Error> {
        self.read(bytes, &mut Budget { depth: DEEPEST, fields: MOST_FIELDS }).map(Value::Object)
    }

    fn read(&self, mut bytes: &[u8], budget: &mut Budget) -> Result<Map<String, Value>, Error> {
        budget.depth = budget.depth.checked_sub(1).ok_or(Error::Malformed)?;
        let mut json = Map::new();
        while let Some((number, raw)) = next(&mut bytes)? {
            budget.fields = budget.fields.checked_sub(1).ok_or(Error::Malformed)?;
            match self.fields.iter().find(|field| field.number == number) {
                Some(field) => enter(field, raw, &mut json, budget)?,
                None if self.passed_over.contains(&number) || is_zero(raw, DEEPEST) => {}
                None => return Err(Error::Unsupported { message: self.name, number }),
            }
        }
        budget.depth += 1;
        Ok(json)
    }
}

fn enter(field: &Field, raw: Raw, json: &mut Map<String, Value>, budget: &mut Budget) -> Result<(), Error> {
    let mut add = |item: Value| {
        if let Value::Array(items) = json.entry(field.name).or_insert(json!([])) {
            items.push(item);
        }
    };
    match (field.kind, field.count, raw) {
        (Kind::Integer, Count::Many, Raw::Bytes(mut packed)) => {
            while !packed.is_empty() {
                budget.fields = budget.fields.checked_sub(1).ok_or(Error::Malformed)?;
                add(decode_varint(&mut packed).map_err(|_| Error::Malformed)?.cast_signed().into());
            }
        }
        (_, Count::Many, _) => add(value(field, raw, budget)?),
        (Kind::Inline(inner), count, Raw::Bytes(bytes)) => {
            // An empty list or map is wrapped in such a message just so that it can be told from none.
            for key in inner.fields.iter().filter(|_| count == Count::Optional) {
                json.insert(key.name.to_owned(), if key.count == Count::Many { json!([]) } else { json!({}) });
            }
            json.extend(inner.read(bytes, budget)?);
        }
        (Kind::Map(entry), _, Raw::Bytes(bytes)) => {
            let mut pair = entry.read(bytes, budget)?;
            let blank = match entry.key("value").map(|value| value.kind) {
                Some(Kind::Bool) => json!(false),
                Some(Kind::Text) => json!(""),
                _ => Value::Null,
            };
            let value = pair.remove("value").unwrap_or(blank);
            let key = pair.get("key").and_then(Value::as_str).unwrap_or_default();
            json.entry(field.name).or_insert(json!({}))[key] = value;
        }
        (_, count, _) => {
            let value = value(field, raw, budget)?;
            let is_blank = value == false || value == 0 || value == "" || value == json!({});
            if !value.is_null() && (count == Count::Optional || !is_blank) {
                json.insert(field.name.to_owned(), value);
            }
        }
    }
    Ok(())
}

fn value(field: &Field, raw: Raw, budget: &mut Budget) -> Result<Value, Error> {
    let mistyped = |expected| Error::Mistyped { field: field.name, expected };
    let text = |bytes| str::from_utf8(bytes).map(Value::from).map_err(|_| mistyped("UTF-8"));
    Ok(match (field.kind, raw) {
        (Kind::Bool, Raw::Number(number)) => (number != 0).into(),
        (Kind::Integer, Raw::Number(number)) => number.cast_signed().into(),
        (Kind::Text, Raw::Bytes(bytes)) => text(bytes)?,
        (Kind::Bytes, Raw::Bytes(bytes)) => STANDARD.encode(bytes).into(),
        (Kind::Message(message), Raw::Bytes(bytes)) => message.read(bytes, budget)?.into(),
        (Kind::Time, Raw::Bytes(bytes)) => match part(bytes, 1)? {
            Some(Raw::Number(seconds)) => {
                Timestamp::from_second(seconds.cast_signed()).map_err(|_| mistyped("a time"))?.to_string().into()
            }
            _ => Value::Null,
        },
        (Kind::Json, Raw::Bytes(bytes)) => match part(bytes, 1)? {
            Some(Raw::Bytes(raw)) if !raw.is_empty() => serde_json::from_slice(raw).map_err(|_| mistyped("JSON"))?,
            _ => Value::Null,
        },
        (Kind::IntOrString, Raw::Bytes(bytes)) => match (part(bytes, 1)?, part(bytes, 2)?, part(bytes, 3)?) {
            (Some(Raw::Number(1)), _, Some(Raw::Bytes(bytes))) => text(bytes)?,
            (_, Some(Raw::Number(number)), _) => number.cast_signed().into(),
            _ => 0.into(),
        },
        _ => return Err(Error::Malformed),
    })
}

fn part(mut bytes: &[u8], wanted: u32) -> Result<Option<Raw<'_>>, Error> {
    while let Some((number, raw)) = next(&mut bytes)? {
        if number == wanted {
            return Ok(Some(raw));
        }
    }
    Ok(None)
}

/// Whether it is what Go sends for a field that nobody has set.
fn is_zero(raw: Raw, depth: usize) -> bool {
    let mut bytes = match raw {
        Raw::Number(number) => return number == 0,
        Raw::Bytes(bytes) => bytes,
    };
    loop {
        match next(&mut bytes) {
            Ok(None) => return true,
            Ok(Some((_, inner))) if depth > 0 && is_zero(inner, depth - 1) => {}
            _ => return false,
        }
    }
}

fn next<'a>(bytes: &mut &'a [u8]) -> Result<Option<(u32, Raw<'a>)>, Error> {
    if bytes.is_empty() {
        return Ok(None);
    }
    let (number, form) = decode_key(bytes).map_err(|_| Error::Malformed)?;
    let mut varint = || decode_varint(bytes).map_err(|_| Error::Malformed);
    let length = match form {
        WireType::Varint => return Ok(Some((number, Raw::Number(varint()?)))),
        WireType::LengthDelimited => usize::try_from(varint()?).map_err(|_| Error::Malformed)?,
        _ => return Err(Error::Malformed),
    };
    Ok(Some((number, Raw::Bytes(bytes.split_off(..length).ok_or(Error::Malformed)?))))
}
