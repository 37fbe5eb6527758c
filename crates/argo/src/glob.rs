//! The patterns in Argo CD's settings, in which `*` matches any text.

use globset::{Glob, GlobSetBuilder};

pub fn matches(pattern: &str, text: &str) -> bool {
    if !pattern.contains(['*', '?', '[', '{']) {
        return pattern == text;
    }
    // A set gives an error where a single matcher would panic, on a pattern too deep for the regex engine.
    let compile = || GlobSetBuilder::new().add(Glob::new(pattern)?).build();
    pattern == "*" || compile().is_ok_and(|glob| glob.is_match(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_that_is_too_deep_matches_nothing() {
        assert!(matches("*.k8s.io", "a.b.k8s.io") && matches("{a,b}*", "b/c") && !matches("*.k8s.io", "k8s.io"));
        assert!(!matches(&format!("{}{}", "{a,b".repeat(300), "}".repeat(300)), "c"));
    }
}
