//! Repositories, and the templates that lend them credentials.

mod edit;
mod read;

use std::collections::BTreeMap;

use futures::future::try_join_all;
use wharf_argo::repositories::CONFIG_MAPS;
use wharf_argo::repositories::stored::Record;
use wharf_controller::config_maps;
use wharf_manifest::Object;
use wharf_view::Observatory;

use super::store;
use crate::rpc::Method;
use crate::wire::ApiError;

pub fn methods() -> Vec<Method> {
    vec![
        Method::unary("repository.RepositoryService/ListRepositories", read::list).rest("GET /api/v1/repositories"),
        Method::unary("repository.RepositoryService/Get", read::get).rest("GET /api/v1/repositories/{repo}"),
        Method::unary("repository.RepositoryService/ValidateAccess", edit::validate)
            .rest("POST /api/v1/repositories/{repo}/validate"),
        Method::unary("repository.RepositoryService/CreateRepository", edit::create)
            .rest("POST /api/v1/repositories repo"),
        Method::unary("repository.RepositoryService/UpdateRepository", edit::update)
            .rest("PUT /api/v1/repositories/{repo.repo} repo"),
        Method::unary("repository.RepositoryService/DeleteRepository", edit::delete)
            .rest("DELETE /api/v1/repositories/{repo}"),
        Method::unary("repocreds.RepoCredsService/ListRepositoryCredentials", read::list_templates)
            .rest("GET /api/v1/repocreds"),
        Method::unary("repocreds.RepoCredsService/CreateRepositoryCredentials", edit::create)
            .rest("POST /api/v1/repocreds creds"),
        Method::unary("repocreds.RepoCredsService/UpdateRepositoryCredentials", edit::update)
            .rest("PUT /api/v1/repocreds/{creds.url} creds"),
        Method::unary("repocreds.RepoCredsService/DeleteRepositoryCredentials", edit::delete_template)
            .rest("DELETE /api/v1/repocreds/{url}"),
    ]
}

/// Of both sorts, in the order of their Secrets' names.
pub async fn records(view: &Observatory) -> Result<Vec<Record>, ApiError> {
    Ok(store::secrets_of(view, "repository,repo-creds").await?.into_iter().filter_map(Record::read).collect())
}

/// The ConfigMaps of known hosts and authorities, by name.
async fn trust(view: &Observatory) -> Result<BTreeMap<String, Object>, ApiError> {
    let resource = config_maps();
    let maps = try_join_all(CONFIG_MAPS.map(|name| view.api().get(&resource, view.namespace(), name))).await?;
    Ok(maps.into_iter().flatten().map(|map| (map.name().to_owned(), map)).collect())
}
