//! Link errors in terms of the source: demangled names and the files involved.

use hip_toolchain::format::bitcode::Symbol;
use hip_toolchain::support::SortedSet;
use hip_toolchain::support::process::Invocation;
use hip_toolchain::{Error, ErrorKind};

use super::mangling;
use crate::groups::{Duplicate, Program};
use crate::ids::UnitId;
use crate::session::Session;

pub fn duplicate(session: &Session, program: &Program, duplicate: &Duplicate) -> Error {
    let message = format!(
        "duplicate device symbol `{}`, defined in {}",
        demangle(session, &duplicate.symbol),
        file_list(program, &duplicate.units)
    );
    Error::new(ErrorKind::Link, message)
        .help("keep one definition and declare it elsewhere; a definition in a header must be `inline` or `static`")
}

/// Rewrites lld's or nvlink's error about undefined symbols. Any other error stays as it is.
pub fn explain_undefined(session: &Session, program: &Program, error: Error) -> Error {
    // lld writes "undefined", and nvlink "Undefined".
    let lines = (error.message().lines()).filter(|line| line.contains("ndefined "));
    let words: SortedSet<&str> = lines.flat_map(|line| line.split([' ', '\''])).collect();
    let mut message = String::new();
    let mut is_clang_bug = false;
    for word in words {
        let users = units_with(program, |symbol| !symbol.defined && symbol.name == word);
        if !users.is_empty() {
            let (name, files) = (demangle(session, word), file_list(program, &users));
            message += &format!("undefined device symbol `{name}`, used in {files}\n");
            // Clang 15 to 22 rename a `static` variable once host code uses it, and leave the device
            // code before that point referring to the old name.
            let renamed = format!("{word}.static.");
            is_clang_bug |=
                !units_with(program, |symbol| symbol.name.starts_with(&renamed)).is_empty();
        }
    }
    if error.kind() != ErrorKind::Link || message.is_empty() {
        return error;
    }
    Error::new(ErrorKind::Link, message).help(if is_clang_bug {
        "clang loses a file-local device variable that device code uses before host code does: \
         give it a unique name and no `static`, or move a host function that uses it above the device code"
    } else if session.config.library.flags.rdc {
        "add the file that defines it to the build, and check that the definition has `__device__`, \
         the same signature, and no `static` or `inline`"
    } else {
        "with `rdc(false)` a file cannot use another file's device code: remove that call"
    })
}

/// The units that have a matching symbol, in any arch.
fn units_with(program: &Program, matches: impl Fn(&Symbol) -> bool) -> Vec<UnitId> {
    let has_one = |&unit: &UnitId| {
        (program.interfaces(unit)).any(|interface| interface.symbols.iter().any(&matches))
    };
    program.units().filter(has_one).collect()
}

fn file_list(program: &Program, units: &[UnitId]) -> String {
    let name = |unit: &UnitId| format!("`{}`", program.unit(*unit).name);
    units.iter().map(name).collect::<Vec<_>>().join(" and ")
}

/// Runs `c++filt`: a demangling crate would slow every user's first build for a rare error.
fn demangle(session: &Session, symbol: &str) -> String {
    let tool = ["c++filt", "llvm-cxxfilt"]
        .into_iter()
        .find_map(|name| session.config.env.find_program(name));
    let output = tool.and_then(|tool| Invocation::new(tool).arg(symbol).run().ok());
    match output.filter(|output| output.status.success()) {
        Some(output) => output.stdout.trim().to_owned(),
        None => mangling::short_name(symbol),
    }
}
