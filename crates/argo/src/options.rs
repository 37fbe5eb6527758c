//! Sync options, as people type them.
//!
//! Argo CD matches exact strings and is silent about the rest. Here letter case and spacing do not matter, and a word
//! that is not known is reported. If it looks like a protection it protects, since a wrong guess that way loses nothing.

use strsim::damerau_levenshtein;
use wharf_engine::guard::{Disposal, Propagation, Protection, Protections};
use wharf_manifest::Object;

pub const ANNOTATION: &str = "argocd.argoproj.io/sync-options";
const BOOLEAN: &[&str] = &["true", "false"];
const PROTECTION: &[&str] = &["false", "confirm", "true"];

#[derive(Clone, Copy, PartialEq)]
enum Level {
    App,
    Object,
}

/// Each option's name, its values, and whether an object may have it.
const KNOWN: [(&str, &[&str], bool); 14] = [
    ("Prune", PROTECTION, true),
    ("Delete", PROTECTION, true),
    ("PruneLast", BOOLEAN, true),
    ("PrunePropagationPolicy", &["foreground", "background", "orphan"], true),
    ("Replace", BOOLEAN, true),
    ("Force", BOOLEAN, true),
    ("Validate", BOOLEAN, true),
    ("SkipDryRunOnMissingResource", BOOLEAN, true),
    ("ServerSideApply", BOOLEAN, true),
    ("ClientSideApplyMigration", BOOLEAN, true),
    ("CreateNamespace", BOOLEAN, false),
    ("FailOnSharedResource", BOOLEAN, false),
    ("ApplyOutOfSyncOnly", BOOLEAN, false),
    ("RespectIgnoreDifferences", BOOLEAN, false),
];

/// `None` is an option that is not stated.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options {
    pub prune: Option<Protection>,
    pub delete: Option<Protection>,
    pub prune_last: Option<bool>,
    pub propagation: Option<Propagation>,
    pub replace: Option<bool>,
    pub force: Option<bool>,
    pub validate: Option<bool>,
    pub skip_dry_run: Option<bool>,
    pub create_namespace: Option<bool>,
    pub fail_on_shared: Option<bool>,
    /// What the user should know about the options that were not taken at their word.
    pub notes: Vec<String>,
    /// The options that are honoured here and that Argo CD would pass over, each in its exact spelling.
    pub respelt: Vec<String>,
}

impl Options {
    pub fn of_app(list: &[String]) -> Self {
        let mut options = Self::default();
        list.iter().for_each(|text| options.read(text, &[text], Level::App));
        options
    }

    pub fn of_object(object: &Object) -> Self {
        let mut options = Self::default();
        for (key, text) in object.at(&["metadata", "annotations"]).as_object().into_iter().flatten() {
            let text = text.as_str().unwrap_or_default();
            if key == ANNOTATION {
                options.read(text, &text.split(',').map(str::trim).collect::<Vec<_>>(), Level::Object);
            } else if key.len().abs_diff(ANNOTATION.len()) <= 3
                && damerau_levenshtein(&key.to_lowercase(), ANNOTATION) <= 3
            {
                let mut meant = Self::default();
                meant.read(text, &[], Level::Object);
                options
                    .notes
                    .push(format!("the annotation {key} should be {ANNOTATION}; only its protections are honoured"));
                options.protect(meant.protections());
                options.respelt.extend(meant.respelt.into_iter().filter(|option| is_protection(option)));
            }
        }
        options
    }

    /// For one sync: the list in its operation counts, but it cannot lift a protection by leaving it out.
    pub fn of_operation(list: &[String], app: &Self) -> Self {
        let mut options = if list.is_empty() { app.clone() } else { Self::of_app(list) };
        (options.prune, options.delete) = (options.prune.or(app.prune), options.delete.or(app.delete));
        options
    }

    pub fn protections(&self) -> Protections {
        Protections { prune: self.prune.unwrap_or_default(), delete: self.delete.unwrap_or_default() }
    }

