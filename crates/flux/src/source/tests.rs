use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use serde_json::{Value, json};
use wharf_source::artifacts::Refs;

use super::*;
use crate::{condition, is_ready};

fn source(kind: &str, spec: &Value) -> Object {
    let metadata = json!({"namespace": "shop", "name": "main", "generation": 7});
    Object::new(json!({"apiVersion": "source.toolkit.fluxcd.io/v1", "kind": kind, "metadata": metadata, "spec": spec}))
}

fn read<T: serde::de::DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

#[test]
fn the_first_field_of_a_ref_that_is_set_counts() {
    let names = ["heads/master", "heads/v1", "tags/v1", "tags/v1.0.0", "tags/v1.0.0^{}", "tags/1.9", "pull/1/head"];
    let rows = names.iter().enumerate().map(|(at, name)| format!("{}\trefs/{name}\n", at.to_string().repeat(40)));
    let refs = Refs::parse(&rows.collect::<String>());
    for (reference, name, digit) in [
        (json!({}), "master", "0"),
        (json!({"branch": "v1"}), "v1", "1"),
        (json!({"branch": "v1", "tag": "v1"}), "v1", "2"),
        (json!({"tag": "v1", "semver": "1.x"}), "v1.0.0", "4"),
        (json!({"semver": "1.x", "name": "refs/pull/1/head"}), "refs/pull/1/head", "6"),
    ] {
        let revision = read::<git::Ref>(reference).choose(&refs).unwrap();
        assert_eq!(revision, format!("{name}@sha1:{}", digit.repeat(40)));
        assert_eq!(git::commit_of(&revision), digit.repeat(40));
    }
    let fails = |reference| read::<git::Ref>(reference).choose(&refs).unwrap_err().is_final;
    let bad = [json!({"branch": "v1.0.0"}), json!({"semver": "2.x"}), json!({"semver": "new"})];
    assert_eq!(bad.map(fails), [false, false, true]);
    assert_eq!(read::<git::Ref>(json!({"branch": "main", "tag": "v1"})).pinned("ab"), "main@sha1:ab");
}

#[test]
fn what_is_unsafe_to_ignore_is_refused() {
    let (https, oci, from) = ("https://example.com/a", "oci://example.com/a", json!({"kind": "HelmRepository"}));
    for (kind, spec, words) in [
        ("GitRepository", json!({"url": "file:///srv/a"}), "must start with"),
        ("GitRepository", json!({"url": "/srv/a"}), "must start with"),
        ("GitRepository", json!({"url": https, "interval": "often"}), "spec.interval"),
        ("GitRepository", json!({"url": https, "provider": "azure", "secretRef": {"name": "a"}}), "cloud identity"),
        ("GitRepository", json!({"url": https, "verify": {"mode": "TagAndHEAD"}}), "spec.verify.mode"),
        ("GitRepository", json!({"url": https, "newer": true}), "spec.newer"),
        ("OCIRepository", json!({"url": oci, "verify": {"provider": "cosign"}}), "spec.verify"),
        ("HelmRepository", json!({"url": oci}), "set spec.type"),
        ("HelmRepository", json!({"url": oci, "type": "oci", "provider": "gcp"}), "cloud identity"),
        ("HelmChart", json!({"chart": "a", "sourceRef": from, "verify": {}}), "spec.verify"),
        ("HelmChart", json!({"chart": "a", "sourceRef": {"kind": "OCIRepository"}}), "sourceRef.kind"),
    ] {
        let refusal = review(&source(kind, &spec)).0.unwrap_or_default();
        assert!(refusal.contains(words), "{spec}: {refusal}");
    }
    let (refusal, notes) = review(&source("HelmRepository", &json!({"url": https, "accessFrom": {}})));
    assert!(refusal.is_none() && notes.len() == 1);
}

fn keyring(spec: &Value, data: &Value) -> Result<wharf_source::Keyring, Failure> {
    let encode =
        |(key, value): (&String, &Value)| (key.clone(), BASE64_STANDARD.encode(value.as_str().unwrap()).into());
    let data: serde_json::Map<_, _> = data.as_object().unwrap().iter().map(encode).collect();
    let secret = Object::new(json!({"metadata": {"name": "login"}, "data": data}));
    read::<git::Spec>(spec.clone()).access().keyring(&[("login".to_owned(), secret)].into(), None)
}

