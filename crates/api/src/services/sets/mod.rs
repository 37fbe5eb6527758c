//! ApplicationSets.

mod edit;
mod generate;
mod reach;
mod read;
mod watch;
mod write;

use crate::rpc::Method;

pub fn methods() -> Vec<Method> {
    vec![
        Method::unary("applicationset.ApplicationSetService/List", read::list).rest("GET /api/v1/applicationsets"),
        Method::unary("applicationset.ApplicationSetService/Get", read::get).rest("GET /api/v1/applicationsets/{name}"),
        Method::streaming("applicationset.ApplicationSetService/Watch", watch::start)
            .rest("GET /api/v1/stream/applicationsets"),
        Method::unary("applicationset.ApplicationSetService/Create", write::create)
            .rest("POST /api/v1/applicationsets applicationset"),
        Method::unary("applicationset.ApplicationSetService/Delete", write::delete)
            .rest("DELETE /api/v1/applicationsets/{name}"),
        Method::unary("applicationset.ApplicationSetService/Generate", generate::answer)
            .rest("POST /api/v1/applicationsets/generate *"),
        Method::unary("applicationset.ApplicationSetService/ResourceTree", read::tree)
            .rest("GET /api/v1/applicationsets/{name}/resource-tree"),
    ]
}