    /// What a live object says about deleting it, with these, its app's options, filling in.
    pub fn disposal_of(&self, live: &Object) -> Disposal {
        let own = Self::of_object(live);
        let kept_by_helm =
            live.annotation("helm.sh/resource-policy").is_some_and(|policy| policy.trim().eq_ignore_ascii_case("keep"));
        let delete = if kept_by_helm || live.key().is_definition() { Some(Protection::Never) } else { own.delete };
        let compare_options = live.annotation("argocd.argoproj.io/compare-options").unwrap_or_default();
        Disposal {
            protections: Protections {
                prune: own.prune.or(self.prune).unwrap_or_default(),
                delete: delete.or(self.delete).unwrap_or_default(),
            },
            propagation: own.propagation.or(self.propagation).unwrap_or_default(),
            wave: wave_of(live).unwrap_or_default(),
            last: own.prune_last.or(self.prune_last).unwrap_or_default(),
            tolerated: compare_options.split(',').any(|option| option.trim().eq_ignore_ascii_case("IgnoreExtraneous")),
        }
    }

    /// `exact` holds the strings that Argo CD would compare.
    fn read(&mut self, text: &str, exact: &[&str], level: Level) {
        for word in words(text) {
            let (name, value) = word.split_once('=').unwrap_or((&word, ""));
            let Some((right_name, values, on_object)) = nearest(&KNOWN, name, |known| known.0) else { continue };
            let right_value = nearest(values, value, |known| known).copied().unwrap_or_default();
            let right = format!("{right_name}={right_value}");
            if word.eq_ignore_ascii_case(&right) && level == Level::Object && !on_object {
                self.notes.push(format!("{right} has no effect on an object: move it to the app's syncOptions"));
            } else if word.eq_ignore_ascii_case(&right) {
                self.set(right_name, right_value);
                self.respelt.extend((!exact.contains(&right.as_str())).then_some(right));
            } else if let Some((name, value)) = meant_protection(name, value) {
                self.notes.push(format!(
                    "{word} is not a sync option. It looks like {name}={value}, and protects as that would"
                ));
                self.set(name, value);
                self.respelt.push(format!("{name}={value}"));
            } else {
                self.notes.push(format!("{word} is not a sync option, and has no effect. The nearest is {right}"));
            }
        }
    }

    fn set(&mut self, name: &str, value: &str) {
        let on = Some(value == "true");
        let protection = Some(match value {
            "false" => Protection::Never,
            "confirm" => Protection::Confirm,
            _ => Protection::None,
        });
        match (name, value) {
            ("Prune", _) => self.prune = self.prune.max(protection),
            ("Delete", _) => self.delete = self.delete.max(protection),
            ("PruneLast", _) => self.prune_last = on,
            ("PrunePropagationPolicy", "background") => self.propagation = Some(Propagation::Background),
            ("PrunePropagationPolicy", "orphan") => self.propagation = Some(Propagation::Orphan),
            ("PrunePropagationPolicy", _) => self.propagation = Some(Propagation::Foreground),
            ("Replace", _) => self.replace = on,
            ("Force", _) => self.force = on,
            ("Validate", _) => self.validate = on,
            ("SkipDryRunOnMissingResource", _) => self.skip_dry_run = on,
            ("CreateNamespace", _) => self.create_namespace = on,
            ("FailOnSharedResource", _) => self.fail_on_shared = on,
            (_, "false") => self.notes.push(format!("{name}=false has no effect: every sync works as if it were true")),
            _ => {}
        }
    }

    fn protect(&mut self, more: Protections) {
        let stated = |protection| Some(protection).filter(|protection| *protection != Protection::None);
        (self.prune, self.delete) = (self.prune.max(stated(more.prune)), self.delete.max(stated(more.delete)));
    }
}

/// Whether an option, in its exact spelling, keeps an object from being deleted.
pub fn is_protection(option: &str) -> bool {
    matches!(option.split_once('='), Some(("Prune" | "Delete", "false" | "confirm")))
}

/// An object's wave, or the text that should have been one.
pub fn wave_of(object: &Object) -> Result<i64, &str> {
    let number = |text: &str| text.trim().parse::<i32>().ok().map(i64::from);
    match object.annotation("argocd.argoproj.io/sync-wave") {
        Some(text) => number(text).ok_or(text),
        None => Ok(object.annotation("helm.sh/hook-weight").and_then(number).unwrap_or_default()),
    }
}

/// `Prune = "false"; Delete: false` gives `Prune=false` and `Delete=false`.
fn words(text: &str) -> Vec<String> {
    let plain: String = text.chars().take(2000).filter(|c| !"\"'`[]{}“”‘’".contains(*c)).collect();
    let tight = plain.split(['=', ':']).map(str::trim).collect::<Vec<_>>().join("=");
    let words = tight.split(|c: char| c.is_whitespace() || c == ',' || c == ';');
    words.filter(|word| !matches!(*word, "" | "-")).map(str::to_owned).collect()
}

