//! Takes jobs, answers them from the cache where it can, and runs the rest.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};
use std::{fmt, fs};

use camino::{Utf8Path, Utf8PathBuf};
use hip_toolchain::support::{files, sort_by};
use hip_toolchain::{Error, Result};

use super::inputs::Stale;
use super::job::{Context, Job, Outcome};
use super::key_log::{KeyChange, KeyLog};
use super::pool::Pool;
use super::record;
use crate::digest::Digest;
use crate::ids::{Id, IdVec, JobId};

/// Is told about the jobs that have to run, from the threads that run them.
pub trait Progress: Send + Sync {
    fn queued(&self);
    fn started(&self, job: &str);
    fn ended(&self, job: &str);
}

/// Why the cache had no result for a job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MissReason {
    CacheOff,
    /// The key has a result, but an input that the job discovered has changed.
    Stale(Stale),
    Key(KeyChange),
    /// The key is unchanged, but the job failed or was volatile, or its result was pruned.
    NotKept,
}

/// A job that ran.
pub struct Run<N> {
    pub name: N,
    pub reason: MissReason,
    /// Counted from the start of the build.
    pub start: Duration,
    pub duration: Duration,
    /// Jobs that ran at the same time have different lanes.
    pub lane: usize,
    pub failed: bool,
}

/// What a runner did.
pub struct Summary<N> {
    /// In the order in which they started.
    pub runs: Vec<Run<N>>,
    pub cache_hits: usize,
}

/// A job that has to run.
struct Miss<N> {
    job: Job<N>,
    key: Digest,
    reason: MissReason,
}

enum State<N> {
    /// Not needed so far, and so not looked up.
    Deferred(Job<N>),
    /// Queued or running. Holds the jobs that wait for it.
    Pending(Vec<(JobId, Miss<N>)>),
    Done(Arc<Outcome>),
}

struct Finished<N> {
    id: JobId,
    run: Run<N>,
    result: Result<Outcome>,
}

/// The jobs of one build.
pub struct Runner<N> {
    states: IdVec<JobId, State<N>>,
    pool: Pool<Finished<N>>,
    key_log: KeyLog,
    progress: Arc<dyn Progress>,
    scratch: Utf8PathBuf,
    began: Instant,
    summary: Summary<N>,
    failures: Vec<Error>,
}

