//! A plan as one person may see it. What a delete would cost a forbidden app is counted, and not named.

use std::collections::BTreeSet;

use wharf_argo::Application;

use super::Lens;
use crate::Error;
use crate::plan::{ObjectPlan, Verb};

impl Lens<'_> {
    pub async fn veil_plan(&self, app: &Application, objects: &mut [ObjectPlan]) -> Result<(), Error> {
        if self.sees_every_app() {
            return Ok(());
        }
        // The map is costly, and most plans name no object but their own.
        let mut concealed = BTreeSet::new();
        if objects.iter().any(|object| object.action == Verb::Hold || !object.takes_along.is_empty()) {
            let map = self.observatory.site_of(app).await?.map().await?;
            let ids = map.graph.ids().filter(|id| self.conceals(&map, *id));
            concealed.extend(ids.map(|id| map.graph.node(id).key.to_string()));
        }
        for object in objects {
            for text in object.reason.iter_mut().chain(&mut object.failure) {
                *text = self.veil_with(text, &|key| !concealed.contains(key));
            }
            let hidden: Vec<_> =
                object.takes_along.extract_if(.., |loss| concealed.contains(&loss.key.to_string())).collect();
            for loss in &mut object.takes_along {
                if hidden.iter().any(|parent| loss.reason.contains(&parent.key.name)) {
                    loss.reason.clear();
                }
            }
            object.hidden_losses = hidden.len();
            object.hidden_data = hidden.iter().filter(|loss| loss.data).count();
        }
        Ok(())
    }
}
