//! Files that SOPS encrypted for an age or PGP key.

use std::collections::BTreeSet;

use serde_json::Value;
use wharf_manifest::{Object, yaml};

use super::{DEADLINE, Workshop, fail_on, pgp, within};
use crate::child::Child;
use crate::confine::{self, Access};
use crate::{Confidential, Document, Error, Problem, lock};

const CIPHERTEXT: &str = "ENC[AES256_GCM,data:";
const CURE: &str = "name its age key in the app's annotation wharfinger.dev/sops-keys, and encrypt only whole manifests, \
    files that a kustomization names, and files of Helm values";
/// Objects of such a kind are meant to arrive encrypted, for an operator to open.
const OPERATORS_KIND: &str = "SopsSecret";
pub(super) const UNCONFINED: &str = "and sops is run only on a kernel with Landlock";
/// Landlock bars the network only from Linux 6.7 on. These keep sops from GnuPG, from Vault, and from asking a cloud's
/// metadata service for the identity of our Pod or its node.
const NO_OTHER_KEYS: [(&str, &str); 7] = [
    ("AWS_EC2_METADATA_DISABLED", "true"),
    ("AZURE_TOKEN_CREDENTIALS", "EnvironmentCredential"),
    ("GOOGLE_APPLICATION_CREDENTIALS", "/dev/null"),
    ("HUAWEICLOUD_SDK_AK", "none"),
    ("HUAWEICLOUD_SDK_SK", "none"),
    ("SOPS_GPG_EXEC", "/dev/null"),
    ("SOPS_HC_VAULT_ALLOWLIST", "none"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Format {
    Yaml,
    Json,
    Dotenv,
    Ini,
    /// The whole file as one value.
    Binary,
}

impl Format {
    /// `None` for a file that is not ours to decrypt.
    pub fn of(path: &str, bytes: &[u8]) -> Option<Self> {
        let text = yaml::decode(bytes).ok().filter(|text| text.contains(CIPHERTEXT))?;
        let has_line = |start: &str| text.lines().any(|line| line.starts_with(start));
        if let Ok(Value::Object(fields)) = serde_json::from_str(&text) {
            let is_for_operator = fields.get("kind").and_then(Value::as_str).is_some_and(is_operators);
            let is_whole = fields.len() == 2 && fields.get("data").is_some_and(Value::is_string);
            let format = if is_whole && !path.ends_with(".json") { Self::Binary } else { Self::Json };
            return (fields.contains_key("sops") && !is_for_operator).then_some(format);
        }
        let markers = [("sops:", Self::Yaml), ("sops_mac=", Self::Dotenv), ("[sops]", Self::Ini)];
        let is_for_operator = text.lines().filter_map(|line| line.strip_prefix("kind:")).any(is_operators);
        markers.into_iter().find(|(marker, _)| has_line(marker) && !is_for_operator).map(|(_, format)| format)
    }

    fn name(self) -> &'static str {
        match self {
            Self::Yaml => "yaml",
            Self::Json => "json",
            Self::Dotenv => "dotenv",
            Self::Ini => "ini",
            Self::Binary => "binary",
        }
    }

    fn values(self, bytes: &[u8]) -> BTreeSet<String> {
        let text = String::from_utf8_lossy(bytes);
        let assigned = text.lines().filter_map(|line| line.split_once('='));
        match self {
            // What cannot be taken apart is confidential as a whole.
            Self::Yaml | Self::Json => values_in(&text).unwrap_or_else(|_| [text.to_string()].into()),
            Self::Dotenv | Self::Ini => assigned.map(|(_, value)| value.trim().to_owned()).collect(),
            Self::Binary => [text.to_string()].into(),
        }
    }
}

fn is_operators(kind: &str) -> bool {
    kind.trim_end_matches([' ', '"', '\'']).ends_with(OPERATORS_KIND)
}

/// The texts and numbers in YAML, but for what names an object: that is shown wherever the object is.
pub(super) fn values_in(text: &str) -> Result<BTreeSet<String>, yaml::Error> {
    let mut found = BTreeSet::new();
    for document in text.replace("\r\n", "\n").split("\n---\n") {
        let mut document = yaml::parse(document)?;
        if document.get("apiVersion").is_some() && document.get("kind").is_some() {
            for name in ["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"] {
                document.pointer_mut(name).map(Value::take);
            }
        }
        let mut ahead = vec![document];
        while let Some(value) = ahead.pop() {
            match value {
                Value::String(text) => drop(found.insert(text)),
                Value::Number(number) => drop(found.insert(number.to_string())),
                Value::Array(items) => ahead.extend(items),
                Value::Object(fields) => ahead.extend(fields.into_values()),
                Value::Null | Value::Bool(_) => {}
            }
        }
    }
    Ok(found)
}

/// The file's plain content, whose values are noted as secrets. A file that is not encrypted stays as it is.
pub(super) async fn open(path: &str, bytes: Vec<u8>, workshop: &Workshop<'_>) -> Result<Vec<u8>, Error> {
    let Some(format) = Format::of(path, &bytes) else { return Ok(bytes) };
    let keys = Keys { age: &workshop.recipe.age_keys, pgp: &[], checks_sum: true };
    decrypt(&bytes, [format; 2], keys, workshop).await?.map_err(|refusal| {
        let why = match refusal {
            Refusal::NoKey => {
                "and the app has no key; name a Secret with its age key in the app's annotation wharfinger.dev/sops-keys"
            }
            Refusal::WrongKey => "and none of the app's age keys opens it; add the key, or run sops updatekeys on the file",
            Refusal::Unconfined => UNCONFINED,
            Refusal::Damaged => "but is damaged or was edited by hand; run sops decrypt on it to see why",
        };
        Problem::new(path, format!("this file is encrypted with SOPS, {why}")).into()
    })
}

#[derive(Clone, Copy)]
pub(super) struct Keys<'a> {
    pub age: &'a [Confidential<String>],
    pub pgp: &'a [Confidential<String>],
    /// Whether what is not encrypted must be as it was, too.
    pub checks_sum: bool,
}

