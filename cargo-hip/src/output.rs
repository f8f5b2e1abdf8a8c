//! The only module that prints: results on stdout, and Cargo-style status lines on stderr.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use anstyle::{AnsiColor, Style};
use clap::{ArgAction, ColorChoice, ValueEnum};
use hip_toolchain::format::json;
use hip_toolchain::{Error, IoContext, Result};
use serde::Serialize;

pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const NOTE: Style = AnsiColor::Cyan.on_default().bold();
pub const WARNING: Style = AnsiColor::Yellow.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const HEADING: Style = Style::new().bold();

/// The version of all `--json` output. Adding a field does not change it.
const SCHEMA: u32 = 1;

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Output", about = None, long_about = None)]
pub struct Options {
    /// Say more
    #[arg(short, long, global = true, action = ArgAction::Count)]
    pub verbose: u8,
    /// Print only results and errors
    #[arg(short, long, global = true)]
    pub quiet: bool,
    /// When to use colour
    #[arg(long, global = true, value_name = "WHEN")]
    pub color: Option<ColorChoice>,
}

#[derive(Debug)]
pub struct Output {
    options: Options,
}

impl Output {
    /// `--color` overrides `CARGO_TERM_COLOR`, which overrides `NO_COLOR` and the terminal.
    pub fn new(options: &Options) -> Self {
        let from_cargo =
            || ColorChoice::from_str(&std::env::var("CARGO_TERM_COLOR").ok()?, true).ok();
        match options.color.or_else(from_cargo).unwrap_or_default() {
            ColorChoice::Auto => anstream::ColorChoice::Auto,
            ColorChoice::Always => anstream::ColorChoice::Always,
            ColorChoice::Never => anstream::ColorChoice::Never,
        }
        .write_global();
        let options = options.clone();
        Self { options }
    }

    /// Returns this output with `later` applied: options that were written among the arguments for
    /// Cargo.
    pub fn adjusted(&self, later: &Options) -> Self {
        Self::new(&Options {
            verbose: self.options.verbose,
            quiet: self.options.quiet || later.quiet,
            color: later.color.or(self.options.color),
        })
    }

    pub fn is_verbose(&self) -> bool {
        self.options.verbose > 0 && !self.options.quiet
    }

    /// Returns the flags that give a child Cargo the same verbosity and colour.
    pub fn cargo_flags(&self) -> Vec<String> {
        let mut flags = vec!["--verbose".to_owned(); self.options.verbose.into()];
        flags.extend(self.options.quiet.then(|| "--quiet".to_owned()));
        flags.extend(self.options.color.map(|when| format!("--color={when}")));
        flags
    }

    /// Prints a result on stdout, as it is. Styles are stripped where there is no colour.
    ///
    /// A closed pipe, as after `head`, is not an error.
    pub fn print(&self, text: impl Display) -> Result<()> {
        let mut stdout = anstream::stdout().lock();
        finish(stdout.write_all(text.to_string().as_bytes()), stdout)
    }

    /// Like [`Self::print`], with a newline.
    pub fn line(&self, text: impl Display) -> Result<()> {
        self.print(format_args!("{text}\n"))
    }

    /// Prints a struct as one JSON object, with `"schema"` as its first field.
    pub fn json(&self, fields: &impl Serialize) -> Result<()> {
        #[derive(Serialize)]
        struct Document<T> {
            schema: u32,
            #[serde(flatten)]
            fields: T,
        }
        let schema = SCHEMA;
        // The JSON is streamed, since a large library's kernels come to hundreds of megabytes.
        let mut stdout = io::BufWriter::with_capacity(1 << 16, io::stdout().lock());
        let written = serde_json::to_writer_pretty(&mut stdout, &Document { schema, fields });
        finish(
            written
                .map_err(io::Error::from)
                .and_then(|()| writeln!(stdout)),
            stdout,
        )
    }

    /// Prints a line such as `     Created saxpy`, unless quiet.
    pub fn status(&self, verb: &str, message: impl Display) {
        self.remark(format_args!("{GOOD}{verb:>12}{GOOD:#} {message}"));
    }

    /// Like [`Self::status`], but only with `--verbose`.
    pub fn detail(&self, verb: &str, message: impl Display) {
        if self.is_verbose() {
            self.status(verb, message);
        }
    }

    pub fn note(&self, message: impl Display) {
        self.remark(format_args!("{NOTE}note{NOTE:#}: {message}"));
    }

