//! Lua 5.1 reads an unknown escape such as `"\."` as the character itself, and 5.2 refuses it.

/// `source` without the backslashes of such escapes, and without a byte order mark. Lines keep their numbers.
pub fn translate(source: &str) -> String {
    let mut rest = source.trim_start_matches('\u{feff}');
    let mut result = String::with_capacity(rest.len());
    while let Some(first) = rest.chars().next() {
        if matches!(first, '"' | '\'') {
            rest = copy_string(first, &rest[1..], &mut result);
            continue;
        }
        let length = match rest.strip_prefix("--") {
            Some(comment) => 2 + long_bracket(comment).or_else(|| comment.find('\n')).unwrap_or(comment.len()),
            None => long_bracket(rest).unwrap_or(first.len_utf8()),
        };
        result.push_str(&rest[..length]);
        rest = &rest[length..];
    }
    result
}

/// `text` starts after the opening quote. Gives what follows the closing one.
fn copy_string<'a>(quote: char, text: &'a str, result: &mut String) -> &'a str {
    result.push(quote);
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        if character == '\\' {
            let escaped = characters.next();
            if escaped.is_none_or(|escaped| escaped.is_ascii_digit() || "abfnrtv\\\"'\r\n".contains(escaped)) {
                result.push(character);
            }
            result.extend(escaped);
            continue;
        }
        result.push(character);
        if character == quote {
            break;
        }
    }
    characters.as_str()
}

/// The length of the `[==[ ... ]==]` that `text` starts with.
fn long_bracket(text: &str) -> Option<usize> {
    let after = text.strip_prefix('[')?;
    let level = after.len() - after.trim_start_matches('=').len();
    let inside = after[level..].strip_prefix('[')?;
    let close = format!("]{}]", &after[..level]);
    Some(inside.find(&close).map_or(text.len(), |end| end + 2 * close.len()))
}
