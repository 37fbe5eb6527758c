//! Writes YAML that reads back as the same value.

use serde_json::Value;

use super::{parse, stream};

/// One document, ending in a line feed.
///
/// The emitter knows YAML 1.2, and kubectl reads some of its output otherwise. Such a value is written as JSON.
pub fn write(value: &Value) -> String {
    let is_faithful = |text: &String| {
        let is_one_document = text.ends_with('\n') && !text.split('\n').any(|line| line.starts_with("---"));
        is_one_document && parse(text).is_ok_and(|read| read == *value)
    };
    let options = serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX };
    let yaml = serde_saphyr::to_string_with_options(value, options).ok();
    yaml.filter(is_faithful).unwrap_or_else(|| stream::json_as_yaml(&format!("{value:#}\n")))
}
