//! Finds the headers that a file includes before it does anything else.
//!
//! Only those can be precompiled without changing its meaning: a macro, a declaration or another
//! header ahead of them could alter them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use hip_toolchain::support::lock;

use super::passes::Pass;
use crate::format::directives::{
    HeaderName, Line, {self},
};

const HIP_HEADER: &str = "hip/hip_runtime.h";

/// The start of a file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Preamble {
    /// The headers to precompile, in order, as `#include "..."` in the working folder takes them.
    pub headers: Vec<String>,
    /// The include guards that are defined before them.
    pub guards: Vec<String>,
}

impl Preamble {
    pub fn has_hip_header(&self) -> bool {
        self.headers.iter().any(|header| header == HIP_HEADER)
    }

    /// Whether it has more than HIP's own header.
    pub fn has_further_headers(&self) -> bool {
        self.headers.iter().any(|header| header != HIP_HEADER)
    }
}

/// The first lines of a file, up to one that ends any preamble.
#[derive(Debug)]
enum Step {
    Include { name: String, is_quoted: bool },
    Guard(String),
    Stop,
}

/// What is known of the headers read so far.
#[derive(Default)]
pub struct Memo {
    steps: Mutex<HashMap<String, Arc<[Step]>>>,
    guarded: Mutex<HashMap<String, bool>>,
}

/// A source file's first lines, which are the same for every pass.
pub struct Start(Vec<Step>);

impl Start {
    pub fn read(path: &str) -> Self {
        Self(read_steps(path))
    }

    /// `further` are the headers that the build script wants precompiled besides HIP's.
    pub fn preamble(&self, source: &str, pass: &Pass, further: &[String]) -> Preamble {
        let mut scan = Scan {
            pass,
            further,
            found: Preamble::default(),
            guards: Vec::new(),
            entered: Vec::new(),
        };
        scan.follow(source, &self.0);
        scan.found
    }
}

struct Scan<'a> {
    pass: &'a Pass,
    further: &'a [String],
    found: Preamble,
    guards: Vec<String>,
    entered: Vec<String>,
}

impl Scan<'_> {
    /// Gives `None` once the preamble has ended.
    fn follow(&mut self, file: &str, steps: &[Step]) -> Option<()> {
        for step in steps {
            match step {
                Step::Stop => return None,
                Step::Guard(guard) if self.guards.contains(guard) => return None,
                Step::Guard(guard) => self.guards.push(guard.clone()),
                Step::Include { name, is_quoted } => self.include(name, *is_quoted, file)?,
            }
        }
        Some(())
    }

    fn include(&mut self, name: &str, is_quoted: bool, includer: &str) -> Option<()> {
        let (headers, memo) = (&self.pass.headers, &self.pass.preambles);
        let roots = &headers.inputs.roots;
        let spelling = if is_quoted {
            HeaderName::Quoted(name)
        } else {
            HeaderName::Angled(name)
        };
        let path = headers.resolve(spelling, includer)?;
        let place = roots.locate(&path);
        let is_this = |wanted: &String| wanted == name || same_file(&roots.locate(wanted), &place);
        if name == HIP_HEADER || self.further.iter().any(is_this) {
            // The file will include it again, which must do nothing.
            let read_guarded =
                || std::fs::read(&place).is_ok_and(|text| directives::is_guarded(&text));
            (*lock(&memo.guarded)
                .entry(place.clone())
                .or_insert_with(read_guarded))
            .then_some(())?;
            // By name, a header keeps its place in the search path, on which `#include_next` and
            // warnings depend. But the search starts in the working folder.
            let by_name = headers.resolve(HeaderName::Quoted(name), "").as_ref() == Some(&path);
            let header = if by_name { name.to_owned() } else { path };
            if !self.found.headers.contains(&header) {
                self.found.headers.push(header);
                self.found.guards.clone_from(&self.guards);
            }
            return (!self.further.is_empty()).then_some(());
        }
        if headers.is_system(&path) || self.entered.contains(&place) {
            return None;
        }
        let steps = Arc::clone(
            lock(&memo.steps)
                .entry(place.clone())
                .or_insert_with(|| read_steps(&place).into()),
        );
        self.entered.push(place);
        self.follow(&path, &steps)
    }
}

fn same_file(a: &str, b: &str) -> bool {
    std::fs::canonicalize(a).is_ok_and(|a| std::fs::canonicalize(b).is_ok_and(|b| a == b))
}

fn read_steps(path: &str) -> Vec<Step> {
    let Ok(text) = std::fs::read(path) else {
        return vec![Step::Stop];
    };
    let mut lines = directives::lines(&text);
    let mut steps = Vec::new();
    let mut open_guards = 0;
    while let Some(line) = lines.next() {
        match line {
            Line::PragmaOnce => {}
            Line::EndIf if open_guards > 0 => open_guards -= 1,
            Line::IfNotDefined(guard)
                if steps.is_empty() && lines.next() == Some(Line::DefineEmpty(guard)) =>
            {
                steps.push(Step::Guard(guard.to_owned()));
                open_guards += 1;
            }
            Line::Include(spelling @ (HeaderName::Quoted(name) | HeaderName::Angled(name))) => {
                steps.push(Step::Include {
                    name: name.to_owned(),
                    is_quoted: matches!(spelling, HeaderName::Quoted(_)),
                })
            }
            _ => {
                steps.push(Step::Stop);
                break;
            }
        }
    }
    steps
}
