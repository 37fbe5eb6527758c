//! Whether the apps that an app waits for are ready.

use wharf_argo::{Condition, ConditionKind};
use wharf_cluster::lock;
use wharf_engine::guard::list;
use wharf_source::same_repository;

use super::{Board, Moment, Post, mark};

impl Post {
    /// One commit often changes both apps. Being Synced at the commit before it is then not enough.
    fn lack(&self, moments: &[Moment]) -> Option<String> {
        let follows = |moment: &&Moment| {
            self.follows.iter().any(|(url, revision)| same_repository(url, &moment.url) && *revision == moment.revision)
        };
        let is_unheard = |moment: &&Moment| !moment.is_among(&self.standing.revisions) && !self.has_seen(moment);
        let unheard = moments.iter().filter(follows).filter(is_unheard).map(|moment| moment.since).max();
        unheard.into_iter().for_each(|as_of| self.ask_as_of(as_of));
        // An app that another controller runs is rendered only on request, so its status may be the newer.
        let is_fresh = self.listed_at.is_none()
            || moments.iter().filter(follows).any(|moment| !moment.is_among(&self.standing.revisions));
        let is_behind = unheard.is_some()
            || (is_fresh && self.rendered.as_ref().is_some_and(|render| render.revisions != self.standing.revisions));
        if is_behind && self.is_elsewhere {
            self.mailbox.send(|mail| mail.is_awaited = true);
        }
        self.standing.lack.clone().or(is_behind.then(|| "not at its newest revision yet".to_owned()))
    }
}

impl Board {
    /// Why the app may not start a sync to `moments` yet. It is woken when that may have changed.
    pub fn dependencies(&self, uid: &str, moments: &[Moment]) -> Option<Condition> {
        let mut posts = lock(&self.posts);
        let own = &posts.by_app.get(uid)?.standing;
        let find = |name: &str| posts.by_app.values().find(|post| post.standing.name == name);
        let lack = |name: &String| {
            let lack = find(name).map_or(Some("absent".to_owned()), |post| post.lack(moments))?;
            Some(format!("{name} ({lack})"))
        };
        let lacks: Vec<String> = own.depends_on.iter().filter_map(lack).collect();
        let obstacle = match own.cycle(|name| Some(&find(name)?.standing)) {
            Some(cycle) => Some(ConditionKind::DependencyError.saying(format!(
                "the apps wait for each other: {}. Remove one of them from its wharfinger.dev/depends-on",
                cycle.join(" → ")
            ))),
            None if lacks.is_empty() => None,
            None => Some(
                ConditionKind::DependencyInfo.saying(format!("waiting for {} to be Synced and Healthy", list(lacks))),
            ),
        };
        mark(&mut posts.depending, uid, obstacle.is_some());
        obstacle
    }
}
