//! One value under one verb of Go's `fmt`.

use super::Budget;
use super::time::Time;
use super::value::{IntType, Value};
use crate::Result;

/// A verb and what stands between it and its `%`.
#[derive(Clone, Copy, Default)]
pub struct Spec {
    pub verb: char,
    pub plus: bool,
    pub minus: bool,
    pub sharp: bool,
    pub space: bool,
    pub zero: bool,
    pub width: usize,
    pub precision: Option<usize>,
}

pub fn plain(value: &Value, budget: &Budget, out: &mut String) -> Result<()> {
    Printer { budget, out }.value(value, Spec { verb: 'v', ..Spec::default() }, 0)
}

/// As the result of an action.
pub fn action(value: &Value, budget: &Budget, out: &mut String) -> Result<()> {
    if value.is_nil() { budget.push(out, "<no value>") } else { plain(value, budget, out) }
}

pub struct Printer<'a> {
    pub budget: &'a Budget,
    pub out: &'a mut String,
}

impl Printer<'_> {
    pub fn push(&mut self, text: &str) -> Result<()> {
        self.budget.push(self.out, text)
    }

    pub fn value(&mut self, value: &Value, spec: Spec, depth: usize) -> Result<()> {
        let inner = self.budget.descend(depth)?;
        let is_source = spec.verb == 'v' && spec.sharp;
        match (value, spec.verb) {
            (_, 'T') => self.text(value.type_name(), Spec { verb: 's', ..spec }),
            (Value::Missing | Value::Nil, _) if depth > 0 => {
                self.push(if is_source { "interface {}(nil)" } else { "<nil>" })
            }
            (Value::Missing | Value::Nil, 'v') => self.pad("", "<nil>", spec),
            (Value::Missing | Value::Nil, verb) => self.push(&format!("%!{verb}(<nil>)")),
            (Value::Bool(value), 't' | 'v') => self.pad("", &value.to_string(), spec),
            (Value::Int(number, IntType::Uint8 | IntType::Uint64), 'v') if is_source => {
                self.int(*number, Spec { verb: 'x', ..spec })
            }
            (Value::Int(number, _), 'v' | 'd' | 'b' | 'o' | 'O' | 'x' | 'X' | 'c' | 'q' | 'U') => {
                self.int(*number, spec)
            }
            (Value::Float(number), 'v' | 'e' | 'E' | 'f' | 'F' | 'g' | 'G' | 'b' | 'x' | 'X') => {
                let (sign, digits) = (sign(number.is_sign_negative() && !number.is_nan(), spec), float(*number, spec));
                let sign = if sign.is_empty() && number.is_infinite() { "+" } else { sign };
                self.pad(sign, &digits, Spec { zero: spec.zero && number.is_finite(), ..spec })
            }
            (Value::Text(text), 'v' | 's' | 'q' | 'x' | 'X') => self.text(text, spec),
            (Value::Time(time), _) => self.budget.step(Time::STEPS).and_then(|()| self.text(&time.to_string(), spec)),
            (Value::Version(version), _) => self.text(&version.to_string(), spec),
            (Value::List(list), _) if is_source && list.is_nil => self.push(&format!("{}(nil)", value.type_name())),
            (Value::List(list), _) => self.items(value, list.items.iter().map(|item| (None, item)), spec, inner),
            (Value::Dict(dict), _) => {
                self.items(value, dict.entries.borrow().iter().map(|(key, item)| (Some(key), item)), spec, inner)
            }
            (_, verb) => {
                self.push(&format!("%!{verb}({}=", value.type_name()))?;
                let verb = match value {
                    Value::Int(..) => 'd',
                    Value::Float(_) => 'g',
                    Value::Bool(_) => 't',
                    _ => 's',
                };
                self.value(value, Spec { verb, ..spec }, inner)?;
                self.push(")")
            }
        }
    }

    fn items<'v>(
        &mut self,
        whole: &Value,
        items: impl Iterator<Item = (Option<&'v std::rc::Rc<str>>, &'v Value)>,
        spec: Spec,
        depth: usize,
    ) -> Result<()> {
        let [name, open, between, close] = match whole {
            _ if spec.verb == 'v' && spec.sharp => [whole.type_name(), "{", ", ", "}"],
            Value::Dict(_) => ["map", "[", " ", "]"],
            _ => ["", "[", " ", "]"],
        };
        self.push(name)?;
        self.push(open)?;
        for (at, (key, item)) in items.enumerate() {
            if at > 0 {
                self.push(between)?;
            }
            if let Some(key) = key {
                self.value(&Value::Text(key.clone()), spec, depth)?;
                self.push(":")?;
            }
            self.value(item, spec, depth)?;
        }
        self.push(close)
    }

    /// Zeros go between the sign and the body.
    fn pad(&mut self, sign: &str, body: &str, spec: Spec) -> Result<()> {
        let missing = if spec.width == 0 { 0 } else { spec.width.saturating_sub(sign.len() + body.chars().count()) };
        let fill = if spec.zero && !spec.minus { "0" } else { " " }.repeat(missing);
        let parts = match (spec.minus, spec.zero) {
            (true, _) => [sign, body, &fill],
            (false, true) => [sign, &fill, body],
            (false, false) => [&fill, sign, body],
        };
        parts.into_iter().filter(|part| !part.is_empty()).try_for_each(|part| self.push(part))
    }

    fn text(&mut self, text: &str, spec: Spec) -> Result<()> {
        if let 'x' | 'X' = spec.verb {
            let prefix = |at| if spec.sharp && (spec.space || at == 0) { "0x" } else { "" };
            let bytes = text.bytes().take(spec.precision.unwrap_or(usize::MAX)).enumerate();
            let mut hex = String::new();
            for (at, byte) in bytes {
                let gap = if spec.space && at > 0 { " " } else { "" };
                self.budget.push(&mut hex, &format!("{gap}{}{byte:02x}", prefix(at)))?;
            }
            return self.pad("", &if spec.verb == 'X' { hex.to_ascii_uppercase() } else { hex }, spec);
        }
        let end = spec.precision.and_then(|count| text.char_indices().nth(count));
        let text = end.map_or(text, |(end, _)| &text[..end]);
        let fits_backquotes =
            || !text.contains(|it: char| it.is_ascii_control() && it != '\t' || "`\u{feff}".contains(it));
        match spec.verb {
            'q' if spec.sharp && fits_backquotes() => self.pad("", &format!("`{text}`"), spec),
            'q' => self.pad("", &quote(text, '"', spec.plus), spec),
            'v' if spec.sharp => self.pad("", &quote(text, '"', false), spec),
            _ => self.pad("", text, spec),
        }
    }

    fn int(&mut self, number: i64, spec: Spec) -> Result<()> {
        let size = number.unsigned_abs();
        let character = u32::try_from(number).ok().and_then(char::from_u32).unwrap_or(char::REPLACEMENT_CHARACTER);
        let (prefix, digits) = match spec.verb {
            'c' => return self.pad("", &character.to_string(), spec),
            'q' => return self.pad("", &quote(&character.to_string(), '\'', spec.plus), spec),
            'U' => {
                let shown =
                    if spec.sharp && is_printable(character) { format!(" '{character}'") } else { String::new() };
                let digits = with_zeros(&format!("{number:X}"), spec.precision.unwrap_or(0).max(4));
                return self.pad("", &format!("U+{digits}{shown}"), Spec { zero: false, ..spec });
            }
            'b' => ("0b", format!("{size:b}")),
            'o' => ("0", format!("{size:o}")),
            'O' => ("0o", format!("{size:o}")),
            'x' => ("0x", format!("{size:x}")),
            'X' => ("0X", format!("{size:X}")),
            _ => ("", size.to_string()),
        };
        let sign = sign(number < 0, spec);
        let padded = if spec.zero && !spec.minus { spec.width.saturating_sub(sign.len()) } else { 0 };
        let digits = with_zeros(&digits, spec.precision.unwrap_or(padded));
        let has_prefix = (spec.sharp || spec.verb == 'O') && !(spec.verb == 'o' && digits.starts_with('0'));
        let whole = format!("{sign}{}{digits}", if has_prefix { prefix } else { "" });
        self.pad("", if number == 0 && spec.precision == Some(0) { "" } else { &whole }, Spec { zero: false, ..spec })
    }
}

