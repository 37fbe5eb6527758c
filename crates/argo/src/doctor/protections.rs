//! Sync options as Argo CD reads them, and the protections that it therefore misses.

use wharf_engine::guard::Protection;
use wharf_manifest::Object;

use super::{Check, Finding, Setup, holds_data};
use crate::application::Application;
use crate::options::{ANNOTATION, Options};

const HELM_POLICY: &str = "helm.sh/resource-policy";
const CURE: &str = "Correct the spelling in Git, and sync. Argo CD matches exact strings: on an object, separated by \
    commas in argocd.argoproj.io/sync-options; on an app, one to each item of syncOptions";

pub fn findings(app: &Application, setup: &Setup) -> Vec<Finding> {
    let finding = |object: &Object, meant: Vec<String>| {
        let problem = format!("what is written looks like {}, but protects nothing", meant.join(" and "));
        let finding = Check::UnheededProtection.finds(object.key(), problem, CURE).within(app);
        (!meant.is_empty()).then(|| Finding { holds_data: holds_data(object), ..finding })
    };
    let of_app = finding(&app.object, missed(&app.options(), |name| app_option(app, name)));
    let of_objects = setup.objects_of(app).into_iter().filter_map(|live| finding(live, unheeded_protections(live)));
    of_objects.chain(of_app).collect()
}

/// The protections on an object that hold here and not under Argo CD, each as it would have to be spelt.
pub fn unheeded_protections(object: &Object) -> Vec<String> {
    let mut meant = missed(&Options::of_object(object), |name| object_option(object, name));
    let policy = object.annotation(HELM_POLICY).unwrap_or_default();
    meant.extend(
        (policy != "keep" && policy.trim().eq_ignore_ascii_case("keep")).then(|| format!("{HELM_POLICY}: keep")),
    );
    meant
}

fn missed<'a>(ours: &Options, theirs: impl Fn(&str) -> Option<&'a str>) -> Vec<String> {
    let gap = |(name, protection)| match (protection, theirs(name)) {
        (_, Some("false")) | (Some(Protection::Confirm), Some("confirm")) => None,
        (Some(Protection::Never), _) => Some(format!("{name}=false")),
        (Some(Protection::Confirm), _) => Some(format!("{name}=confirm")),
        (Some(Protection::None) | None, _) => None,
    };
    [("Prune", ours.prune), ("Delete", ours.delete)].into_iter().filter_map(gap).collect()
}

/// The first value that is given for the option.
pub fn object_option<'a>(object: &'a Object, name: &str) -> Option<&'a str> {
    object.annotation(ANNOTATION)?.split(',').find_map(|option| value_of(option.trim(), name))
}

pub fn app_option<'a>(app: &'a Application, name: &str) -> Option<&'a str> {
    app.spec.sync_policy.sync_options.iter().find_map(|option| value_of(option, name))
}

fn value_of<'a>(option: &'a str, name: &str) -> Option<&'a str> {
    option.strip_prefix(name)?.strip_prefix('=')
}
