//! The reads and writes that `wharf takeover` and `wharf handback` share.

use anyhow::{Context, Result, bail};
use serde_json::Value;
use wharf_argo::Application;
use wharf_argo::handover::{PARAMETERS_MAP, Parents, Wanted, generator_of};
use wharf_cluster::{Api, Error, Permit};
use wharf_controller::{Inspector, applications, config_maps};

use crate::doctor::gather::application_sets;

/// A controller writes an app's status at any time, and each such write voids a conditional patch.
const MOST_CONFLICTS: usize = 10;

/// Who would undo these annotations, with the cure.
pub async fn reversion(
    api: &Api,
    inspector: &Inspector,
    app: &Application,
    wanted: &[Wanted],
) -> Result<Option<String>> {
    let (namespace, home) = (app.object.namespace(), &inspector.surroundings().settings.namespace);
    let (mut set, mut parameters) = (None, None);
    if let Some(name) = generator_of(app) {
        set = match api.get(&application_sets(), namespace, &name).await {
            Err(Error::Unserved(_)) => None,
            read => read.with_context(|| format!("cannot read the ApplicationSet {name}"))?,
        };
        parameters = api.get(&config_maps(), home, PARAMETERS_MAP).await?;
    }
    Ok(Parents { set: set.as_ref(), parameters: parameters.as_ref(), apps: inspector.apps() }.would_revert(app, wanted))
}

/// Sends the conditional patch that `make` has for the newest version of the app, if it has one.
pub async fn patch(api: &Api, app: &Application, make: impl Fn(&Application) -> Result<Option<Value>>) -> Result<()> {
    let (namespace, name) = (app.object.namespace(), app.name());
    for _ in 0..MOST_CONFLICTS {
        let live = api.get(&applications(), namespace, name).await?.filter(|live| live.uid() == app.object.uid());
        let live = Application::new(live.with_context(|| format!("the app {name} has been deleted meanwhile"))?);
        let Some(patch) = make(&live)? else { return Ok(()) };
        match api.patch(&Permit::for_command(), &applications(), namespace, name, &patch).await {
            Err(error) if error.code() == Some(409) => {}
            outcome => return outcome.map(drop).with_context(|| format!("cannot annotate the app {name}")),
        }
    }
    bail!("the app {name} keeps changing; run the command again")
}

/// What was checked holds only for the spec that it was checked with.
pub fn ensure_same_spec(checked: &Application, live: &Application) -> Result<()> {
    if checked.object.at(&["spec"]) != live.object.at(&["spec"]) {
        bail!("the spec of {} has changed since it was checked; run the command again", live.name());
    }
    Ok(())
}