fn with_zeros(digits: &str, length: usize) -> String {
    "0".repeat(length.saturating_sub(digits.len())) + digits
}

fn sign(is_negative: bool, spec: Spec) -> &'static str {
    match () {
        () if is_negative => "-",
        () if spec.plus && spec.verb != 'v' => "+",
        () if spec.space => " ",
        () => "",
    }
}

/// A float64 has no digits but zeros after this many, and Rust's own formatting takes only so many.
const MAX_DIGITS: usize = 1100;

/// Without its sign.
pub fn float(number: f64, spec: Spec) -> String {
    let size = number.abs();
    if !size.is_finite() {
        return if size.is_nan() { "NaN" } else { "Inf" }.to_owned();
    }
    let zeros = |places: usize| "0".repeat(places.saturating_sub(MAX_DIGITS));
    let scientific = |places: Option<usize>| {
        let text = places.map_or_else(|| format!("{size:e}"), |places| format!("{size:.*e}", places.min(MAX_DIGITS)));
        let (digits, exponent) = text.split_once('e').unwrap_or_default();
        (digits.to_owned(), exponent.parse::<i64>().unwrap_or_default())
    };
    let places = spec.precision.unwrap_or(6);
    let point = if spec.sharp && places == 0 { "." } else { "" };
    let text = match spec.verb.to_ascii_lowercase() {
        'f' => format!("{size:.*}{}{point}", places.min(MAX_DIGITS), zeros(places)),
        'e' => {
            let (digits, exponent) = scientific(Some(places));
            format!("{digits}{}{point}e{exponent:+03}", zeros(places))
        }
        'b' | 'x' => binary(size, spec),
        _ => {
            let count = spec.precision.map(|count| count.clamp(1, MAX_DIGITS));
            let (digits, exponent) = scientific(count.map(|count| count - 1));
            let mut digits = digits.replace('.', "");
            let keeps_zeros = spec.sharp && spec.verb != 'v';
            digits.truncate(digits.trim_end_matches('0').len().max(1));
            digits += &"0".repeat(if keeps_zeros { count.unwrap_or(6).saturating_sub(digits.len()) } else { 0 });
            let with_point = |digits: &str, at: usize| match digits.split_at_checked(at) {
                Some((whole, fraction)) if keeps_zeros || !fraction.is_empty() => format!("{whole}.{fraction}"),
                _ => format!("{digits}{}", "0".repeat(at - digits.len())),
            };
            match exponent {
                _ if exponent < -4 || exponent >= count.unwrap_or(6) as i64 => {
                    format!("{}e{exponent:+03}", with_point(&digits, 1))
                }
                ..0 => with_point(&("0".repeat(exponent.unsigned_abs() as usize) + &digits), 1),
                _ => with_point(&digits, exponent as usize + 1),
            }
        }
    };
    if spec.verb.is_ascii_uppercase() { text.to_ascii_uppercase() } else { text }
}

