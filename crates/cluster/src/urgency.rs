//! Whether somebody is waiting for a call.

tokio::task_local! {
    static URGENCY: Urgency;
}

/// Decides which calls go first when a connection is busy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Urgency {
    /// Somebody is waiting, as for a sync that they asked for, a drift or their commit.
    #[default]
    Pressing,
    /// Work that can wait, such as a poll or the passes after a start.
    Bulk,
}

impl Urgency {
    /// Gives this urgency to the calls that `future` makes. A task that it spawns does not inherit it.
    pub fn scope<F: Future>(self, future: F) -> impl Future<Output = F::Output> {
        URGENCY.scope(self, future)
    }

    /// That of the innermost scope, or `Pressing` outside any.
    pub fn current() -> Self {
        URGENCY.try_with(|urgency| *urgency).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_innermost_scope_holds_and_ends_with_its_future() {
        let current = || async { Urgency::current() };
        let nested = Urgency::Bulk.scope(async { (Urgency::Pressing.scope(current()).await, current().await) });
        assert_eq!(nested.await, (Urgency::Pressing, Urgency::Bulk));
        assert_eq!(current().await, Urgency::Pressing);
    }
}
