//! What people call an app: its name, with `namespace/` in front unless that is `home`, the controller's.

pub fn qualified(home: &str, namespace: &str, name: &str) -> String {
    if namespace == home { name.to_owned() } else { format!("{namespace}/{name}") }
}

/// The namespace and the name, unless no app could have them. The spelling of marks, `namespace_name`, works too.
pub fn split<'a>(home: &'a str, qualified: &'a str) -> Option<(&'a str, &'a str)> {
    let (namespace, name) = qualified.split_once(['/', '_']).unwrap_or((home, qualified));
    let is_name = |part: &str| {
        part.starts_with(|first: char| first.is_ascii_alphanumeric())
            && part.chars().all(|letter| letter.is_ascii_alphanumeric() || matches!(letter, '-' | '.'))
    };
    (is_name(namespace) && is_name(name)).then_some((namespace, name))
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
}
