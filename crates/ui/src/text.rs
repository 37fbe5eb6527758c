//! Short forms of long things.

/// Coarse, so that a page at rest seldom changes.
pub fn ago(seconds: i64) -> String {
    match seconds {
        ..60 => "just now".to_owned(),
        60..3600 => format!("{} min ago", seconds / 60),
        3600..172_800 => format!("{} h ago", seconds / 3600),
        _ => format!("{} days ago", seconds / 86_400),
    }
}

pub fn duration(seconds: i64) -> String {
    match seconds {
        ..1 => "under 1 s".to_owned(),
        1..120 => format!("{seconds} s"),
        _ => format!("{} min", seconds / 60),
    }
}

pub fn commit(revision: &str) -> &str {
    let is_hash = revision.len() >= 40 && revision.bytes().all(|byte| byte.is_ascii_hexdigit());
    if is_hash { &revision[..7] } else { revision }
}

/// Without the scheme, and without the user, who may come with a password.
pub fn repository(url: &str) -> &str {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    rest.rsplit_once('@').map_or(rest, |(_, place)| place).trim_end_matches(".git")
}

/// Cut in the middle, since generated names differ at their end.
pub fn shorten(name: &str, most: usize) -> String {
    let length = name.chars().count();
    if length <= most {
        return name.to_owned();
    }
    let head = most / 2;
    name.chars().take(head).chain(['…']).chain(name.chars().skip(length + head + 1 - most)).collect()
}

pub fn wrap(text: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace().map(|word| shorten(word, width)) {
        match lines.last_mut() {
            Some(line) if line.chars().count() + word.chars().count() < width => *line += &format!(" {word}"),
            _ => lines.push(word),
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repository_is_shown_without_its_password() {
        assert_eq!(repository("https://me:p@ss@git.example/shop.git"), "git.example/shop");
    }

    #[test]
    fn long_text_is_cut_and_wrapped_by_characters() {
        assert_eq!(shorten("données-kafka-12", 9), "donn…a-12");
        assert_eq!(wrap("its owner names that", 10), ["its owner", "names that"]);
    }
}
