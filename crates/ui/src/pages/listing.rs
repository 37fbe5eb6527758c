//! Manifests and diffs, line by line.

use askama::Template;
use askama::filters::HtmlSafe;

#[derive(Template)]
#[template(path = "listing.html")]
pub struct Listing {
    lines: Vec<Line>,
    left_out: usize,
}

impl HtmlSafe for Listing {}

#[derive(Debug, PartialEq, Eq)]
struct Line {
    class: &'static str,
    /// The part that is set off: a field's name.
    key: String,
    rest: String,
}

impl Listing {
    pub fn of_diff(diff: &[String], most: usize) -> Self {
        let line = |text: &String| {
            let class = match text.chars().next() {
                Some('+') => "added",
                Some('-') => "removed",
                _ => "same",
            };
            Line { class, key: String::new(), rest: text.clone() }
        };
        Self { lines: diff.iter().take(most).map(line).collect(), left_out: diff.len().saturating_sub(most) }
    }

    pub fn of_yaml(yaml: &str) -> Self {
        let line = |text: &str| {
            let colon = text.find(": ").or(text.strip_suffix(':').map(str::len));
            let is_name = |end: &usize| !text[..*end].trim_start_matches([' ', '-']).contains([' ', '{']);
            let (key, rest) = text.split_at(colon.filter(is_name).map_or(0, |end| end + 1));
            Line { class: "numbered", key: key.to_owned(), rest: rest.to_owned() }
        };
        Self { lines: yaml.lines().map(line).collect(), left_out: 0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_of_fields_are_set_off_and_prose_is_not() {
        let keys: Vec<String> =
            Listing::of_yaml("spec:\n  - name: a: b\n    so it is: x").lines.into_iter().map(|line| line.key).collect();
        assert_eq!(keys, ["spec:", "  - name:", ""]);
    }
}
