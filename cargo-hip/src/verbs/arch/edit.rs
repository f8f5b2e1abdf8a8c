//! `cargo hip arch set`, `add` and `remove`.

use camino::Utf8PathBuf;
use hip_toolchain::arch::{self, Arch, Item, List, Origin, Request};
use hip_toolchain::manifest::{ARCHS, FALLBACK_ARCHS, Tables};
use hip_toolchain::selection::ARCHS_VARIABLE;
use hip_toolchain::support::env::Env;
use hip_toolchain::{Error, ErrorKind, Result, selection};
use serde::Serialize;

use crate::build_context::BuildContext;
use crate::cargo::{Package, Selection, Workspace, config};
use crate::output::Output;
use crate::toml_file::{TomlFile, new_array, set_words, words_in};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Archs, products, families, sets, `all` or `native`
    #[arg(required = true)]
    list: Vec<String>,
    /// Edit the pin in .cargo/config.toml, which also binds all dependencies
    #[arg(long, conflicts_with = "fallback")]
    pin: bool,
    /// Edit `fallback-archs`, which stands in for `native` where there is no GPU
    #[arg(long)]
    fallback: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Set,
    Add,
    Remove,
}

/// One arch list to edit, and the file that it is in.
struct ListInFile {
    file: TomlFile,
    keys: Vec<&'static str>,
    /// The sets that the list can use.
    tables: Tables,
    /// The list that applies while this one is absent, such as the workspace's.
    inherited: Option<List>,
    /// A package whose build reads the list.
    reader: Package,
}

#[derive(Debug, Serialize)]
pub struct Edited {
    file: Utf8PathBuf,
    key: String,
    list: Vec<String>,
    changed: bool,
}

pub fn run(
    change: Change,
    args: &Args,
    selection: &Selection,
    out: &Output,
) -> Result<Vec<Edited>> {
    let context = BuildContext::load(selection)?;
    let mut targets = find_lists(args, selection, &context.env)?;
    // All lists are checked before any file is written.
    let lists = targets.iter_mut().map(|target| target.edit(change, args));
    let lists: Vec<Vec<String>> = lists.collect::<Result<_>>()?;
    let mut edits = Vec::new();
    for (target, list) in targets.iter().zip(lists) {
        let (file, key) = (target.file.path().to_owned(), target.keys.join("."));
        let changed = target.file.save()?;
        match (changed, list.join(", ")) {
            (true, words) if words.is_empty() => {
                out.status("Removed", format_args!("`{key}` from {file}"))
            }
            (true, words) => out.status("Updated", format_args!("`{key}` in {file}: {words}")),
            (false, words) => out.status("Unchanged", format_args!("`{key}` in {file}: {words}")),
        }
        if !list.is_empty() && target.keys[0] == "package" && target.reader.hip_script.is_none() {
            out.warn(format_args!(
                "`{}` does not use hip-build, and its dependencies have lists of their own: `--pin` sets theirs",
                target.reader.name
            ));
        } else if !list.is_empty() && !args.fallback {
            target.warn_if_overridden(selection, out)?;
        }
        edits.push(Edited {
            file,
            key,
            list,
            changed,
        });
    }
    if let Some(target) = targets.first().filter(|_| change != Change::Remove) {
        target.warn_of_unsupported(&args.list, &context, out);
    }
    Ok(edits)
}

