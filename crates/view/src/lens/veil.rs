//! Takes names out of the controller's messages.
//!
//! A status is written once for all readers, and stored as text. So the names are found by the words around them.

const HIDDEN: &str = "(hidden)";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Named {
    App,
    /// As `Kind namespace/name`.
    Object,
}

/// What is named, the words before, any of the words after, and what stands between two names. An empty ending is the
/// end of the clause, and an empty separator means one name.
const PHRASES: [(Named, &str, &[&str], &str); 10] = [
    (Named::App, "belongs to the app ", &[",", ":", " ", ""], ""),
    (Named::App, "the app ", &[" declares it"], ""),
    (Named::App, "it may have moved to ", &[", still to render", ", unable to render", ""], ", "),
    (Named::App, "waiting for ", &[" to be Synced and Healthy"], ", "),
    (Named::App, "the apps wait for each other: ", &[". Remove", ""], " → "),
    (Named::Object, "it holds ", &[", which must be kept"], ", "),
    (Named::Object, "it would take along ", &[". ", ""], ", "),
    (Named::Object, "it is in use by ", &[". ", ""], ", "),
    (Named::Object, "the data in ", &[" would be lost", ""], ", "),
    (Named::Object, "did not create it, and ", &[" controls it"], ", "),
];

pub fn veil(message: &str, shows: &dyn Fn(Named, &str) -> bool) -> String {
    let mut message = message.to_owned();
    for (named, before, endings, separator) in PHRASES {
        let mut from = 0;
        while let Some(place) = message[from..].find(before) {
            from += place + before.len();
            let clause = message[from..].split([';', '\n']).next().unwrap_or_default();
            let ends = endings.iter().filter_map(|it| if it.is_empty() { Some(clause.len()) } else { clause.find(it) });
            let Some(names) = ends.min().map(|end| &clause[..end]) else { continue };
            if separator.is_empty() && names.contains(' ') {
                continue;
            }
            let (end, shown) = (from + names.len(), veil_list(names, named, separator, shows));
            message.replace_range(from..end, &shown);
            from += shown.len();
        }
    }
    message
}

/// For a set's messages, in which a name follows the word `app`, in quotation marks or not.
pub fn veil_apps(message: &str, hides: &dyn Fn(&str) -> bool) -> String {
    let mut parts = message.split(" app ");
    let mut veiled = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let word = part.split([' ', ',', ';', ':']).next().unwrap_or_default();
        let shown = if hides(word.trim_matches('"')) { HIDDEN } else { word };
        veiled.extend([" app ", shown, &part[word.len()..]]);
    }
    veiled
}

fn veil_list(list: &str, named: Named, separator: &str, shows: &dyn Fn(Named, &str) -> bool) -> String {
    let (list, more) = list.split_at(list.rfind(" and ").filter(|_| list.ends_with(" more")).unwrap_or(list.len()));
    let mut items: Vec<&str> = if separator.is_empty() { vec![list] } else { list.split(separator).collect() };
    for item in &mut items {
        // An app that is waited for has its state behind it.
        if !shows(named, item.split(" (").next().unwrap_or_default()) {
            *item = HIDDEN;
        }
    }
    items.join(separator) + more
}

#[cfg(test)]
mod tests {
    use wharf_engine::guard::{Hold, Stake};
    use wharf_manifest::ObjectKey;

    use super::*;

    fn veiled(message: &str) -> String {
        veil(message, &|_, name| name.ends_with("mine"))
    }

    #[test]
    fn no_hold_names_what_is_forbidden() {
        let stake = |name: &str| Stake { key: ObjectKey::new("", "ConfigMap", "shop", name), uid: String::new() };
        let (stakes, apps) = (vec![stake("mine"), stake("their.s")], ["their.s".to_owned(), "mine".to_owned()]);
        let holds = [
            Hold::Shelters(stakes.clone()),
            Hold::DeclaredBy("team/their.s".to_owned()),
            Hold::AwaitingApps(apps.clone().into()),
            Hold::BrokenApps(apps.into()),
            Hold::Contains(stakes.clone()),
            Hold::UsedBy(stakes.clone()),
            Hold::AdoptedData(stakes.clone()),
            Hold::Controlled(stake("their.s")),
            Hold::Data(stakes),
        ];
        // No arm stands for the rest, so a new hold must be sorted here. If it names anything, it goes above.
        assert!(holds.iter().all(|hold| match hold {
            Hold::DeclaredBy(_) | Hold::AwaitingApps(_) | Hold::BrokenApps(_) | Hold::Controlled(_) => true,
            Hold::Shelters(it) | Hold::Contains(it) | Hold::UsedBy(it) | Hold::AdoptedData(it) | Hold::Data(it) => {
                !it.is_empty()
            }
            // It names only what the app itself declares.
            Hold::UnreadyReleases(_) => false,
            Hold::Unverified(_) | Hold::Protected | Hold::Unconfirmed | Hold::Vital | Hold::Abandoned | Hold::Rival =>
                false,
        }));
        let all = holds.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ");
        for message in holds.iter().map(|hold| format!("{hold}. To go ahead, approve")).chain([all]) {
            let expected = message.replace("ConfigMap shop/their.s", HIDDEN).replace("team/their.s", HIDDEN);
            assert_eq!(veiled(&message), expected.replace("their.s", HIDDEN));
            assert_eq!(veil(&message, &|_, _| true), message);
        }
    }

    #[test]
    fn a_set_names_no_forbidden_app() {
        let message = r#"No app is deleted: the app "a.b" is not valid; the app a is paused; another app a.b"#;
        let expected = "No app is deleted: the app (hidden) is not valid; the app a is paused; another app (hidden)";
        assert_eq!(veil_apps(message, &|name| name == "a.b"), expected);
        assert_eq!(veil_apps(message, &|_| false), message);
    }

    #[test]
    fn owners_and_dependencies_are_hidden_and_other_words_stay() {
        for (message, expected) in [
            ("X belongs to the app shop, and is left alone", "X belongs to the app (hidden), and is left alone"),
            ("it belongs to the app mine: remove it", "it belongs to the app mine: remove it"),
            ("left alone: it belongs to the app shop", "left alone: it belongs to the app (hidden)"),
            (
                "waiting for cd/db (Degraded), cd/mine (syncing) and 2 more to be Synced and Healthy",
                "waiting for (hidden), cd/mine (syncing) and 2 more to be Synced and Healthy",
            ),
            (
                "the apps wait for each other: cd/mine → cd/db → cd/mine. Remove one",
                "the apps wait for each other: cd/mine → (hidden) → cd/mine. Remove one",
            ),
            ("waiting for é; the app no longer declares it", "waiting for é; the app no longer declares it"),
        ] {
            assert_eq!(veiled(message), expected);
        }
    }
}