pub(super) enum Refusal {
    NoKey,
    WrongKey,
    Unconfined,
    Damaged,
}

/// Reads one format and writes another. The values that were hidden are noted as secrets.
pub(super) async fn decrypt(
    bytes: &[u8],
    [from, to]: [Format; 2],
    keys: Keys<'_>,
    workshop: &Workshop<'_>,
) -> Result<Result<Vec<u8>, Refusal>, Error> {
    if keys.age.is_empty() && keys.pgp.is_empty() {
        return Ok(Err(Refusal::NoKey));
    }
    // The file chooses which key servers sops would call.
    if !confine::is_possible() {
        return Ok(Err(Refusal::Unconfined));
    }
    let home = workshop.area.scratch().await?;
    let encrypted = yaml::decode(bytes).map_or_else(|_| bytes.to_vec(), |text| text.into_owned().into_bytes());
    for (name, content) in [("encrypted", &encrypted), ("secring.gpg", &pgp::keyring(keys.pgp))] {
        tokio::fs::write(home.path().join(name), content).await.map_err(Error::cache)?;
    }
    let sops = Child::new("sops decrypt", home.path())
        .args((!keys.checks_sum).then_some("--ignore-mac"))
        .args(["--input-type", from.name(), "--output-type", to.name(), "encrypted"])
        .env("SOPS_AGE_KEY", keys.age.iter().map(|key| key.0.as_str()).collect::<Vec<_>>().join("\n"))
        .env("GNUPGHOME", home.path());
    let sops = NO_OTHER_KEYS.iter().fold(sops, |sops, (name, value)| sops.env(name, value));
    // Its own words can quote the key and the content.
    let plain = match within(workshop.programs, sops.confined(Access::default()).run(DEADLINE)).await {
        Err(Error::Program { detail, .. }) if detail.contains("Failed to get the data key") => {
            return Ok(Err(Refusal::WrongKey));
        }
        Err(Error::Program { .. }) => return Ok(Err(Refusal::Damaged)),
        other => other?,
    };
    let (hidden, visible) = (to.values(&plain), from.values(&encrypted));
    let mut notes = lock(&workshop.notes);
    hidden.difference(&visible).for_each(|value| notes.secrets.add(value));
    Ok(Ok(plain))
}

/// Catches what came by a way on which nothing is decrypted, such as a chart's templates or a Jsonnet import.
pub(super) fn refuse_ciphertext(documents: &[Document]) -> Result<(), Error> {
    let problem = |Document { object, file, .. }: &Document| {
        Problem::new(file, format!("the {} {} still holds SOPS ciphertext; {CURE}", object.kind(), object.name()))
    };
    fail_on(documents.iter().filter(|it| holds_ciphertext(&it.object)).map(problem).collect())
}

pub(super) fn holds_ciphertext(object: &Object) -> bool {
    !is_operators(object.kind()) && has_ciphertext(object.json())
}

/// Why this line of a program's output cannot be read, if it is ciphertext. An encrypted `apiVersion` is often none.
pub(super) fn blame_ciphertext(output: &[u8], line: usize) -> Option<String> {
    let line = output.split(|byte| *byte == b'\n').nth(line.checked_sub(1)?)?;
    String::from_utf8_lossy(line).contains(CIPHERTEXT).then(|| format!("it still holds SOPS ciphertext; {CURE}"))
}

fn has_ciphertext(value: &Value) -> bool {
    // The second is how the first starts in base64, as under a Secret's `data`.
    let starts = [CIPHERTEXT, "RU5DW0FFUzI1Nl9HQ00sZGF0"];
    match value {
        Value::String(text) => starts.iter().any(|start| text.starts_with(start)),
        Value::Array(items) => items.iter().any(has_ciphertext),
        Value::Object(fields) => fields.values().any(has_ciphertext),
        _ => false,
    }
}
