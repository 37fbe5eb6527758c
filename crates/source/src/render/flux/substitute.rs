//! From what was built to documents, with `postBuild`'s variables substituted.

use std::collections::BTreeMap;

use wharf_manifest::{Object, yaml};

use super::build::{Built, set_origin, take_origin};
use super::envsubst::{Fault, Substitution};
use super::{ANNOTATION_PREFIX, Overlay};
use crate::render::{fail_on, sops};
use crate::{Document, Error, Problem, Secrets, Size};

/// What Secrets' variables gave is added to `secrets`, whether or not all goes well.
pub(super) fn documents(built: Vec<Built>, overlay: &Overlay, secrets: &mut Secrets) -> Result<Vec<Document>, Error> {
    let (key, decrypted) = (format!("{ANNOTATION_PREFIX}substitute"), secrets.clone());
    let variables = variables(overlay)?;
    let mut substitution = Substitution::new(&variables, &overlay.secret_variables);
    let (mut documents, mut problems, mut size) = (Vec::new(), Vec::new(), Size::default());
    for Built { object, text, file, origin, .. } in built.into_iter().filter(|it| !is_kustomization(&it.object)) {
        let is_off = [object.label(&key), object.annotation(&key)].contains(&Some("disabled"));
        let is_substituted = !is_off && !variables.is_empty() && text.contains('$');
        let refuse = |why| Problem::new(&file, format!("in the {} {}, {why}", object.kind(), object.name()));
        let text = match is_substituted.then(|| substitution.run(&text)) {
            None => text,
            Some(Ok(text)) => text,
            Some(Err(Fault::TooLarge)) => return Err(refuse("the variables expand to too much text".to_owned()).into()),
            Some(Err(Fault::Malformed { name, why })) => {
                // What seems to be a name may be the middle of a password.
                let name = if object.kind() == "Secret" || decrypted.are_in(&text) { "" } else { &name };
                let cure = format!("write $${{ for a literal ${{, or annotate the object with {key}: disabled");
                problems.push(refuse(format!("${{{name:.64}...}} cannot be substituted, as {why}; {cure}")));
                continue;
            }
        };
        let (objects, errors) = yaml::read_objects(text.as_bytes());
        problems.extend(errors.into_iter().map(|error| refuse(explain(error.message, is_substituted))));
        let before = documents.len();
        for yaml::Located { mut object, .. } in objects {
            take_origin(&mut object);
            origin.iter().for_each(|origin| set_origin(&mut object, origin.clone()));
            documents.push(Document { object, file: file.clone(), line: None });
        }
        size = size.add(&documents[before..])?;
    }
    // A decrypted value is no less secret for having a variable in it.
    for value in decrypted.iter().filter(|value| !variables.is_empty() && value.contains('$')) {
        substitution.run(value).iter().for_each(|changed| secrets.add(changed));
    }
    for value in substitution.into_confidential() {
        // The value lands in YAML, which may take quotes, escapes or a comment off it, or read it as a list.
        let readings = ["", "'", "\""].map(|quote| sops::values_in(&format!("{quote}{value}{quote}")));
        readings.iter().flatten().flatten().for_each(|part| secrets.add(part));
        secrets.add(&value);
    }
    fail_on(problems).map(|()| documents)
}

/// A line feed would end the value in the object's text, so Flux drops it.
fn variables(overlay: &Overlay) -> Result<BTreeMap<String, String>, Problem> {
    let is_name = |name: &str| {
        name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    let variable = |(name, value): (&String, &String)| match is_name(name) {
        true => Ok((name.clone(), value.replace('\n', ""))),
        false => Err(Problem::new(
            Problem::IN_SPEC,
            format!("{name:?} is no name for a variable; use letters, digits and _, and start with no digit"),
        )),
    };
    overlay.variables.0.iter().map(variable).collect()
}

fn explain(message: String, is_substituted: bool) -> String {
    match message.strip_suffix("put it in quotes") {
        _ if !is_substituted => message,
        // Kustomize has taken off any quotes that it did not need.
        Some(start) => format!("once variables are substituted, {start}put the quotes into the variable's value"),
        None => format!("once variables are substituted, {message}"),
    }
}

/// A kustomization under another file name can be listed as a resource. No cluster has that kind.
fn is_kustomization(object: &Object) -> bool {
    object.group() == "kustomize.config.k8s.io" && object.kind().eq_ignore_ascii_case("Kustomization")
}
