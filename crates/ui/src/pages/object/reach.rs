//! By what right a visitor comes to an object.

use std::sync::Arc;

use http::StatusCode;
use wharf_argo::Application;
use wharf_engine::lineage::NodeId;
use wharf_manifest::{Object, ObjectKey, redact};
use wharf_view::{Error, FluxApp, Lens, Map, Member, Site};

use crate::page::{Failure, Visit};

pub struct Reach {
    pub site: Site,
    pub map: Arc<Map>,
    /// Its node, unless the map lacks it or it is a forbidden app's.
    pub id: Option<NodeId>,
    /// If it is reached through an app.
    pub member: Option<Member>,
    /// Why it is only named, and not read.
    pub shut: Option<&'static str>,
    /// One of Flux's apps lists it, and the map lacks it. It has a diff, but is not read.
    is_missing: bool,
    lists_cluster: bool,
    opens_cluster: bool,
}

impl Reach {
    /// `app` is one that the visitor may get, and that is said to have the object.
    pub async fn of(
        visit: &Visit,
        lens: &Lens<'_>,
        key: &ObjectKey,
        cluster: &str,
        app: Option<&Application>,
    ) -> Result<Self, Failure> {
        let site = match app {
            Some(app) => visit.ui.observatory.site_of(app).await?,
            None if lens.may_enter(cluster) => visit.ui.observatory.site(cluster).await?,
            None => return Err(absent(key)),
        };
        let map = site.map().await?;
        let is_concealed = map.find(key).is_some_and(|id| lens.conceals(&map, id));
        let id = map.find(key).filter(|_| !is_concealed && !site.is_out_of_sight);
        let origins = id.map(|id| map.origins(id)).unwrap_or_default();
        let origins = origins.iter().filter_map(|name| lens.app(name)).map(Arc::as_ref);
        let candidates: Vec<&Application> = app.into_iter().chain(origins).filter(|app| site.hosts(app)).collect();
        let mut member = None;
        for app in candidates {
            // An app that its project no longer admits leads to nothing.
            if let Ok(found @ Some(_)) = lens.member(app, key).await {
                member = found;
                break;
            }
        }
        let (lists_cluster, opens_cluster) = (lens.may_list(cluster), lens.may_open(cluster));
        let declares = |app: &Application| lens.tree(&site, &map, app).nodes.iter().any(|node| node.key == *key);
        let is_missing = map.find(key).is_none()
            && map.shows(&key.group_kind())
            && app.is_some_and(|app| FluxApp::of(app).is_some() && declares(app));
        let shut = if site.is_out_of_sight {
            Some(Site::OUT_OF_SIGHT)
        } else if member.is_some() || is_missing || opens_cluster || id.is_some_and(|id| map.application(id).is_some())
        {
            None
        } else if id.is_some() && lists_cluster {
            Some("It is in the tree of no app that you may get, so reading it takes the right clusters, update.")
        } else if app.is_some_and(declares) {
            Some("The app declares it, but it is another app's, or the project does not permit it.")
        } else {
            return Err(absent(key));
        };
        Ok(Self { site, map, id, member, shut, is_missing, lists_cluster, opens_cluster })
    }

    /// Its secret values are masked only if it is a Secret: see [`Self::shown`].
    pub async fn read(&self, key: &ObjectKey) -> Result<Option<Object>, Error> {
        if self.shut.is_some() || self.is_missing { Ok(None) } else { self.site.object(key, None).await }
    }

    pub fn shown(&self, lens: &Lens<'_>, live: Object) -> Object {
        if self.map.is_confidential(&live.key()) { redact::confidential(live) } else { lens.veil_object(live) }
    }

    /// Whether a relative of the object may be named.
    pub fn knows(&self, lens: &Lens<'_>, id: NodeId) -> bool {
        let key = &self.map.graph.node(id).key;
        let is_in_tree = |member: &Member| member.tree.nodes.iter().any(|node| node.live.is_some() && node.key == *key);
        !lens.conceals(&self.map, id)
            && (self.lists_cluster
                || self.map.application(id).is_some()
                || self.member.as_ref().is_some_and(is_in_tree))
    }

    pub fn may_read_logs(&self, visit: &Visit) -> bool {
        match self.member.as_ref().map(|member| &member.app) {
            Some(app) => visit.user.can_in("logs", "get", app.project(), app.object.namespace(), app.name()),
            None => self.opens_cluster && visit.user.can_all("logs", "get"),
        }
    }
}

/// The same for what is missing and what is forbidden.
pub fn absent(key: &ObjectKey) -> Failure {
    Failure::new(StatusCode::NOT_FOUND, format!("the cluster has no {key}, or you may not see it"))
}
