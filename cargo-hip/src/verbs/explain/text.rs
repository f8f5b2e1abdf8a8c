//! Formats one library's report as text.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::{Duration, UNIX_EPOCH};

use hip_toolchain::report::{
    Fallback, FallbackKind, Group, HeaderUse, Job, JobKind, LimitedFile, PackUse, Report,
};

use crate::binary::names::{archs_or_none, demangled};
use crate::output::{BAD, HEADING};
use crate::units::count;

/// How many entries of a list are shown without `--verbose`.
const MAX_LISTED: usize = 8;

pub fn of(report: &Report, is_verbose: bool) -> String {
    let limit = if is_verbose { usize::MAX } else { MAX_LISTED };
    let sections = [
        (
            format!("{}: library `{}`", report.package, report.library),
            summary(report),
        ),
        ("What ran, and why".to_owned(), causes(&report.jobs, limit)),
        ("Where the time went".to_owned(), times(&report.jobs)),
        (
            "Precompiled headers".to_owned(),
            precompiled(&report.precompiled, limit),
        ),
        ("Link groups".to_owned(), groups(&report.groups, limit)),
        ("Fallbacks".to_owned(), fallbacks(&report.fallbacks, limit)),
    ];
    let sections = sections.iter().filter(|(_, lines)| !lines.is_empty());
    let texts = sections.map(|(heading, lines)| {
        format!("{HEADING}{heading}{HEADING:#}\n  {}\n", lines.join("\n  "))
    });
    texts.collect::<Vec<_>>().join("\n")
}

pub fn job_name(job: &Job) -> String {
    let arch = job.arch.as_ref().map(|arch| format!(" ({arch})"));
    format!(
        "{} {}{}",
        kind_name(job.kind),
        job.subject,
        arch.unwrap_or_default()
    )
}

pub fn kind_name(kind: JobKind) -> String {
    format!("{kind:?}").to_lowercase()
}

fn summary(report: &Report) -> Vec<String> {
    let (age, took) = (age(report.started_ms), seconds(report.duration_us));
    let (ran, cached) = (count(report.jobs.len(), "job"), report.cached_jobs);
    let mut lines = vec![
        format!("built     {age} ago in {took}: {ran} ran, {cached} came from a cache"),
        format!(
            "archs     {}, from {}",
            report.archs.join(", "),
            report.arch_origin
        ),
    ];
    for LimitedFile { file, archs } in &report.limited_files {
        lines.push(format!("limited   {file} to {}", archs_or_none(archs)));
    }
    let optional = [
        ("compiler", Some(report.compiler.as_str())),
        ("prebuilt", report.prebuilt.as_ref().map(PackUse::as_str)),
        ("output", Some(report.output.as_str())),
    ];
    let given = optional
        .into_iter()
        .filter_map(|(label, text)| Some((label, text.filter(|t| !t.is_empty())?)));
    lines.extend(given.map(|(label, text)| format!("{label:10}{text}")));
    if let Some(error) = &report.error {
        lines.push(format!(
            "{BAD}failed{BAD:#}    {}",
            error.lines().next().unwrap_or_default()
        ));
    }
    lines
}

/// Lists the jobs grouped by the reason why they ran, in order of each reason's first job.
fn causes(jobs: &[Job], limit: usize) -> Vec<String> {
    let mut by_reason: Vec<(&str, Vec<&Job>)> = Vec::new();
    for job in jobs {
        match by_reason
            .iter_mut()
            .find(|(reason, _)| *reason == job.reason)
        {
            Some((_, same)) => same.push(job),
            None => by_reason.push((&job.reason, vec![job])),
        }
    }
    let entries = by_reason.into_iter().map(|(reason, mut jobs)| {
        jobs.sort_by_key(|job| (!job.failed, Reverse(job.duration_us)));
        let lines = jobs.into_iter().map(|job| {
            let failed = if job.failed {
                format!(" {BAD}failed{BAD:#}")
            } else {
                String::new()
            };
            vec![format!(
                "{:>9}  {}{failed}",
                seconds(job.duration_us),
                job_name(job)
            )]
        });
        [
            vec![reason.to_owned()],
            at_most(limit, lines.collect(), "           "),
        ]
        .concat()
    });
    at_most(limit, entries.collect(), "")
}

