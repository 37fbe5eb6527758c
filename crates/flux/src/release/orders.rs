//! What Helm is told for each action.

use serde_json::{Map, Value};
use wharf_manifest::ObjectKey;
use wharf_source::release::{self as helm, Options, PostRender, Wait};

use super::{Action, Attempt, Cascade, Course, Crds, Manner, ServerSide, Waiter};
use crate::marks::labels_for;

const MAX_HISTORY: u32 = 5;

impl Course {
    /// `was_server_side` is of the revision that an upgrade starts from, or that a rollback goes to, if there is one.
    pub fn options(&self, action: Action, was_server_side: Option<bool>) -> Options {
        let spec = &self.spec;
        let (install, upgrade, rollback, uninstall) = (&spec.install, &spec.upgrade, &spec.rollback, &spec.uninstall);
        let server_side =
            |way| if way == ServerSide::Auto { was_server_side == Some(true) } else { way == ServerSide::Enabled };
        let in_manner = |manner: &Manner| Options {
            timeout: self.timeout_of(action),
            wait: match spec.wait_strategy.name {
                _ if manner.disable_wait => Wait::HooksOnly,
                Waiter::Poller => Wait::Watcher,
                Waiter::Legacy => Wait::Legacy,
            },
            wait_for_jobs: !manner.disable_wait_for_jobs,
            no_hooks: manner.disable_hooks,
            max_history: spec.max_history.map_or(MAX_HISTORY, |most| most.try_into().unwrap_or_default()),
            ..Options::default()
        };
        let of_attempt = |attempt: &Attempt| Options {
            take_ownership: !attempt.disable_take_ownership,
            skip_schema_validation: attempt.disable_schema_validation,
            skip_openapi_validation: attempt.disable_open_api_validation,
            ..in_manner(&attempt.manner)
        };
        match action {
            Action::Install => Options {
                server_side: install.server_side_apply != Some(false),
                // Only an uninstalled release can have the name.
                replace: install.replace || was_server_side.is_some(),
                create_namespace: install.create_namespace && !spec.target_namespace.is_empty(),
                ..of_attempt(&install.attempt)
            },
            Action::Upgrade => Options {
                server_side: server_side(upgrade.server_side_apply),
                force: upgrade.force,
                preserve_values: upgrade.preserve_values,
                cleanup_on_fail: upgrade.cleanup_on_fail,
                ..of_attempt(&upgrade.attempt)
            },
            Action::Rollback(_) => Options {
                server_side: server_side(rollback.server_side_apply),
                force: rollback.force,
                cleanup_on_fail: rollback.cleanup_on_fail,
                ..in_manner(&rollback.manner)
            },
            Action::Remove | Action::Uninstall => Options {
                keep_history: uninstall.keep_history,
                cascade: match uninstall.deletion_propagation {
                    Cascade::Background => helm::Cascade::Background,
                    Cascade::Foreground => helm::Cascade::Foreground,
                    Cascade::Orphan => helm::Cascade::Orphan,
                },
                no_hooks: uninstall.disable_hooks,
                ..in_manner(&Manner { disable_wait: uninstall.disable_wait, ..Manner::default() })
            },
            Action::Test | Action::Unlock => Options {
                filters: spec
                    .test
                    .filters
                    .iter()
                    .map(|it| helm::Filter { name: it.name.clone(), exclude: it.exclude })
                    .collect(),
                ..in_manner(&Manner::default())
            },
        }
    }

    pub fn crd_policy(&self, action: Action) -> Crds {
        let (install, upgrade) = (&self.spec.install, &self.spec.upgrade);
        match action {
            Action::Install => {
                install.attempt.crds.unwrap_or(if install.skip_crds { Crds::Skip } else { Crds::Create })
            }
            _ => upgrade.attempt.crds.unwrap_or(Crds::Skip),
        }
    }

    pub fn post_render(&self, app: &ObjectKey) -> PostRender {
        let raw = |list: &[Map<String, Value>]| list.iter().cloned().map(Value::Object).collect();
        let steps = self.spec.post_renderers.iter().filter_map(|step| step.kustomize.as_ref());
        PostRender {
            kustomize: steps.map(|it| helm::Kustomize { patches: raw(&it.patches), images: raw(&it.images) }).collect(),
            labels: self.spec.common_metadata.labels.clone(),
            annotations: self.spec.common_metadata.annotations.clone(),
            marks: labels_for(app).into_iter().map(|(key, value)| (key, value.to_owned())).collect(),
        }
    }
}
