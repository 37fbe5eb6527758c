use serde_json::json;
use wharf_source::{Confidential, Recipe};

use crate::helm_values::{printing_chart, values, with_files};
use crate::support::{World, assert_has, at, config_map};

/// The keys whose bits are all zero and all one, and the first one's recipient.
pub const KEY: &str = "AGE-SECRET-KEY-1QQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQ8H00W3";
pub const OTHER_KEY: &str = "AGE-SECRET-KEY-1LLLLLLLLLLLLLLLLLLLLLLLLLLLLLLLLLLLLLLLLLLLLLLLLLLLS9FV78X";
const RECIPIENT: &str = "age19ljhmg68e43yx9fgm2k9lwefquc0la5y4lzvlshdjzv47kxt8d6qr9vf4p";
pub const SECRET: &str =
    "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\ntype: Opaque\nstringData: {key: hunter2}\n";

pub fn commit_encrypted(world: &World, path: &str, plain: &str, flags: &[&str]) {
    world.commit(&[(path, plain)]);
    world.run("sops", &[&["encrypt", "--in-place", "--age", RECIPIENT], flags, &[&format!("repo/{path}")]].concat());
    world.commit(&[]);
}

fn with_keys(keys: &[&str], recipe: Recipe) -> Recipe {
    Recipe { age_keys: keys.iter().map(|key| Confidential(format!("# a comment\n{key}\n"))).collect(), ..recipe }
}

#[tokio::test]
async fn manifests_are_decrypted_or_refused() {
    let world = World::new(&[]);
    commit_encrypted(&world, "a.yaml", SECRET, &["--encrypted-regex=^stringData$"]);
    commit_encrypted(&world, "b.yaml", &format!("{}---\n{}", config_map("b"), config_map("c")), &[]);
    let recipe = with_keys(&[OTHER_KEY, KEY], at(""));
    assert_eq!(world.names(&recipe).await, ["login", "b", "c"]);
    let rendered = world.render(&recipe).await.unwrap();
    let secret = &rendered.documents[0].object;
    assert_eq!((secret.text(&["stringData", "key"]), secret.at(&["sops"])), ("hunter2", &json!(null)));
    assert_eq!(rendered.secrets.iter().collect::<Vec<_>>(), ["aHVudGVyMg==", "hunter2"]);
    assert!(!format!("{recipe:?}").contains("AGE-"));

    assert_has(&world.error(&at("")).await, "a.yaml: this file is encrypted with SOPS, and the app has no key");
    assert_has(&world.error(&with_keys(&[OTHER_KEY], at(""))).await, "none of the app's age keys opens it");
    let encrypted = std::fs::read_to_string(world.repo.join("a.yaml")).unwrap();
    world.commit(&[("a.yaml", &format!("\u{feff}{}", encrypted.replace('\n', "\r\n")))]);
    assert_eq!(world.names(&recipe).await, ["login", "b", "c"]);
    world.commit(&[("a.yaml", &encrypted.replace("login", "other"))]);
    assert_has(&world.error(&recipe).await, "edited by hand");
    world.commit(&[("a.yaml", &encrypted.replace("sops:", "renamed:"))]);
    assert_has(&world.error(&recipe).await, "the Secret login still holds SOPS ciphertext");
}

#[tokio::test]
async fn what_is_for_an_operator_or_is_no_manifest_needs_no_key() {
    let world = World::new(&[]);
    commit_encrypted(&world, "a.yaml", &SECRET.replace("Secret", "SopsSecret"), &["--encrypted-regex=^stringData$"]);
    commit_encrypted(&world, "values.yaml", "key: hunter2", &[]);
    assert_eq!(world.names(&at("")).await, ["login"]);
}

#[tokio::test]
async fn a_kustomizations_resources_and_generator_files_are_decrypted() {
    let generator = "{name: made, envs: [a.env], files: [key=b.pem], options: {disableNameSuffixHash: true}}";
    let world =
        World::new(&[("kustomization.yaml", &format!("resources: [a.yaml]\nconfigMapGenerator: [{generator}]"))]);
    for (path, plain) in [("a.yaml", SECRET), ("a.env", "WORD=hunter3\n"), ("b.pem", "hunter4\n")] {
        commit_encrypted(&world, path, plain, &[]);
    }
    let rendered = world.render(&with_keys(&[KEY], at(""))).await.unwrap();
    assert_eq!(rendered.documents[0].object.at(&["data"]), &json!({"WORD": "hunter3", "key": "hunter4\n"}));
    assert_eq!(rendered.documents[1].object.text(&["stringData", "key"]), "hunter2");
    assert!(["hunter2", "hunter3", "hunter4"].iter().all(|value| rendered.secrets.are_in(value)));
    assert_has(&world.error(&at("")).await, "wharfinger.dev/sops-keys");
}

#[tokio::test]
async fn a_charts_values_are_decrypted_and_kept_out_of_errors() {
    let world = printing_chart();
    commit_encrypted(&world, "web/values.yaml", "own: hunter2", &[]);
    commit_encrypted(&world, "prod.json", r#"{"key": "hunter3"}"#, &[]);
    let recipe = with_keys(&[KEY], with_files(&["/prod.json"]));
    assert_eq!(values(&world, &recipe).await, json!({"own": "hunter2", "key": "hunter3"}));
    world.commit(&[("web/templates/b.yaml", "{{ fail (print \"bad \" .Values.key) }}")]);
    assert_has(&world.error(&recipe).await, "bad ++++++++");
}
