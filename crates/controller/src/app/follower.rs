//! Follows an app's revision, asking Git no more often than somebody needs it.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, Instant};

use wharf_argo::Condition;
use wharf_argo::source::Origins;

use crate::target::resolve;
use crate::world::World;

pub struct Follower {
    /// The answer must be at least this recent.
    as_of: Instant,
    last: Option<Resolved>,
    next_poll: Option<Instant>,
}

struct Resolved {
    origins: Origins,
    as_of: Instant,
    revisions: Result<Vec<String>, Condition>,
}

impl Follower {
    pub fn new(as_of: Instant) -> Self {
        Self { as_of, last: None, next_poll: None }
    }

    pub fn as_of(&self) -> Instant {
        self.as_of
    }

    /// Whether it will have to ask.
    pub fn is_behind(&self) -> bool {
        self.last.as_ref().is_none_or(|last| last.as_of < self.as_of)
    }

    /// Other credentials may give another answer.
    pub fn forget(&mut self) {
        self.last = None;
    }

    pub fn freshen(&mut self, as_of: Instant) {
        self.as_of = self.as_of.max(as_of);
    }

    /// `arrived` is when the app came to have these sources, at the latest.
    pub async fn revisions(
        &mut self,
        world: &World,
        origins: &Origins,
        arrived: Instant,
    ) -> Result<Vec<String>, Condition> {
        let is_same = |last: &&Resolved| {
            last.origins.iter().len() == origins.iter().len()
                && last.origins.iter().zip(origins.iter()).all(|(old, new)| old.url == new.url && old.moves_with(new))
        };
        match self.last.as_ref().filter(is_same) {
            Some(last) if last.as_of >= self.as_of => return last.revisions.clone(),
            Some(_) => {}
            None => self.freshen(arrived),
        }
        let revisions = resolve(world, origins, &[], self.as_of).await;
        self.last = Some(Resolved { origins: origins.clone(), as_of: self.as_of, revisions: revisions.clone() });
        revisions
    }

    pub fn next_poll(&self) -> Option<Instant> {
        self.next_poll
    }

    /// Whether it is time to poll.
    pub fn poll(&mut self, now: Instant) -> bool {
        self.next_poll.take_if(|due| *due <= now).inspect(|due| self.freshen(*due)).is_some()
    }

    /// The apps of one repository poll at the same instants, and so share one listing. Repositories are spread out.
    pub fn schedule(&mut self, url: &str, interval: Duration, epoch: Instant) {
        let next = next_tick(url, interval, epoch, Instant::now());
        self.next_poll = next.map(|next| self.next_poll.map_or(next, |set| set.min(next)));
    }

    pub fn stop_polling(&mut self) {
        self.next_poll = None;
    }
}

pub fn next_tick(url: &str, interval: Duration, epoch: Instant, now: Instant) -> Option<Instant> {
    let mut hasher = DefaultHasher::new();
    url.trim_end_matches('/').trim_end_matches(".git").to_lowercase().hash(&mut hasher);
    let period = u64::try_from(interval.as_millis()).ok()?;
    let offset = hasher.finish().checked_rem(period)?;
    let elapsed = u64::try_from(now.duration_since(epoch).as_millis()).ok()?;
    let ticks = elapsed.checked_sub(offset).map_or(0, |past| past / period + 1);
    epoch.checked_add(Duration::from_millis(offset.checked_add(ticks.checked_mul(period)?)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_apps_of_a_repository_poll_together() {
        let (epoch, interval) = (Instant::now(), Duration::from_secs(120));
        let first = next_tick("https://example.com/a", interval, epoch, epoch).unwrap();
        assert_eq!(next_tick("https://Example.com/a.git", interval, epoch, epoch), Some(first));
        assert_eq!(next_tick("https://example.com/a", interval, epoch, first), Some(first + interval));
        assert_eq!(next_tick("https://example.com/a", Duration::ZERO, epoch, epoch), None);
    }
}
