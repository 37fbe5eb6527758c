//! A repository with no credentials borrows a template's, and keeps its own proxy. Whoever could bring that about
//! through the API could read the template's credentials at that proxy.

use std::collections::{BTreeMap, BTreeSet};

use wharf_source::{Credentials, Permits};

use super::Repositories;
use super::stored::{Record, Sort};

/// Refuses a change from `before` to `after` that makes a new detour. Those that Secrets already make stay.
pub fn check(before: &[&Record], after: &[&Record]) -> Result<(), String> {
    let known = detours(before);
    let Some((_, record)) = detours(after).into_iter().find(|(detour, _)| !known.contains_key(detour)) else {
        return Ok(());
    };
    Err(format!(
        "{} would send a credential template's credentials through a proxy that the template does not name: give it \
         credentials of its own, or give the template that proxy",
        record.title()
    ))
}

/// By project, address and proxy.
fn detours<'a>(records: &[&'a Record]) -> BTreeMap<[String; 3], &'a Record> {
    let (templates, repositories): (Vec<&Record>, Vec<&Record>) =
        records.iter().partition(|it| it.sort == Sort::Template);
    let (none, no_maps, mut found) = (Credentials::default(), BTreeMap::new(), BTreeMap::new());
    let lenders = Repositories::of(templates.iter().copied(), &no_maps);
    for record in repositories {
        let own = record.login();
        if own.proxy.is_empty() || own.credentials != none {
            continue;
        }
        let together = Repositories::of(templates.iter().copied().chain([record]), &no_maps);
        let parties = || templates.iter().copied().chain([record]);
        for project in parties().map(|it| &it.project).collect::<BTreeSet<_>>() {
            let [alone, with_it] = [&lenders, &together].map(|it| it.keyring_for(project, Permits::default()));
            // A registry's Secret also covers what lies below it, where another template may begin.
            for url in parties().map(|it| &it.url) {
                let (lent, used) = (alone.login(url), with_it.login(url));
                if lent.credentials != none && used.proxy != lent.proxy {
                    found.insert([project.clone(), url.clone(), used.proxy], record);
                }
            }
        }
    }
    found
}