    pub fn warn(&self, message: impl Display) {
        self.remark(format_args!("{WARNING}warning{WARNING:#}: {message}"));
    }

    pub fn error(&self, error: &Error) {
        to_stderr(&describe("error", BAD, error));
    }

    /// Returns the terminal's width if a progress bar should be drawn, by the rules of Cargo's own
    /// bar.
    pub fn progress_width(&self) -> Option<usize> {
        let is = |name, value: &str| std::env::var(name).is_ok_and(|set| set == value);
        let is_unwanted = self.options.quiet
            || is("TERM", "dumb")
            || is("CARGO_TERM_QUIET", "true")
            || is("CARGO_TERM_PROGRESS_WHEN", "never");
        let size = terminal_size::terminal_size_of(io::stderr());
        let width = size.map_or(80, |(width, _)| width.0.into());
        (io::stderr().is_terminal() && !is_unwanted).then_some(width)
    }

    /// Overwrites the cursor's line, and leaves the cursor at its start as Cargo's bar does.
    pub fn draw_progress(&self, line: &str) {
        // Colour may be off, but erasing must still reach the terminal.
        let mut bytes =
            anstream::AutoStream::new(Vec::new(), anstream::AutoStream::choice(&io::stderr()));
        let _ = bytes.write_all(line.as_bytes());
        let mut bytes = bytes.into_inner();
        bytes.extend(b"\x1b[K\r");
        let _ = io::stderr().write_all(&bytes);
    }

    fn remark(&self, text: impl Display) {
        if !self.options.quiet {
            to_stderr(&format!("{text}\n"));
        }
    }
}

/// A JSON array whose items are computed one at a time, as they are printed.
pub struct Lazily<F>(pub F);

impl<F: Fn() -> I, I: Iterator<Item = Result<T>>, T: Serialize> Serialize for Lazily<F> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::{Error, SerializeSeq};
        let mut array = serializer.serialize_seq(None)?;
        for item in self.0() {
            array.serialize_element(&item.map_err(S::Error::custom)?)?;
        }
        array.end()
    }
}

/// JSON from hip-toolchain, which does not use serde, as a part of a document that serde prints.
pub struct Reprinted<'a>(pub &'a json::Value);

impl Serialize for Reprinted<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use json::Value;
        match self.0 {
            Value::Null => serializer.serialize_none(),
            Value::Boolean(value) => value.serialize(serializer),
            Value::Number(_) => self.0.as_u64().serialize(serializer),
            Value::Short(_) | Value::String(_) => self.0.as_str().serialize(serializer),
            Value::Array(items) => serializer.collect_seq(items.iter().map(Reprinted)),
            Value::Object(members) => {
                serializer.collect_map(members.iter().map(|(key, value)| (key, Reprinted(value))))
            }
        }
    }
}

fn finish(written: io::Result<()>, mut stdout: impl Write) -> Result<()> {
    match written.and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.cannot("write to", "stdout"),
    }
}

/// Formats an error as rustc does, with a `help:` line for each remedy.
pub fn describe(label: &str, style: Style, error: &Error) -> String {
    let mut text = format!("{style}{label}{style:#}: {}\n", error.message().trim_end());
    for remedy in error.remedies() {
        text += &format!("{NOTE}help{NOTE:#}: {remedy}\n");
    }
    text
}

pub fn to_json(value: &impl Serialize) -> Result<String> {
    let text = serde_json::to_string_pretty(value);
    text.map_err(io::Error::from).cannot("write", "JSON")
}

/// Formats rows in aligned columns. The first row is the heading.
pub fn table(rows: &[Vec<String>]) -> String {
    let width = |column: usize| {
        let cells = rows.iter().filter_map(|row| row.get(column));
        cells.map(|cell| cell.chars().count()).max().unwrap_or(0)
    };
    let widths: Vec<usize> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let mut text = String::new();
    for (index, row) in rows.iter().enumerate() {
        let cells = row.iter().zip(&widths);
        let line: String = cells
            .map(|(cell, width)| format!("{cell:width$}  "))
            .collect();
        let style = if index == 0 { HEADING } else { Style::new() };
        text += &format!("{style}{}{style:#}\n", line.trim_end());
    }
    text
}

/// Writes to stderr, and ignores failure: there would be nowhere to report it.
fn to_stderr(text: &str) {
    let _ = anstream::stderr().write_all(text.as_bytes());
}
