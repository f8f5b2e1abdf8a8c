//! Takes jobs, answers them from the cache where it can, and runs the rest.

use std::fs;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use camino::{Utf8Path, Utf8PathBuf};
use hip_toolchain::report::{
    JobKind, Report, {self},
};
use hip_toolchain::support::digest::Digest;
use hip_toolchain::support::env::Env;
use hip_toolchain::support::files;
use hip_toolchain::{Error, Result};

use super::job::{
    Job, JobId, Outcome, Workspace, {self},
};
use super::ledger::Ledger;
use super::pool::Pool;
use super::progress::ProgressFile;

/// A job that no cache could answer.
struct Miss {
    job: Job,
    key: Digest,
    reason: String,
}

enum State {
    /// Not needed so far.
    Dormant(Job),
    /// Waiting or running. Holds the jobs that wait for it.
    Pending(Vec<(JobId, Miss)>),
    Done(Arc<Outcome>),
}

struct Ended {
    id: JobId,
    entry: report::Job,
    result: Result<Outcome>,
}

/// The jobs of one library.
pub struct Runner {
    states: Vec<State>,
    pool: Pool<Ended>,
    ledger: Ledger,
    progress: Arc<ProgressFile>,
    scratch: Utf8PathBuf,
    began: Instant,
    ran: Vec<report::Job>,
    hits: usize,
    failures: Vec<Error>,
}

impl Runner {
    /// `folder` is the library's own; `began` is the zero of the report's times.
    pub fn new(env: &Env, folder: &Utf8Path, report: &Report, began: Instant) -> Result<Self> {
        let scratch = folder.join("scratch");
        // A killed build may have left files here.
        let _ = fs::remove_dir_all(&scratch);
        files::create_dir(&scratch)?;
        Ok(Self {
            states: Vec::new(),
            pool: Pool::new()?,
            ledger: Ledger::open(folder.join("keys")),
            progress: Arc::new(ProgressFile::open(env, &report.package, &report.library)),
            scratch,
            began,
            ran: Vec::new(),
            hits: 0,
            failures: Vec::new(),
        })
    }

    pub fn add(&mut self, job: Job) -> JobId {
        let id = self.add_if_needed(job);
        self.wake(id);
        id
    }

    /// Adds a job that is looked up and run only once a job that comes after it has to run.
    pub fn add_if_needed(&mut self, job: Job) -> JobId {
        self.ledger.note(&job.label, &job.key);
        self.states.push(State::Dormant(job));
        JobId(self.states.len() - 1)
    }

    /// Runs jobs, these and others, until this one has ended.
    ///
    /// After a failure no job starts, but those that are running finish and keep their results.
    pub fn wait(&mut self, id: JobId) -> Result<Arc<Outcome>> {
        self.wake(id);
        loop {
            if let (State::Done(outcome), []) = (&self.states[id.0], &self.failures[..]) {
                return Ok(Arc::clone(outcome));
            }
            match self.pool.next() {
                Some(ended) => self.settle(ended),
                None => return Err(self.failures[0].clone()),
            }
        }
    }

    /// Lets running jobs end, and starts no more.
    fn drain(&mut self) {
        self.pool.cancel_waiting();
        while let Some(ended) = self.pool.next() {
            self.settle(ended);
            self.pool.cancel_waiting();
        }
    }

    /// Every job that failed, in the order in which they ended.
    pub fn failures(&self) -> &[Error] {
        &self.failures
    }

    /// Adds what happened to `report`.
    pub fn finish(mut self, report: &mut Report) {
        self.drain();
        self.ran.sort_by_key(|job| job.start_us);
        report.jobs.append(&mut self.ran);
        report.cached_jobs = self.hits;
        self.ledger.save();
        self.progress.finished();
        let _ = fs::remove_dir_all(&self.scratch);
    }

    fn wake(&mut self, id: JobId) {
        let state = &mut self.states[id.0];
        let job = match std::mem::replace(state, State::Pending(Vec::new())) {
            State::Dormant(job) => job,
            awake => return *state = awake,
        };
        let key = job.key_digest();
        match job::look_up(&key, &job.inputs) {
            Ok(outcome) => {
                *state = State::Done(Arc::new(outcome));
                self.hits += 1;
            }
            Err(stale) => {
                let reason = match job.inputs.cache.remembers() {
                    true => stale.or_else(|| self.ledger.difference(&job.label, &job.key)),
                    false => Some("the cache is off".to_owned()),
                };
                let reason = reason.unwrap_or_else(|| "no earlier result was kept".to_owned());
                self.progress.queued();
                self.start_when_ready(id, Miss { job, key, reason });
            }
        }
    }

    fn start_when_ready(&mut self, id: JobId, miss: Miss) {
        let Some(after) = miss.job.after else {
            return self.start(id, miss, None);
        };
        self.wake(after);
        match &mut self.states[after.0] {
            State::Done(outcome) => {
                let outcome = Arc::clone(outcome);
                self.start(id, miss, Some(outcome));
            }
            State::Pending(waiting) => waiting.push((id, miss)),
            State::Dormant(_) => unreachable!("it has just been woken"),
        }
    }

    fn start(&mut self, id: JobId, miss: Miss, prerequisite: Option<Arc<Outcome>>) {
        if !self.failures.is_empty() {
            return;
        }
        let scratch = self.scratch.join(id.0.to_string());
        let (began, progress) = (self.began, Arc::clone(&self.progress));
        let priority = priority(&miss.job);
        let task = move |lane| {
            let Miss { job, key, reason } = miss;
            let name = job.label.to_string();
            progress.started(&name);
            let start = began.elapsed();
            let workspace = Workspace {
                scratch,
                started: SystemTime::now(),
                prerequisite,
            };
            let result = files::create_dir(&workspace.scratch)
                .and_then(|()| (job.work)(&workspace))
                .and_then(|product| job::save(&key, product, &job.inputs));
            let _ = fs::remove_dir_all(&workspace.scratch);
            progress.ended(&name);
            let entry = report::Job {
                kind: job.label.kind,
                subject: job.label.subject,
                arch: job.label.arch,
                reason,
                start_us: start.as_micros() as u64,
                duration_us: (began.elapsed() - start).as_micros() as u64,
                lane,
                failed: result.is_err(),
            };
            Ended { id, entry, result }
        };
        self.pool.submit(priority, Box::new(task));
    }

    fn settle(&mut self, ended: Ended) {
        self.ran.push(ended.entry);
        match ended.result {
            Ok(outcome) => {
                let done = State::Done(Arc::new(outcome));
                if let State::Pending(waiting) =
                    std::mem::replace(&mut self.states[ended.id.0], done)
                {
                    for (id, miss) in waiting {
                        self.start_when_ready(id, miss);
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

/// Jobs that others wait for go first, and long ones before short ones. Host passes block nothing,
/// so they fill the gaps.
fn priority(job: &Job) -> u64 {
    let class: u64 = match job.label.kind {
        JobKind::Precompile if job.label.arch.is_some() => 5,
        JobKind::Precompile => 4,
        JobKind::Device | JobKind::Compile => 3,
        JobKind::Link | JobKind::Compress => 2,
        JobKind::Host => 1,
    };
    class << 56 | job.weight.min((1 << 56) - 1)
}
