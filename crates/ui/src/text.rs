//! Short forms of long things.

pub use wharf_view::plan::words::short_revisions as commit;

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

/// Without credentials, and without what every address has.
pub fn repository(url: &str) -> String {
    let url = wharf_source::display_url(url);
    url.split_once("://").map_or(url.as_str(), |(_, rest)| rest).trim_end_matches(".git").to_owned()
}

/// In pixels, at a font size in tenths of one. The server cannot measure text, so this errs on the wide side.
pub fn width(text: &str, size: usize) -> usize {
    let hundredths_of_an_em = |letter| match letter {
        'i' | 'j' | 'l' | '.' | ':' | ' ' | '·' => 30,
        'f' | 'r' | 't' | '-' | '1' => 46,
        'm' | 'w' | 'M' | 'W' => 92,
        'A'..='Z' => 70,
        '0'..='9' => 66,
        _ if letter.is_ascii() => 61,
        _ => 100,
    };
    (text.chars().map(hundredths_of_an_em).sum::<usize>() * size).div_ceil(1000)
}

/// As much of the text as fits into `room` pixels.
pub fn fit(text: &str, size: usize, room: usize) -> String {
    let mut attempts = (1..=text.chars().count().min(room)).rev().map(|most| shorten(text, most));
    attempts.find(|attempt| width(attempt, size) <= room).unwrap_or_default()
}

/// Cut in the middle, since generated names differ at their end.
fn shorten(name: &str, most: usize) -> String {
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
        assert_eq!([fit("iiiiii", 100, 40), fit("mmmmmm", 100, 40)], ["iiiiii", "mm…m"]);
        assert_eq!(wrap("its owner names that", 10), ["its owner", "names that"]);
    }
}
