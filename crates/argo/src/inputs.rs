//! What an app's annotations bring into its render from the cluster: Helm values, and the keys to encrypted files.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use wharf_manifest::{Object, ObjectKey};
use wharf_source::{Confidential, Recipe, SecretValues};

use crate::application::Application;
use crate::condition::{Condition, Kind};
use crate::{glob, words};

/// On an Application: `secret/NAME` or `configmap/NAME`, with `/KEY` after it unless that is `values.yaml`.
pub const VALUES_FROM: &str = "wharfinger.dev/helm-values-from";
/// On an Application: the names of Secrets whose values are age identities.
pub const SOPS_KEYS: &str = "wharfinger.dev/sops-keys";
/// On an Application: `"false"` makes `lookup` find nothing, as under Argo CD.
pub const LOOKUP: &str = "wharfinger.dev/helm-lookup";
/// On a Secret or ConfigMap: the projects whose apps may read it. Globs.
pub const PROJECTS: &str = "wharfinger.dev/projects";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Inputs {
    pub wanted: Vec<Input>,
    pub looks_up: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input {
    /// In the app's own namespace.
    pub object: ObjectKey,
    /// The key that holds the values. None for age identities.
    key: Option<String>,
}

impl Inputs {
    pub fn of(app: &Application) -> Result<Self, Condition> {
        let object = |kind, name| ObjectKey::new("", kind, app.object.namespace(), name);
        let mut wanted = Vec::new();
        for word in app.object.annotation(VALUES_FROM).into_iter().flat_map(words) {
            let (kind, name, key) = match word.split('/').collect::<Vec<_>>()[..] {
                [kind, name] => (kind, name, "values.yaml"),
                [kind, name, key] => (kind, name, key),
                _ => Default::default(),
            };
            let kind =
                ["Secret", "ConfigMap"].into_iter().find(|known| known.eq_ignore_ascii_case(kind) && !name.is_empty());
            let kind = kind.ok_or_else(|| Kind::InvalidSpecError.saying(format!(
                "{word:?} in the annotation {VALUES_FROM} names nothing: write secret/NAME or configmap/NAME, and /KEY after it unless that is values.yaml"
            )))?;
            wanted.push(Input { object: object(kind, name), key: Some(key.to_owned()) });
        }
        let keys = app.object.annotation(SOPS_KEYS).into_iter().flat_map(words);
        wanted.extend(keys.map(|name| Input { object: object("Secret", name), key: None }));
        let looks_up = app.object.annotation(LOOKUP).unwrap_or("true").trim().to_lowercase().parse();
        let looks_up = looks_up.map_err(|_| {
            Kind::InvalidSpecError.saying(format!("the annotation {LOOKUP} must be \"true\" or \"false\""))
        })?;
        Ok(Self { wanted, looks_up })
    }
}

impl Input {
    /// `found` is what the cluster has under [`Self::object`].
    pub fn add_to(&self, recipe: &mut Recipe, found: Option<&Object>, project: &str) -> Result<(), Condition> {
        let (object, refuse) = (&self.object, |reason: String| Kind::ComparisonError.saying(reason));
        // Whoever can edit an app must not thereby read every Secret beside it, nor learn which exist.
        let is_shared = |it: &&Object| {
            it.annotation(PROJECTS).into_iter().flat_map(words).any(|pattern| glob::matches(pattern, project))
        };
        let found = found.filter(is_shared).ok_or_else(|| {
            refuse(format!(
                "{object} does not exist, or is not for this project: give it the annotation {PROJECTS}: {project}"
            ))
        })?;
        let bytes =
            |text: &str| if object.is_secret() { STANDARD.decode(text).unwrap_or_default() } else { text.into() };
        let data = found.at(&["data"]);
        let Some(key) = &self.key else {
            let values = data.as_object().into_iter().flatten().filter_map(|(_, value)| value.as_str());
            let identities = values
                .filter_map(|text| String::from_utf8(bytes(text)).ok())
                .filter(|text| text.contains("AGE-SECRET-KEY-"));
            let before = recipe.age_keys.len();
            recipe.age_keys.extend(identities.map(Confidential));
            let is_useful = recipe.age_keys.len() > before;
            return is_useful.then_some(()).ok_or_else(|| {
                refuse(format!("{object} holds no age identity: put the file that age-keygen writes in it"))
            });
        };
        let text = data[key]
            .as_str()
            .ok_or_else(|| refuse(format!("{object} has no key {key}: add it, or name another in {VALUES_FROM}")))?;
        recipe
            .helm
            .secret_values
            .push(SecretValues { name: format!("the key {key} of {object}"), yaml: Confidential(bytes(text)) });
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn inputs(values_from: &str) -> Result<Inputs, Condition> {
        Inputs::of(&Application::new(
            json!({"metadata": {"namespace": "cd", "annotations": {VALUES_FROM: values_from}}}).into(),
        ))
    }

    #[test]
    fn a_secret_must_name_the_project() {
        let input = &inputs("configmap/a/b, secret/login").unwrap().wanted[1];
        let secret = |projects| {
            Object::new(json!({"metadata": {"annotations": {PROJECTS: projects}}, "data": {"values.yaml": "YTogYg=="}}))
        };
        let mut recipe = Recipe::default();
        assert_eq!(
            input.add_to(&mut recipe, Some(&secret("other")), "team-a"),
            input.add_to(&mut recipe, None, "team-a")
        );
        input.add_to(&mut recipe, Some(&secret("other, team-*")), "team-a").unwrap();
        assert_eq!(recipe.helm.secret_values.iter().map(|layer| &layer.yaml.0[..]).collect::<Vec<_>>(), [b"a: b"]);
    }

    #[test]
    fn a_reference_that_names_nothing_is_refused() {
        for text in ["login", "secret/", "pod/a", "secret/other/login/key"] {
            assert!(inputs(text).unwrap_err().message.contains(text));
        }
    }
}
