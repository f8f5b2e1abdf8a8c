//! Runs commands as a user would type them.

use std::fs;
use std::path::PathBuf;

use hip_tests::{Project, Ran, Run, Toolchain, repository};

/// The text of each fenced block of a Markdown page, with its language.
pub fn blocks(page: &str) -> Vec<(String, String)> {
    blocks_in(&fs::read_to_string(repository().join(page)).unwrap())
}

pub fn blocks_in(text: &str) -> Vec<(String, String)> {
    let fenced = text.split("```").skip(1).step_by(2);
    let split = fenced.map(|block| block.split_once('\n').unwrap());
    split
        .map(|(language, body)| (language.to_owned(), body.to_owned()))
        .collect()
}

/// A user's terminal, in a folder outside the checkout.
pub struct Terminal {
    pub project: Project,
    pub home: tempfile::TempDir,
    pub folder: PathBuf,
}

impl Terminal {
    pub fn new() -> Self {
        let home = tempfile::tempdir().unwrap();
        let mut project = Project::bare(Toolchain::System, "unused");
        project.env("HIP_BUILD_CACHE", home.path().join("cache"));
        Self {
            project,
            folder: home.path().to_owned(),
            home,
        }
    }

    /// Writes a block of a page whose first line names its file, as `// src/main.rs` does. A block
    /// of `Cargo.toml` is appended.
    pub fn save(&self, block: &str) {
        let path = self.folder.join(
            block
                .lines()
                .next()
                .unwrap()
                .trim_start_matches(['/', '#', ' ']),
        );
        match path.ends_with("Cargo.toml") {
            true => self.project.append(path.to_str().unwrap(), block),
            false => self.project.write(path, block),
        };
    }

    /// Takes `cd FOLDER`, or a program with variables before it and arguments that need no quotes.
    #[track_caller]
    pub fn type_in(&mut self, line: &str) -> Option<Ran> {
        let code = line.split(" #").next().unwrap();
        let words: Vec<&str> = code.split_whitespace().collect();
        let (variables, words) =
            words.split_at(words.iter().take_while(|it| it.contains('=')).count());
        if let ["cd", folder] = words[..] {
            self.folder = self.folder.join(folder).canonicalize().unwrap();
            return None;
        }
        let mut command = self.project.command(words[0]);
        let path = command
            .get_envs()
            .find(|(name, _)| *name == "PATH")
            .unwrap()
            .1
            .unwrap();
        let path = format!(
            "{}:{}",
            self.home.path().join("bin").display(),
            path.to_str().unwrap()
        );
        command
            .args(&words[1..])
            .current_dir(&self.folder)
            .envs(variables.iter().filter_map(|it| it.split_once('=')))
            .env("PATH", path);
        Some(command.run())
    }
}
