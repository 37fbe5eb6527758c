//! What a sync would do, as people need to know it: for `wharf plan` and for the UI.

mod census;
mod describe;
mod lines;
mod model;
pub mod words;

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use futures::future::BoxFuture;
use wharf_argo::Application;
use wharf_controller::{Preview, Proposal};
use wharf_manifest::ObjectKey;

pub use self::census::{Deletions, Listing, deletions};
pub use self::describe::describe;
pub use self::lines::{block, clip};
pub use self::model::{
    AppPlan, Disagreement, Document, FieldChange, Loss, ObjectPlan, Outcome, Unlisted, VERSION, Verb,
};
use crate::{Error, Observatory};

impl AppPlan {
    /// A short text that is the same for two plans if they delete, and hold back, the same objects.
    pub fn deletes(&self) -> String {
        let doomed =
            self.objects.iter().filter(|object| matches!(object.action, Verb::Prune | Verb::Recreate | Verb::Hold));
        let doomed: BTreeSet<_> = doomed.map(|object| (&object.key, object.action == Verb::Hold)).collect();
        format!("{:016x}", BuildHasherDefault::<DefaultHasher>::default().hash_one(doomed))
    }
}

impl Observatory {
    /// The plan, and the kinds of which its deletes may take along more than it says.
    pub async fn plan(&self, app: &Application, proposal: Proposal<'_>) -> Result<(AppPlan, Vec<Unlisted>), Error> {
        self.describe(app, &self.preview(app, proposal).await?).await
    }

    /// Stands for what a sync with pruning would delete now: see [`AppPlan::deletes`].
    pub async fn deletes_at(&self, app: &Application, proposal: Proposal<'_>) -> Result<String, Error> {
        let preview = self.preview(app, proposal).await?;
        Ok(describe(app, &preview, BTreeMap::new()).conclude().deletes())
    }

    /// What a sync would do to one object. None if there is nothing to say of it.
    pub async fn plan_of_object(&self, app: &Application, key: &ObjectKey) -> Result<Option<ObjectPlan>, Error> {
        let mut preview = self.preview(app, Proposal::Current).await?;
        // The cluster is then listed only if this object is to be deleted.
        preview.plan.items.retain(|item| item.key == *key);
        Ok(self.describe(app, &preview).await?.0.objects.pop())
    }

    fn describe<'a>(
        &'a self,
        app: &'a Application,
        preview: &'a Preview,
    ) -> BoxFuture<'a, Result<(AppPlan, Vec<Unlisted>), Error>> {
        Box::pin(async move {
            let (deletions, mut forecast, mut unlisted) = (deletions(&preview.plan), BTreeMap::new(), Vec::new());
            if !deletions.is_empty() {
                let listing = Listing::take(&preview.destination).await;
                forecast = listing.forecast(&deletions).await;
                unlisted = listing.unlisted();
            }
            Ok((describe(app, preview, forecast).conclude(), unlisted))
        })
    }
}
