//! What a scalar means: go-yaml's reading of YAML 1.1, followed by Go's round trip through JSON.

use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use serde_json::{Number, Value};

/// A scalar as go-yaml holds it. Keys and values become JSON by different rules, so the Go type still matters.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Scalar {
    Null,
    Bool(bool),
    Int(i64),
    /// Too large for `Int`.
    Unsigned(u64),
    Float(f64),
    Text(String),
}

impl Scalar {
    /// Reads text that has neither quotes nor a tag.
    pub fn plain(text: &str) -> Self {
        match text {
            "" | "~" | "null" | "Null" | "NULL" => Self::Null,
            "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Self::Bool(true),
            "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Self::Bool(false),
            ".nan" | ".NaN" | ".NAN" => Self::Float(f64::NAN),
            ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Self::Float(f64::INFINITY),
            "-.inf" | "-.Inf" | "-.INF" => Self::Float(f64::NEG_INFINITY),
            _ => number(text).unwrap_or_else(|| Self::Text(text.to_owned())),
        }
    }

    /// Reads text under the tag `!!name`. A tag that go-yaml does not know leaves it text.
    pub fn tagged(name: &str, text: &str) -> Result<Self, String> {
        match (name, Self::plain(text)) {
            ("binary", _) => binary(text).ok_or_else(|| "a !!binary value must be base64".to_owned()),
            ("null", fits @ Self::Null)
            | ("bool", fits @ Self::Bool(_))
            | ("int", fits @ (Self::Int(_) | Self::Unsigned(_)))
            | ("float", fits @ Self::Float(_)) => Ok(fits),
            ("float", Self::Int(whole)) => Ok(Self::Float(whole as f64)),
            ("null" | "bool" | "int" | "float", _) => Err(format!("the value does not fit !!{name}; remove the tag")),
            _ => Ok(Self::Text(text.to_owned())),
        }
    }

    pub fn is_finite(&self) -> bool {
        !matches!(self, Self::Float(float) if !float.is_finite())
    }

    pub fn to_json(&self) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Bool(value) => Value::Bool(*value),
            Self::Int(value) => Value::from(*value),
            Self::Unsigned(value) => float_to_json(*value as f64),
            Self::Float(value) => float_to_json(*value),
            Self::Text(text) => Value::from(text.as_str()),
        }
    }

    /// The JSON key that it becomes, if it can be one.
    pub fn to_key(&self) -> Option<String> {
        match self {
            Self::Null | Self::Unsigned(_) => None,
            Self::Bool(value) => Some(value.to_string()),
            Self::Int(value) => Some(value.to_string()),
            Self::Float(value) => Some(float_to_key(*value as f32)),
            Self::Text(text) => Some(text.clone()),
        }
    }
}

fn number(text: &str) -> Option<Scalar> {
    match text.as_bytes().first()? {
        // After a leading point Go's own rule holds, which allows an underscore only between digits.
        b'.' => {
            let is_digit = |c: char| c.is_ascii_digit();
            let fits = |(at, _): (usize, _)| text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit);
            text.match_indices('_').all(fits).then(|| float(&text.replace('_', "")))?
        }
        b'0'..=b'9' | b'+' | b'-' => {
            let digits = text.replace('_', "");
            integer(&digits).or_else(|| float(&digits))
        }
        _ => None,
    }
}

fn integer(text: &str) -> Option<Scalar> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    if digits.starts_with(['+', '-']) {
        // go-yaml tries binary numbers a second time, and then takes a sign after the prefix.
        return i64::from_str_radix(text.strip_prefix("0b")?, 2).ok().map(Scalar::Int);
    }
    let size = u64::from_str_radix(digits, radix).ok()?;
    let value = if text.starts_with('-') { -i128::from(size) } else { i128::from(size) };
    i64::try_from(value).ok().map(Scalar::Int).or((unsigned == text).then_some(Scalar::Unsigned(size)))
}

/// Rust's grammar is go-yaml's plus the words for infinity and NaN, which stay text, as an overflow does.
fn float(text: &str) -> Option<Scalar> {
    text.parse().ok().filter(|value: &f64| value.is_finite()).map(Scalar::Float)
}

/// Go writes a whole float with no point, and Kubernetes reads that back as an integer if it fits.
fn float_to_json(value: f64) -> Value {
    match value.to_string().parse::<i64>() {
        Ok(whole) => Value::from(whole),
        Err(_) => Number::from_f64(value).map_or(Value::Null, Value::Number),
    }
}

/// Go's `%g` at single precision.
fn float_to_key(value: f32) -> String {
    let scientific = format!("{value:e}");
    match scientific.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?))) {
        Some((_, -4..=5)) => value.to_string(),
        Some((digits, power)) => format!("{digits}e{power:+03}"),
        None if value.is_nan() => ".nan".to_owned(),
        None if value < 0.0 => "-.inf".to_owned(),
        None => ".inf".to_owned(),
    }
}

/// The bytes end up in a JSON string, where Go replaces each one that is not UTF-8.
fn binary(text: &str) -> Option<Scalar> {
    let lenient = GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true);
    let bytes =
        GeneralPurpose::new(&base64::alphabet::STANDARD, lenient).decode(text.replace(['\r', '\n'], "")).ok()?;
    let mut decoded = String::new();
    for chunk in bytes.utf8_chunks() {
        decoded.push_str(chunk.valid());
        decoded.extend(chunk.invalid().iter().map(|_| char::REPLACEMENT_CHARACTER));
    }
    Some(Scalar::Text(decoded))
}
