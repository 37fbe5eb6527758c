//! What a request's path and query name. A path is sent on only as it is rebuilt from that.

use percent_encoding::percent_decode_str;

use crate::resource::encode;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Route {
    /// Discovery, OpenAPI or a Pod's log, with its path.
    Plain(String),
    Objects(Place),
}

/// An object or, with no name, a collection.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place {
    pub group: String,
    pub version: String,
    pub plural: String,
    pub namespace: String,
    pub name: String,
}

impl Route {
    /// `None` for what Helm has no use for, such as running a command in a Pod.
    pub fn parse(path: &str) -> Option<Self> {
        let decoded = path.trim_end_matches('/').split('/').map(|it| percent_decode_str(it).decode_utf8().ok());
        let decoded = decoded.collect::<Option<Vec<_>>>()?;
        let segments: Vec<&str> = decoded.iter().map(AsRef::as_ref).collect();
        if segments.iter().any(|it| matches!(*it, "" | "." | "..") || it.contains(['/', '%'])) {
            return None;
        }
        let (group, version, rest) = match segments[..] {
            ["version" | "api" | "apis"]
            | ["api" | "apis", _]
            | ["apis", _, _]
            | ["openapi", ..]
            | ["api", "v1", "namespaces", _, "pods", _, "log"] => return Some(Self::Plain(joined(&segments))),
            ["api", version, ref rest @ ..] => ("", version, rest),
            ["apis", group, version, ref rest @ ..] => (group, version, rest),
            _ => return None,
        };
        let (namespace, plural, name) = match *rest {
            ["watch" | "proxy", ..] => return None,
            [plural] => ("", plural, ""),
            [plural, name] => ("", plural, name),
            ["namespaces", namespace, plural] => (namespace, plural, ""),
            ["namespaces", namespace, plural, name] => (namespace, plural, name),
            _ => return None,
        };
        let [group, version, plural, namespace, name] = [group, version, plural, namespace, name].map(str::to_owned);
        Some(Self::Objects(Place { group, version, plural, namespace, name }))
    }
}

impl Place {
    pub fn path(&self) -> String {
        let root = if self.group.is_empty() { "api" } else { "apis" };
        let scope = if self.namespace.is_empty() { "" } else { "namespaces" };
        joined(&[root, &self.group, &self.version, scope, &self.namespace, &self.plural, &self.name])
    }

    pub fn is_core(&self, plural: &str) -> bool {
        self.group.is_empty() && self.plural == plural
    }

    /// An object is the same in every version.
    pub fn unversioned(&self) -> Self {
        Self { version: String::new(), ..self.clone() }
    }
}

fn joined(segments: &[&str]) -> String {
    segments.iter().filter(|it| !it.is_empty()).map(|it| format!("/{}", encode(it))).collect()
}

pub(super) fn parameter(query: &str, name: &str) -> Option<String> {
    let (_, value) = query.split('&').filter_map(|pair| pair.split_once('=')).find(|(key, _)| *key == name)?;
    Some(percent_decode_str(&value.replace('+', " ")).decode_utf8_lossy().into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_rebuilt_as_it_came_or_refused() {
        let rebuilt = |path: &str| {
            Route::parse(path).map(|route| match route {
                Route::Plain(path) => format!("plain {path}"),
                Route::Objects(place) => format!("{} {}", place.plural, place.path()),
            })
        };
        for (path, what) in [
            ("version", "plain"),
            ("apis/apps/v1", "plain"),
            ("openapi/v3/apis/apps/v1", "plain"),
            ("api/v1/namespaces/shop/pods/web/log", "plain"),
            ("api/v1/namespaces", "namespaces"),
            ("api/v1/namespaces/shop", "namespaces"),
            ("api/v1/namespaces/shop/secrets", "secrets"),
            ("apis/rbac.authorization.k8s.io/v1/clusterroles/a%3Ab", "clusterroles"),
            ("apis/apps/v1/namespaces/shop/deployments/web", "deployments"),
        ] {
            assert_eq!(rebuilt(path), Some(format!("{what} /{path}")));
        }
        for path in [
            "",
            "metrics",
            "api/v1/namespaces/shop/pods/web/exec",
            "api/v1/nodes/one/proxy",
            "api/v1/watch/secrets",
            "openapi/../api/v1/secrets",
            "api/v1/namespaces/shop/pods/web%2Fexec",
            "api/v1//secrets",
        ] {
            assert_eq!(rebuilt(path), None, "{path}");
        }
    }
}
