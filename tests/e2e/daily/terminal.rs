//! Runs a command on a pseudo-terminal, as its foreground job.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Command, ExitStatus};

use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};

pub struct Terminal {
    child: Child,
    master: File,
    shown: Vec<u8>,
}

impl Terminal {
    pub fn run(command: &Command) -> Self {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let master = openpt(flags).unwrap();
        unlockpt(&master).unwrap();
        let slave = || ioctl_tiocgptpeer(&master, flags).unwrap();
        let variables = command
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?)));
        // A test that runs in the background has inherited an ignored SIGINT.
        let child = Command::new("env")
            .args(["--default-signal", "setsid", "--ctty"])
            .arg(command.get_program())
            .args(command.get_args())
            .current_dir(command.get_current_dir().unwrap())
            .env_clear()
            .envs(variables)
            .env("TERM", "xterm")
            .stdin(slave())
            .stdout(slave())
            .stderr(slave())
            .spawn()
            .unwrap();
        Self {
            child,
            master: master.into(),
            shown: Vec::new(),
        }
    }

    pub fn process_id(&self) -> rustix::process::Pid {
        rustix::process::Pid::from_child(&self.child)
    }

    /// Reads until the screen has shown `text`. Fails if the command ends first.
    pub fn expect(&mut self, text: &str) {
        while !self.text().contains(text) {
            assert!(self.read(), "no `{text}` in: {}", self.text());
        }
    }

    pub fn press_ctrl_c(&mut self) {
        self.master.write_all(b"\x03").unwrap();
    }

    /// How the command ended, and all that it showed.
    pub fn finish(mut self) -> (ExitStatus, String) {
        while self.read() {}
        (self.child.wait().unwrap(), self.text())
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.shown).into_owned()
    }

    fn read(&mut self) -> bool {
        let mut buffer = [0; 4096];
        let length = self.master.read(&mut buffer).unwrap_or(0);
        self.shown.extend(&buffer[..length]);
        length > 0
    }
}
