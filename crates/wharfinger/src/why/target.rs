//! Finds the object that a command line names, as kubectl would.

use anyhow::{Result, anyhow, bail};
use wharf_cluster::{Catalog, Resource};
use wharf_engine::guard::list;
use wharf_engine::lineage::NodeId;
use wharf_view::Map;

/// `KIND/NAME` or `KIND NAME`.
pub fn split<'a>(first: &'a str, second: Option<&'a str>) -> Result<(&'a str, &'a str)> {
    match (first.split_once('/'), second) {
        (Some((kind, name)), None) if !kind.is_empty() && !name.is_empty() => Ok((kind, name)),
        (None, Some(name)) => Ok((first, name)),
        _ => bail!("name one object as KIND/NAME or KIND NAME, such as pvc/data-0"),
    }
}

/// The kinds that `word` may stand for. Kubernetes' own hide a custom one of the same name, which needs its group.
pub fn kinds<'a>(word: &str, served: &[&'a Resource]) -> Result<Vec<&'a Resource>> {
    let word = word.to_lowercase();
    let (short, place) = word.split_once('.').map_or((word.as_str(), None), |(short, place)| (short, Some(place)));
    let names = |resource: &Resource| {
        [resource.kind.kind.to_lowercase(), resource.plural.clone()].into_iter().chain(resource.aliases.clone())
    };
    let is_in = |resource: &Resource, place: &str| {
        let place = place.strip_prefix(&format!("{}.", resource.version)).unwrap_or(place);
        resource.kind.group == place || resource.kind.group.starts_with(&format!("{place}."))
    };
    let fits = |resource: &&Resource| {
        names(resource).any(|name| name == short) && place.is_none_or(|place| is_in(resource, place))
    };
    let rank = |resource: &Resource| (!resource.kind.group.is_empty(), resource.kind.is_custom());
    let mut found: Vec<&Resource> = served.iter().copied().filter(fits).collect();
    let Some(best) = found.iter().map(|resource| rank(resource)).min() else {
        let all = served.iter().flat_map(|resource| names(resource));
        let nearest = all.min_by_key(|name| strsim::damerau_levenshtein(name, short)).unwrap_or_default();
        bail!("this cluster has no kind {word}. The nearest is {nearest}; `kubectl api-resources` lists them all");
    };
    found.retain(|resource| rank(resource) == best);
    Ok(found)
}

pub fn find(map: &Map, catalog: &Catalog, word: &str, namespace: &str, name: &str) -> Result<NodeId> {
    let kinds = kinds(word, &catalog.all().map(AsRef::as_ref).collect::<Vec<_>>())?;
    let key = |resource: &Resource| resource.kind.named(if resource.namespaced { namespace } else { "" }, name);
    let found: Vec<NodeId> = kinds.iter().filter_map(|resource| map.find(&key(resource))).collect();
    match found[..] {
        [only] => Ok(only),
        [] => Err(absent(map, &kinds, namespace, name)),
        _ => bail!("{word} could be {}: write one of those", list(kinds.iter().map(|resource| &resource.kind))),
    }
}

fn absent(map: &Map, kinds: &[&Resource], namespace: &str, name: &str) -> anyhow::Error {
    if let Some(unseen) = kinds.iter().find(|resource| !map.shows(&resource.kind)) {
        return anyhow!(
            "{} is not watched: check that you may list and watch it in all namespaces, and unwatchedKinds in wharfinger-cm",
            unseen.kind
        );
    }
    let keys = map.graph.ids().filter(|id| !map.is_guest(*id)).map(|id| &map.graph.node(id).key);
    let keys = keys.filter(|key| kinds.iter().any(|resource| key.is(&resource.kind.group, &resource.kind.kind)));
    let nearest = keys.min_by_key(|key| (strsim::damerau_levenshtein(&key.name, name), key.namespace != namespace));
    let cure = match nearest {
        Some(key) if key.name == name => format!("There is one in {0}: add -n {0}", key.namespace),
        Some(key) => format!("The nearest is {key}"),
        None => "There are none of that kind: check --context".to_owned(),
    };
    let is_namespaced = kinds.iter().any(|resource| resource.namespaced);
    let place = if is_namespaced { format!(" in the namespace {namespace}") } else { String::new() };
    anyhow!("there is no {} {name}{place}. {cure}", list(kinds.iter().map(|resource| &resource.kind)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kinds_go_by_any_of_kubectls_names() {
        let service =
            Resource { aliases: vec!["svc".into(), "service".into()], ..Resource::core("Service", "services") };
        let knative = Resource::namespaced("serving.knative.dev", "v1", "Service", "services");
        let groups = |word| {
            kinds(word, &[&knative, &service])
                .map(|all| all.iter().map(|one| one.kind.group.clone()).collect::<Vec<_>>())
        };
        for word in ["svc", "service", "services", "Service"] {
            assert_eq!(groups(word).unwrap(), [""], "{word}");
        }
        for word in ["Service.serving.knative.dev", "services.v1.serving.knative.dev", "service.serving"] {
            assert_eq!(groups(word).unwrap(), ["serving.knative.dev"], "{word}");
        }
        assert!(groups("scv").unwrap_err().to_string().contains("The nearest is svc"));
    }

    #[test]
    fn an_object_is_one_word_or_two() {
        assert_eq!(split("pv/a", None).unwrap(), split("pv", Some("a")).unwrap());
        assert!(split("pv", None).is_err() && split("pv/", None).is_err() && split("pv/a", Some("b")).is_err());
    }
}
