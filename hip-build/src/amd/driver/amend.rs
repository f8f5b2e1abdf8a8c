//! What a pass's command still needs, once the driver has said what its flags amount to.
//!
//! These rules read the front end's arguments, so they hold however a flag is spelled and wherever
//! it comes from.

use hip_toolchain::Result;
use hip_toolchain::support::process::Invocation;
use hip_toolchain::support::{CollectVec, PushAll};

use super::dry_run::{Command, folder_kind};
use super::flags::to_front_end;
use crate::config::flags::{self, Flags};

/// The front end's options that change a type's layout or the language, by how they begin.
const DIALECT: [&str; 15] = [
    "-std=",
    "-fpack-struct=",
    "-fshort-enums",
    "-fwchar-type=",
    "-fsigned-wchar",
    "-fno-signed-wchar",
    "-fchar8_t",
    "-fno-char8_t",
    "-mms-bitfields",
    "-fms-layout-compatibility=",
    "-fms-extensions",
    "-fclang-abi-compat=",
    "-fmax-type-align=",
    "-fno-bitfield-type-align",
    "-pthread",
];

/// Flags to add to a pass.
#[derive(Default)]
pub struct Amendment {
    /// For the preprocessor, ahead of the pass's own. The driver and the front end spell them alike.
    first: Vec<String>,
    /// For the front end, after the pass's own.
    last: Vec<String>,
}

impl Amendment {
    /// Gives a device pass the CPU of the host pass. Clang defines that CPU's macros, such as
    /// `__AVX__`, in device passes too, so that both sides agree on layouts.
    pub fn match_cpu(&mut self, device: &Command, host: &Command) {
        let wanted = host.host_cpu("-target-");
        if wanted != device.host_cpu("-aux-target-") {
            self.last.push_all(wanted.into_iter().map(str::to_owned));
        }
    }

    /// Gives a device pass the macros, headers and layouts that `CXXFLAGS` gives the host pass.
    /// `host` must lack the flags that are meant for the host alone.
    pub fn match_declarations(&mut self, device: &Command, host: &Command) {
        for (before, arg) in host.pairs() {
            let is_for_preprocessor = match before {
                // The driver defines the second itself, for assembly on the host.
                "-D" | "-U" => !flags::is_hardening_macro(arg) && !arg.starts_with("__GCC_HAVE_"),
                "-include" | "-imacros" => true,
                _ => folder_kind(before).is_some() && !before.starts_with("-internal-"),
            };
            if is_for_preprocessor {
                if !device.pairs().any(|pair| pair == (before, arg)) {
                    self.first.extend([before.to_owned(), arg.to_owned()]);
                }
            } else if device.has(arg) || before == "-mllvm" {
            } else if DIALECT.iter().any(|option| arg.starts_with(option)) {
                self.last.push(arg.to_owned());
            } else if let Some(("-D" | "-U" | "-I", value)) = arg.split_at_checked(2) {
                // `-Wp,` passes its flags on as they are written.
                if !value.is_empty() && !flags::is_hardening_macro(value) {
                    self.first.push(arg.to_owned());
                }
            }
        }
    }

    /// Adds the flags to a pass's command, and to the front end's command that it leads to.
    pub fn apply(self, mut clang: Invocation, front_end: &mut Command) -> Invocation {
        clang.args = [&self.first[..], &clang.args, &to_front_end(&self.last)].concat();
        front_end.args = [&self.first[..], &front_end.args, &self.last].concat();
        clang
    }
}

/// Keeps coverage, profiling and split debug information out of a device pass, whose `front_end` then
/// lacks them too. The drivers of clang 15 and 19 keep the first two out by themselves. That of 22
/// does not, and its device link then fails.
pub fn keep_to_host(mut clang: Invocation, front_end: &mut Command) -> Invocation {
    const UNDONE_BY: [(&str, &[&str]); 6] = [
        ("-split-dwarf-", &["-gno-split-dwarf"]),
        (
            "-fprofile-instrument=",
            &["-fno-profile-instr-generate", "-fno-profile-generate"],
        ),
        ("-fcoverage-mapping", &["-fno-coverage-mapping"]),
        ("-fcoverage-mcdc", &["-fno-coverage-mcdc"]),
        (
            "-coverage-notes-file=",
            &["-Xclang", "-coverage-notes-file="],
        ),
        ("-coverage-data-file=", &["-Xclang", "-coverage-data-file="]),
    ];
    for (option, undo) in UNDONE_BY {
        // Only the options for split debug information have a separate value.
        let is_kept = |&(before, arg): &(&str, &str)| {
            !(arg.starts_with(option) || before.starts_with(option) && !arg.starts_with('-'))
        };
        let kept = (front_end.pairs().filter(is_kept))
            .map(|(_, arg)| arg.to_owned())
            .collect_vec();
        if kept.len() < front_end.args.len() {
            clang = clang.args(undo);
            front_end.args = kept;
        }
    }
    clang
}

/// Rejects what a response or configuration file has set, and `config::flags` would have refused.
pub fn check(front_end: &Command, given: &Flags) -> Result<()> {
    if let Some(flag) = (front_end.args.iter()).find(|arg| arg.starts_with("-save-temps")) {
        return flags::refuse_if_managed(flag);
    }
    if given.rdc && !front_end.has("-fgpu-rdc") {
        return flags::refuse_if_managed("-fno-gpu-rdc");
    }
    Ok(())
}
