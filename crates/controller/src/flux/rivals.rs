//! Flux's own controllers. While they run, its objects are left to them.

use std::sync::Arc;

use tokio::task::JoinSet;
use wharf_argo::control::Mode;
use wharf_cluster::lock;
use wharf_manifest::Object;

use super::Flux;
use crate::app::Term;

#[derive(Default)]
pub struct Rivals {
    /// Why all objects are left alone.
    reason: Option<String>,
}

impl Flux {
    /// Why the object is left alone, if it is.
    pub fn rival_of(&self, _object: &Object) -> Option<String> {
        lock(&self.rivals).reason.clone()
    }
}

/// Returns once it is known who runs. No object of Flux is looked at before.
pub async fn start(term: &Arc<Term>, _chores: &mut JoinSet<()>) {
    let is_beside = term.config.mode == Mode::Alongside;
    lock(&term.flux.rivals).reason = is_beside.then(|| "the controller runs with --alongside".to_owned());
    term.flux.announce();
    term.world.board.nudge_all();
}