fn times(jobs: &[Job]) -> Vec<String> {
    let total: u64 = jobs.iter().map(|job| job.duration_us).sum();
    let mut by_kind: BTreeMap<JobKind, Vec<&Job>> = BTreeMap::new();
    for job in jobs {
        by_kind.entry(job.kind).or_default().push(job);
    }
    let line = |(kind, jobs): (JobKind, Vec<&Job>)| {
        let time: u64 = jobs.iter().map(|job| job.duration_us).sum();
        let share = (time * 100 + total / 2) / total.max(1);
        let slowest = jobs.iter().max_by_key(|job| job.duration_us)?;
        let (time, jobs) = (
            seconds(time),
            count(jobs.len(), &format!("{} job", kind_name(kind))),
        );
        let longest = seconds(slowest.duration_us);
        Some(format!(
            "{time:>9} {share:>3}%  {jobs}; the longest took {longest}, for {}",
            slowest.subject
        ))
    };
    by_kind.into_iter().filter_map(line).collect()
}

/// Lists the files that used each header, once for all passes that agree.
fn precompiled(uses: &[HeaderUse], limit: usize) -> Vec<String> {
    let mut passes: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for used in uses {
        let key = (
            Reverse(used.files.len()),
            &used.header,
            &used.reason,
            &used.files,
        );
        let pass = used.arch.as_deref().unwrap_or("host");
        passes.entry(key).or_default().push(pass);
    }
    let entries = passes
        .into_iter()
        .map(|((_, header, reason, files), passes)| {
            let (header, passes) = (header.as_deref().unwrap_or("none"), passes.join(", "));
            let mut lines = vec![format!(
                "{header} ({passes}), for {}",
                count(files.len(), "file")
            )];
            lines.extend(reason.iter().map(|reason| format!("  reason: {reason}")));
            let files = files.iter().map(|file| vec![format!("  {file}")]);
            lines.extend(at_most(limit, files.collect(), "  "));
            lines
        });
    at_most(limit, entries.collect(), "")
}

/// Lists the link groups, largest first, since those make an edit cost the limit.
fn groups(groups: &[Group], limit: usize) -> Vec<String> {
    let mut groups: Vec<&Group> = groups.iter().collect();
    groups.sort_by_key(|group| Reverse(group.files.len()));
    let entries = groups.into_iter().map(|group| {
        let mut lines = vec![group.files.join(", ")];
        let merges = group.merges.iter().map(|merge| {
            let [a, b] = &merge.files;
            let symbol = merge
                .symbol
                .as_deref()
                .map(|name| format!(" `{}`", demangled(name)));
            vec![format!(
                "  {a} and {b} are merged by: {}{}",
                merge.cause,
                symbol.unwrap_or_default()
            )]
        });
        lines.extend(at_most(limit, merges.collect(), "  "));
        if !group.copies.is_empty() {
            lines.push(format!("  with a copy of {}", group.copies.join(", ")));
        }
        lines
    });
    at_most(limit, entries.collect(), "")
}

fn fallbacks(fallbacks: &[Fallback], limit: usize) -> Vec<String> {
    let entries = fallbacks.iter().map(|fallback| {
        let what = match fallback.kind {
            FallbackKind::GroupDidNotLink => "linked whole, since a group did not link",
            FallbackKind::GroupLostName => {
                "linked whole, since its group lacked a name that it registers"
            }
            FallbackKind::UnreadRegistration => {
                "linked whole, since its group could not be checked"
            }
            FallbackKind::UnsortedBitcode => {
                "not reproducible, since its bitcode could not be sorted"
            }
            FallbackKind::NotRelocatable => {
                "compiled again as with `rdc(false)`, since it did not link"
            }
        };
        let mut lines = vec![format!("{}: {what}", fallback.subject)];
        let detail = fallback
            .detail
            .lines()
            .map(|line| vec![format!("  {line}")]);
        lines.extend(at_most(limit, detail.collect(), "  "));
        lines
    });
    at_most(limit, entries.collect(), "")
}

fn at_most(limit: usize, entries: Vec<Vec<String>>, indent: &str) -> Vec<String> {
    let hidden = entries.len().saturating_sub(limit);
    let rest = (hidden > 0).then(|| format!("{indent}and {hidden} more, which `-v` shows"));
    entries
        .into_iter()
        .take(limit)
        .flatten()
        .chain(rest)
        .collect()
}

fn seconds(microseconds: u64) -> String {
    format!("{:.2} s", Duration::from_micros(microseconds).as_secs_f64())
}

fn age(since_1970_ms: u64) -> String {
    let then = UNIX_EPOCH + Duration::from_millis(since_1970_ms);
    match then.elapsed().unwrap_or_default().as_secs() {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..7_200 => format!("{} minutes", seconds / 60),
        seconds @ ..172_800 => format!("{} hours", seconds / 3_600),
        seconds => format!("{} days", seconds / 86_400),
    }
}
