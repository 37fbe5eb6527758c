//! Has a config management plugin render a folder, in its sidecar.

use std::path::PathBuf;
use std::sync::Arc;

use wharf_plugin::{Archive, Error as PluginError, Request, Roster, Sidecars};

use super::{DEADLINE, Workshop, read_output, stderr, within};
use crate::cache::Key;
use crate::digest::fingerprint;
use crate::scratch::Scratch;
use crate::tree::{Entry, Tree, join};
use crate::{Confidential, Document, Error, Problem, Recipe, Sources, Tool};

/// Which plugin to ask, and what it is told.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Plugin {
    /// With its version. Empty leaves the choice to discovery.
    pub name: String,
    pub variables: Confidential<Vec<(String, String)>>,
    /// Stands for this source of this app, from one render to the next.
    pub seat: String,
    /// Whether a plugin rendered it last time. Then no other tool does while that plugin may only be late.
    pub rendered_before: bool,
}

impl Sources {
    /// Renders with the plugins whose sockets are in `folder`. Those in `expected` count as down until they appear.
    pub fn use_plugins(&self, folder: PathBuf, expected: &[String]) {
        self.renderer().sidecars.get_or_init(|| Arc::new(Sidecars::new(folder, expected)));
    }

    /// It changes when a sidecar appears or restarts, after which a folder may render differently.
    pub fn plugins(&self) -> Result<Roster, Error> {
        Ok(self.sidecars().roster()?)
    }

    /// What a render's key must hold of plugins. With none involved that is nothing, and apps can share a render.
    pub(crate) fn plugin_inputs(&self, recipe: &Recipe) -> Result<Option<Key>, Error> {
        let Plugin { name, variables, seat, rendered_before } = &recipe.plugin;
        let is_involved = match recipe.tool {
            Some(tool) => tool == Tool::Plugin,
            None => *rendered_before || !self.sidecars().candidates()?.is_empty(),
        };
        is_involved.then(|| Ok(fingerprint(&(name, variables, seat, self.plugins()?)))).transpose()
    }

    fn sidecars(&self) -> Arc<Sidecars> {
        self.renderer().sidecars.get().cloned().unwrap_or_default()
    }
}

/// `None` if the folder is for another tool.
pub(super) async fn render(
    tree: &Arc<Tree>,
    folder: &str,
    workshop: &Workshop<'_>,
) -> Result<Option<Vec<Document>>, Error> {
    let (recipe, sidecars) = (workshop.recipe, workshop.sources.sidecars());
    let plugin = &recipe.plugin;
    let names = match recipe.tool {
        Some(Tool::Plugin) if !plugin.name.is_empty() => vec![plugin.name.clone()],
        Some(Tool::Plugin) | None => sidecars.candidates()?,
        Some(_) => return Ok(None),
    };
    // A slow plugin holds up its own repository only, and that has few archives on disk at a time.
    if !names.is_empty()
        && let Some(documents) = within(workshop.downloads, offer(tree, folder, plugin, &names, workshop)).await?
    {
        sidecars.has_served(&plugin.seat);
        return Ok(Some(documents));
    }
    if recipe.tool.is_some() {
        sidecars.require()?;
        return Err(match &plugin.name {
            name if name.is_empty() => PluginError::Unclaimed(sidecars.roster()?.names()),
            name => PluginError::Declined(name.clone()),
        }
        .into());
    }
    if plugin.rendered_before {
        sidecars.may_let_go(&plugin.seat)?;
    }
    Ok(None)
}

/// The first plugin that takes the folder renders it. One that cannot be asked might have, so that is an error.
async fn offer(
    tree: &Arc<Tree>,
    folder: &str,
    plugin: &Plugin,
    names: &[String],
    workshop: &Workshop<'_>,
) -> Result<Option<Vec<Document>>, Error> {
    let packed = tokio::sync::OnceCell::new();
    for name in names {
        let sidecar = workshop.sources.sidecars().named(name).await?;
        if !sidecar.discovers() && plugin.name.is_empty() {
            continue;
        }
        let Parcel { archive, lack, .. } = packed.get_or_try_init(|| pack(tree, folder, workshop)).await?;
        let request = Request { archive, folder, variables: &plugin.variables.0, deadline: DEADLINE };
        if sidecar.discovers() && !sidecar.claims(&request).await? {
            continue;
        }
        lack.clone().map_or(Ok(()), Err)?;
        let manifests = sidecar.generate(&request).await?;
        let origin = format!("{} (plugin {name})", if folder.is_empty() { "." } else { folder });
        let read = move |manifest: &String| read_output(manifest.as_bytes(), |_| origin.clone());
        let documents = workshop.compute(move || manifests.iter().map(read).collect::<Result<Vec<_>, _>>()).await?;
        return Ok(Some(documents.into_iter().flatten().collect()));
    }
    Ok(None)
}

struct Parcel {
    archive: Archive,
    /// Content that is not in the archive, and that the plugin might do without unnoticed.
    lack: Option<Problem>,
    _scratch: Scratch,
}

/// The whole repository, as a plugin may read any of it.
async fn pack(tree: &Arc<Tree>, folder: &str, workshop: &Workshop<'_>) -> Result<Parcel, Error> {
    let (tree, own, scratch) = (Arc::clone(tree), join(folder, ""), workshop.area.scratch().await?);
    crate::lock(&workshop.notes).read_in_place = true;
    crate::lock(&workshop.notes).is_untraceable = true;
    let pack = move || {
        let (mut paths, mut lack, mut ahead) = (Vec::new(), None, vec![String::new()]);
        while let Some(folder) = ahead.pop() {
            for (path, entry) in tree.children(&folder)? {
                match entry {
                    Entry::Folder => ahead.push(path.clone()),
                    Entry::Submodule => {
                        lack = Some(tree.submodule(&path));
                        continue;
                    }
                    Entry::File if path.starts_with(&own) => lack = lack.or_else(|| tree.refuse_lfs(&path).err()),
                    Entry::File | Entry::Link => {}
                }
                paths.push(path);
            }
        }
        let archive = Archive::pack(tree.root(), &paths, &scratch.path().join("repository.tgz"));
        let archive =
            archive.map_err(|it| Problem::new(&it.path, format!("cannot be sent to a plugin: {}", it.cause)))?;
        Ok(Parcel { archive, lack, _scratch: scratch })
    };
    workshop.compute(pack).await
}

impl From<PluginError> for Error {
    fn from(error: PluginError) -> Self {
        Self::Plugin(match &error {
            // The sidecar's paths are not known here, so none is taken off.
            PluginError::Failed { stderr, .. } if !stderr.0.is_empty() => {
                format!("{error}: {}", stderr::clean(&stderr.0, "\0"))
            }
            _ => error.to_string(),
        })
    }
}
