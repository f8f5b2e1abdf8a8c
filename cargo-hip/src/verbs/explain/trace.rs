//! The jobs as a timeline, in the Trace Event format.

use hip_toolchain::report::Report;
use serde_json::{Value, json};

use super::text;

/// Returns the trace, in which each library is a process and each of its lanes a thread.
pub fn of(reports: &[Report]) -> Value {
    let first_ms = reports
        .iter()
        .map(|report| report.started_ms)
        .min()
        .unwrap_or(0);
    let mut events = Vec::new();
    for (process, report) in (1..).zip(reports) {
        let name = format!("{}: {}", report.package, report.library);
        events.push(
            json!({"ph": "M", "name": "process_name", "pid": process, "args": {"name": name}}),
        );
        events.extend(report.jobs.iter().map(|job| {
            json!({
                "ph": "X",
                "name": text::job_name(job),
                "cat": text::kind_name(job.kind),
                "pid": process,
                "tid": job.lane + 1,
                "ts": (report.started_ms - first_ms) * 1000 + job.start_us,
                "dur": job.duration_us,
                "args": {"reason": job.reason, "failed": job.failed},
            })
        }));
    }
    json!({"displayTimeUnit": "ms", "traceEvents": events})
}