fn find_lists(args: &Args, selection: &Selection, env: &Env) -> Result<Vec<ListInFile>> {
    let workspace = Workspace::load(selection)?;
    let key = if args.fallback { FALLBACK_ARCHS } else { ARCHS };
    let list_in = |tables: &Tables| {
        if args.fallback {
            tables.fallback_archs()
        } else {
            tables.archs()
        }
        .cloned()
    };
    let manifest = selection.manifest()?;
    let current = workspace
        .members
        .iter()
        .find(|member| member.manifest() == manifest);
    let mut packages = match current {
        _ if !selection.package.is_empty() => workspace.selected(selection)?,
        Some(member) if !selection.workspace => vec![member.clone()],
        _ => Vec::new(),
    };
    let root = Package::nameless(workspace.root.clone());
    if args.pin {
        let reader = packages.pop().unwrap_or(root);
        let file = TomlFile::open(&config::file_in(&workspace.root.join(".cargo")))?;
        let mut keys = vec!["env", ARCHS_VARIABLE];
        keys.extend(
            file.get(&keys)
                .filter(|pin| pin.is_table_like())
                .map(|_| "value"),
        );
        let tables = Tables::read(env, &reader.dir)?;
        let inherited = list_in(&tables);
        return Ok(vec![ListInFile {
            file,
            keys,
            tables,
            inherited,
            reader,
        }]);
    }
    let target = |section, reader: Package| {
        let mut tables = Tables::read(env, &reader.dir)?;
        if section == "workspace" {
            tables.package = Default::default();
        }
        let file = TomlFile::open(&reader.manifest())?;
        let (keys, inherited) = (vec![section, "metadata", "hip", key], list_in(&tables));
        Ok(ListInFile {
            file,
            keys,
            tables,
            inherited,
            reader,
        })
    };
    if !packages.is_empty() {
        return packages
            .into_iter()
            .map(|package| target("package", package))
            .collect();
    }
    Ok(vec![target("workspace", root)?])
}

impl ListInFile {
    fn origin(&self) -> Origin {
        Origin::Key {
            name: self.keys.join("."),
            file: self.file.path().to_owned(),
            position: None,
        }
    }

    /// Edits the list in memory, and returns its new words.
    fn edit(&mut self, change: Change, args: &Args) -> Result<Vec<String>> {
        let given = List::joined(Origin::CommandLine, &args.list);
        let mut words = match self.file.get(&self.keys).and_then(|item| item.as_value()) {
            _ if change == Change::Set => Vec::new(),
            Some(value) => words_in(value),
            None => self.words_to_write(self.inherited.as_ref(), args.pin)?,
        };
        if change == Change::Remove {
            self.remove(&mut words, &given, args.pin)?;
        } else {
            for word in self.words_to_write(Some(&given), args.pin)? {
                if !words.iter().any(|old| self.means_the_same(old, &word)) {
                    words.push(word);
                }
            }
            self.check(&words, args.fallback)?;
        }
        if words.is_empty() {
            self.file
                .remove(self.keys.strip_suffix(&["value"]).unwrap_or(&self.keys))?;
        } else {
            let absent = if args.pin {
                "".into()
            } else {
                new_array(&words)
            };
            set_words(self.file.value_mut(&self.keys, absent)?, &words);
        }
        Ok(words)
    }

    /// Returns the words to write for `list`. For `--pin`, sets are expanded, since dependencies do
    /// not know them.
    fn words_to_write(&self, list: Option<&List>, is_pin: bool) -> Result<Vec<String>> {
        let Some(list) = list else {
            return Ok(Vec::new());
        };
        self.tables.expand(list)?;
        let words_to_write = |word: &str| match self.tables.set(word) {
            Some(_) if is_pin => self.items(word).iter().map(Item::word).collect(),
            None if word.starts_with("gfx") => self.items(word).iter().map(Item::word).collect(),
            _ => vec![word.to_owned()],
        };
        Ok(list.words().flat_map(words_to_write).collect())
    }

    fn remove(&self, words: &mut Vec<String>, given: &List, is_pin: bool) -> Result<()> {
        let before = words.clone();
        let is_written = |word: &str| before.iter().any(|old| old.eq_ignore_ascii_case(word));
        // A word that is in the list can be removed even if it is invalid, so only other words are
        // checked.
        if given.words().next().is_none() {
            self.tables.expand(given)?;
        }
        for word in given.words() {
            if !is_written(word) {
                self.words_to_write(Some(&List::new(Origin::CommandLine, word)), is_pin)?;
            }
            let goes = |old: &String| old.eq_ignore_ascii_case(word) || self.covers(word, old);
            if !before.iter().any(goes) {
                return Err(self.not_there(word, &before));
            }
            words.retain(|old| !goes(old));
        }
        Ok(())
    }

