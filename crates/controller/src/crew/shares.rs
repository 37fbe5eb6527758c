//! Which apps fall to this replica, as apps and replicas come and go.

use std::collections::HashMap;
use std::sync::Arc;

use wharf_engine::share::{Cut, replica_for};

use crate::mailbox::Mailbox;

pub struct Shares {
    identity: String,
    /// This one among them.
    replicas: Vec<String>,
    /// By UID.
    apps: HashMap<String, Place>,
    /// By server: how many apps it has, and the cut by which they were last dealt.
    clusters: HashMap<String, (usize, Option<Cut>)>,
}

pub struct Place {
    /// `namespace/name`, so that an app which is made again stays where it was.
    name: String,
    server: String,
    mailbox: Arc<Mailbox>,
    /// None until it has been dealt.
    is_here: Option<bool>,
}

impl Place {
    pub fn new(namespace: &str, name: &str, server: String, mailbox: Arc<Mailbox>) -> Self {
        Self { name: format!("{namespace}/{name}"), server, mailbox, is_here: None }
    }
}

impl Shares {
    pub fn new(identity: &str) -> Self {
        let (apps, clusters) = Default::default();
        Self { identity: identity.to_owned(), replicas: vec![identity.to_owned()], apps, clusters }
    }

    pub fn replicas(&self) -> usize {
        self.replicas.len()
    }

    pub fn is_here(&self, uid: &str) -> bool {
        self.apps.get(uid).is_none_or(|place| place.is_here != Some(false))
    }

    pub fn set_others<'a>(&mut self, others: impl IntoIterator<Item = &'a String>) {
        self.replicas = others.into_iter().cloned().chain([self.identity.clone()]).collect();
        self.deal(None);
    }

    pub fn enrol(&mut self, places: impl IntoIterator<Item = (String, Place)>) {
        let mut new = Vec::new();
        for (uid, place) in places {
            self.take_out(&uid);
            self.clusters.entry(place.server.clone()).or_default().0 += 1;
            self.apps.insert(uid.clone(), place);
            new.push(uid);
        }
        self.deal(Some(&new));
    }

    pub fn follow(&mut self, uid: &str, server: &str) {
        if self.apps.get(uid).is_some_and(|place| place.server != server)
            && let Some(place) = self.take_out(uid)
        {
            self.enrol([(uid.to_owned(), Place { server: server.to_owned(), ..place })]);
        }
    }

    pub fn remove(&mut self, uid: &str) {
        self.take_out(uid);
        self.deal(Some(&[]));
    }

    fn take_out(&mut self, uid: &str) -> Option<Place> {
        let place = self.apps.remove(uid)?;
        self.clusters.get_mut(&place.server).into_iter().for_each(|(count, _)| *count -= 1);
        Some(place)
    }

    /// Wakes the apps that come or go. `only` are all that can, unless a cluster's cut has changed.
    fn deal(&mut self, mut only: Option<&[String]>) {
        self.clusters.retain(|_, (count, _)| *count > 0);
        for (count, known) in self.clusters.values_mut() {
            let cut = Cut::of(*count, self.apps.len());
            if known.replace(cut).is_some_and(|old| old != cut) && self.replicas.len() > 1 {
                only = None;
            }
        }
        let deal = |place: &mut Place| {
            let cut = self.clusters.get(&place.server).and_then(|(_, cut)| *cut).unwrap_or(Cut::EachApp);
            let is_here = replica_for(&place.name, &place.server, cut, &self.replicas) == Some(&self.identity);
            if place.is_here.replace(is_here) == Some(!is_here) {
                place.mailbox.nudge();
            }
        };
        match only {
            Some(uids) => uids.iter().for_each(|uid| self.apps.get_mut(uid).into_iter().for_each(deal)),
            None => self.apps.values_mut().for_each(deal),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn place(app: usize, cluster: usize) -> (String, Place) {
        (app.to_string(), Place::new("cd", &app.to_string(), format!("cluster-{cluster}"), Arc::default()))
    }

    #[test]
    fn replicas_agree_whatever_the_order_in_which_they_learn() {
        let (mut a, mut b) = (Shares::new("a"), Shares::new("b"));
        a.enrol((0..300).map(|app| place(app, app % 7)));
        a.set_others(&["b".to_owned()]);
        b.set_others(&["a".to_owned()]);
        (0..400).rev().for_each(|app| b.enrol([place(app, 0)]));
        (0..300).for_each(|app| b.follow(&app.to_string(), &format!("cluster-{}", app % 7)));
        (300..400).for_each(|app| b.remove(&app.to_string()));
        assert!((0..300).map(|app| app.to_string()).all(|uid| a.is_here(&uid) != b.is_here(&uid)));
    }

    #[test]
    fn only_the_apps_that_move_are_woken() {
        let mut shares = Shares::new("a");
        shares.enrol((0..50).map(|app| place(app, 0)));
        shares.set_others(&["b".to_owned()]);
        assert!(shares.apps.iter().all(|(uid, place)| place.mailbox.take().nudged != shares.is_here(uid)));
        assert!((10..40).contains(&shares.apps.keys().filter(|uid| shares.is_here(uid)).count()));
    }
}
