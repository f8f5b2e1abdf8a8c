//! Runs compilers and other tools.

use std::ffi::OsString;
use std::fmt;
use std::io::Read;
use std::process::{Command, ExitStatus, Stdio};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use camino::Utf8PathBuf;

use super::os;
use crate::error::{IoContext, Result};

/// The variable in which `cargo hip` names the HIP runtime's folder, when it has added that folder
/// to `LD_LIBRARY_PATH` for the programs being built.
///
/// [`Invocation`] removes the folder again, since it may hold an LLVM that is not the compiler's
/// own.
pub const RUNTIME_FOLDER_VARIABLE: &str = "HIP_BUILD_RUNTIME_FOLDER";

/// The dynamic loader's search path for shared libraries.
pub const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";

/// Where a child finds the file from [`Invocation::lending`].
pub const LENT_FILE: &str = "/dev/fd/99";
const LENT_DESCRIPTOR: i32 = 99;

/// A program with its arguments. It is started directly, never through a shell.
#[derive(Clone, Debug)]
pub struct Invocation {
    /// The program to start.
    pub program: Utf8PathBuf,
    /// The arguments, without the program.
    pub args: Vec<String>,
    folder: Option<Utf8PathBuf>,
    input: Option<Utf8PathBuf>,
    output: Option<Utf8PathBuf>,
    lent: Option<Utf8PathBuf>,
    cpu_seconds: Option<u64>,
    variables: Vec<(String, Option<String>)>,
}

/// The result of a process that has exited.
#[derive(Clone, Debug)]
pub struct Output {
    /// The exit status.
    pub status: ExitStatus,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl Invocation {
    /// Makes an invocation with no arguments.
    pub fn new(program: impl Into<Utf8PathBuf>) -> Self {
        Self {
            program: program.into(),
            args: Vec::new(),
            folder: None,
            input: None,
            output: None,
            lent: None,
            cpu_seconds: None,
            variables: Vec::new(),
        }
    }

    /// Adds an argument.
    #[must_use]
    pub fn arg(mut self, arg: impl AsRef<str>) -> Self {
        self.args.push(arg.as_ref().to_owned());
        self
    }

    /// Adds arguments.
    #[must_use]
    pub fn args<S: AsRef<str>>(mut self, args: impl IntoIterator<Item = S>) -> Self {
        for arg in args {
            self.args.push(arg.as_ref().to_owned());
        }
        self
    }

    /// Sets the working directory.
    #[must_use]
    pub fn in_folder(mut self, folder: impl Into<Utf8PathBuf>) -> Self {
        self.folder = Some(folder.into());
        self
    }

    /// Makes [`Invocation::run`] use a file as the standard input.
    #[must_use]
    pub fn reading(mut self, file: impl Into<Utf8PathBuf>) -> Self {
        self.input = Some(file.into());
        self
    }

    /// Makes [`Invocation::run`] send the standard output to a file.
    #[must_use]
    pub fn writing(mut self, file: impl Into<Utf8PathBuf>) -> Self {
        self.output = Some(file.into());
        self
    }

    /// Lets [`Invocation::run`]'s process read a file as [`LENT_FILE`], wherever the file is.
    #[must_use]
    pub fn lending(mut self, file: Option<Utf8PathBuf>) -> Self {
        self.lent = file;
        self
    }

    /// Has [`Invocation::run`]'s process killed once it has used that many seconds of CPU time.
    #[must_use]
    pub fn cpu_limit(mut self, seconds: u64) -> Self {
        self.cpu_seconds = Some(seconds);
        self
    }

    /// Sets a variable for the child, or with `None` removes it.
    #[must_use]
    pub fn variable(mut self, name: &str, value: Option<&str>) -> Self {
        self.variables
            .push((name.to_owned(), value.map(str::to_owned)));
        self
    }

    /// Prefixes the command with a compiler launcher such as `sccache`.
    #[must_use]
    pub fn through(mut self, launcher: impl Into<Utf8PathBuf>) -> Self {
        let program = std::mem::replace(&mut self.program, launcher.into());
        self.args.insert(0, program.into_string());
        self
    }

    /// Returns the program followed by its arguments.
    pub fn words(&self) -> Vec<String> {
        [&[self.program.to_string()], &self.args[..]].concat()
    }

    /// Runs the program and waits for it to exit. It is killed if this process dies first.
    pub fn run(&self) -> Result<Output> {
        let mut command = self.command();
        if let Some(file) = &self.input {
            command.stdin(std::fs::File::open(file).cannot("read", file)?);
        }
        if let Some(file) = &self.output {
            command.stdout(std::fs::File::create(file).cannot("write", file)?);
        }
        if let Some(file) = &self.lent {
            let file = std::fs::File::open(file).cannot("read", file)?;
            os::lend_file(&mut command, file, LENT_DESCRIPTOR);
        }
        if let Some(seconds) = self.cpu_seconds {
            os::limit_cpu_time(&mut command, seconds);
        }
        os::end_with_this_process(&mut command);
        let output = command.output().cannot("run", &self.program)?;
        Ok(Output {
            status: output.status,
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        })
    }

    /// Runs the program with a timeout. If that expires, kills its process group and returns
    /// `None`.
    pub fn run_for(&self, limit: Duration) -> Result<Option<Output>> {
        let deadline = Instant::now() + limit;
        let mut command = self.command();
        os::lead_own_group(&mut command);
        let mut child = command.spawn().cannot("run", &self.program)?;
        let stdout = read_in_background(child.stdout.take());
        let stderr = read_in_background(child.stderr.take());
        while Instant::now() < deadline {
            // The child stays unreaped while its pipes are open, so its group can still be killed.
            if stdout.is_finished() && stderr.is_finished() {
                if let Some(status) = child.try_wait().cannot("wait for", &self.program)? {
                    return Ok(Some(Output {
                        status,
                        stdout: stdout.join().unwrap_or_default(),
                        stderr: stderr.join().unwrap_or_default(),
                    }));
                }
            }
            thread::sleep(Duration::from_millis(1));
        }
        os::kill_group(&mut child);
        // A process stuck in a GPU driver may ignore even SIGKILL, so nothing waits for it here.
        spawn(Box::new(move || {
            child.wait().map(|_| String::new()).unwrap_or_default()
        }));
        Ok(None)
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command
            .args(&self.args)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        if let Some(folder) = &self.folder {
            // Clang takes its working directory from `PWD`, and an inherited value may reach the
            // same folder through a symbolic link.
            command.current_dir(folder).env("PWD", folder);
        }
        if let Some(path) = library_path_for_tools() {
            command.env(LIBRARY_PATH, path);
        }
        for (name, value) in &self.variables {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
    }
}

/// Displays the command with quoting, so that it can be pasted into a shell.
impl fmt::Display for Invocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = self.words();
        let quoter = shlex::Quoter::new().allow_nul(true);
        f.write_str(
            &quoter
                .join(words.iter().map(String::as_str))
                .map_err(|_| fmt::Error)?,
        )
    }
}

