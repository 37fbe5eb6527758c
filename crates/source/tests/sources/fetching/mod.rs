//! Getting files from real servers, each with the login that it needs.

mod charts;
mod git;
mod logins;
mod oci;

use std::sync::Arc;
use std::time::Instant;

use wharf_source::{Address, Cache, Credentials, Files, Job, Keyring, Login, Permits, Trust};
use wharf_testbed::remotes::{Asked, Response};

use crate::support::{World, at, config_map, names};

/// `me:hunter2`
const BASIC: &str = "Basic bWU6aHVudGVyMg==";

fn password(url: &str, password: &str) -> Login {
    login(url, Credentials { username: "me".into(), password: password.into(), ..Credentials::default() })
}

fn login(url: &str, credentials: Credentials) -> Login {
    Login { url: url.into(), credentials, ..Login::default() }
}

fn keyring(logins: &[Login], authority: &str) -> Keyring {
    let authorities = (!authority.is_empty()).then(|| ("127.0.0.1".to_owned(), authority.to_owned()));
    Keyring::new(
        logins.to_vec(),
        vec![],
        Arc::new(Trust { authorities: authorities.into_iter().collect(), ..Trust::default() }),
    )
}

fn only(url: &str) -> Permits {
    let permitted = url.to_owned();
    Permits::new(url, move |url| url == permitted)
}

/// Serves the world's folder to those who send `authorization`, or to all if that is empty.
fn files(world: &World, authorization: &'static str) -> impl Fn(&Asked) -> Response + use<> {
    let folder = world.folder.path().to_owned();
    move |asked| match asked.authorization == authorization || authorization.is_empty() {
        true => Response::file(&folder, &asked.path),
        false => Response::status(401),
    }
}

impl World {
    /// The names of the objects in a folder, joined by commas, or the error.
    async fn fetch(&self, address: &Address, revision: &str, path: &str, keyring: &Keyring) -> String {
        let render = async {
            let pinned = address.at(self.sources.resolve(address, revision, keyring, Instant::now()).await?);
            let job = Job { keyring: keyring.clone(), ..Job::new(Files::Pinned(pinned), at(path)) };
            self.sources.render(&job, Cache::Use).await
        };
        let outcome = render.await.map_or_else(|error| error.to_string(), |rendered| names(&rendered).join(","));
        assert!(!outcome.contains("hunter"), "{outcome}");
        outcome
    }

    /// Packs versions of the chart `lib` into `charts/`. Each renders one object, named for its version.
    fn package(&self, versions: &[&str]) {
        let template = config_map("lib-{{ .Chart.Version }}");
        self.commit(&[("lib/Chart.yaml", &crate::helm::chart("lib")), ("lib/templates/a.yaml", &template)]);
        for version in versions {
            self.run("helm", &["package", "repo/lib", "--destination=charts", "--version", version]);
        }
    }
}
