//! Makes the complaint of a failed action fit to show.
//!
//! While Helm renders it may quote any value, so all that it quotes is hidden. Afterwards it repeats the API server, whose
//! quotes are the names that a reader needs, and whose words about Secrets have been withheld on the way.

use crate::error::shorten;
use crate::render::stderr;

const MAX_CHARS: usize = 1500;
const PREAMBLES: [&str; 2] = ["INSTALLATION FAILED: ", "UPGRADE FAILED: "];
/// How the failures open that come before any template is read.
const BEFORE_RENDERING: [&str; 4] =
    ["query: failed to query", "release name check failed", "cluster reachability", "kubernetes cluster unreachable"];
/// A patch that Helm cannot work out is reported with the object that it was for.
const BEFORE_OBJECTS: [&str; 2] = ["map[", "{\""];

pub(super) fn fit_to_show(complaint: &str, home: &str, is_rendered: bool) -> String {
    // Warnings come first, and print the values that Helm ignores.
    let error = complaint.strip_prefix("Error: ").or_else(|| Some(complaint.split_once("\nError: ")?.1));
    let Some(error) = error else { return stderr::clean(complaint, home) };
    let error = PREAMBLES.iter().find_map(|words| error.strip_prefix(words)).unwrap_or(error);
    if !is_rendered && !BEFORE_RENDERING.iter().any(|words| error.starts_with(words)) {
        return stderr::clean(&format!("Error: {error}"), home);
    }
    let shown = match BEFORE_OBJECTS.iter().filter_map(|opening| error.find(opening)).min() {
        Some(at) => format!("{}(hidden)", &error[..at]),
        None => error.to_owned(),
    };
    let lines: Vec<_> = shown.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    shorten(&lines.join("; "), MAX_CHARS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_servers_names_stay_and_the_charts_values_go() {
        let denied = r#"query: failed to query with labels: User "a" cannot list resource "secrets""#;
        for (error, is_rendered, expected) in [
            (r#"parsing "hunter2": invalid syntax"#, false, "parsing (hidden): invalid syntax"),
            (denied, false, denied),
            (
                "pods \"web\" is forbidden\ncontext deadline exceeded",
                true,
                "pods \"web\" is forbidden; context deadline exceeded",
            ),
            (
                "failed to create patch: map: map[value:hunter2] has no key",
                true,
                "failed to create patch: map: (hidden)",
            ),
        ] {
            let complaint = format!("warning: ignoring hunter2\nError: UPGRADE FAILED: {error}");
            assert_eq!(fit_to_show(&complaint, "/home", is_rendered), expected);
        }
    }
}
