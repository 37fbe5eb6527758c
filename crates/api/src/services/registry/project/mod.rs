//! AppProjects.

mod read;

use crate::rpc::Method;

pub fn methods() -> Vec<Method> {
    vec![
        Method::unary("project.ProjectService/List", read::list).rest("GET /api/v1/projects"),
        Method::unary("project.ProjectService/Get", read::get).rest("GET /api/v1/projects/{name}"),
    ]
}
