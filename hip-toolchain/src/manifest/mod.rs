//! The `[package.metadata.hip]` and `[workspace.metadata.hip]` tables.

use std::collections::BTreeMap;
use std::ops::Range;

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::arch::{self, Item, List, Origin, Word};
use crate::error::{Error, ErrorKind, IoContext, Result};
use crate::spelling;
use crate::support::CollectVec;
use crate::support::env::Env;

/// The key of the arch list.
pub const ARCHS: &str = "archs";
/// The key of the list that replaces `native` on a machine without a GPU.
pub const FALLBACK_ARCHS: &str = "fallback-archs";
/// The key of the table of named lists.
const ARCH_SETS: &str = "arch-sets";

/// The key of the files and folders that `cargo hip package` adds to its archives.
pub const PACKAGE_FILES: &str = "package-files";
const KEYS: [&str; 4] = [ARCHS, FALLBACK_ARCHS, ARCH_SETS, PACKAGE_FILES];

/// The HIP settings of a package and of its workspace. The package's take precedence.
#[derive(Clone, Debug, Default)]
pub struct Tables {
    /// `[package.metadata.hip]`.
    pub package: Table,
    /// `[workspace.metadata.hip]`.
    pub workspace: Table,
}

/// One `metadata.hip` table.
#[derive(Clone, Debug, Default)]
pub struct Table {
    /// [`ARCHS`].
    pub archs: Option<List>,
    /// [`FALLBACK_ARCHS`].
    pub fallback_archs: Option<List>,
    /// The `arch-sets` table, by lower-case name.
    pub sets: BTreeMap<String, List>,
    /// [`PACKAGE_FILES`], relative to the manifest's folder.
    pub package_files: Option<Vec<String>>,
}

impl Tables {
    /// Reads and watches the manifest in `package_dir`, if there is one, and that of its workspace.
    pub fn read(env: &Env, package_dir: &Utf8Path) -> Result<Self> {
        let Some(file) = File::read(env, package_dir)? else {
            return Ok(Self::default());
        };
        let root = file.parse()?;
        let workspace = if root.get("workspace").is_some() {
            file.table(&root, "workspace")?
        } else {
            let named = lookup(&root, &["package", "workspace"]);
            match named.and_then(|value| value.get_ref().as_str()) {
                Some(folder) => Self::read_workspace_in(env, &package_dir.join(folder))?,
                None => Self::read_workspace_above(env, package_dir)?,
            }
        };
        let package = file.table(&root, "package")?;
        Ok(Self { package, workspace })
    }

    /// Returns the arch list, if either table has one.
    pub fn archs(&self) -> Option<&List> {
        self.both().find_map(|table| table.archs.as_ref())
    }

    /// Returns the list that replaces `native` on a machine without a GPU.
    pub fn fallback_archs(&self) -> Option<&List> {
        self.both().find_map(|table| table.fallback_archs.as_ref())
    }

    /// Returns the arch set with this lower-case name.
    pub fn set(&self, name: &str) -> Option<&List> {
        self.both().find_map(|table| table.sets.get(name))
    }

    /// Returns the names of all arch sets.
    pub fn set_names(&self) -> impl Iterator<Item = &str> {
        self.both()
            .flat_map(|table| table.sets.keys().map(String::as_str))
    }

