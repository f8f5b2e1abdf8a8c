//! Link errors in terms of the source: demangled names and the files involved.

use hip_toolchain::format::bitcode::{Kind, Symbol};
use hip_toolchain::support::process::Invocation;
use hip_toolchain::support::{CollectVec, SortedSet};
use hip_toolchain::{Error, ErrorKind};

use super::mangling;
use crate::groups::{Conflict, Duplicate, Program, is_state};
use crate::ids::UnitId;
use crate::session::Session;

const MAX_FILES_SHOWN: usize = 4;

/// The error for a symbol whose definitions cannot all stay.
pub fn duplicate(session: &Session, program: &Program, duplicate: &Duplicate) -> Error {
    const ONE_DEFINITION: &str = "keep one definition and declare it elsewhere; a definition in a header must be `inline` or `static`";
    let name = &duplicate.symbol;
    let message = format!(
        "duplicate device symbol `{}`, defined in {}",
        demangle(session, name),
        file_list(program, &duplicate.units)
    );
    let is_such = |test: fn(&Symbol) -> bool| {
        units_with(program, &|symbol| symbol.name == *name && test(symbol))
    };
    let users = is_such(|symbol| !symbol.defined);
    let error = |reason: &str| Error::new(ErrorKind::Link, format!("{message}{reason}"));
    if !users.is_empty() {
        let users = file_list(program, &users);
        error(&format!("\n{users} could mean either")).help(ONE_DEFINITION)
    } else if !is_such(|symbol| symbol.kind == Kind::Kernel).is_empty() {
        error("").help(ONE_DEFINITION)
    } else if is_such(is_state).is_empty() {
        let remedy =
            "if no file needs another's device code, call `rdc(false)`, which is hipcc's default";
        error("").help(ONE_DEFINITION).help(remedy)
    } else {
        error("\nthat can mean two programs: with relocatable device code the files share a variable, and without it each has its own")
            .help("for one in each file, as hipcc builds by default, call `rdc(false)` or make it `static`")
            .help("for one that all share, make it `inline`, or keep one definition and declare it `extern` elsewhere")
    }
}

/// The error for a source that cannot be a module of its own.
pub fn conflict(session: &Session, program: &Program, conflict: &Conflict) -> Error {
    match conflict {
        Conflict::Duplicate(it) => duplicate(session, program, it),
        Conflict::State {
            user,
            definer,
            variable,
        } => {
            let message = format!(
                "{} needs code of {}, which has the device variable `{}`, and two modules cannot share a variable",
                file_list(program, &[*user]),
                file_list(program, &[*definer]),
                demangle(session, variable)
            );
            Error::new(ErrorKind::Link, message)
                .help("build these files into one module with `compile_module`, or move that code into a file without variables")
        }
    }
}

/// Rewrites lld's or nvlink's error about undefined symbols. Any other error stays as it is.
pub fn explain_undefined(session: &Session, program: &Program, error: Error) -> Error {
    // lld writes "undefined", and nvlink "Undefined".
    let mut words = SortedSet::new();
    for line in error.message().lines() {
        if line.contains("ndefined ") {
            words.extend(line.split([' ', '\'']));
        }
    }
    let mut message = String::new();
    for word in words {
        let users = units_with(program, &|symbol| !symbol.defined && symbol.name == word);
        if !users.is_empty() {
            let (name, files) = (demangle(session, word), file_list(program, &users));
            message += &format!("undefined device symbol `{name}`, used in {files}\n");
        }
    }
    if error.kind() != ErrorKind::Link || message.is_empty() {
        return error;
    }
    let mut limited = program.units().collect_vec();
    limited.retain(|&unit| !program.unit(unit).left_out.is_empty());
    let error = Error::new(ErrorKind::Link, message).help(if session.config.library.flags.rdc {
        "add the file that defines it to the build, and check that the definition has `__device__`, \
         the same signature, and no `static` or `inline`"
    } else {
        "with `rdc(false)` a file cannot use another file's device code: remove that call"
    });
    if limited.is_empty() {
        return error;
    }
    error.help(format!(
        "`only_archs` leaves {} out for some archs, where other files cannot use that code",
        file_list(program, &limited[..limited.len().min(MAX_FILES_SHOWN)])
    ))
}

/// The units that have a matching symbol, in any arch.
pub fn units_with(program: &Program, matches: &dyn Fn(&Symbol) -> bool) -> Vec<UnitId> {
    let has_one = |&unit: &UnitId| program.has_symbol(unit, matches);
    program.units().filter(has_one).collect_vec()
}

fn file_list(program: &Program, units: &[UnitId]) -> String {
    let name = |unit: &UnitId| format!("`{}`", program.unit(*unit).name);
    units.iter().map(name).collect_vec().join(" and ")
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
