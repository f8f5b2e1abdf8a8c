//! Live progress of the device jobs, which Cargo hides along with all build script output.
//!
//! The bar shares the line of Cargo's own. Cargo erases that line before it prints, so its output,
//! and that of the program it runs, can go straight to the terminal.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::process::Command;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use hip_toolchain::format::json;
use hip_toolchain::report::{PROGRESS_VARIABLE, Progress};

use crate::output::{NOTE, Output};

/// How long to wait before drawing. Cargo erases the line only once it has drawn its own bar.
const CARGO_BAR_DELAY: Duration = Duration::from_millis(600);
const TICK: Duration = Duration::from_millis(80);
const BAR_WIDTH: usize = 25;
const LABEL: &str = "     Kernels";

/// Calls `run`, and on a terminal draws the progress of the command's builds meanwhile.
pub fn show_during<T>(
    command: &mut Command,
    out: &Output,
    run: impl FnOnce(&mut Command) -> T,
) -> T {
    let Some(Ok(file)) = out.progress_width().map(|_| tempfile::NamedTempFile::new()) else {
        return run(command);
    };
    command.env(PROGRESS_VARIABLE, file.path());
    let (running, ended) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(|| follow(BufReader::new(file.as_file()), ended, out));
        let _running = running;
        run(command)
    })
}

fn follow(mut lines: impl BufRead, ended: mpsc::Receiver<()>, out: &Output) {
    let mut libraries = Libraries::default();
    let mut is_drawn = false;
    let mut pause = CARGO_BAR_DELAY;
    while ended.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
        pause = TICK;
        libraries.read(&mut lines);
        let line = out.progress_width().and_then(|width| libraries.line(width));
        if line.is_some() || is_drawn {
            out.draw_progress(line.as_deref().unwrap_or_default());
        }
        is_drawn = line.is_some();
    }
    if is_drawn {
        out.draw_progress("");
    }
}

/// The latest progress of each library that is still being built.
#[derive(Default)]
struct Libraries {
    libraries: BTreeMap<(String, String), Progress>,
    partial_line: Vec<u8>,
}

impl Libraries {
    fn read(&mut self, lines: &mut impl BufRead) {
        while lines.read_until(b'\n', &mut self.partial_line).is_ok()
            && self.partial_line.ends_with(b"\n")
        {
            let line = std::mem::take(&mut self.partial_line);
            let Some(progress) = json::from_slice::<Progress>(&line) else {
                continue;
            };
            let key = (progress.package.clone(), progress.library.clone());
            if progress.finished {
                self.libraries.remove(&key);
            } else {
                self.libraries.insert(key, progress);
            }
        }
    }

    fn line(&self, width: usize) -> Option<String> {
        let all = || self.libraries.values();
        let done: usize = all().map(|library| library.done).sum();
        let total: usize = all().map(|library| library.total).sum();
        let filled = (done * BAR_WIDTH).checked_div(total)?.min(BAR_WIDTH - 1);
        let bar = "=".repeat(filled) + ">";
        let running: Vec<&str> = all().flat_map(|l| &l.running).map(String::as_str).collect();
        let text = format!(" [{bar:BAR_WIDTH$}] {done}/{total}: {}", running.join(", "));
        // A line that wraps cannot be overwritten, and a character outside ASCII may be two columns
        // wide.
        let mut room = width.checked_sub(LABEL.len() + 1)?;
        let fits = |character: &char| {
            let left = room.checked_sub(if character.is_ascii() { 1 } else { 2 });
            left.map(|left| room = left).is_some()
        };
        let text: String = text
            .chars()
            .filter(|c| !c.is_control())
            .take_while(fits)
            .collect();
        Some(format!("{NOTE}{LABEL}{NOTE:#}{text}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn event(library: &str, done: usize, finished: bool) -> String {
        let progress = Progress {
            package: "p".into(),
            library: library.into(),
            done,
            total: 5,
            running: vec![format!("{library}.hip (gfx90a)")],
            finished,
        };
        json::to_string(&progress) + "\n"
    }

    #[test]
    fn libraries_add_up_and_half_written_lines_wait() {
        let mut libraries = Libraries::default();
        let shown = |libraries: &Libraries, width| {
            libraries
                .line(width)
                .map(|line| anstream::adapter::strip_str(&line).to_string())
        };
        let text = event("a", 1, false) + "noise\n" + &event("b", 3, false);
        let (early, late) = text.split_at(text.len() - 9);
        libraries.read(&mut early.as_bytes());
        assert!(
            shown(&libraries, 100)
                .unwrap()
                .ends_with("] 1/5: a.hip (gfx90a)")
        );
        libraries.read(&mut late.as_bytes());
        assert_eq!(
            shown(&libraries, 53).unwrap(),
            "     Kernels [==========>              ] 4/10: a.hip"
        );
        libraries.read(&mut (event("a", 5, true) + &event("b", 5, true)).as_bytes());
        assert_eq!(shown(&libraries, 100), None);
    }
}