    /// Returns what the words of `list` stand for, with sets replaced by their contents.
    /// An empty list is an error.
    pub fn expand(&self, list: &List) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        self.expand_into(list, &mut Vec::new(), &mut items)?;
        Ok(items)
    }

    /// `open_sets` are the sets being expanded, outermost first, which reveal a cycle.
    fn expand_into<'a>(
        &'a self,
        list: &'a List,
        open_sets: &mut Vec<&'a str>,
        items: &mut Vec<Item>,
    ) -> Result<()> {
        if list.located_words().is_empty() {
            return Err(Error::arch(format!("{} names no arch", list.origin()))
                .help("name one, such as `gfx90a` or `native`, or remove the list"));
        }
        let set_names = self.set_names().collect_vec();
        for Word { text, location } in list.located_words() {
            let Some(set) = self.set(text) else {
                items.push(Item::parse(text, &set_names).map_err(|error| error.within(location))?);
                continue;
            };
            if open_sets.contains(&text.as_str()) {
                let chain = open_sets.join(" -> ");
                let message = format!("the set `{text}` contains itself: {chain} -> {text}");
                return Err(Error::arch(message)
                    .within(location)
                    .help("remove one of these"));
            }
            open_sets.push(text);
            self.expand_into(set, open_sets, items)?;
            open_sets.pop();
        }
        Ok(())
    }

    fn both(&self) -> impl Iterator<Item = &Table> {
        [&self.package, &self.workspace].into_iter()
    }

    fn read_workspace_in(env: &Env, folder: &Utf8Path) -> Result<Table> {
        match File::read(env, folder)? {
            Some(file) => file.table(&file.parse()?, "workspace"),
            None => Ok(Table::default()),
        }
    }

    /// Searches parent folders for the workspace. Like Cargo, it stops at `CARGO_HOME` and at
    /// `target/package`.
    fn read_workspace_above(env: &Env, package_dir: &Utf8Path) -> Result<Table> {
        let cargo_home = env.peek("CARGO_HOME").map(Utf8Path::new);
        let folders = package_dir.ancestors().skip(1).take_while(|folder| {
            Some(*folder) != cargo_home && !folder.ends_with("target/package")
        });
        for folder in folders {
            let Some(file) = File::read(env, folder)? else {
                continue;
            };
            let root = file.parse()?;
            let lists = |key| lists_folder(&root, key, folder, package_dir);
            if root.get("workspace").is_some() && (!lists("exclude") || lists("members")) {
                return file.table(&root, "workspace");
            }
        }
        Ok(Table::default())
    }
}

/// Returns whether the workspace's `members` or `exclude` array, named by `key`, lists
/// `package_dir` or a parent of it.
fn lists_folder(root: &DeTable, key: &str, workspace: &Utf8Path, package_dir: &Utf8Path) -> bool {
    let array = lookup(root, &["workspace", key]).and_then(|value| value.get_ref().as_array());
    array.is_some_and(|array| {
        array
            .iter()
            .filter_map(|entry| entry.get_ref().as_str())
            .any(|entry| {
                let parts = Utf8Path::new(entry).components();
                let path: Utf8PathBuf = parts.filter(|p| *p != Utf8Component::CurDir).collect();
                package_dir.starts_with(workspace.join(path))
            })
    })
}

fn lookup<'a, 'i>(root: &'a DeTable<'i>, keys: &[&str]) -> Option<&'a Spanned<DeValue<'i>>> {
    let (first, rest) = keys.split_first()?;
    rest.iter()
        .try_fold(root.get(*first)?, |value, key| value.get_ref().get(*key))
}

struct File {
    path: Utf8PathBuf,
    text: String,
}

impl File {
    fn read(env: &Env, folder: &Utf8Path) -> Result<Option<Self>> {
        let path = folder.join("Cargo.toml");
        if !path.is_file() {
            return Ok(None);
        }
        // Cargo does not rerun a build script when only a `metadata` table has changed.
        env.watch(&path);
        let text = std::fs::read_to_string(&path).cannot("read", &path)?;
        let text = text.trim_start_matches('\u{feff}').to_owned();
        Ok(Some(Self { path, text }))
    }