    fn not_there(&self, word: &str, words: &[String]) -> Error {
        let target = self.origin();
        let arch_error = |message| Error::new(ErrorKind::Arch, message);
        if let Some(group) = words.iter().find(|old| self.covers(old, word)) {
            return arch_error(format!("{target} has `{word}` only as part of `{group}`")).help(format!(
                "replace `{group}` by the members that you want: `cargo hip arch --arch {group}` shows them"
            ));
        }
        let error = arch_error(format!("`{word}` is not in {target}"));
        let fallback = self
            .tables
            .fallback_archs()
            .into_iter()
            .flat_map(List::words);
        match words {
            _ if fallback.into_iter().any(|old| self.covers(word, old)) => {
                error.help("`--fallback` removes it from `fallback-archs`")
            }
            [] => error.help("there is no such list: `cargo hip arch` shows which one is in force"),
            _ => error.help(format!("the list is {}", words.join(", "))),
        }
    }

    /// Refuses a list that no machine could build.
    fn check(&self, words: &[String], is_fallback: bool) -> Result<()> {
        if is_fallback
            && words
                .iter()
                .any(|word| self.items(word).contains(&Item::Native))
        {
            return Err(
                Error::new(ErrorKind::Arch, "`native` cannot stand in for itself")
                    .help("name real archs, or leave out `--fallback`"),
            );
        }
        self.resolve(self.origin(), words).map(drop)
    }

    /// Resolves the words other than `native`. Returns `None` if there are none.
    fn resolve(&self, origin: Origin, words: &[String]) -> Result<Option<Request>> {
        let items = self.tables.expand(&List::joined(origin.clone(), words))?;
        let words: Vec<String> = items
            .iter()
            .filter(|item| **item != Item::Native)
            .map(Item::word)
            .collect();
        let (list, no_sets) = (List::joined(origin, &words), Tables::default());
        let resolve =
            || selection::resolve(&Env::default(), &self.reader.dir, &list, &no_sets, None);
        Ok((!words.is_empty()).then(resolve).transpose()?)
    }

    fn warn_if_overridden(&self, selection: &Selection, out: &Output) -> Result<()> {
        let context = BuildContext::load(selection)?;
        let origin = context.origin(&self.reader.dir)?;
        let is_this_list = match &origin {
            Origin::Key { name, file, .. } => {
                *name == self.keys.join(".") && file == self.file.path()
            }
            Origin::Variable(name) => {
                self.keys.starts_with(&["env", name])
                    && context.pin_file(&origin) == Some(self.file.path())
            }
            _ => false,
        };
        if !is_this_list {
            let origin = context.with_pin_file(&origin);
            out.warn(format_args!(
                "builds here take their list from {origin}, which outranks this one"
            ));
        }
        Ok(())
    }

    /// Warns of archs that this toolchain lacks. That is no error, since the list may be meant for
    /// another machine.
    fn warn_of_unsupported(&self, given: &[String], context: &BuildContext, out: &Output) {
        if let Ok(Some(request)) = self.resolve(Origin::CommandLine, given) {
            context.narrow(&request, out);
        }
    }

    fn means_the_same(&self, a: &str, b: &str) -> bool {
        let is_set = |word: &str| self.tables.set(&word.to_ascii_lowercase()).is_some();
        a.eq_ignore_ascii_case(b) || (!is_set(a) && !is_set(b) && self.items(a) == self.items(b))
    }

    /// Returns whether every arch of the word `part` is included in the word `whole`.
    fn covers(&self, whole: &str, part: &str) -> bool {
        let is_among = |arch: &Arch, archs: &[Arch]| {
            let plain = arch
                .as_amd()
                .map(|id| Arch::Amd(arch::TargetId::plain(id.processor())));
            archs.contains(arch) || plain.is_some_and(|plain| archs.contains(&plain))
        };
        let (whole, part) = (self.items(whole), self.items(part));
        let archs: Vec<Arch> = whole.iter().flat_map(Item::archs).cloned().collect();
        let is_covered = |item: &Item| match item.archs() {
            [] => whole.contains(item),
            members => members.iter().all(|member| is_among(member, &archs)),
        };
        !part.is_empty() && part.iter().all(is_covered)
    }

    /// Returns what one word stands for, which for an invalid word is nothing.
    fn items(&self, word: &str) -> Vec<Item> {
        self.tables
            .expand(&List::new(Origin::CommandLine, word))
            .unwrap_or_default()
    }
}