#[test]
fn a_login_goes_to_its_repository_and_to_submodules_on_its_host() {
    let data = json!({"username": "me", "password": "a/b@c", "address": "http://proxy.test:3128"});
    let secret = json!({"name": "login"});
    for (recurses, expected) in [(false, ["me", "", ""]), (true, ["me", "me", ""])] {
        let url = "https://example.com/a.git";
        let spec = json!({"url": url, "secretRef": secret, "proxySecretRef": secret, "recurseSubmodules": recurses});
        let keyring = keyring(&spec, &data).unwrap();
        let urls = [url, "https://example.com/b", "https://example.com.example.org/a.git"];
        assert_eq!(urls.map(|url| keyring.login(url).credentials.username), expected);
        assert_eq!(keyring.login(url).proxy, "http://me:a%2Fb%40c@proxy.test:3128");
        assert!(!keyring.permits("FILE:///srv/a") && !keyring.permits("/srv/a"));
    }
}

#[test]
fn a_secret_that_lacks_a_key_is_named_and_never_quoted() {
    for (url, data, words) in [
        ("https://example.com/a", json!({"password": "hunter2"}), "login lacks username"),
        ("https://example.com/a", json!({"tls.key": "hunter2"}), "both tls.crt and tls.key"),
        ("https://example.com/a", json!({"githubAppID": "hunter2"}), "set spec.provider"),
        ("ssh://example.com/a", json!({"identity": "hunter2"}), "lacks known_hosts"),
    ] {
        let message = keyring(&json!({"url": url, "secretRef": {"name": "login"}}), &data).unwrap_err().message;
        assert!(message.contains(words) && !message.contains("hunter2"), "{message}");
    }
    assert_eq!(read::<git::Spec>(json!({"url": "ssh://example.com/a"})).address().url, "ssh://git@example.com/a");
}

#[test]
fn a_charts_version_gets_the_commit_and_the_generation() {
    for (kind, strategy, files, version) in [
        ("GitRepository", "ChartVersion", json!(["./values.yaml"]), None),
        ("GitRepository", "Revision", json!([]), Some("1.2.0-rc.1+0123456789ab")),
        ("GitRepository", "Revision", json!(["a.yaml"]), Some("1.2.0-rc.1+0123456789ab.7")),
        ("HelmRepository", "Revision", json!(["a.yaml"]), Some("1.2.0-rc.1+7")),
    ] {
        let spec = json!({"sourceRef": {"kind": kind}, "reconcileStrategy": strategy, "valuesFiles": files});
        let chart = source("HelmChart", &spec);
        let pins = read::<chart::Spec>(spec).pins(&chart, "a/b@sha1:0123456789abcdef", "v1.2-rc.1+old");
        assert_eq!(pins.version.as_deref(), version);
    }
}

#[test]
fn an_outcome_is_written_and_announced_once_and_a_failure_keeps_the_artifact() {
    let mut object = source("GitRepository", &json!({"url": "https://me:hunter2@example.com/a"}));
    let made =
        Made { revision: "main@sha1:ab".into(), file: "ab.tar.gz".into(), reason: "Succeeded", ..Made::default() };
    let (good, bad) = (Ok(made), Err(Failure::new(git::FAILED, "no")));
    let steps = [
        (&good, Some("NewArtifact")),
        (&good, None),
        (&bad, Some(git::FAILED)),
        (&bad, None),
        (&good, Some("Succeeded")),
    ];
    for ((outcome, reason), second) in steps.into_iter().zip(0..) {
        let Standing { patch, notice } = report(&object, outcome, "here:80", Timestamp::from_second(second).unwrap());
        assert_eq!((patch.is_some(), notice.map(|it| it.reason)), (reason.is_some(), reason));
        let fields = patch.iter().flat_map(|patch| patch["status"].as_object().unwrap());
        fields.for_each(|(name, value)| object.set(&["status", name], value.clone()));
        assert_eq!(
            (is_ready(&object), condition(&object, "FetchFailed").is_none()),
            (outcome.is_ok(), outcome.is_ok())
        );
        assert_eq!(object.text(&["status", "artifact", "url"]), "http://here:80/gitrepository/shop/main/ab.tar.gz");
        assert!(is_ours(&object) && !object.at(&["status"]).to_string().contains("hunter2"));
    }
}
