//! Sources. The replica that holds the first Lease runs them all, each in a task of its own. Every replica serves
//! their artifacts.

pub(super) mod charts;
mod fetch;
mod keeper;
mod logins;
mod server;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;
use wharf_flux::source::KINDS;
use wharf_manifest::Object;

use self::keeper::Keeper;
pub(super) use self::logins::keyring_of;
use crate::app::Term;

/// A commit changes the status of many apps, and each change would cost a look at all sources.
const GATHERING: Duration = Duration::from_millis(100);

/// Runs for as long as the future lives.
pub async fn run(term: Arc<Term>) {
    let mut changes = term.flux.changes();
    while all(&term).next().is_none() && changes.changed().await.is_ok() {}
    let mut roster = term.crew.tenure.roster();
    let take_turns = async {
        while roster.wait_for(|roster| roster.leads).await.is_ok() {
            tokio::select! {
                () = lead(&term) => return,
                () = async { drop(roster.wait_for(|roster| !roster.leads).await) } => {}
            }
        }
    };
    futures::join!(take_turns, server::run(&term));
}

fn all(term: &Term) -> impl Iterator<Item = Object> {
    KINDS.into_iter().flat_map(|kind| term.flux.all(kind))
}

async fn lead(term: &Arc<Term>) {
    let (mut changes, mut tasks) = (term.flux.changes(), HashMap::<String, AbortOnDropHandle<()>>::new());
    loop {
        let start = |source: &Object| {
            let span = tracing::info_span!("source", source = %source.key());
            AbortOnDropHandle::new(tokio::spawn(Keeper::new(term.clone(), source).keep_running().instrument(span)))
        };
        let task = |it: Object| (it.uid().to_owned(), tasks.remove(it.uid()).unwrap_or_else(|| start(&it)));
        tasks = all(term).filter(|source| term.flux.rival_of(source).is_none()).map(task).collect();
        tokio::time::sleep(GATHERING).await;
        if changes.changed().await.is_err() {
            return;
        }
    }
}