impl<N: fmt::Display + Send + 'static> Runner<N> {
    /// `folder` takes the key log and scratch files. `began` is the start of the build.
    pub fn new(folder: &Utf8Path, began: Instant, progress: Arc<dyn Progress>) -> Result<Self> {
        let scratch = folder.join("scratch");
        // A killed build may have left files here.
        let _ = fs::remove_dir_all(&scratch);
        files::create_dir(&scratch)?;
        Ok(Self {
            states: IdVec::default(),
            pool: Pool::new()?,
            key_log: KeyLog::open(folder.join("keys")),
            progress,
            scratch,
            began,
            summary: Summary {
                runs: Vec::new(),
                cache_hits: 0,
            },
            failures: Vec::new(),
        })
    }

    /// Looks a job up, and queues it on a miss. Jobs start only during [`Runner::wait`].
    pub fn add(&mut self, job: Job<N>) -> JobId {
        let id = self.add_deferred(job);
        self.look_up(id);
        id
    }

    /// Adds a job that is looked up only once a job that comes [`Job::after`] it has to run.
    pub fn add_deferred(&mut self, job: Job<N>) -> JobId {
        self.key_log.add(&job.name.to_string(), &job.key);
        self.states.push(State::Deferred(job))
    }

    /// Runs jobs, this one and others, until this one has finished.
    ///
    /// Once any job has failed, no more start and this returns that job's error. Those that are
    /// running finish first, so that their results are cached.
    pub fn wait(&mut self, id: JobId) -> Result<Arc<Outcome>> {
        self.look_up(id);
        loop {
            if let (State::Done(outcome), []) = (&self.states[id], &self.failures[..]) {
                return Ok(Arc::clone(outcome));
            }
            match self.pool.next() {
                Some(finished) => self.on_finished(finished),
                None => return Err(self.failures[0].clone()),
            }
        }
    }

    /// The errors of all jobs that failed, in the order in which they finished.
    pub fn failures(&self) -> &[Error] {
        &self.failures
    }

    /// Lets running jobs finish, and starts no more.
    pub fn finish(mut self) -> Summary<N> {
        self.pool.cancel_waiting();
        while let Some(finished) = self.pool.next() {
            self.on_finished(finished);
            self.pool.cancel_waiting();
        }
        self.key_log.save();
        let _ = fs::remove_dir_all(&self.scratch);
        sort_by(&mut self.summary.runs, &|a, b| a.start.cmp(&b.start));
        self.summary
    }

    /// Does nothing for a job that has been looked up before.
    fn look_up(&mut self, id: JobId) {
        let state = &mut self.states[id];
        let job = match std::mem::replace(state, State::Pending(Vec::new())) {
            State::Deferred(job) => job,
            other => return *state = other,
        };
        let key = record::key_digest(&job.key);
        let reason = match record::look_up(&key, &job.inputs) {
            Ok(outcome) => {
                *state = State::Done(Arc::new(outcome));
                self.summary.cache_hits += 1;
                return;
            }
            Err(_) if !job.inputs.cache.is_enabled() => MissReason::CacheOff,
            Err(Some(stale)) => MissReason::Stale(stale),
            Err(None) => (self.key_log.change(&job.name.to_string(), &job.key))
                .map_or(MissReason::NotKept, MissReason::Key),
        };
        self.progress.queued();
        self.submit_when_ready(id, Miss { job, key, reason });
    }

    fn submit_when_ready(&mut self, id: JobId, miss: Miss<N>) {
        let Some(after) = miss.job.after else {
            return self.submit(id, miss, None);
        };
        self.look_up(after);
        match &mut self.states[after] {
            State::Done(outcome) => {
                let outcome = Arc::clone(outcome);
                self.submit(id, miss, Some(outcome));
            }
            State::Pending(waiting) => waiting.push((id, miss)),
            State::Deferred(_) => unreachable!("the prerequisite has just been looked up"),
        }
    }

    fn submit(&mut self, id: JobId, miss: Miss<N>, prerequisite: Option<Arc<Outcome>>) {
        if !self.failures.is_empty() {
            return;
        }
        let Miss { job, key, reason } = miss;
        let scratch = self.scratch.join(id.index().to_string());
        let (began, progress) = (self.began, Arc::clone(&self.progress));
        let priority = job.priority;
        let task = move |lane| {
            let shown = job.name.to_string();
            progress.started(&shown);
            let start = began.elapsed();
            let context = Context {
                scratch,
                started: SystemTime::now(),
                prerequisite,
            };
            let result = files::create_dir(&context.scratch)
                .and_then(|()| (job.work)(&context))
                .and_then(|product| record::save(&key, product, &job.inputs));
            let _ = fs::remove_dir_all(&context.scratch);
            progress.ended(&shown);
            let run = Run {
                name: job.name,
                reason,
                start,
                duration: began.elapsed() - start,
                lane,
                failed: result.is_err(),
            };
            Finished { id, run, result }
        };
        self.pool.submit(priority, Box::new(task));
    }

    fn on_finished(&mut self, Finished { id, run, result }: Finished<N>) {
        self.summary.runs.push(run);
        match result {
            Ok(outcome) => {
                let done = State::Done(Arc::new(outcome));
                if let State::Pending(waiting) = std::mem::replace(&mut self.states[id], done) {
                    for (id, miss) in waiting {
                        self.submit_when_ready(id, miss);
                    }
                }
            }
            Err(error) => {
                self.failures.push(error);
                self.pool.cancel_waiting();
            }
        }
    }
}

impl fmt::Display for MissReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CacheOff => f.write_str("the cache is off"),
            Self::Stale(stale) => stale.fmt(f),
            Self::Key(change) => change.fmt(f),
            Self::NotKept => f.write_str("no earlier result was kept"),
        }
    }
}
