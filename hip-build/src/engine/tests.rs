//! The runner and the cache together, on jobs that start no process.

use std::sync::Arc;
use std::time::Instant;

use hip_toolchain::support::SortedSet;
use hip_toolchain::{Error, ErrorKind, Result};

use super::cache::Cache;
use super::fixture::Package;
use super::inputs::{Fact, InputSet, Inputs, Stale};
use super::job::{Artifact, Context, Job, KeyPart, Name, Outcome, Product};
use super::key_log::KeyChange;
use super::runner::{MissReason, Progress, Runner};
use crate::digest::Digest;

const TEXT: Name = Name("text");
const LENGTH: Name = Name("length");

struct Silent;

impl Progress for Silent {
    fn queued(&self) {}
    fn started(&self, _: &str) {}
    fn ended(&self, _: &str) {}
}

fn runner(package: &Package) -> Runner<&'static str> {
    Runner::new(package.folder(), Instant::now(), Arc::new(Silent)).unwrap()
}

/// A job whose key is its name and `flags`.
fn job(
    inputs: &Arc<Inputs>,
    name: &'static str,
    flags: &str,
    work: impl FnOnce(&Context) -> Result<Product> + Send + 'static,
) -> Job<&'static str> {
    Job {
        name,
        priority: 0,
        key: vec![
            KeyPart::new("the name", Digest::of(name.as_bytes())),
            KeyPart::new("the flags", Digest::of(flags.as_bytes())),
        ],
        inputs: Arc::clone(inputs),
        after: None,
        work: Box::new(work),
    }
}

fn text(text: &str) -> Result<Product> {
    Ok(Product::single(TEXT, Artifact::Bytes(text.into())))
}

fn read(outcome: &Outcome, name: Name) -> String {
    String::from_utf8(outcome.output(name).unwrap().read().unwrap()).unwrap()
}

/// Runs a build of one job, and returns its result and why it ran, if it did.
fn build_one(package: &Package, job: Job<&'static str>) -> (Arc<Outcome>, Option<MissReason>) {
    let mut runner = runner(package);
    let id = runner.add(job);
    let outcome = runner.wait(id).unwrap();
    let mut summary = runner.finish();
    assert_eq!(summary.cache_hits + summary.runs.len(), 1);
    (outcome, summary.runs.pop().map(|run| run.reason))
}

/// A job that copies the package's `a.h`, which its key does not mention.
fn copy_header(package: &Package) -> Job<&'static str> {
    let header = package.folder().join("a.h");
    job(&package.inputs(), "copy", "", move |_| {
        let content = std::fs::read_to_string(header).unwrap();
        let fact = Fact::Content("a.h".to_owned(), Digest::of(content.as_bytes()));
        Ok(Product {
            input_sets: vec![(
                Name("headers"),
                InputSet::new(&SortedSet::from_iter([fact])),
            )],
            ..text(&content)?
        })
    })
}

#[test]
fn a_hit_restores_each_named_output_and_the_warnings() {
    let package = Package::new();
    let measure = |context: &Context| {
        let file = context.scratch.join("length");
        std::fs::write(&file, "3").unwrap();
        let mut product = text("abc")?;
        product.outputs.push((LENGTH, Artifact::File(file)));
        product.diagnostics = "warning: short".to_owned();
        Ok(product)
    };
    for expected in [Some(MissReason::Key(KeyChange::FirstBuild)), None] {
        let (outcome, reason) = build_one(&package, job(&package.inputs(), "a", "", measure));
        assert_eq!(reason, expected);
        assert_eq!([read(&outcome, TEXT), read(&outcome, LENGTH)], ["abc", "3"]);
        assert_eq!(outcome.diagnostics, "warning: short");
        assert!(outcome.optional_output(Name("other")).is_none());
    }
}

#[test]
fn a_miss_names_the_part_of_the_key_that_differs() {
    let package = Package::new();
    let reason = |name, flags, extra: Option<&str>| {
        let mut job = job(&package.inputs(), name, flags, |_| text(""));
        let part = |name| KeyPart::new(name, Digest::of(b""));
        job.key.extend(extra.map(part));
        build_one(&package, job).1.unwrap().to_string()
    };
    assert_eq!(reason("a", "-O1", None), "first build");
    assert_eq!(reason("a", "-O2", None), "the flags changed");
    assert_eq!(reason("b", "-O2", Some("a map")), "new in this build");
    assert_eq!(reason("b", "-O2", None), "a map was removed");
    assert_eq!(reason("b", "-O3", None), "the flags changed");
    assert_eq!(reason("b", "-O3", Some("a map")), "a map was added");
}

