//! AppProjects.

mod edit;
mod read;
mod tokens;

pub use self::read::lookup;
use crate::rpc::Method;

pub fn methods() -> Vec<Method> {
    vec![
        Method::unary("project.ProjectService/List", read::list).rest("GET /api/v1/projects"),
        Method::unary("project.ProjectService/Get", read::get).rest("GET /api/v1/projects/{name}"),
        Method::unary("project.ProjectService/GetDetailedProject", read::details)
            .rest("GET /api/v1/projects/{name}/detailed"),
        Method::unary("project.ProjectService/GetGlobalProjects", read::globals)
            .rest("GET /api/v1/projects/{name}/globalprojects"),
        Method::unary("project.ProjectService/GetSyncWindowsState", read::windows)
            .rest("GET /api/v1/projects/{name}/syncwindows"),
        Method::unary("project.ProjectService/Create", edit::create).rest("POST /api/v1/projects *"),
        Method::unary("project.ProjectService/Update", edit::update)
            .rest("PUT /api/v1/projects/{project.metadata.name} *"),
        Method::unary("project.ProjectService/Delete", edit::delete).rest("DELETE /api/v1/projects/{name}"),
        Method::unary("project.ProjectService/CreateToken", tokens::create)
            .rest("POST /api/v1/projects/{project}/roles/{role}/token *"),
        Method::unary("project.ProjectService/DeleteToken", tokens::delete)
            .rest("DELETE /api/v1/projects/{project}/roles/{role}/token/{iat}"),
    ]
}
