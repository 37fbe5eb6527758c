//! The addresses of pages. Whatever comes from the cluster or a visitor is encoded here.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use wharf_manifest::ObjectKey;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
/// Stands for the namespace of a cluster-scoped object. No namespace can have this name.
const NO_NAMESPACE: &str = "_";

fn encode(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// `namespace/name` is spelt as in marks, since proxies tamper with an encoded slash.
pub fn app(name: &str) -> String {
    format!("/apps/{}", encode(&name.replace('/', "_")))
}

pub fn set(name: &str) -> String {
    format!("/sets/{}", encode(&name.replace('/', "_")))
}

/// `cluster` is empty for the controller's own.
pub fn object(key: &ObjectKey, cluster: &str) -> String {
    with_query(&object_path(key), &[("cluster", cluster)])
}

pub fn object_path(key: &ObjectKey) -> String {
    format!("/objects/{}", key_path(key))
}

pub fn action(app_name: &str, action: &str, key: &ObjectKey) -> String {
    format!("{}/actions/{}/{}", app(app_name), encode(action), key_path(key))
}

fn key_path(key: &ObjectKey) -> String {
    let namespace = if key.namespace.is_empty() { NO_NAMESPACE } else { &key.namespace };
    format!("{}/{}/{}", encode(&key.group_kind().to_string()), encode(namespace), encode(&key.name))
}

/// The reverse of [`object_path`], from decoded parts. None if they could lead elsewhere in Kubernetes' API.
pub fn key_of(kind: &str, namespace: &str, name: &str) -> Option<ObjectKey> {
    let is_plain = |part: &str| !matches!(part, "" | "." | "..") && !part.contains(['/', '%']);
    let (kind, group) = kind.split_once('.').unwrap_or((kind, ""));
    let key = ObjectKey::new(group, kind, if namespace == NO_NAMESPACE { "" } else { namespace }, name);
    (is_plain(namespace) && is_plain(name)).then_some(key)
}

/// Empty values are left out.
pub fn with_query(path: &str, pairs: &[(&str, &str)]) -> String {
    let given = pairs.iter().filter(|(_, value)| !value.is_empty());
    let query: Vec<String> = given.map(|(name, value)| format!("{name}={}", encode(value))).collect();
    if query.is_empty() { path.to_owned() } else { format!("{path}?{}", query.join("&")) }
}

/// The address if it is on this site, or else the front page. Browsers read `\` as `/`, and skip tabs.
pub fn local(address: &str) -> &str {
    let is_plain = address.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    if is_plain && address.starts_with('/') && !address.starts_with("//") { address } else { "/" }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_redirect_never_leaves_the_site() {
        assert_eq!(local("/apps/shop?open=1"), "/apps/shop?open=1");
        for address in ["", "https://a.example", "//a.example", "/\\a.example", "/\t/a.example", "/a\r\nb: c"] {
            assert_eq!(local(address), "/");
        }
    }

    #[test]
    fn an_object_has_one_address_and_an_address_names_only_an_object() {
        let role = ObjectKey::new("rbac.authorization.k8s.io", "ClusterRole", "", "a:b?");
        assert_eq!(object(&role, "far"), "/objects/ClusterRole.rbac.authorization.k8s.io/_/a%3Ab%3F?cluster=far");
        assert_eq!(key_of("ClusterRole.rbac.authorization.k8s.io", "_", "a:b?"), Some(role));
        assert_eq!((key_of("Pod", "shop", "web/log"), key_of("Pod", "..", "web")), (None, None));
    }
}