#[test]
fn a_discovered_input_makes_a_result_stale_until_it_changes_back() {
    let package = Package::new();
    let build = |header: &str| {
        package.write("a.h", header);
        let (outcome, reason) = build_one(&package, copy_header(&package));
        assert_eq!(read(&outcome, TEXT), header);
        reason
    };
    build("old");
    let changed = MissReason::Stale(Stale::Changed("a.h".to_owned()));
    assert_eq!(build("new"), Some(changed));
    assert_eq!(build("old"), None);
    assert_eq!(build("new"), None);
}

#[test]
fn a_damaged_output_is_a_miss() {
    let package = Package::new();
    package.write("a.h", "whole");
    let (outcome, _) = build_one(&package, copy_header(&package));
    std::fs::write(&outcome.output(TEXT).unwrap().path, "who").unwrap();
    let (outcome, reason) = build_one(&package, copy_header(&package));
    assert_eq!(reason, Some(MissReason::Stale(Stale::Damaged)));
    assert_eq!(read(&outcome, TEXT), "whole");
}

#[test]
fn nothing_is_reused_of_a_volatile_job_or_with_the_cache_off() {
    let package = Package::new();
    let volatile = |_: &Context| {
        Ok(Product {
            volatile: true,
            ..text("now")?
        })
    };
    build_one(&package, job(&package.inputs(), "a", "", volatile));
    let (_, reason) = build_one(&package, job(&package.inputs(), "a", "", |_| text("kept")));
    assert_eq!(reason, Some(MissReason::NotKept));

    let off = package.inputs_with(Cache::disabled(package.store()));
    let (outcome, reason) = build_one(&package, job(&off, "a", "", |_| text("fresh")));
    assert_eq!(reason, Some(MissReason::CacheOff));
    assert_eq!(read(&outcome, TEXT), "fresh");
}

#[test]
fn a_deferred_job_is_looked_up_only_for_a_job_that_has_to_run() {
    let package = Package::new();
    let build = |flags| {
        let (inputs, mut runner) = (package.inputs(), runner(&package));
        let first = runner.add_deferred(job(&inputs, "first", "", |_| text("one")));
        let second = job(&inputs, "second", flags, |context| {
            text(&(read(context.prerequisite.as_ref().unwrap(), TEXT) + " two"))
        });
        let second = runner.add(Job {
            after: Some(first),
            ..second
        });
        assert_eq!(read(&runner.wait(second).unwrap(), TEXT), "one two");
        let summary = runner.finish();
        let names: Vec<&str> = summary.runs.iter().map(|run| run.name).collect();
        (names, summary.cache_hits)
    };
    assert_eq!(build("-O1"), (vec!["first", "second"], 0));
    assert_eq!(build("-O1"), (vec![], 1));
    assert_eq!(build("-O2"), (vec!["second"], 1));
}

#[test]
fn the_job_with_the_highest_priority_starts_first() {
    let package = Package::new();
    let (inputs, mut runner) = (package.inputs(), runner(&package));
    let [_, high, _] = [("low", 1), ("high", 9), ("middle", 5)].map(|(name, priority)| {
        runner.add(Job {
            priority,
            ..job(&inputs, name, "", |_| text(""))
        })
    });
    runner.wait(high).unwrap();
    // Others may run beside it, but the first job to start takes the first lane.
    let runs = runner.finish().runs;
    assert_eq!(runs.iter().find(|run| run.lane == 0).unwrap().name, "high");
}

#[test]
fn after_a_failure_no_job_starts_and_every_wait_fails() {
    let package = Package::new();
    let (inputs, mut runner) = (package.inputs(), runner(&package));
    let good = runner.add(job(&inputs, "good", "", |_| text("")));
    runner.wait(good).unwrap();
    let fail = |_: &Context| Err(Error::new(ErrorKind::Compile, "no"));
    let bad = runner.add(job(&inputs, "bad", "", fail));
    let dependent = runner.add(Job {
        after: Some(bad),
        ..job(&inputs, "dependent", "", |_| text(""))
    });
    assert_eq!(runner.wait(dependent).unwrap_err().message(), "no");
    let late = runner.add(job(&inputs, "late", "", |_| text("")));
    assert!(runner.wait(late).is_err() && runner.wait(good).is_err());
    assert_eq!(runner.failures().len(), 1);
    let runs = runner.finish().runs;
    let runs: Vec<_> = runs.iter().map(|run| (run.name, run.failed)).collect();
    assert_eq!(runs, [("good", false), ("bad", true)]);

    let (_, reason) = build_one(&package, job(&package.inputs(), "good", "", |_| text("")));
    assert_eq!(reason, None);
}
