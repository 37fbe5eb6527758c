//! SOPS as Flux applies it: to some files before the build, and to the objects after it.
//!
//! Kustomize changes an object while it is still encrypted, so the sum over a whole file cannot be checked. Each value
//! has a check of its own.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;
use wharf_manifest::{Object, yaml};

use super::build::Built;
use super::{ANNOTATION_PREFIX, Decryption, Overlay};
use crate::render::kustomize::copy::Content;
use crate::render::kustomize::{Inputs, Named};
use crate::render::sops::{self, Format, Keys, Refusal};
use crate::render::{Workshop, fail_on};
use crate::{Document, Error, Problem};

/// Puts plain content in place of the encrypted files of Secret generators and of patches.
pub(super) async fn files(inputs: &mut Inputs, keys: &Decryption, workshop: &Workshop<'_>) -> Result<(), Error> {
    let mut wanted = Vec::new();
    for named in &inputs.named {
        if let (Some(format), Some(Content::File(tree, path))) = (format_of(named), inputs.contents.get(&named.path)) {
            wanted.push((named.path.clone(), format, tree.clone(), path.clone()));
        }
    }
    let read = move || {
        let mut encrypted = BTreeMap::new();
        for (path, format, tree, real) in wanted {
            if !encrypted.contains_key(&path) {
                let bytes = tree.read(&real)?;
                encrypted.extend(is_marked(&bytes, format).then_some((path, (format, bytes))));
            }
        }
        Ok(encrypted)
    };
    for (path, (format, bytes)) in workshop.compute(read).await? {
        let plain = open(&bytes, [format; 2], keys, workshop).await?;
        let plain = plain.map_err(|why| Problem::new(&path, format!("this file is encrypted with SOPS, {why}")))?;
        inputs.contents.insert(path, Content::Bytes(plain.into()));
    }
    Ok(())
}

/// Gives the places of the objects that have changed, in order.
pub(super) async fn objects(
    built: &mut [Built],
    keys: &Decryption,
    workshop: &Workshop<'_>,
) -> Result<Vec<usize>, Error> {
    let mut opened = Vec::new();
    for (at, Built { object, file, .. }) in built.iter_mut().enumerate().filter(|(_, it)| !is_exempt(&it.object)) {
        let name = format!("{} {}", object.kind(), object.name());
        let refuse = |what: &str, why| Problem::new(file, format!("{what}the {name} is encrypted with SOPS, {why}"));
        if !object.text(&["sops", "mac"]).is_empty() {
            let plain = open(object.json().to_string().as_bytes(), [Format::Json; 2], keys, workshop).await?;
            let json = plain.and_then(|plain| serde_json::from_slice::<Value>(&plain).map_err(|_| DAMAGED));
            *object = Object::new(json.map_err(|why| refuse("", why))?);
            opened.push(at);
            continue;
        }
        for (key, format, bytes) in encrypted_data(object) {
            let plain = open(&bytes, [format, by_name(&key)], keys, workshop).await?;
            let plain = plain.map_err(|why| refuse(&format!("the key {key} of "), why))?;
            object.set(&["data", &key], STANDARD.encode(plain));
            opened.push(at);
        }
    }
    opened.dedup();
    opened.iter().for_each(|at| built[*at].text = yaml::write(built[*at].object.json()));
    Ok(opened)
}

