//! Events: the interrupts by which the GPU wakes threads of the host.

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use super::lock;

/// `KFD_SIGNAL_EVENT_LIMIT`: the slots in the runtime's page of events.
const MAX_EVENTS: u32 = 4096;

struct Event {
    is_set: bool,
    auto_reset: bool,
}

/// A thread in [`wait`], and which of its events have fired.
struct Waiter {
    ticket: u64,
    events: Vec<(u32, bool)>,
}

struct Events {
    by_id: BTreeMap<u32, Event>,
    waiters: Vec<Waiter>,
    next_ticket: u64,
}

static EVENTS: Mutex<Events> = Mutex::new(Events {
    by_id: BTreeMap::new(),
    waiters: Vec::new(),
    next_ticket: 0,
});
static FIRED: Condvar = Condvar::new();

/// Returns the new event's ID, unless all are in use.
pub fn create(auto_reset: bool) -> Option<u32> {
    let mut events = lock(&EVENTS);
    let id = (1..MAX_EVENTS).find(|id| !events.by_id.contains_key(id))?;
    let is_set = false;
    events.by_id.insert(id, Event { is_set, auto_reset });
    Some(id)
}

pub fn destroy(id: u32) {
    set(id);
    lock(&EVENTS).by_id.remove(&id);
}

/// Wakes every thread that waits for the event. One that resets itself stays set only if none does.
pub fn set(id: u32) {
    let mut events = lock(&EVENTS);
    let mut is_awaited = false;
    let awaited = events.waiters.iter_mut().flat_map(|w| &mut w.events);
    for (_, has_fired) in awaited.filter(|(awaited, fired)| *awaited == id && !fired) {
        (*has_fired, is_awaited) = (true, true);
    }
    if let Some(event) = events.by_id.get_mut(&id) {
        event.is_set = !(event.auto_reset && is_awaited);
    }
    if is_awaited {
        FIRED.notify_all();
    }
}

pub fn reset(id: u32) {
    if let Some(event) = lock(&EVENTS).by_id.get_mut(&id) {
        event.is_set = false;
    }
}

/// Waits for one of the events or for all, and returns whether that came before the timeout.
pub fn wait(ids: impl Iterator<Item = u32>, for_all: bool, timeout: Duration) -> bool {
    let mut state = lock(&EVENTS);
    let take = |event: &mut Event| {
        let was_set = event.is_set;
        event.is_set &= !event.auto_reset;
        was_set
    };
    let events = ids.map(|id| (id, state.by_id.get_mut(&id).is_none_or(take)));
    let events = events.collect();
    let ticket = state.next_ticket;
    state.next_ticket += 1;
    state.waiters.push(Waiter { ticket, events });

    let is_done = |state: &Events| {
        let own = state.waiters.iter().filter(|w| w.ticket == ticket);
        let mut fired = own.flat_map(|w| &w.events).map(|(_, fired)| *fired);
        if for_all {
            fired.all(|fired| fired)
        } else {
            fired.any(|fired| fired)
        }
    };
    let (mut state, _) = FIRED
        .wait_timeout_while(state, timeout, |state| !is_done(state))
        .unwrap_or_else(PoisonError::into_inner);
    let came = is_done(&state);
    state.waiters.retain(|waiter| waiter.ticket != ticket);
    came
}

#[cfg(test)]
mod tests {
    use super::*;

    fn poll(ids: &[u32], for_all: bool) -> bool {
        wait(ids.iter().copied(), for_all, Duration::ZERO)
    }

    #[test]
    fn an_event_that_resets_itself_is_seen_once() {
        let (once, sticky) = (create(true).unwrap(), create(false).unwrap());
        assert!(!poll(&[once, sticky], false));
        set(once);
        set(sticky);
        assert!(poll(&[once, sticky], true));
        assert!(!poll(&[once], false));
        assert!(poll(&[sticky], false));
    }

    #[test]
    fn one_interrupt_wakes_every_waiter() {
        let id = create(true).unwrap();
        let waiters = [(); 2].map(|()| {
            std::thread::spawn(move || wait([id].into_iter(), false, Duration::from_secs(60)))
        });
        let is_waiting = |waiter: &&Waiter| waiter.events == [(id, false)];
        while lock(&EVENTS).waiters.iter().filter(is_waiting).count() < 2 {
            std::thread::yield_now();
        }
        set(id);
        assert_eq!(waiters.map(|waiter| waiter.join().unwrap()), [true; 2]);
    }
}
