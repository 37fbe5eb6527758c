//! Describes previews, with one listing of each cluster in which anything would be deleted.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use tokio::sync::OnceCell;
use wharf_argo::Application;
use wharf_controller::{Inspector, Preview};
use wharf_view::plan::{self, AppPlan, Listing, Unlisted};

use crate::output::Progress;

pub struct Planner<'a> {
    pub inspector: &'a Inspector,
    pub progress: Progress,
    /// By server.
    listings: RefCell<BTreeMap<String, Rc<OnceCell<Listing>>>>,
}

impl<'a> Planner<'a> {
    pub fn new(inspector: &'a Inspector, progress: Progress) -> Self {
        Self { inspector, progress, listings: RefCell::default() }
    }

    /// It is yet to be concluded.
    pub async fn describe(&self, app: &Application, preview: &Preview) -> AppPlan {
        let (deletions, mut forecast) = (plan::deletions(&preview.plan), Default::default());
        if !deletions.is_empty() {
            let take = || {
                self.progress.note("Listing the cluster, for what the deletes would take along");
                Listing::take(&preview.destination)
            };
            let server = preview.destination.cluster.server.clone();
            let listing = self.listings.borrow_mut().entry(server).or_default().clone();
            forecast = listing.get_or_init(take).await.forecast(&deletions).await;
        }
        let mut plan = plan::describe(app, preview, forecast);
        plan.warnings.extend(self.inspector.surroundings().pause_of(app).map(|pause| pause.message));
        plan
    }

    /// Gives the kinds that could not be listed.
    pub fn finish(self) -> Vec<Unlisted> {
        self.listings.take().values().filter_map(|listing| listing.get()).flat_map(Listing::unlisted).collect()
    }
}
