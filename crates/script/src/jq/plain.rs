//! Expressions that only walk down a document. Most are such, and they always end, so they need no child.

use serde_json::Value;

use super::Places;

pub struct Plain(Vec<Part>);

struct Part {
    step: Step,
    /// With `?`, a value of the wrong type is skipped rather than failing the whole expression.
    optional: bool,
}

enum Step {
    Field(String),
    Index(i64),
    Each,
}

impl Plain {
    /// None for anything else, valid or not: that is for jaq to judge.
    pub fn parse(expression: &str) -> Option<Self> {
        let mut rest = Some(expression.trim_ascii()).filter(|text| text.starts_with('.'))?;
        let mut parts = Vec::new();
        while !rest.is_empty() {
            let (step, after) = match rest.strip_prefix('.') {
                Some(after) => field(after).or_else(|| bracket(after))?,
                None => bracket(rest)?,
            };
            rest = after.strip_prefix('?').unwrap_or(after);
            parts.push(Part { step, optional: rest.len() < after.len() });
        }
        Some(Self(parts))
    }

    /// None if the expression fails on `document`.
    pub fn places(&self, document: &Value) -> Option<Places> {
        // What is absent is followed too, with no place, because iterating over it is a failure.
        let mut reached = vec![(document, Some(Vec::new()))];
        for Part { step, optional } in &self.0 {
            let mut next = Vec::new();
            for (value, place) in reached {
                let children = step.children(value).or_else(|| optional.then(Vec::new))?;
                next.extend(children.into_iter().map(|child| match (child, &place) {
                    (Some((name, child)), Some(place)) => (child, Some([place.as_slice(), &[name]].concat())),
                    _ => (&Value::Null, None),
                }));
            }
            reached = next;
        }
        Some(reached.into_iter().filter_map(|(_, place)| place).collect())
    }
}

/// A value and its name in its parent; None if it is absent.
type Child<'a> = Option<(String, &'a Value)>;

impl Step {
    /// None if `value` is of the wrong type.
    fn children<'a>(&self, value: &'a Value) -> Option<Vec<Child<'a>>> {
        Some(match (self, value) {
            (Self::Field(_) | Self::Index(_), Value::Null) => vec![None],
            (Self::Field(name), Value::Object(map)) => vec![map.get(name).map(|child| (name.clone(), child))],
            (Self::Index(index), Value::Array(items)) => {
                let index = usize::try_from(if *index < 0 { index + items.len() as i64 } else { *index }).ok();
                vec![index.and_then(|index| Some((index.to_string(), items.get(index)?)))]
            }
            (Self::Each, Value::Object(map)) => map.iter().map(|(name, child)| Some((name.clone(), child))).collect(),
            (Self::Each, Value::Array(items)) => {
                items.iter().enumerate().map(|(index, item)| Some((index.to_string(), item))).collect()
            }
            _ => return None,
        })
    }
}

/// `name` or `"name"`, and the text after it.
fn field(text: &str) -> Option<(Step, &str)> {
    if !text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') {
        return quoted(text);
    }
    let (name, rest) = text.split_at(text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(text.len()));
    Some((Step::Field(name.to_owned()), rest))
}

/// A jq string with no interpolation is a JSON string.
fn quoted(text: &str) -> Option<(Step, &str)> {
    text.strip_prefix('"')?;
    let mut strings = serde_json::Deserializer::from_str(text).into_iter::<String>();
    let name = strings.next()?.ok()?;
    Some((Step::Field(name), text.get(strings.byte_offset()..)?))
}

/// `[]`, `["name"]` or `[-1]`, and the text after it.
fn bracket(text: &str) -> Option<(Step, &str)> {
    let inside = text.strip_prefix('[')?;
    if let Some((step, rest)) = quoted(inside) {
        return Some((step, rest.strip_prefix(']')?));
    }
    match inside.split_once(']')? {
        ("", rest) => Some((Step::Each, rest)),
        (number, rest) => Some((Step::Index(number.parse().ok().filter(|_| !number.starts_with('+'))?), rest)),
    }
}