/// Ciphertext in a cluster would pass for the password that it hides.
pub(super) fn refuse_ciphertext(documents: Vec<Document>, overlay: &Overlay) -> Result<Vec<Document>, Error> {
    let cure = match overlay.decryption {
        None => "set spec.decryption, with the provider sops and a Secret that holds the key",
        Some(_) => "encrypt only whole manifests, patches and the files of a secretGenerator",
    };
    let is_encrypted = |Document { object, .. }: &&Document| {
        let is_sealed_secret = object.is("", "Secret") && object.json().get("sops").is_some();
        !is_exempt(object) && (is_sealed_secret || sops::holds_ciphertext(object))
    };
    let problem = |Document { object, file, .. }: &Document| {
        let (kind, name) = (object.kind(), object.name());
        let or_else = format!("if it is meant to stay so, annotate it with {ANNOTATION_PREFIX}decrypt: disabled");
        Problem::new(file, format!("the {kind} {name} is SOPS encrypted; {cure}, or, {or_else}"))
    };
    fail_on(documents.iter().filter(is_encrypted).map(problem).collect()).map(|()| documents)
}

const DAMAGED: &str = "but cannot be decrypted: it is damaged, its name calls for another format, or a patch, label or \
    namespace has put a plain value where sops expects ciphertext; encrypt only data and stringData";

/// The inner error ends a sentence that says what is encrypted.
async fn open(
    bytes: &[u8],
    formats: [Format; 2],
    Decryption { age_keys, pgp_keys }: &Decryption,
    workshop: &Workshop<'_>,
) -> Result<Result<Vec<u8>, &'static str>, Error> {
    let keys = Keys { age: age_keys, pgp: pgp_keys, checks_sum: false };
    Ok(sops::decrypt(bytes, formats, keys, workshop).await?.map_err(|refusal| match refusal {
        Refusal::NoKey => {
            "and there is no key; spec.decryption.secretRef must name a Secret with an entry that ends in .agekey or \
             .asc, as no key service is called"
        }
        Refusal::WrongKey => {
            "and no age or PGP key of spec.decryption.secretRef opens it; add the key, with no passphrase, or run sops \
             updatekeys on the file"
        }
        Refusal::Unconfined => sops::UNCONFINED,
        Refusal::Damaged => DAMAGED,
    }))
}

fn is_exempt(object: &Object) -> bool {
    object.annotation(&format!("{ANNOTATION_PREFIX}decrypt")).is_some_and(|it| it.eq_ignore_ascii_case("disabled"))
}

/// The entries of a Secret that are whole encrypted files.
fn encrypted_data(object: &Object) -> Vec<(String, Format, Vec<u8>)> {
    let entries = object.at(&["data"]).as_object().filter(|_| object.kind() == "Secret").into_iter().flatten();
    let encrypted = |(key, value): (&String, &Value)| {
        let bytes = STANDARD.decode(value.as_str()?.replace(['\r', '\n'], "")).ok()?;
        let formats = [Format::Dotenv, Format::Json, Format::Yaml, Format::Ini];
        Some((key.clone(), formats.into_iter().find(|format| is_marked(&bytes, *format))?, bytes))
    };
    entries.filter_map(encrypted).collect()
}

/// `None` for a file that is never decrypted before the build.
fn format_of(Named { field, name, .. }: &Named) -> Option<Format> {
    match (*field, by_name(name)) {
        ("secretGenerator.env" | "secretGenerator.envs", Format::Binary) => Some(Format::Dotenv),
        ("secretGenerator.env" | "secretGenerator.envs" | "secretGenerator.files" | "patches.path", it) => Some(it),
        _ => None,
    }
}

fn by_name(name: &str) -> Format {
    match name.rsplit_once('.').map_or("", |(_, ending)| ending) {
        "yaml" | "yml" => Format::Yaml,
        "json" | "dockerconfigjson" => Format::Json,
        "env" => Format::Dotenv,
        "ini" => Format::Ini,
        _ => Format::Binary,
    }
}

fn is_marked(bytes: &[u8], format: Format) -> bool {
    let marker = match format {
        Format::Yaml => "mac: ENC[",
        Format::Json | Format::Binary => "\"mac\": \"ENC[",
        Format::Dotenv => "sops_mac=ENC[",
        Format::Ini => "[sops]",
    };
    yaml::decode(bytes).is_ok_and(|text| text.contains(marker) && text.contains("ENC["))
}