impl Output {
    /// Returns the signal that killed the process, if one did.
    pub fn signal(&self) -> Option<i32> {
        os::signal_of(self.status)
    }
}

fn library_path_for_tools() -> Option<OsString> {
    let added = std::env::var_os(RUNTIME_FOLDER_VARIABLE)?;
    let path = std::env::var_os(LIBRARY_PATH)?;
    std::env::join_paths(std::env::split_paths(&path).filter(|folder| *folder != added)).ok()
}

/// Reads a child's pipe to its end on another thread, so that the child never blocks on writing.
fn read_in_background(pipe: Option<impl Read + Send + 'static>) -> JoinHandle<String> {
    const MAX_BYTES: u64 = 16 << 20;
    spawn(Box::new(move || {
        let mut bytes = Vec::new();
        if let Some(pipe) = pipe {
            let _ = pipe.take(MAX_BYTES).read_to_end(&mut bytes);
        }
        String::from_utf8_lossy(&bytes).into_owned()
    }))
}

/// Starts a thread. Taking a box means that `thread::spawn`, which is large, is compiled only once.
fn spawn(work: Box<dyn FnOnce() -> String + Send>) -> JoinHandle<String> {
    thread::spawn(work)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_arrive_as_they_are() {
        let output = Invocation::new("printf")
            .args(["%s|", "a b", "$HOME", "'"])
            .run();
        assert_eq!(output.unwrap().stdout, "a b|$HOME|'|");
    }

    #[test]
    fn a_hanging_program_gives_none() {
        let output = Invocation::new("sleep")
            .arg("600")
            .run_for(Duration::from_millis(50));
        assert!(output.unwrap().is_none());
    }

    #[test]
    fn a_cpu_limit_is_inherited() {
        let shell = Invocation::new("sh").args(["-c", "ulimit -t"]);
        assert_eq!(shell.cpu_limit(7).run().unwrap().stdout, "7\n");
    }

    #[test]
    fn a_lent_file_has_a_fixed_path() {
        let manifest = concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml");
        let cat = Invocation::new("cat").arg(LENT_FILE);
        let output = cat.lending(Some(manifest.into())).run().unwrap();
        assert_eq!(output.stdout, std::fs::read_to_string(manifest).unwrap());
    }

    #[test]
    fn a_missing_program_is_named() {
        let error = Invocation::new("/no/such/tool").run().unwrap_err();
        assert!(error.to_string().contains("cannot run `/no/such/tool`"));
    }
}
