//! An app's tree as one person may see it, and the objects that are reached through it.

use wharf_argo::Application;
use wharf_engine::lineage::NodeId;
use wharf_manifest::{Object, ObjectKey, redact};

use super::Lens;
use crate::{Error, FluxApp, Map, Site, Tree};

/// An object that is in an app's tree, that its project permits, and that is no other app's.
pub struct Member {
    pub app: Application,
    pub key: ObjectKey,
    pub version: String,
    /// None for what Git declares and the map lacks: it is missing, very new, or of a kind that is not watched.
    pub uid: Option<String>,
    /// Secret values were rendered into it, or into what caused it.
    pub confidential: bool,
    /// The app's destination, within its project.
    pub site: Site,
    pub tree: Tree,
}

impl Lens<'_> {
    /// It stops short of what is a forbidden app's. Of such an object that this app declares too, it has only the name.
    /// `map` is the site's, and whether the app itself may be seen is for the caller to check.
    pub fn tree(&self, site: &Site, map: &Map, app: &Application) -> Tree {
        let name = self.observatory.name_of(app);
        map.tree(app, &name, &|key| self.may_read(site, map, &name, key))
    }

    /// None if the object is not this app's. The caller checks the right to the app itself.
    pub async fn member(&self, app: &Application, key: &ObjectKey) -> Result<Option<Member>, Error> {
        let site = self.observatory.site_of(app).await?;
        let map = site.map().await?;
        let (tree, name) = (self.tree(&site, &map, app), self.observatory.name_of(app));
        // Any app can declare what is another's, and must gain no rights over it by that.
        // Of an object that the map lacks only the status tells, and for Flux's apps no project limits that.
        let is_vouched_for = FluxApp::of(app).is_none();
        let is_own = self.may_read(&site, &map, &name, key)
            && map.find(key).map_or(is_vouched_for, |id| map.origins(id).contains(&name));
        let Some(node) = tree.nodes.iter().find(|node| is_own && node.key == *key) else { return Ok(None) };
        let (version, uid) = (node.version.clone(), node.live.as_ref().map(|live| live.uid.clone()));
        let confidential = map.is_confidential(key);
        Ok(Some(Member { app: app.clone(), key: key.clone(), version, uid, confidential, site, tree }))
    }

    /// Read live, with secret values masked.
    pub async fn read(&self, member: &Member) -> Result<Option<Object>, Error> {
        let live = member.site.object(&member.key, Some(&member.version)).await?;
        Ok(live.map(|live| if member.confidential { redact::confidential(live) } else { self.veil_object(live) }))
    }

    fn may_read(&self, site: &Site, map: &Map, app: &str, key: &ObjectKey) -> bool {
        let is_forbidden = |name: &str| name != app && !self.sees(name);
        let is_foreign = |id: NodeId| {
            map.graph.app_of(id).is_some_and(is_forbidden)
                || map.application_apart(id).is_some_and(|it| is_forbidden(&it))
        };
        site.check(key).is_ok() && !map.graph.find(key).is_some_and(is_foreign)
    }
}
