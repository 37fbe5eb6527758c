//! Argo CD's series about ApplicationSets.

use std::fmt::Result;

use wharf_appset::Summary;

use super::page::Page;

pub fn write(page: &mut Page, mut sets: Vec<Summary>) -> Result {
    sets.sort();
    let info = sets.iter().map(|set| {
        let [name, namespace] = identity(set);
        ([name, namespace, ("resource_update_status", set.reason.as_str())], 1_u64)
    });
    page.gauges("argocd_appset_info", "One series for each ApplicationSet, with its state.", info)?;
    let owned = sets.iter().map(|set| (identity(set), set.apps));
    page.gauges("argocd_appset_owned_applications", "How many apps each ApplicationSet owns.", owned)
}

fn identity(set: &Summary) -> [(&str, &str); 2] {
    [("name", &set.name), ("namespace", &set.namespace)]
}
