//! The patterns in Argo CD's settings, in which `*` matches any text.

use globset::{Glob, GlobSetBuilder};

pub fn matches(pattern: &str, text: &str) -> bool {
    if !pattern.contains(['*', '?', '[', '{']) {
        return pattern == text;
    }
    if !pattern.contains(['?', '[', '{', '}', '\\']) && !pattern.contains("**") {
        return matches_stars(pattern, text);
    }
    matches_compiled(pattern, text)
}

/// The usual pattern is matched against every object in every pass, and compiling takes far longer than this.
fn matches_stars(pattern: &str, text: &str) -> bool {
    let mut parts = pattern.split('*');
    let (first, last) = (parts.next().unwrap_or_default(), parts.next_back().unwrap_or_default());
    let middle = text.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    middle.and_then(|middle| parts.try_fold(middle, |rest, part| Some(rest.split_once(part)?.1))).is_some()
}

fn matches_compiled(pattern: &str, text: &str) -> bool {
    // A set gives an error where a single matcher would panic, on a pattern too deep for the regex engine.
    let compile = || GlobSetBuilder::new().add(Glob::new(pattern)?).build();
    compile().is_ok_and(|glob| glob.is_match(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stars_match_as_they_do_when_compiled() {
        let texts = ["", "a", "aa", "aba", "a/b", "b/a/b", ".io", "a.io", "a.k8s.io", "k8s.io/Kind", "é\nb"];
        for pattern in ["*", "a*", "*a", "a*a", "*a*", "a*b*a", "*/*", "*/*/b", "*.io", "*.k8s.*", "*.io/K*", "é*"] {
            for text in texts {
                assert_eq!(matches_stars(pattern, text), matches_compiled(pattern, text), "{pattern} {text}");
            }
        }
    }

    #[test]
    fn a_pattern_that_is_too_deep_matches_nothing() {
        assert!(matches("*.k8s.io", "a.b.k8s.io") && matches("{a,b}*", "b/c") && !matches("*.k8s.io", "k8s.io"));
        assert!(!matches(&format!("{}{}", "{a,b".repeat(300), "}".repeat(300)), "c"));
    }
}
