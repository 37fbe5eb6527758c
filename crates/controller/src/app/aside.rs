//! An app that another replica runs. Here it is only rendered, and only when an app of ours must know what it declares.

use std::time::{Duration, Instant};

use wharf_argo::control::Runner;

use super::follower::Follower;
use super::{Actor, Fault};

/// How often an app that has fallen to us looks whether the last replica's term has ended.
const LOOK_AGAIN: Duration = Duration::from_secs(1);
/// How long a render is kept, so that the next one costs only what has changed.
const RENDER_LIFE: Duration = Duration::from_hours(1);

#[derive(Default)]
pub struct Aside {
    rendered_at: Option<Instant>,
    has_failed: bool,
    /// Those of its status.
    revisions: Vec<String>,
    /// The revisions of which its replica has been told.
    announced: Vec<String>,
}

impl Actor {
    /// Whether the app is to be run here. If not, all that there is to do for it has been done.
    pub(super) async fn take_turn(&mut self) -> Result<bool, Fault> {
        let uid = self.app.object.uid().to_owned();
        let is_our_share = {
            let mut shares = self.term.crew.shares();
            shares.follow(&uid, &self.around.server_of(&self.app));
            shares.is_here(&uid)
        };
        if is_our_share && self.books.is_free(&self.term).await? {
            if self.aside.take().is_some() {
                self.term.world.board.update(&uid, |post| post.set_elsewhere(false));
                self.show();
            }
            return if self.books.is_inherited { self.catch_up().await } else { Ok(true) };
        }
        if self.aside.is_none() {
            self.books.flush(&self.term).await?;
            self.step_aside();
        }
        self.books.leave();
        if is_our_share {
            self.wake_in(LOOK_AGAIN);
        }
        self.answer_others().await?;
        if let Some(pause) = self.books.let_go(&self.term).await? {
            self.wake_in(pause);
        }
        self.cluster_retry.set(false, Instant::now());
        Ok(false)
    }

    /// A ledger must never be pruned by an older commit or spec than it was written from. False if the app is gone.
    async fn catch_up(&mut self) -> Result<bool, Fault> {
        let now = Instant::now();
        let live = self.read_app().await?;
        let Some(live) = live else { return Ok(false) };
        self.follower.freshen(now);
        self.current.forget_failure();
        self.books.is_inherited = false;
        if live.is_newer_than(&self.app) {
            self.term.world.board.note_spec(&live);
            (self.app, self.arrived, self.is_shown) = (live, now, false);
            return Err(Fault::Overtaken);
        }
        Ok(true)
    }

    /// The next replica takes up a sync that is under way, as it would after a crash.
    fn step_aside(&mut self) {
        self.aside = Some(Aside::default());
        (self.run, self.ended, self.pinned, self.deletion, self.refreshed) = (None, None, None, None, None);
        (self.farewell, self.hooks, self.fights, self.rival, self.abandoned, self.held_elsewhere) = Default::default();
        self.term.world.board.update(self.app.object.uid(), |post| post.set_elsewhere(true));
        self.source_retry.set(false, Instant::now());
        self.disconnect();
        self.show();
    }

    fn disconnect(&mut self) {
        (self.current, self.follower, self.has_looked) = (Default::default(), Follower::new(self.arrived), false);
        (self.world, self.flux) = (self.term.world.clone(), Default::default());
        self.term.fleet.let_go_of_unused();
    }

    async fn answer_others(&mut self) -> Result<(), Fault> {
        let uid = self.app.object.uid().to_owned();
        let Some(aside) = &mut self.aside else { return Ok(()) };
        // Whoever still waits for it then asks again.
        let is_retry = aside.has_failed && self.source_retry.due().is_none();
        let has_expired = aside.rendered_at.take_if(|at| at.elapsed() >= RENDER_LIFE).is_some();
        // Nothing keeps our render current, so it goes when the app moves on.
        let compared = self.app.compared().all_revisions().to_vec();
        let has_moved = std::mem::replace(&mut aside.revisions, compared) != aside.revisions
            && self.current.target.as_ref().is_some_and(|target| target.aim.revisions != aside.revisions);
        if has_moved {
            self.follower.freshen(self.arrived);
        }
        if is_retry || has_expired || has_moved {
            aside.has_failed = false;
            self.term.world.board.update(&uid, |post| post.forget_render());
        }
        if has_expired {
            self.disconnect();
        }
        if self.asked && !self.app.object.is_terminating() {
            let has_failed = !self.render_on_request().await;
            self.source_retry.set(has_failed, Instant::now());
            self.aside.iter_mut().for_each(|it| (it.rendered_at, it.has_failed) = (Some(Instant::now()), has_failed));
        }
        if let Some(at) = self.aside.as_ref().and_then(|aside| aside.rendered_at) {
            self.wake_in(RENDER_LIFE.saturating_sub(at.elapsed()));
        }
        self.announce(&uid).await
    }

    /// Spares an app that waits for this one the time until its replica polls.
    async fn announce(&mut self, uid: &str) -> Result<(), Fault> {
        let Some((aside, target)) = self.aside.as_ref().zip(self.current.target.as_ref()) else { return Ok(()) };
        let revisions = target.aim.revisions.clone();
        let is_news = aside.announced != revisions && self.app.compared().all_revisions() != revisions;
        let matters = self.is_awaited || self.term.world.board.outruns_ledger(uid);
        // The replica of one of Flux's apps hears of a new artifact as soon as we do.
        if is_news
            && matters
            && self.app.stands_for.is_none()
            && self.runner() == Runner::Us
            && self.app.refresh().is_none()
        {
            self.send(&crate::patch_to_refresh(&self.app)).await?;
            self.aside.iter_mut().for_each(|aside| aside.announced.clone_from(&revisions));
        }
        self.is_awaited = false;
        Ok(())
    }
}
