//! Runs a program's kernels on a simulated GPU, with no help from the program.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use tempfile::TempDir;

use super::{Registered, plain_name, preloadable};
use crate::{Toolchain, scratch_folder};

/// The buffer that a kernel's first argument points to.
pub type Words = [u32; 4];

/// A program that runs on a simulated GPU under the real runtime, and whose `main` has been
/// replaced by one that does as a test says. The GPU's state lasts until this is dropped.
///
/// Kernels and variables go by their [plain names](plain_name). Any error fails the test.
pub struct Probe {
    child: Child,
    answers: BufReader<ChildStdout>,
    folder: TempDir,
    /// `None` for a module, whose kernels go by their symbols.
    registered: Option<Vec<Registered>>,
}

impl Probe {
    /// Loads a module with `hipModuleLoadData`.
    pub fn of_module(toolchain: Toolchain, arch: &str, module: &[u8]) -> Self {
        let folder = scratch_folder();
        let path = folder.path().join("module");
        fs::write(&path, module).unwrap();
        let mut command = toolchain.simulate(arch, "true");
        command.arg("--probe").arg(path);
        Self::start(command, folder, None)
    }

    pub(super) fn of_program(mut command: Command, registered: &[Registered]) -> Self {
        command.arg("--probe");
        Self::start(command, scratch_folder(), Some(registered.to_vec()))
    }

    fn start(mut command: Command, folder: TempDir, registered: Option<Vec<Registered>>) -> Self {
        let mut child = command
            .env("LD_PRELOAD", preloadable(include_str!("probe.c")))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(File::create(folder.path().join("stderr")).unwrap())
            .spawn()
            .unwrap();
        Self {
            answers: BufReader::new(child.stdout.take().unwrap()),
            child,
            folder,
            registered,
        }
    }

    /// Runs one thread of a kernel on a buffer of zeros, and returns the buffer's first word.
    #[track_caller]
    pub fn launch(&mut self, kernel: &str) -> u32 {
        self.launch_on(kernel, [0; 4], 0)[0]
    }

    /// Runs one thread of a kernel that takes a buffer, and perhaps an integer or a pointer after
    /// it. Returns what the buffer then holds.
    #[track_caller]
    pub fn launch_on(&mut self, kernel: &str, buffer: Words, argument: u64) -> Words {
        self.ask("launch", kernel, argument, buffer)
    }

    /// The first word of a variable, by `hipMemcpyFromSymbol`.
    #[track_caller]
    pub fn read(&mut self, variable: &str) -> u32 {
        self.ask("read", variable, 4, [0; 4])[0]
    }

    /// The value of a variable that is a pointer.
    #[track_caller]
    pub fn read_pointer(&mut self, variable: &str) -> u64 {
        pointer_in(&self.ask("read", variable, 8, [0; 4]))
    }

    /// Sets the first word of a variable, by `hipMemcpyToSymbol`.
    #[track_caller]
    pub fn write(&mut self, variable: &str, value: u32) {
        self.ask("write", variable, 4, [value, 0, 0, 0]);
    }

    #[track_caller]
    fn ask(&mut self, verb: &str, name: &str, argument: u64, [a, b, c, d]: Words) -> Words {
        let symbol = self.symbol(name);
        let questions = self.child.stdin.as_mut().unwrap();
        // A program that has died gives no answer, which is reported below with the cause.
        writeln!(questions, "{verb} {symbol} {argument} {a} {b} {c} {d}").ok();
        let mut answer = String::new();
        self.answers.read_line(&mut answer).unwrap();
        let words: Vec<u32> = answer.split_whitespace().flat_map(str::parse).collect();
        match words.try_into() {
            Ok(words) => words,
            Err(_) => panic!("cannot {verb} `{name}`: {answer}{}", self.stderr()),
        }
    }

    #[track_caller]
    fn symbol(&self, name: &str) -> String {
        let Some(registered) = &self.registered else {
            return name.to_owned();
        };
        let is_named = |item: &&Registered| plain_name(&item.symbol) == name;
        let mut named: Vec<_> = registered.iter().filter(is_named).collect();
        named.dedup_by_key(|item| item.host_address);
        assert_eq!(named.len(), 1, "`{name}` in {registered:#?}");
        named[0].symbol.clone()
    }

    fn stderr(&self) -> String {
        fs::read_to_string(self.folder.path().join("stderr")).unwrap()
    }
}

impl Drop for Probe {
    fn drop(&mut self) {
        // This closes the program's input, so it exits and unregisters its code.
        let status = self.child.wait().unwrap();
        let is_well = status.success() || std::thread::panicking();
        assert!(is_well, "{status}: {}", self.stderr());
    }
}

/// The pointer that a kernel stored at the start of these words.
pub fn pointer_in(words: &[u32]) -> u64 {
    u64::from(words[0]) | u64::from(words[1]) << 32
}