    fn parse(&self) -> Result<DeTable<'_>> {
        DeTable::parse(&self.text)
            .map(Spanned::into_inner)
            .map_err(|error| self.error(error.span().unwrap_or_default(), error.message()))
    }

    /// Reads `[section.metadata.hip]`.
    fn table(&self, root: &DeTable, section: &str) -> Result<Table> {
        let mut table = Table::default();
        let Some(value) = lookup(root, &[section, "metadata", "hip"]) else {
            return Ok(table);
        };
        let name = format!("{section}.metadata.hip");
        for (key, value) in self.expect_table(value, &name)? {
            let list = || self.list(value, &format!("{name}.{}", key.get_ref()));
            match key.get_ref().as_ref() {
                ARCHS => table.archs = Some(list()?),
                FALLBACK_ARCHS => table.fallback_archs = Some(list()?),
                ARCH_SETS => table.sets = self.sets(value, &format!("{name}.{ARCH_SETS}"))?,
                PACKAGE_FILES => table.package_files = Some(self.paths(value)?),
                unknown => return Err(self.unknown_key(key.span(), unknown, &name)),
            }
        }
        Ok(table)
    }

    fn sets(&self, value: &Spanned<DeValue>, name: &str) -> Result<BTreeMap<String, List>> {
        let mut sets = BTreeMap::new();
        for (key, value) in self.expect_table(value, name)? {
            let set = key.get_ref().to_ascii_lowercase();
            if !arch::can_name_a_set(&set) {
                return Err(self
                    .error(key.span(), format!("a set cannot be called `{set}`"))
                    .help("choose one word that is not an arch, `all` or `native`"));
            }
            let list = self.list(value, &format!("{name}.{set}"))?;
            if sets.insert(set.clone(), list).is_some() {
                return Err(self
                    .error(key.span(), format!("the set `{set}` is defined twice"))
                    .help("letter case does not tell sets apart: rename one"));
            }
        }
        Ok(sets)
    }

    fn list(&self, value: &Spanned<DeValue>, name: &str) -> Result<List> {
        let mut list = List::empty(Origin::Key {
            name: name.to_owned(),
            file: self.path.clone(),
            position: Some(self.position(value.span())),
        });
        let entries = match value.get_ref().as_array() {
            Some(array) => array.iter().collect_vec(),
            None => vec![value],
        };
        for entry in entries {
            let Some(text) = entry.get_ref().as_str() else {
                let found = entry.get_ref().type_str();
                let message = format!("`{name}` takes strings, not this {found}");
                return Err(self
                    .error(entry.span(), message)
                    .help(r#"write ["gfx90a", "gfx1100"] or "gfx90a, gfx1100""#));
            };
            list.push(text, &self.location(entry.span()));
        }
        Ok(list)
    }

    fn paths(&self, value: &Spanned<DeValue>) -> Result<Vec<String>> {
        let not_paths = || {
            let message = format!("`{PACKAGE_FILES}` has to be an array of paths");
            self.error(value.span(), message)
                .help(r#"write ["NOTICE", "models"]"#)
        };
        let mut paths = Vec::new();
        for entry in value.get_ref().as_array().ok_or_else(not_paths)?.iter() {
            paths.push(entry.get_ref().as_str().ok_or_else(not_paths)?.to_owned());
        }
        Ok(paths)
    }

    fn expect_table<'a, 'i>(
        &self,
        value: &'a Spanned<DeValue<'i>>,
        name: &str,
    ) -> Result<&'a DeTable<'i>> {
        value.get_ref().as_table().ok_or_else(|| {
            let found = value.get_ref().type_str();
            let message = format!("`{name}` has to be a table, not this {found}");
            self.error(value.span(), message)
                .help(format!("put its keys under a line `[{name}]`"))
        })
    }

    fn unknown_key(&self, span: Range<usize>, key: &str, table: &str) -> Error {
        let error = self.error(span, format!("unknown key `{key}` in `[{table}]`"));
        let begun = || KEYS.into_iter().find(|known| known.starts_with(key));
        match spelling::closest(key, KEYS).or_else(begun) {
            Some(known) => error.help(format!("did you mean `{known}`?")),
            None => error.help(format!("the keys are `{}`", KEYS.join("`, `"))),
        }
    }

    fn error(&self, span: Range<usize>, message: impl Into<String>) -> Error {
        Error::new(ErrorKind::Config, message).within(self.location(span))
    }

    fn location(&self, span: Range<usize>) -> String {
        let (line, column) = self.position(span);
        format!("{}:{line}:{column}", self.path)
    }

    fn position(&self, span: Range<usize>) -> (usize, usize) {
        let before = self.text.get(..span.start).unwrap_or_default();
        let line = before.split('\n').count();
        let column = before.rsplit('\n').next().map_or(0, |l| l.chars().count()) + 1;
        (line, column)
    }
}

#[cfg(test)]
mod tests;
