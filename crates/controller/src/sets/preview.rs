//! The controller's own computation for one set, made once and with no write.

use std::sync::Arc;
use std::time::Instant;

use futures::future::BoxFuture;
use serde_json::{Value, json};
use wharf_appset::{ApplicationSet, Failure, Member, Reason, Terms, Wanted};
use wharf_argo::Application;
use wharf_cluster::{Error, Query};
use wharf_manifest::Object;

use super::asking::{Asker, Census};
use super::changes::{hold, patches};
use super::polls::Polls;
use crate::inspector::Proposal;
use crate::surroundings::Surroundings;
use crate::world::{Tools, application_sets, applications};

/// What a set would do. Each list is by name.
#[derive(Debug, Default)]
pub struct SetPreview {
    /// All the valid apps that it generates.
    pub apps: Vec<Application>,
    pub add: Vec<Application>,
    pub change: Vec<ChangedApp>,
    /// As they would be when deleted.
    pub remove: Vec<Application>,
    /// Those that it would change or remove, but for its policy, a pause or one of the problems.
    pub keep: Vec<KeptApp>,
    /// Why other apps cannot be made. While there is one, nothing is removed.
    pub problems: Vec<String>,
    /// What it asks for, and does not get.
    pub notes: Vec<String>,
}

#[derive(Debug)]
pub struct ChangedApp {
    pub live: Application,
    /// The live app with the patch in it.
    pub after: Application,
    /// A JSON merge patch.
    pub patch: Value,
}

#[derive(Debug)]
pub struct KeptApp {
    pub live: Application,
    pub reason: String,
}

/// `namespace` is the controller's, and the set's too if it names none. The set stands for the stored one of its name,
/// if there is one. A proposal is about the repository of its first git generator.
///
/// With `vouched`, the set or the proposal may be a stranger's. Its tokens then go only to those APIs, to the stored
/// set's, to those that the settings allow, and to the public forges.
pub fn preview_set<'a>(
    tools: &'a Tools,
    namespace: &'a str,
    set: &'a ApplicationSet,
    proposal: Proposal<'a>,
    vouched: Option<&'a [String]>,
) -> BoxFuture<'a, Result<SetPreview, Failure>> {
    Box::pin(async move {
        let unread = |error: Error| Reason::Generator.saying(format!("the cluster cannot be read: {error}"));
        let (mut polls, mut set, api) = (Polls::new(Instant::now()), set.clone(), &tools.api);
        if set.object.namespace().is_empty() {
            set.object.set(&["metadata", "namespace"], namespace);
        }
        let around = Arc::new(Surroundings::load(api, namespace).await.map_err(unread)?);
        let terms = Terms::of(&set, &around.sets, &around.rules).map_err(|fault| Reason::Generator.saying(fault))?;
        let stored = match api.get(&application_sets(), set.object.namespace(), set.name()).await {
            Err(Error::Unserved(_)) => None,
            stored => stored.map_err(unread)?,
        };
        set.object.set(&["metadata", "uid"], stored.as_ref().map_or("", Object::uid));
        let known = stored.map(|stored| ApplicationSet::new(stored).forge_apis()).unwrap_or_default();
        let vouched = vouched.filter(|_| !around.sets.limits_forges()).map(|apis| [apis, &known].concat());
        let vouched = vouched.as_deref();
        let (set, census) = (Arc::new(set), Census::default());
        let asker =
            Asker { api, sources: &tools.sources, around: &around, census: &census, set: &set, proposal, vouched };
        let wanted = asker.wanted(&terms, &mut polls).await?;

        let (mut preview, mut owned) = (SetPreview::default(), Vec::new());
        let mut absent = wanted.apps.clone();
        preview.problems.extend(wanted.faults.values().cloned());
        let sort = |app: Object| {
            let twin = absent.remove(app.name());
            if ApplicationSet::owner_of(&app) == Some(set.object.uid())
                || twin.as_ref().is_some_and(|twin| Wanted::may_adopt(twin, &app, &around.rules))
            {
                owned.extend((!app.is_terminating()).then(|| (Member::of(&app), app)));
            } else if twin.is_some() {
                preview.problems.push(Wanted::taken_by(&app));
            }
        };
        api.scan(&applications(), &Query::whole(set.object.namespace()), sort).await.map_err(unread)?;
        let pairs: Vec<_> = owned.iter().filter_map(|(it, _)| Some((wanted.apps.get(it.name())?, it))).collect();
        let mut patches = patches(&tools.jq, &set, &terms, &pairs).await.map_err(|it| Reason::Update.saying(it))?;
        for (member, live) in owned {
            let (live, policy) = (Application::new(live), terms.policy);
            let (mut patch, is_adopted) = (patches.remove(member.name()), !set.owns(&live));
            if is_adopted {
                patch = Some(member.patch_to_adopt(&set, patch.filter(|_| policy.updates).unwrap_or(json!({}))));
            }
            let reason = match patch {
                Some(patch) if policy.updates || is_adopted => {
                    preview.change.push(ChangedApp { after: patched(&live, &patch), live, patch });
                    continue;
                }
                Some(_) => Some(format!("it differs, and the policy {} updates no app", policy.name)),
                None if wanted.names(member.name()) => continue,
                None if !policy.deletes => Some(format!("the policy {} deletes no app", policy.name)),
                None if !preview.problems.is_empty() => Some("nothing is deleted while an app cannot be made".into()),
                None => hold(&member, &around),
            };
            match reason {
                Some(reason) => preview.keep.push(KeptApp { live, reason }),
                None => match member.patch_to_spare_objects().filter(|_| set.spares_objects()) {
                    Some(patch) => preview.remove.push(patched(&live, &patch)),
                    None => preview.remove.push(live),
                },
            }
        }
        preview.add = absent.into_values().map(Application::new).collect();
        preview.apps = wanted.apps.into_values().map(Application::new).collect();
        Ok(SetPreview { notes: wanted.notes, ..preview })
    })
}

fn patched(live: &Application, patch: &Value) -> Application {
    let mut after = live.object.json().clone();
    json_patch::merge(&mut after, patch);
    Application::new(after.into())
}
