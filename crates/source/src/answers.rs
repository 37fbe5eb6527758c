//! Shares what a server said between all who ask the same. Only they wait for each other.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::hash::Hash;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::digest::fingerprint;
use crate::{Error, lock};

pub(crate) struct Answers<T> {
    capacity: usize,
    /// With the time of the last use.
    slots: Mutex<HashMap<[u8; 32], Used<T>>>,
}

type Used<T> = (Instant, Arc<Slot<T>>);
/// Boxed, as questions nest and each level would otherwise hold several copies of the next.
pub(crate) type Ask<'a, T> = Pin<Box<dyn Future<Output = Result<T, Error>> + Send + 'a>>;

struct Slot<T> {
    turn: tokio::sync::Mutex<()>,
    answer: Mutex<Option<Answer<T>>>,
}

struct Answer<T> {
    started: Instant,
    ended: Instant,
    result: Result<T, Error>,
}

impl<T> Default for Answers<T> {
    fn default() -> Self {
        Self::up_to(256)
    }
}

impl<T> Answers<T> {
    /// Beyond its capacity it starts afresh.
    pub fn up_to(capacity: usize) -> Self {
        Self { capacity, slots: Mutex::default() }
    }

    pub fn forget(&self, question: impl Hash) {
        lock(&self.slots).remove(&fingerprint(&question));
    }

    /// Keeps what is awaited or in use, and the `count` answers that were used last unless they have lain idle.
    /// The last `lasting` of those stay however long that is.
    pub fn trim(&self, count: usize, lasting: usize, idle: Duration, is_in_use: impl Fn(&T) -> bool) {
        let mut slots = lock(&self.slots);
        let mut all: Vec<_> = slots.drain().collect();
        all.sort_by_key(|(_, (used, _))| Reverse(*used));
        let mut rank = 0;
        all.retain(|(_, (used, slot))| match &*lock(&slot.answer) {
            _ if Arc::strong_count(slot) > 1 => true,
            Some(Answer { result: Ok(value), .. }) => {
                rank += 1;
                is_in_use(value) || rank <= lasting || (rank <= count && used.elapsed() < idle)
            }
            _ => false,
        });
        slots.extend(all);
    }

    /// Takes out the answer that has been out of use longest, if that is for `idle` or there are `count` such.
    pub fn take_idlest(&self, count: usize, idle: Duration, is_in_use: impl Fn(&T) -> bool) -> Option<T> {
        let mut slots = lock(&self.slots);
        let is_free = |slot: &Arc<Slot<T>>| {
            Arc::strong_count(slot) == 1
                && matches!(&*lock(&slot.answer), Some(Answer { result: Ok(value), .. }) if !is_in_use(value))
        };
        let free: Vec<_> = slots.iter().filter(|(_, (_, it))| is_free(it)).map(|(key, (at, _))| (*at, *key)).collect();
        let (_, key) = free.iter().min().filter(|(used, _)| free.len() >= count || used.elapsed() >= idle)?;
        let (_, slot) = slots.remove(key)?;
        lock(&slot.answer).take()?.result.ok()
    }

    fn slot(&self, question: impl Hash) -> Arc<Slot<T>> {
        let (key, now, mut slots) = (fingerprint(&question), Instant::now(), lock(&self.slots));
        if slots.len() >= self.capacity && !slots.contains_key(&key) {
            slots.retain(|_, (_, slot)| Arc::strong_count(slot) > 1);
        }
        let new = || (now, Arc::new(Slot { turn: tokio::sync::Mutex::default(), answer: Mutex::default() }));
        let (used, slot) = slots.entry(key).or_insert_with(new);
        *used = now;
        Arc::clone(slot)
    }
}

impl<T: Clone> Answers<T> {
    /// For what changes: takes an answer or a failure that was asked for at or after `not_before`.
    pub async fn since(&self, question: impl Hash, not_before: Instant, ask: Ask<'_, T>) -> Result<T, Error> {
        self.slot(question).get(|answer| answer.started >= not_before, ask).await
    }

    /// For what lasts: takes any answer that is still good. Only those who waited for a failure share it.
    pub async fn lasting(
        &self,
        question: impl Hash,
        is_good: impl Fn(&T) -> bool,
        ask: Ask<'_, T>,
    ) -> Result<T, Error> {
        let asked = Instant::now();
        self.slot(question).get(|answer| answer.result.as_ref().map_or(answer.ended > asked, &is_good), ask).await
    }
}

impl<T: Clone> Slot<T> {
    async fn get(&self, is_usable: impl Fn(&Answer<T>) -> bool, ask: Ask<'_, T>) -> Result<T, Error> {
        let at_hand = || lock(&self.answer).as_ref().filter(|it| is_usable(it)).map(|it| it.result.clone());
        if let Some(result) = at_hand() {
            return result;
        }
        let _turn = self.turn.lock().await;
        if let Some(result) = at_hand() {
            return result;
        }
        let started = Instant::now();
        let result = ask.await;
        *lock(&self.answer) = Some(Answer { started, ended: Instant::now(), result: result.clone() });
        result
    }
}
