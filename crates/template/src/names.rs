//! Turns any text into a name.

use unicode_normalization::UnicodeNormalization;

const MAX_DNS_NAME: usize = 253;

/// Lower-case letters, digits, `-` and `.`, with a `-` for each other character; at most 253, and neither mark at an end.
pub fn normalize(text: &str) -> String {
    let keep = |it: char| if it.is_ascii_alphanumeric() || it == '.' { it } else { '-' };
    let name: String = text.chars().map(lower).map(keep).take(MAX_DNS_NAME).collect();
    name.trim_matches(['-', '.']).to_owned()
}

/// Go changes case one character for one.
pub(crate) fn lower(character: char) -> char {
    character.to_lowercase().next().unwrap_or(character)
}

/// Words of lower-case letters and digits, joined by `-`, as in a pull request's `branch_slug`.
///
/// `smart` cuts at the end of a word. A `max_length` of 0 is no limit.
pub fn slugify(text: &str, max_length: usize, smart: bool) -> String {
    let mut ascii = String::new();
    text.trim().chars().for_each(|character| spell(lower(character), &mut ascii));
    if !smart && max_length > 0 {
        ascii.truncate(max_length);
    }
    let words = ascii.split(|it: char| !it.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut slug = words.collect::<Vec<_>>().join("-").to_ascii_lowercase();
    if max_length > 0 && slug.len() > max_length {
        slug.truncate(slug[..=max_length].rfind('-').unwrap_or(max_length));
    }
    slug
}

/// Each entry is a character and its spelling. Letters with accents are found by taking the accent off.
const SPELLINGS: &str = "&and @at \" ' ’ ‒- –- —- ―- ßss æae œoe øo ðd đd þth łl ħh ıi ŧt ŋng \
    аa бb вv гg дd еe ёio жzh зz иi йi кk лl мm нn оo пp рr сs тt уu фf хkh цts чch шsh щshch ъ' ыy ь' эe юiu яia \
    єie іi їyi ґg' αa βb γg δd εe ζz ηe θth ιi κk λl μm νn ξx οo πp ρr ςs σs τt υu φph χkh ψps ωo";

fn spell(character: char, out: &mut String) {
    if character.is_ascii() && !"&@\"'".contains(character) {
        return out.push(character);
    }
    let listed = |character: char| SPELLINGS.split(' ').find_map(|entry| entry.strip_prefix(character));
    match listed(character) {
        Some(spelling) => out.push_str(spelling),
        None => character.nfkd().for_each(|part| match part {
            _ if part.is_ascii() => out.push(part),
            _ => out.push_str(listed(part).unwrap_or(if part.is_alphabetic() { "-" } else { "" })),
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn branches_become_slugs() {
        for (text, slug) in [
            ("feature/ABC_123--fix", "feature-abc-123-fix"),
            (" R&D @home ", "randd-athome"),
            ("it's \"done\"", "its-done"),
            ("Größe-café", "grosse-cafe"),
            ("правка/щит", "pravka-shchit"),
            ("a中b", "a-b"),
        ] {
            assert_eq!(slugify(text, 50, true), slug);
        }
    }

    #[test]
    fn a_slug_is_cut_at_a_word_if_asked() {
        assert_eq!(slugify("one two three", 9, true), "one-two");
        assert_eq!(slugify("one two three", 9, false), "one-two-t");
        assert_eq!(slugify("one two three", 8, false), "one-two");
        assert_eq!(slugify("onetwothree", 4, true), "onet");
        assert_eq!(slugify("one two three", 0, true), "one-two-three");
    }
}
