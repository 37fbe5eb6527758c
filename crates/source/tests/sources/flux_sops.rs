//! SOPS in a Flux Kustomization's render.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;
use wharf_source::{Confidential, Decryption, Overlay};
use wharf_testbed::remotes::{Response, WebServer, program_or_skip};

use crate::flux::{flux, with_variables};
use crate::sops::{KEY, OTHER_KEY, SECRET, commit_encrypted};
use crate::support::{World, assert_has, config_map};

const ONLY_DATA: &str = "--encrypted-regex=^(data|stringData)$";

fn with_key(key: &str, overlay: Overlay) -> Overlay {
    Overlay { decryption: Some(Decryption { age_keys: vec![Confidential(key.into())], pgp_keys: vec![] }), ..overlay }
}

#[tokio::test]
async fn objects_are_decrypted_after_the_build_and_before_substitution() {
    let world = World::new(&[]);
    commit_encrypted(&world, "a.yaml", SECRET, &[ONLY_DATA]);
    let data = "data: {word: hunter3, number: '${n}', text: '@${n}'}";
    commit_encrypted(&world, "b.yaml", &format!("{}{data}", config_map("b")), &[ONLY_DATA]);
    let overlay = Overlay { target_namespace: "shop".into(), ..with_variables(&[("n", "1")]) };
    let rendered = world.render(&flux("", with_key(KEY, overlay))).await.unwrap();
    let secret = json!({
        "apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login", "namespace": "shop"},
        "type": "Opaque", "stringData": {"key": "hunter2"},
    });
    assert_eq!((rendered.documents[0].object.json(), rendered.documents[0].file.as_str()), (&secret, "a.yaml"));
    assert_eq!(rendered.documents[1].object.at(&["data"]), &json!({"word": "hunter3", "number": 1, "text": "@1"}));
    assert_eq!(["hunter2", "hunter3", "@1", "shop"].map(|it| rendered.secrets.are_in(it)), [true, true, true, false]);

    let keyless = Overlay { decryption: Some(Decryption::default()), ..Overlay::default() };
    for (overlay, cause) in [
        (Overlay::default(), "a.yaml: the Secret login is SOPS encrypted; set spec.decryption"),
        (keyless, "a.yaml: the Secret login is encrypted with SOPS, and there is no key"),
        (with_key(OTHER_KEY, Overlay::default()), "no age or PGP key of spec.decryption.secretRef opens it"),
    ] {
        assert_has(&world.error(&flux("", overlay)).await, cause);
    }
    let patch = "{kind: A, metadata: {name: a, annotations: {kustomize.toolkit.fluxcd.io/decrypt: Disabled}}}";
    let exempt = Overlay { patches: vec![json!({"patch": patch, "target": {"version": "v1"}})], ..Overlay::default() };
    for overlay in [exempt.clone(), with_key(KEY, exempt)] {
        let rendered = world.render(&flux("", overlay)).await.unwrap();
        assert!(rendered.documents[0].object.text(&["stringData", "key"]).starts_with("ENC["));
    }
}

#[tokio::test]
async fn the_files_of_secret_generators_and_patches_are_decrypted() {
    let kustomization = "
        resources: [../b.yaml, ../c.yaml]
        patches: [{path: ../patch.yaml}]
        generatorOptions: {disableNameSuffixHash: true}
        secretGenerator: [{name: made, envs: [a.env], files: [key=b.pem, .dockerconfigjson=c.json]}]
        configMapGenerator: [{name: kept, files: [d.pem]}]";
    let world = World::new(&[("app/own/kustomization.yaml", kustomization), ("app/b.yaml", &config_map("b"))]);
    let files =
        [("a.env", "WORD=hunter2\n"), ("b.pem", "hunter3\n"), ("c.json", r#"{"a": "hunter4"}"#), ("d.pem", "d")];
    files.iter().for_each(|(name, plain)| commit_encrypted(&world, &format!("app/own/{name}"), plain, &[]));
    commit_encrypted(&world, "app/patch.yaml", &format!("{}data: {{a: hunter5}}", config_map("b")), &[]);
    commit_encrypted(&world, "inner.yaml", "a: hunter6", &[]);
    let inner = STANDARD.encode(std::fs::read(world.repo.join("inner.yaml")).unwrap());
    world.commit(&[(
        "app/c.yaml",
        &SECRET.replace("stringData: {key: hunter2}", &format!("data: {{a.yaml: {inner}}}")),
    )]);

    let rendered = world.render(&flux("app/own", with_key(KEY, Overlay::default()))).await.unwrap();
    let entry = |name: &str, key: &str| {
        let object = &rendered.documents.iter().find(|it| it.object.name() == name).unwrap().object;
        let text = object.text(&["data", key]).replace('\n', "");
        if object.kind() == "Secret" { String::from_utf8(STANDARD.decode(text).unwrap()).unwrap() } else { text }
    };
    assert_eq!([entry("made", "WORD"), entry("made", "key"), entry("b", "a")], ["hunter2", "hunter3\n", "hunter5"]);
    assert_eq!(entry("login", "a.yaml"), "a: hunter6\n");
    assert_has(&entry("made", ".dockerconfigjson"), r#""a": "hunter4""#);
    assert_has(&entry("kept", "d.pem"), "ENC[");
    assert!((2..=6).all(|number| rendered.secrets.are_in(&format!("hunter{number}"))));
}

#[tokio::test]
async fn a_pgp_key_opens_a_file_and_no_key_service_is_called() {
    let Some(_) = program_or_skip("gpg-agent", "gnupg").unwrap() else { return };
    let world = World::new(&[("a.yaml", SECRET)]);
    world
        .run("gpg", &["--batch", "--passphrase=", "--quick-generate-key", "Test <test@example.com>", "future-default"]);
    let (key, listing) =
        (world.run("gpg", &["--export-secret-keys", "-a"]), world.run("gpg", &["-k", "--with-colons"]));
    let fingerprint = listing.lines().find_map(|line| line.strip_prefix("fpr")).unwrap().trim_matches(':');
    world.run("sops", &["encrypt", "--in-place", "--pgp", fingerprint, ONLY_DATA, "repo/a.yaml"]);
    world.run("gpgconf", &["--kill", "gpg-agent"]);
    let vault = WebServer::plain(|_| Response::status(403)).unwrap();
    let service = json!([{
        "vault_address": vault.url, "engine_path": "a", "key_name": "a", "enc": "a", "created_at": "2020-01-01T00:00:00Z",
    }]);
    let encrypted = std::fs::read_to_string(world.repo.join("a.yaml")).unwrap();
    world.commit(&[("a.yaml", &encrypted.replace("\nsops:\n", &format!("\nsops:\n    hc_vault: {service}\n")))]);

    let pgp_keys = vec![Confidential("no key".into()), Confidential(key.replace('\n', "\r\n"))];
    let overlay = Overlay { decryption: Some(Decryption { age_keys: vec![], pgp_keys }), ..Overlay::default() };
    let rendered = world.render(&flux("", overlay)).await.unwrap();
    assert_eq!(rendered.documents[0].object.text(&["stringData", "key"]), "hunter2");
    assert_has(&world.error(&flux("", with_key(KEY, Overlay::default()))).await, "no age or PGP key");
    assert!(vault.log().is_empty());
}
