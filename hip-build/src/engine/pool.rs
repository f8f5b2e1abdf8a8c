//! Runs tasks on threads, as many at once as Cargo's jobserver allows.

use std::any::Any;
use std::marker::PhantomData;
use std::panic::{self, AssertUnwindSafe};
use std::sync::OnceLock;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;
use std::{io, thread};

use hip_toolchain::support::{PushAll, os};
use hip_toolchain::{IoContext, Result};
use jobserver::{Acquired, Client, HelperThread};

/// Work that is called with its lane: the lowest number that no other running task has.
pub type Task<T> = Box<dyn FnOnce(usize) -> T + Send>;

/// A task's result with its type erased, so that the scheduler is compiled only once.
type AnyResult = Box<dyn Any + Send>;

enum Event {
    Token(io::Result<Acquired>),
    Done(usize, thread::Result<AnyResult>),
}

/// A queue of tasks. The caller drives it through [`Pool::next`].
pub struct Pool<T> {
    scheduler: Scheduler,
    results: PhantomData<T>,
}

impl<T: Send + 'static> Pool<T> {
    pub fn new() -> Result<Self> {
        Ok(Self {
            scheduler: Scheduler::new()?,
            results: PhantomData,
        })
    }

    /// Queues a task. Higher priorities start first, and equal ones in the order of submission.
    pub fn submit(&mut self, priority: u64, task: Task<T>) {
        self.scheduler
            .submit(priority, Box::new(move |lane| Box::new(task(lane))));
    }

    /// Drops the tasks that have not started.
    pub fn cancel_waiting(&mut self) {
        self.scheduler.queue.clear();
    }

    /// Starts as many tasks as there are tokens, and waits for one to finish. Returns `None` when no
    /// task is left.
    pub fn next(&mut self) -> Option<T> {
        let result = self.scheduler.next()?.downcast();
        Some(*result.expect("`submit` takes only tasks that return a `T`"))
    }
}

struct Scheduler {
    /// The waiting tasks with their priorities. The last one starts next.
    queue: Vec<(u64, Task<AnyResult>)>,
    busy_lanes: Vec<bool>,
    /// One for each running task but the first, which uses the token that the script came with.
    /// That is why `-j1` cannot deadlock.
    tokens: Vec<Acquired>,
    token_requested: bool,
    helper: HelperThread,
    sender: Sender<Event>,
    events: Receiver<Event>,
    /// Cargo's process, if Cargo runs this one.
    cargo: Option<u32>,
}

impl Scheduler {
    fn new() -> Result<Self> {
        let inherited = inherited_jobserver();
        let cargo = inherited.is_some().then(os::parent_process);
        let cores = || thread::available_parallelism().map_or(1, usize::from);
        let (sender, events) = mpsc::channel();
        let tokens = sender.clone();
        let helper = inherited
            .map_or_else(|| Client::new(cores() - 1), Ok)
            .and_then(|client| {
                client.into_helper_thread(move |token| drop(tokens.send(Event::Token(token))))
            })
            .cannot("start", "the jobserver's helper thread")?;
        Ok(Self {
            queue: Vec::new(),
            busy_lanes: Vec::new(),
            tokens: Vec::new(),
            token_requested: false,
            helper,
            sender,
            events,
            cargo,
        })
    }

    fn submit(&mut self, priority: u64, task: Task<AnyResult>) {
        let position = self.queue.partition_point(|(queued, _)| *queued < priority);
        self.queue.insert(position, (priority, task));
    }

    fn next(&mut self) -> Option<AnyResult> {
        const ORPHAN_CHECK_INTERVAL: Duration = Duration::from_millis(100);
        loop {
            self.exit_if_orphaned();
            self.start_tasks();
            if self.running() == 0 {
                return None;
            }
            match self.events.recv_timeout(ORPHAN_CHECK_INTERVAL) {
                Ok(Event::Done(lane, result)) => {
                    self.busy_lanes[lane] = false;
                    return Some(result.unwrap_or_else(|cause| panic::resume_unwind(cause)));
                }
                Ok(Event::Token(Ok(token))) => {
                    self.tokens.push(token);
                    self.token_requested = false;
                }
                // A broken jobserver is not asked again; the build goes on with the tokens it has.
                Ok(Event::Token(Err(_))) | Err(_) => {}
            }
        }
    }

    fn running(&self) -> usize {
        self.busy_lanes.iter().filter(|&&busy| busy).count()
    }

    fn start_tasks(&mut self) {
        while self.running() <= self.tokens.len() {
            let Some((_, task)) = self.queue.pop() else {
                break;
            };
            let lane = self
                .busy_lanes
                .iter()
                .position(|&busy| !busy)
                .unwrap_or_else(|| {
                    self.busy_lanes.push(false);
                    self.busy_lanes.len() - 1
                });
            self.busy_lanes[lane] = true;
            let sender = self.sender.clone();
            thread::spawn(move || {
                let result = panic::catch_unwind(AssertUnwindSafe(|| task(lane)));
                let _ = sender.send(Event::Done(lane, result));
            });
        }
        self.tokens.truncate(self.running().saturating_sub(1));
        if !self.queue.is_empty() && !self.token_requested {
            self.helper.request_token();
            self.token_requested = true;
        }
    }

    /// A killed Cargo leaves its build scripts running. When this process exits, its children are
    /// killed too.
    fn exit_if_orphaned(&self) {
        if self
            .cargo
            .is_some_and(|cargo| cargo != os::parent_process())
        {
            std::process::exit(1);
        }
    }
}

/// Returns the jobserver that Cargo passed down, if any.
fn inherited_jobserver() -> Option<Client> {
    static CLIENT: OnceLock<Option<Client>> = OnceLock::new();
    // SAFETY: Cargo keeps the descriptors that it names open, the crate checks that they are pipes,
    // and the static never closes them.
    let client = CLIENT.get_or_init(|| unsafe { Client::from_env_ext(true).client.ok() });
    client.clone()
}

/// Calls `work` for each item in parallel, and returns the results in order.
pub fn map<I, T>(items: impl IntoIterator<Item = I>, work: fn(I) -> T) -> Result<Vec<T>>
where
    I: Send + 'static,
    T: Send + 'static,
{
    let mut pool = Pool::new()?;
    let mut slots = Vec::new();
    for item in items {
        let index = slots.len();
        slots.push(None);
        pool.submit(0, Box::new(move |_| (index, work(item))));
    }
    while let Some((index, result)) = pool.next() {
        slots[index] = Some(result);
    }
    let mut results = Vec::new();
    for slot in slots {
        results.push_all(slot);
    }
    Ok(results)
}

#[cfg(test)]
mod tests {
    #[test]
    fn tasks_start_by_priority_and_then_in_order() {
        let mut scheduler = super::Scheduler::new().unwrap();
        for (name, priority) in [('a', 1), ('b', 5), ('c', 1), ('d', 5)] {
            scheduler.submit(priority, Box::new(move |_| Box::new(name)));
        }
        let starts = std::iter::from_fn(|| scheduler.queue.pop());
        let names: String = starts
            .map(|(_, task)| *task(0).downcast::<char>().unwrap())
            .collect();
        assert_eq!(names, "bdac");
    }

    #[test]
    fn results_keep_the_order_of_their_items() {
        let squares = super::map(0..50u32, |n| n * n).unwrap();
        assert_eq!(squares, (0..50).map(|n| n * n).collect::<Vec<_>>());
    }
}
