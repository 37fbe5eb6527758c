//! What a Flux Kustomization makes of a working copy. Files stand in for the objects that it would read from a cluster.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use serde_json::{Value, json};
use wharf_flux::kustomization::{Input, Spec, dress, inputs_of, recipe};
use wharf_flux::{Kind, Settings, spec_of};
use wharf_manifest::{Object, ObjectKey, yaml};
use wharf_source::artifacts::{Origin, Sieve};
use wharf_source::{Cache, Error, Job, Problem, Rendered};

use super::place::Place;
use super::{Args, note};
use crate::cluster_args::SourceArgs;
use crate::input;

const DEFAULT_NAMESPACE: &str = "flux-system";

pub async fn render(args: &Args, file: &Path, place: &Place) -> Result<Rendered> {
    let mut known = objects_in(file)?;
    let object = pick(&known, args).with_context(|| input::name(file))?;
    for file in &args.with {
        known.extend(objects_in(file)?);
    }
    let namespace =
        [object.namespace(), args.namespace.as_deref().unwrap_or_default()].into_iter().find(|it| !it.is_empty());
    let app = Kind::Kustomization.named(namespace.unwrap_or(DEFAULT_NAMESPACE), object.name());
    let refuse = |message: String| anyhow!("{}: the Kustomization {}: {message}", input::name(file), app.name);
    let spec: Spec = spec_of(&object).map_err(refuse)?;

    let recipe = recipe(&spec, &inputs(&spec, &app, &known)?, &Settings::default());
    let mut recipe = recipe.map_err(|failure| refuse(failure.message))?;
    match recipe.flux.as_mut().and_then(|overlay| overlay.decryption.as_mut()) {
        Some(keys) => {
            for key in args.sops_keys()? {
                if key.0.contains("BEGIN PGP") { keys.pgp_keys.push(key) } else { keys.age_keys.push(key) }
            }
        }
        None if !args.sops_key.is_empty() => note("--sops-key is not used without spec.decryption"),
        None => {}
    }
    spec.not_honoured().into_iter().for_each(note);

    let job = Job::new(sieve(&object, &app, &known).over(Origin::Folder(place.root.clone())), recipe);
    let rendered = SourceArgs::default().sources()?.render(&job, Cache::Bypass).await;
    let mut rendered = Arc::unwrap_or_clone(rendered.map_err(|error| place.explain(error))?);
    rendered.documents.iter_mut().for_each(|document| dress(&mut document.object, &app, &spec));
    Ok(rendered)
}

fn objects_in(file: &Path) -> Result<Vec<Object>> {
    let (found, errors) = yaml::read_objects(&input::read(file)?);
    let problem = |yaml::Error { line, message }| Problem { file: input::name(file), line: Some(line), message };
    ensure!(errors.is_empty(), Error::Files(errors.into_iter().map(problem).collect()));
    Ok(found.into_iter().map(|found| found.object).collect())
}

fn pick(objects: &[Object], args: &Args) -> Result<Object> {
    let all = objects.iter().filter(|it| Kind::of(&it.key()) == Some(Kind::Kustomization));
    let name = args.app.as_deref().map(|app| Kind::of_app(app).map_or(app, |(_, name)| name));
    let fits = |it: &&Object| {
        name.is_none_or(|name| it.name() == name)
            && args.namespace.as_deref().is_none_or(|namespace| ["", namespace].contains(&it.namespace()))
    };
    if let [only] = all.clone().filter(fits).collect::<Vec<_>>()[..] {
        let mut object = only.clone();
        drop_nulls(object.json_mut());
        ensure!(object.at(&["spec"]).is_object(), "the Kustomization {} has no spec", object.name());
        return Ok(object);
    }
    let names: Vec<_> =
        all.map(|it| format!("{}/{}", it.namespace(), it.name()).trim_start_matches('/').to_owned()).collect();
    ensure!(!names.is_empty(), "there is no Kustomization of {} in it", Kind::Kustomization.group());
    bail!("pick one of its Kustomizations with --app and --namespace: {}", names.join(", "))
}

/// As the API server does.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// A manifest may leave its namespace to whatever deploys it. The last one counts.
fn find<'a>(known: &'a [Object], kind: &str, namespace: &str, name: &str) -> Option<&'a Object> {
    known.iter().rfind(|it| it.kind() == kind && it.name() == name && ["", namespace].contains(&it.namespace()))
}

fn inputs(spec: &Spec, app: &ObjectKey, known: &[Object]) -> Result<Vec<Input>> {
    let sources = || spec.post_build.iter().flat_map(|it| &it.substitute_from);
    let input = |key: ObjectKey| {
        let name = format!("the {} {}", key.kind, key.name);
        let Some(object) = find(known, &key.kind, &key.namespace, &key.name) else {
            let Some(source) = sources().find(|it| it.kind == key.kind && it.name == key.name) else {
                // It holds the keys, which --sops-key may give, and a folder may not need.
                return Ok((key, Some(Object::new(json!({"kind": "Secret"})))));
            };
            ensure!(source.optional, "{name} of substituteFrom is needed; name a file that has it with --with");
            note(format!("{name} of substituteFrom is taken to be absent; --with names a file that has it"));
            return Ok((key, None));
        };
        ensure!(object.at(&["sops"]).is_null(), "{name} is encrypted; give it as --with <(sops decrypt FILE)");
        let (object, refusal) = wharf_engine::prepare::body(object.clone());
        let mut values = object.at(&["data"]).as_object().into_iter().flatten();
        if let Some((entry, _)) = values.find(|(_, value)| !value.is_string() && !value.is_null()) {
            bail!("the value of {entry} in {name} must be text; put it in quotes");
        }
        refusal.map_or(Ok((key, Some(object))), |refusal| Err(anyhow!("{name}: {}", refusal.message)))
    };
    inputs_of(spec, &app.namespace).into_iter().map(input).collect()
}

/// What the source leaves out, if its manifest is at hand.
fn sieve(kustomization: &Object, app: &ObjectKey, known: &[Object]) -> Sieve {
    let [kind, namespace, name] =
        ["kind", "namespace", "name"].map(|it| kustomization.text(&["spec", "sourceRef", it]));
    let source = find(known, kind, if namespace.is_empty() { &app.namespace } else { namespace }, name);
    source.map_or_else(Sieve::default, |source| Sieve {
        ignore: source.text(&["spec", "ignore"]).to_owned(),
        folders: source
            .items(&["spec", "sparseCheckout"])
            .iter()
            .filter_map(Value::as_str)
            .map(str::to_owned)
            .collect(),
        with_submodules: source.at(&["spec", "recurseSubmodules"]) == true,
    })
}
