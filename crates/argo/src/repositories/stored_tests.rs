use serde_json::{Value, json};
use wharf_source::Kind;

use super::detours;
use super::stored::{Record, Sort};
use crate::registration::{set, text};

fn repository(fields: Value) -> Record {
    Record::new(Sort::Repository, &fields, "argocd")
}

fn template(fields: Value) -> Record {
    Record::new(Sort::Template, &fields, "argocd")
}

#[test]
fn a_secret_is_named_by_the_hash_of_its_address_and_project() {
    // FNV-1a of "foobar" is 0xbf9cf968.
    assert_eq!(repository(json!({"repo": "foo", "project": "bar"})).secret.name(), "repo-3214735720");
    assert_eq!(template(json!({"url": "foobar"})).secret.name(), "creds-3214735720");
}

#[test]
fn no_credential_is_shown() {
    let mut fields =
        json!({"repo": "https://a:hunter2@h/r", "url": "https://hunter2@h", "proxy": "http://a:hunter2@p", "depth": 3});
    let keys =
        ["password", "bearerToken", "sshPrivateKey", "tlsClientCertData", "tlsClientCertKey", "githubAppPrivateKey"];
    for key in keys.into_iter().chain(["gcpServiceAccountKey"]) {
        fields[key] = "hunter2".into();
    }
    fields["username"] = "me".into();
    assert_eq!(
        repository(fields.clone()).shown(),
        json!({"repo": "https://h/r", "proxy": "http://p", "depth": 3, "type": "git"})
    );
    assert_eq!(
        template(fields).shown(),
        json!({"url": "https://h", "proxy": "http://p", "username": "me", "type": "git"})
    );
    assert_eq!(template(json!({"url": "https://h", "username": "hunter2"})).shown()["username"], Value::Null);
}

#[test]
fn a_replacement_keeps_unknown_keys_and_no_credential() {
    let mut stored = repository(json!({"repo": "https://h/r.git", "password": "old", "insecure": true}));
    set(&mut stored.secret, "later", "kept");
    set(&mut stored.secret, "insecure", "True\n");
    assert!(
        stored.agrees_with(&repository(
            json!({"repo": "https://h/r", "password": "old", "insecure": true, "type": "git"})
        ))
    );
    let given = repository(json!({"repo": "https://h/r", "proxy": "http://p", "enableLfs": false}));
    assert!(!stored.agrees_with(&given));
    let secret = given.replacing(&stored).secret;
    let keys: Vec<&String> = secret.at(&["data"]).as_object().unwrap().keys().collect();
    assert_eq!(keys, ["later", "proxy", "url"]);
    assert_eq!((secret.name(), text(&secret, "later")), (stored.secret.name(), "kept".to_owned()));
}

#[test]
fn the_type_and_the_address_tell_how_to_try_it() {
    for (fields, kind) in [
        (json!({"repo": "git@h:r"}), Kind::Git),
        (json!({"repo": "https://h", "type": "helm"}), Kind::Chart),
        (json!({"repo": "h/charts", "type": "helm"}), Kind::OciChart),
        (json!({"repo": "oci://h/r"}), Kind::OciArtifact),
    ] {
        assert_eq!(repository(fields).kind(), kind);
    }
    for fields in [json!({"type": "svn"}), json!({"project": "a/b"}), json!({"depth": -1}), json!({"githubAppID": 1})] {
        let mut fields = fields;
        fields["repo"] = "https://h/r".into();
        assert!(repository(fields).check().is_err());
    }
}

#[test]
fn no_change_leads_a_templates_credentials_through_another_proxy() {
    let lender = template(json!({"url": "https://h", "password": "secret"}));
    let borrower = repository(json!({"repo": "https://h/team/r", "proxy": "http://p", "project": "shop"}));
    let nearer = template(json!({"url": "https://h/team", "password": "own", "proxy": "http://p"}));
    let with_own = repository(json!({"repo": "https://h/r", "proxy": "http://p", "password": "own"}));
    let elsewhere = repository(json!({"repo": "https://other/r", "proxy": "http://p"}));
    let passes = |before: &[&Record], after: &[&Record]| detours::check(before, after).is_ok();
    assert!(!passes(&[&lender], &[&lender, &borrower]) && !passes(&[&borrower], &[&borrower, &lender]));
    assert!(passes(&[], &[&lender, &nearer, &borrower, &with_own, &elsewhere]));
    assert!(!passes(&[&lender, &nearer, &borrower], &[&lender, &borrower]));
    assert!(passes(&[&lender, &borrower], &[&lender, &borrower, &elsewhere]));

    let folder = template(json!({"url": "oci://h/team", "password": "secret"}));
    let whole = repository(json!({"repo": "h", "enableOCI": true, "proxy": "http://p"}));
    assert!(!passes(&[&folder], &[&folder, &whole]));
}
