//! What people call an app: its name, with `namespace/` in front unless that is `home`, the controller's.
//!
//! The name of one of Flux's has its kind in front, as in `kustomization:apps`.

use wharf_manifest::ObjectKey;

pub fn qualified(home: &str, namespace: &str, name: &str) -> String {
    if namespace == home { name.to_owned() } else { format!("{namespace}/{name}") }
}

/// For the object that an app is.
pub fn of(home: &str, key: &ObjectKey) -> String {
    let kind = if key.group.ends_with(".toolkit.fluxcd.io") { key.kind.to_lowercase() + ":" } else { String::new() };
    qualified(home, &key.namespace, &(kind + &key.name))
}

/// The namespace and the name, unless no Application could have them. The spelling of marks, `namespace_name`, works too.
pub fn split<'a>(home: &'a str, qualified: &'a str) -> Option<(&'a str, &'a str)> {
    split_any(home, qualified).filter(|(_, name)| !name.contains(':'))
}

/// The same for any app. The name keeps its kind.
pub fn split_any<'a>(home: &'a str, qualified: &'a str) -> Option<(&'a str, &'a str)> {
    let (namespace, name) = qualified.split_once(['/', '_']).unwrap_or((home, qualified));
    let is_name = |part: &str| {
        part.starts_with(|first: char| first.is_ascii_alphanumeric())
            && part.chars().all(|letter| letter.is_ascii_alphanumeric() || matches!(letter, '-' | '.'))
    };
    (is_name(namespace) && name.splitn(2, ':').all(is_name)).then_some((namespace, name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_leads_to_one_app_or_to_none() {
        assert_eq!([qualified("home", "home", "shop"), qualified("home", "team", "shop")], ["shop", "team/shop"]);
        assert_eq!(["shop", "home/shop"].map(|name| split("home", name)), [Some(("home", "shop")); 2]);
        assert_eq!(["team/shop", "team_shop"].map(|name| split("home", name)), [Some(("team", "shop")); 2]);
        assert_eq!(["", "/shop", "team/", "a/b/c", "../shop", "shop?x"].map(|name| split("home", name)), [None; 6]);
    }

    #[test]
    fn a_name_with_a_kind_is_no_applications() {
        let name = of("home", &ObjectKey::new("helm.toolkit.fluxcd.io", "HelmRelease", "team", "web"));
        assert_eq!((split_any("home", &name), split("home", &name)), (Some(("team", "helmrelease:web")), None));
        assert_eq!(["a:", ":b", "a:b:c", "a:b/c", "a:../b"].map(|name| split_any("home", name)), [None; 5]);
    }
}
