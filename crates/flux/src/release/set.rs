//! A `targetPath`, which is read together with its value as `helm --set path=value` is.

use std::iter::Peekable;
use std::str::Chars;

use serde_json::{Map, Value};

const DEEPEST: usize = 30;
/// Of the places in lists that one entry may skip, and that are filled with nulls.
const MOST_GAPS: usize = 65_536;
const NO_VALUE: &str = "a comma starts another `path=value`; write it as `\\,`, and see that targetPath is a path";

/// An error quotes nothing, as the text may be secret.
type Result<T> = std::result::Result<T, &'static str>;

enum Step {
    Field(String),
    Index(usize),
}

/// Gives the values that it has set.
pub fn set(tree: &mut Map<String, Value>, path: &str, text: &str) -> Result<Vec<Value>> {
    let is_quoted = ['\'', '"'].into_iter().any(|quote| text.starts_with(quote) && text.ends_with(quote));
    let line = format!("{path}={}", if is_quoted { text.trim_matches(['\'', '"']) } else { text });
    let mut reader = Reader { rest: line.chars().peekable(), is_quoted };
    let (mut root, mut given, mut gaps) = (Value::Object(std::mem::take(tree)), Vec::new(), MOST_GAPS);
    while reader.rest.peek().is_some() {
        let (steps, value) = (reader.path()?, reader.value()?);
        steps.iter().try_fold(&mut root, |place, step| descend(place, step, &mut gaps))?.clone_from(&value);
        given.push(value);
    }
    if let Value::Object(fields) = root {
        *tree = fields;
    }
    Ok(given)
}

fn descend<'a>(place: &'a mut Value, step: &Step, gaps: &mut usize) -> Result<&'a mut Value> {
    if place.is_null() {
        *place = if matches!(step, Step::Field(_)) { Map::new().into() } else { Value::Array(Vec::new()) };
    }
    match (place, step) {
        (Value::Object(fields), Step::Field(name)) => Ok(fields.entry(name).or_insert(Value::Null)),
        (Value::Array(items), &Step::Index(index)) => {
            *gaps = gaps.checked_sub(index.saturating_sub(items.len())).ok_or("an index in targetPath is too large")?;
            items.resize(items.len().max(index + 1), Value::Null);
            Ok(&mut items[index])
        }
        _ => Err("targetPath leads through a value of another type"),
    }
}

struct Reader<'a> {
    rest: Peekable<Chars<'a>>,
    /// Every value is text.
    is_quoted: bool,
}

impl Reader<'_> {
    /// The text before the first of `stops` that has no backslash, and which one that was.
    fn until(&mut self, stops: &str) -> (String, Option<char>) {
        let mut text = String::new();
        while let Some(next) = self.rest.next() {
            match next {
                '\\' => text.extend(self.rest.next()),
                _ if stops.contains(next) => return (text, Some(next)),
                _ => text.push(next),
            }
        }
        (text, None)
    }

    fn path(&mut self) -> Result<Vec<Step>> {
        let mut steps = Vec::new();
        while steps.len() <= DEEPEST {
            let (name, mut stop) = self.until("=[,.");
            if name.is_empty() {
                return Err(NO_VALUE);
            }
            steps.push(Step::Field(name));
            while stop == Some('[') && steps.len() <= DEEPEST {
                steps.push(Step::Index(self.until("]").0.parse().map_err(|_| "an index in targetPath is no number")?));
                stop = self.rest.next();
            }
            match stop {
                Some('=') => return Ok(steps),
                Some('.' | '[') => {}
                _ => return Err(NO_VALUE),
            }
        }
        Err("targetPath is too deep")
    }

    fn value(&mut self) -> Result<Value> {
        if self.rest.next_if_eq(&'{').is_none() {
            let (text, _) = self.until(",");
            return Ok(self.typed(text));
        }
        let mut items = Vec::new();
        loop {
            let (text, stop) = self.until(",}");
            items.push(self.typed(text));
            if stop.ok_or("a value that starts with `{` is a list, and must end with `}`")? == '}' {
                self.rest.next_if_eq(&',');
                return Ok(items.into());
            }
        }
    }

    fn typed(&self, text: String) -> Value {
        match text.to_lowercase().as_str() {
            _ if self.is_quoted => text.into(),
            "true" => true.into(),
            "false" => false.into(),
            "null" => Value::Null,
            "0" => 0.into(),
            other => {
                other.parse::<i64>().ok().filter(|_| !other.starts_with('0')).map_or_else(|| text.into(), Value::from)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn after(path: &str, text: &str) -> Result<Value> {
        let mut tree = Map::from_iter([("kept".to_owned(), json!(1))]);
        set(&mut tree, path, text)?;
        assert!(tree.remove("kept").is_some());
        Ok(tree.into())
    }

    #[test]
    fn paths_and_values_are_read_as_helm_reads_them() {
        assert_eq!(after(r"a\.b.c[1][0].d", "TRUE"), Ok(json!({"a.b": {"c": [null, [{"d": true}]]}})));
        assert_eq!(after("a", r"{1,007,x\,y},b=-2"), Ok(json!({"a": [1, "007", "x,y"], "b": -2})));
        assert_eq!(after("a", "'12'"), Ok(json!({"a": "12"})));
        assert_eq!(after("a", "line\nb=c\n"), Ok(json!({"a": "line\nb=c\n"})));
        assert_eq!(after("a", ""), Ok(json!({"a": ""})));
        for (path, text) in [("kept.a", "1"), ("a[x]", "1"), ("a[99999999]", "1"), ("a", "1,2"), ("a", "{1")] {
            assert!(after(path, text).is_err(), "{path}={text}");
        }
    }

    proptest! {
        #[test]
        fn no_text_makes_it_panic(path in r"[ab.\[\]019\\=,]{0,12}", text in r#"[a{},=\\'"\[\].9é]{0,12}"#) {
            prop_assert!(set(&mut Map::new(), &path, &text).map_or(true, |given| !given.is_empty()));
        }
    }
}
