//! Applications, and the objects in them.

mod actions;
mod apps;
mod client_diff;
mod delete;
mod edit;
mod find;
mod logs;
mod managed;
mod manifests;
mod rollback;
mod sync;
mod tree;
mod watch;
mod write;

use crate::rpc::Method;

pub fn methods() -> Vec<Method> {
    vec![
        Method::unary("application.ApplicationService/List", apps::list).rest("GET /api/v1/applications"),
        Method::unary("application.ApplicationService/Get", apps::get).rest("GET /api/v1/applications/{name}"),
        Method::streaming("application.ApplicationService/Watch", watch::start).rest("GET /api/v1/stream/applications"),
        Method::unary("application.ApplicationService/Create", write::create)
            .rest("POST /api/v1/applications application"),
        Method::unary("application.ApplicationService/Update", write::update)
            .rest("PUT /api/v1/applications/{application.metadata.name} application"),
        Method::unary("application.ApplicationService/UpdateSpec", write::update_spec)
            .rest("PUT /api/v1/applications/{name}/spec spec"),
        Method::unary("application.ApplicationService/Patch", write::patch).rest("PATCH /api/v1/applications/{name} *"),
        Method::unary("application.ApplicationService/Delete", delete::delete)
            .rest("DELETE /api/v1/applications/{name}"),
        Method::unary("application.ApplicationService/Sync", sync::start)
            .rest("POST /api/v1/applications/{name}/sync *"),
        Method::unary("application.ApplicationService/Rollback", rollback::start)
            .rest("POST /api/v1/applications/{name}/rollback *"),
        Method::unary("application.ApplicationService/TerminateOperation", sync::terminate)
            .rest("DELETE /api/v1/applications/{name}/operation"),
        Method::unary("application.ApplicationService/ResourceTree", tree::get)
            .rest("GET /api/v1/applications/{applicationName}/resource-tree"),
        Method::unary("application.ApplicationService/ManagedResources", managed::get)
            .rest("GET /api/v1/applications/{applicationName}/managed-resources"),
        Method::unary("application.ApplicationService/ServerSideDiff", client_diff::server_side).bulky(),
        Method::unary("application.ApplicationService/GetManifests", manifests::of_revision)
            .rest("GET /api/v1/applications/{name}/manifests"),
        Method::unary("application.ApplicationService/GetManifestsWithFiles", manifests::of_files).bulky(),
        Method::unary("application.ApplicationService/ListResourceActions", actions::list)
            .rest("GET /api/v1/applications/{name}/resource/actions"),
        Method::unary("application.ApplicationService/RunResourceAction", actions::run)
            .rest("POST /api/v1/applications/{name}/resource/actions action"),
        Method::unary("application.ApplicationService/RunResourceActionV2", actions::run)
            .rest("POST /api/v1/applications/{name}/resource/actions/v2 *"),
        Method::unary("application.ApplicationService/GetResource", manifests::of_object)
            .rest("GET /api/v1/applications/{name}/resource"),
        Method::streaming("application.ApplicationService/PodLogs", logs::start)
            .rest("GET /api/v1/applications/{name}/logs")
            .rest("GET /api/v1/applications/{name}/pods/{podName}/logs"),
    ]
}