/// `%b` and `%x`, whose exponents are powers of two.
fn binary(size: f64, spec: Spec) -> String {
    let (biased, fraction) = ((size.to_bits() >> 52) as i64, size.to_bits() & ((1 << 52) - 1));
    let (mut digits, mut exponent) = if biased == 0 { (fraction, -1022) } else { (fraction | 1 << 52, biased - 1023) };
    if spec.verb == 'b' {
        return format!("{digits}p{:+}", exponent - 52);
    }
    let shift = digits.leading_zeros() - 11;
    (digits, exponent) = if digits == 0 { (0, 0) } else { (digits << shift, exponent - i64::from(shift)) };
    if let Some(places @ ..13) = spec.precision {
        let unit = 1 << (52 - 4 * places);
        digits = (digits as f64 / unit as f64).round_ties_even() as u64 * unit;
        (digits, exponent) = if digits >> 53 > 0 { (digits >> 1, exponent + 1) } else { (digits, exponent) };
    }
    let mut fraction = format!("{:013x}", digits & ((1 << 52) - 1)).trim_end_matches('0').to_owned();
    let places = spec.precision.unwrap_or(if spec.sharp && spec.verb == 'x' { 4 } else { 0 });
    fraction += &"0".repeat(places.saturating_sub(fraction.len()));
    format!("0x{}{}{fraction}p{exponent:+03}", digits >> 52, if fraction.is_empty() && !spec.sharp { "" } else { "." })
}

/// Letters, marks, numbers, punctuation, symbols and the plain space.
pub fn is_printable(character: char) -> bool {
    if character.is_ascii() {
        return !character.is_ascii_control();
    }
    // Rust leaves the same characters unescaped, once they are not the first of a text.
    format!("a{character}").escape_debug().nth(1) == Some(character)
}

/// As Go source.
pub fn quote(text: &str, mark: char, is_ascii_only: bool) -> String {
    let mut out = String::from(mark);
    for character in text.chars() {
        let code = u32::from(character);
        match character {
            _ if character == mark || character == '\\' => out.extend(['\\', character]),
            _ if is_printable(character) && (character.is_ascii() || !is_ascii_only) => out.push(character),
            '\u{7}'..='\r' => out.extend(['\\', char::from(b"abtnvfr"[code as usize - 7])]),
            ..='\u{7f}' => out += &format!("\\x{code:02x}"),
            ..='\u{ffff}' => out += &format!("\\u{code:04x}"),
            _ => out += &format!("\\U{code:08x}"),
        }
    }
    out.push(mark);
    out
}
