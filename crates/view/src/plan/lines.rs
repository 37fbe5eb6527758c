//! Changed fields as the lines of a diff.

use std::time::Duration;

use serde_json::Value;
use similar::TextDiff;

use super::model::FieldChange;

/// After this long the diff is still right, but no longer the shortest.
const PATIENCE: Duration = Duration::from_millis(200);
const CONTEXT: usize = 2;
/// In characters.
const LONGEST_LINE: usize = 240;

pub fn of_manifest(manifest: &Value) -> Vec<String> {
    block(manifest).lines().map(|line| format!("+ {}", clip(line, LONGEST_LINE))).collect()
}

pub fn of_change(change: &FieldChange) -> Vec<String> {
    let (path, sides) = (clip(&change.path, LONGEST_LINE).replace('\n', " "), [&change.before, &change.after]);
    if sides.iter().copied().flatten().any(is_block) {
        let [before, after] = sides.map(|side| side.as_ref().map(block).unwrap_or_default());
        let sign = match sides {
            [None, _] => '+',
            [_, None] => '-',
            _ => ' ',
        };
        return std::iter::once(format!("{sign} {path}:")).chain(hunks(&before, &after)).collect();
    }
    let [before, after] = sides.map(|side| side.as_ref().map(Value::to_string));
    // Cut at the end, two long values would look the same.
    let skip = before.as_ref().zip(after.as_ref()).map_or(0, |(before, after)| {
        let common = before.chars().zip(after.chars()).take_while(|(a, b)| a == b).count();
        if common > LONGEST_LINE - 40 { common - 40 } else { 0 }
    });
    let line = |sign: char, value: String| {
        let rest: String = value.chars().skip(skip).collect();
        format!("{sign} {path}: {}{}", if skip > 0 { "…" } else { "" }, clip(&rest, LONGEST_LINE))
    };
    before.map(|value| line('-', value)).into_iter().chain(after.map(|value| line('+', value))).collect()
}

fn is_block(value: &Value) -> bool {
    match value {
        Value::String(text) => text.trim_end_matches('\n').contains('\n'),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
        _ => false,
    }
}

/// Text as it is, and anything else as YAML.
pub fn block(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        _ => serde_saphyr::to_string(value).unwrap_or_else(|_| format!("{value:#}\n")),
    }
}

fn hunks(before: &str, after: &str) -> Vec<String> {
    let diff = TextDiff::configure().timeout(PATIENCE).diff_lines(before, after);
    let only_the_end = before.trim_end_matches('\n') == after.trim_end_matches('\n');
    let mut lines = Vec::new();
    for (index, group) in diff.grouped_ops(CONTEXT).iter().enumerate() {
        if index > 0 || group.first().is_some_and(|first| first.old_range().start > 0) {
            lines.push("    …".to_owned());
        }
        for change in group.iter().flat_map(|operation| diff.iter_changes(operation)) {
            let text = clip(change.value().trim_end_matches('\n'), LONGEST_LINE);
            let remark = if only_the_end && change.missing_newline() { " (no newline at the end)" } else { "" };
            lines.push(format!("{}   {text}{remark}", change.tag()));
        }
    }
    lines
}

pub fn clip(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn lines(before: Option<Value>, after: Option<Value>) -> Vec<String> {
        of_change(&FieldChange { path: "data.a".to_owned(), before, after })
    }

    #[test]
    fn a_scalar_shows_its_type() {
        assert_eq!(lines(Some(json!("1")), Some(json!(1))), ["- data.a: \"1\"", "+ data.a: 1"]);
        assert_eq!(lines(None, Some(json!(["x"]))), ["+ data.a:", "+   - x"]);
    }

    #[test]
    fn a_long_text_shows_the_lines_around_the_change() {
        let shown = lines(Some(json!("1\n2\n3\n4\n5\n")), Some(json!("1\n2\n3\n4\nfive\n")));
        assert_eq!(shown, ["  data.a:", "    …", "    3", "    4", "-   5", "+   five"]);
    }

    #[test]
    fn a_long_line_is_cut_around_the_change() {
        let long = |middle: &str| Some(json!(format!("{0}{middle}{0}", "é".repeat(1000))));
        let shown = lines(long("old"), long("new"));
        assert!(shown[0].contains("old") && shown[1].contains("new") && shown[1].chars().count() < 300);
    }
}
