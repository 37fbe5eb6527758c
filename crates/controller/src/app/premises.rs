//! What a sync takes for granted. A pass can be long, so this is checked again before each batch of changes.

use std::sync::Arc;

use wharf_argo::Application;
use wharf_argo::control::Runner;
use wharf_engine::sync::Step;

use super::Term;
use crate::mailbox::Mailbox;
use crate::surroundings::Surroundings;
use crate::target::Target;
use crate::world::World;

pub struct Premises<'a> {
    pub app: &'a Application,
    pub around: &'a Arc<Surroundings>,
    pub mailbox: &'a Mailbox,
    pub target: Option<&'a Target>,
}

impl Premises<'_> {
    pub fn allow(&self, step: &Step, term: &Term, world: &World) -> bool {
        match step {
            Step::Claim(_) | Step::Write(_) => self.still_hold(term),
            // A chart that was rendered while a kind was not served may lack objects that it has now.
            Step::Condemn(_) | Step::Delete(_) => {
                self.still_hold(term) && self.target.is_none_or(|target| target.suits(&world.discovery.catalog()))
            }
            _ => true,
        }
    }

    pub fn still_hold(&self, term: &Term) -> bool {
        let fields = [
            &["spec"][..],
            &["operation"],
            &["metadata", "deletionTimestamp"],
            &["metadata", "finalizers"],
            &["status", "operationState", "phase"],
        ];
        let differs = |newer: &Application| {
            fields.iter().any(|field| newer.object.at(field) != self.app.object.at(field))
                || term.runner(newer) != term.runner(self.app)
        };
        let app_changed = self
            .mailbox
            .peek(|mail| mail.app.as_ref().is_some_and(|(app, _)| app.is_newer_than(self.app) && differs(app)));
        !app_changed && term.runner(self.app) == Runner::Us && Arc::ptr_eq(self.around, &term.surroundings.borrow())
    }
}