fn distance(a: &str, b: &str) -> usize {
    damerau_levenshtein(&a.to_lowercase(), &b.to_lowercase())
}

fn nearest<'a, T>(known: &'a [T], word: &str, name: impl Fn(&T) -> &str) -> Option<&'a T> {
    known.iter().min_by_key(|candidate| distance(name(candidate), word))
}

/// The protection that `name=value` may have been meant as: `Prunne=false`, `Prune=no`, `NoDelete`.
fn meant_protection(name: &str, value: &str) -> Option<(&'static str, &'static str)> {
    if KNOWN.iter().skip(2).any(|(other, ..)| distance(other, name) <= 2) {
        return None;
    }
    let (name, value) = (name.to_lowercase(), value.trim_start_matches('=').to_lowercase());
    let stems = [("Prune", "prun"), ("Delete", "delet")];
    let (right, _) = stems.into_iter().find(|(right, stem)| distance(right, &name) <= 2 || name.contains(stem))?;
    let negated = ["no", "dont", "donot", "do-not", "never", "skip", "disable", "prevent", "protect"]
        .iter()
        .any(|word| name.contains(word));
    let says_yes = distance(&value, "true") <= 1 || matches!(value.as_str(), "yes" | "on" | "1" | "enabled");
    match (distance(&value, "confirm") <= 3, says_yes && !negated) {
        (true, _) => Some((right, "confirm")),
        (false, true) => None,
        (false, false) => Some((right, "false")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn annotated(key: &str, text: &str) -> Object {
        json!({"metadata": {"annotations": {key: text}}}).into()
    }

    fn on_object(text: &str) -> Options {
        Options::of_object(&annotated(ANNOTATION, text))
    }

    #[test]
    fn case_and_spacing_do_not_matter() {
        for text in [
            "prune=FALSE",
            "Prune = false",
            "Prune: \"false\"",
            "Validate=false;Prune=false",
            "Validate=false Prune=false",
        ] {
            let options = on_object(text);
            assert_eq!((options.prune, options.notes.len()), (Some(Protection::Never), 0), "{text}");
            assert!(options.respelt.contains(&"Prune=false".to_owned()), "{text}");
        }
        assert!(on_object("Validate=false, Prune=false").respelt.is_empty());
    }

    #[test]
    fn what_looks_like_a_protection_protects_and_is_reported() {
        for text in [
            "Prunne=false",
            "Prune=fasle",
            "Prune=no",
            "Purne=false",
            "NoPrune",
            "SkipPrune=true",
            "Prune==false",
            "Prune",
        ] {
            let options = on_object(text);
            assert_eq!(options.prune, Some(Protection::Never), "{text}");
            assert!(options.notes[0].contains("looks like Prune=false"), "{text}");
        }
        assert_eq!(on_object("Deletion=confrim").delete, Some(Protection::Confirm));
        let wrong_key = Options::of_object(&annotated("argocd.argoproj.io/sync-option", "Prune=false,Force=true"));
        assert_eq!((wrong_key.prune, wrong_key.force, wrong_key.notes.len()), (Some(Protection::Never), None, 1));
    }

    #[test]
    fn any_other_misspelling_has_no_effect_and_names_the_nearest() {
        for (text, nearest) in
            [("Replce=true", "Replace=true"), ("PruneLats=true", "PruneLast=true"), ("Prune=ture", "Prune=true")]
        {
            let options = on_object(text);
            assert!(options.notes[0].ends_with(nearest), "{:?}", options.notes);
            assert_eq!(Options { notes: Vec::new(), ..options }, Options::default());
        }
    }

    #[test]
    fn the_live_object_beats_the_app_and_an_operation_lifts_no_protection() {
        let app = Options::of_app(&["Prune=false".into(), "Replace=true".into()]);
        assert_eq!(app.disposal_of(&annotated(ANNOTATION, "Prune=true")).protections.prune, Protection::None);
        assert_eq!(app.disposal_of(&annotated("other", "")).protections.prune, Protection::Never);
        let operation = Options::of_operation(&["Validate=false".into()], &app);
        assert_eq!((operation.prune, operation.replace), (Some(Protection::Never), None));
    }
}
