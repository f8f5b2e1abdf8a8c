//! Finds the headers that a file includes before it does anything else.
//!
//! Only those can be precompiled without changing the file's meaning: a macro, a declaration or
//! another header ahead of them could alter them.

use std::collections::HashMap;
use std::ops::ControlFlow::{self, Break, Continue};
use std::rc::Rc;

use hip_toolchain::support::digest::Digest;

use crate::headers::SearchPath;
use crate::headers::directives::{self, HeaderName, Line};

const HIP_HEADER: &str = "hip/hip_runtime.h";

/// The part of a file that can be precompiled.
#[derive(Clone, Default)]
pub struct Preamble {
    /// The headers to precompile, in order, as `#include "..."` in the package's folder finds them.
    pub headers: Vec<String>,
    /// The include guards that are defined before them.
    pub guards: Vec<String>,
}

impl Preamble {
    pub fn has_hip_header(&self) -> bool {
        self.headers.iter().any(|header| header == HIP_HEADER)
    }

    /// Whether it has more than HIP's own header.
    pub fn has_extra_headers(&self) -> bool {
        self.headers.iter().any(|header| header != HIP_HEADER)
    }

    pub fn digest(&self) -> Digest {
        Digest::of_parts(&self.headers)
    }
}

/// One of a file's leading directives.
enum Step {
    Include {
        name: String,
        is_quoted: bool,
    },
    /// The `#ifndef` and `#define` of an include guard.
    Guard(String),
    /// Anything else, which ends the preamble.
    Stop,
}

/// Finds preambles, and reads each file only once for all passes. Files are by absolute path.
#[derive(Default)]
pub struct Scanner {
    steps: HashMap<String, Rc<[Step]>>,
    is_guarded: HashMap<String, bool>,
}

impl Scanner {
    /// `extra` are the headers that the build script wants precompiled besides HIP's.
    pub fn preamble(&mut self, search: &SearchPath, source: &str, extra: &[String]) -> Preamble {
        let mut scan = Scan {
            scanner: self,
            search,
            extra,
            found: Preamble::default(),
            guards: Vec::new(),
            entered: Vec::new(),
        };
        let _ = scan.enter(source);
        scan.found
    }
}

/// The walk through one source file and the user's headers that it starts with. Its methods return
/// `Break` once the preamble has ended.
struct Scan<'a> {
    scanner: &'a mut Scanner,
    search: &'a SearchPath,
    extra: &'a [String],
    found: Preamble,
    guards: Vec<String>,
    entered: Vec<String>,
}

impl Scan<'_> {
    fn enter(&mut self, file: &str) -> ControlFlow<()> {
        let known = self
            .scanner
            .steps
            .entry(self.search.inputs.roots.locate(file));
        let steps = Rc::clone(known.or_insert_with_key(|path| read_steps(path).into()));
        for step in steps.iter() {
            match step {
                Step::Stop => return Break(()),
                Step::Guard(guard) if self.guards.contains(guard) => return Break(()),
                Step::Guard(guard) => self.guards.push(guard.clone()),
                Step::Include { name, is_quoted } => self.include(name, *is_quoted, file)?,
            }
        }
        Continue(())
    }

    fn include(&mut self, name: &str, is_quoted: bool, includer: &str) -> ControlFlow<()> {
        let roots = &self.search.inputs.roots;
        let spelling = if is_quoted {
            HeaderName::Quoted(name)
        } else {
            HeaderName::Angled(name)
        };
        let Some(path) = self.search.resolve(spelling, includer) else {
            return Break(());
        };
        let absolute = roots.locate(&path);
        let is_this = |extra: &String| extra == name || same_file(&roots.locate(extra), &absolute);
        if name == HIP_HEADER || self.extra.iter().any(is_this) {
            return self.add_header(name, path, absolute);
        }
        if self.search.is_system(&path) || self.entered.contains(&absolute) {
            return Break(());
        }
        self.entered.push(absolute);
        self.enter(&path)
    }

    fn add_header(&mut self, name: &str, path: String, absolute: String) -> ControlFlow<()> {
        // The file still includes the header after the precompiled form, and that must do nothing.
        let read =
            |path: &String| std::fs::read(path).is_ok_and(|text| directives::is_guarded(&text));
        if !*self
            .scanner
            .is_guarded
            .entry(absolute)
            .or_insert_with_key(read)
        {
            return Break(());
        }
        // Included by its name, a header keeps its place in the search path, on which `#include_next`
        // and warnings depend. The path is used only where that name would find another file.
        let by_name = self.search.resolve(HeaderName::Quoted(name), "").as_ref() == Some(&path);
        let header = if by_name { name.to_owned() } else { path };
        if !self.found.headers.contains(&header) {
            self.found.headers.push(header);
            self.found.guards.clone_from(&self.guards);
        }
        if self.extra.is_empty() {
            Break(())
        } else {
            Continue(())
        }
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
