//! The patterns in Argo CD's settings, in which `*` matches any text.

pub fn matches(pattern: &str, text: &str) -> bool {
    if !pattern.contains(['*', '?', '[', '{']) {
        return pattern == text;
    }
    pattern == "*" || globset::Glob::new(pattern).is_ok_and(|glob| glob.compile_matcher().is_match(text))
}
