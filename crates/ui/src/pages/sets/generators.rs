//! A set's generators, a line for each.

use serde_json::Value;
use wharf_appset::ApplicationSet;
use wharf_engine::guard::list;
use wharf_view::plan::words::count;

use crate::text;

/// The controller takes one generator that combines others inside another, and no more.
const DEEPEST: usize = 2;

#[derive(Debug, PartialEq, Eq)]
pub struct Generator {
    /// How many generators it is inside of.
    pub depth: usize,
    pub kind: String,
    pub facts: String,
}

/// Each comes before those that it combines.
pub fn generators(set: &ApplicationSet) -> Vec<Generator> {
    let mut lines = Vec::new();
    describe(set.object.at(&["spec", "generators"]), 0, &mut lines);
    lines
}

fn describe(generators: &Value, depth: usize, lines: &mut Vec<Generator>) {
    for fields in items(generators).iter().filter_map(Value::as_object) {
        for (kind, body) in fields.iter().filter(|(kind, body)| *kind != "selector" && !body.is_null()) {
            let mut facts = facts(kind, body);
            facts.extend(fields.get("selector").map(selector).map(|it| format!("only with {it}")));
            facts.retain(|fact| !fact.is_empty());
            lines.push(Generator { depth, kind: kind.clone(), facts: facts.join(" · ") });
            if depth < DEEPEST {
                describe(&body["generators"], depth + 1, lines);
            }
        }
    }
}

fn facts(kind: &str, body: &Value) -> Vec<String> {
    match kind {
        "list" if body["elementsYaml"].is_string() => vec!["elements from YAML".to_owned()],
        "list" => vec![count(items(&body["elements"]).len(), "element")],
        "clusters" => match selector(&body["selector"]) {
            labels if labels.is_empty() => vec!["every cluster".to_owned()],
            labels => vec![format!("with {labels}")],
        },
        "git" => {
            let path = |it: &Value| format!("{}{}", if it["exclude"] == true { "not " } else { "" }, word(&it["path"]));
            let paths = list(items(&body["directories"]).iter().chain(items(&body["files"])).map(path));
            vec![text::repository(word(&body["repoURL"])), text::commit(word(&body["revision"])), paths]
        }
        "matrix" => vec!["every pair of these".to_owned()],
        "merge" => vec![format!("these, by {}", list(items(&body["mergeKeys"]).iter().map(word)))],
        // The provider's name is that of the one field that says where to look.
        _ => {
            let place = |(provider, fields): (&String, &Value)| {
                let parts = ["owner", "organization", "group", "project", "repo"].map(|field| word(&fields[field]));
                let parts: Vec<&str> = parts.into_iter().filter(|part| !part.is_empty()).collect();
                (!parts.is_empty() && provider != "values").then(|| format!("{provider} {}", parts.join("/")))
            };
            body.as_object().into_iter().flatten().filter_map(place).collect()
        }
    }
}

fn selector(selector: &Value) -> String {
    let labels = selector["matchLabels"].as_object().into_iter().flatten();
    let labels = labels.map(|(key, value)| format!("{key}={}", word(value)));
    list(labels.chain(items(&selector["matchExpressions"]).iter().map(expression)))
}

pub fn expression(it: &Value) -> String {
    match list(items(&it["values"]).iter().map(word)) {
        values if values.is_empty() => format!("{} {}", word(&it["key"]), word(&it["operator"])),
        values => format!("{} {} ({values})", word(&it["key"]), word(&it["operator"])),
    }
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn word(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_generator_has_a_line_and_no_password() {
        let paths = json!([{"path": "apps/*"}, {"path": "apps/old", "exclude": true}]);
        let git = json!({"repoURL": "https://me:pass@git.example/shop.git", "revision": "main", "directories": paths});
        let clusters = json!({"selector": {"matchExpressions": [{"key": "env", "operator": "In", "values": ["a"]}]}});
        let all = json!([
            {"matrix": {"generators": [{"git": git}, {"clusters": clusters}]}},
            {"pullRequest": {"github": {"owner": "us", "repo": "shop"}}, "selector": {"matchLabels": {"a": "b"}}},
            {"list": 7}, 7,
        ]);
        let lines = generators(&ApplicationSet::new(json!({"spec": {"generators": all}}).into()));
        let lines: Vec<String> = lines.iter().map(|it| format!("{} {}: {}", it.depth, it.kind, it.facts)).collect();
        let expected = [
            "0 matrix: every pair of these",
            "1 git: git.example/shop · main · apps/*, not apps/old",
            "1 clusters: with env In (a)",
            "0 pullRequest: github us/shop · only with a=b",
            "0 list: 0 elements",
        ];
        assert_eq!(lines, expected);
    }
}
