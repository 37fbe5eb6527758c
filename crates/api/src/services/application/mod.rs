//! Applications, and the objects in them.

mod apps;
mod find;
mod managed;
mod rollback;
mod sync;
mod tree;

use crate::rpc::Method;

pub fn methods() -> Vec<Method> {
    vec![
        Method::unary("application.ApplicationService/List", apps::list).rest("GET /api/v1/applications"),
        Method::unary("application.ApplicationService/Get", apps::get).rest("GET /api/v1/applications/{name}"),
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
    ]
}
