//! Edits a TOML file that a person wrote, and changes nothing in it but what was asked for.

mod words;

use std::fs;
use std::io::ErrorKind::{NotFound, PermissionDenied};

use camino::{Utf8Path, Utf8PathBuf};
use hip_toolchain::support::files;
use hip_toolchain::{Error, ErrorKind, IoContext, Result};
use toml_edit::{Document, DocumentMut, InlineTable, Item, Table, Value};
pub use words::{new_array, set_words, words_in};

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// A file's content, with edits that have yet to be saved.
#[derive(Debug)]
pub struct TomlFile {
    path: Utf8PathBuf,
    original: String,
    /// The content with LF line ends and no byte-order mark. `toml_edit` would lose both, so
    /// [`Self::text`] restores them from `original`.
    document: DocumentMut,
}

impl TomlFile {
    /// Reads a file. One that does not exist counts as empty.
    pub fn open(path: &Utf8Path) -> Result<Self> {
        match fs::read_to_string(path) {
            Err(error) if error.kind() == NotFound => Self::parse(path, String::new()),
            text => Self::parse(path, text.cannot("read", path)?),
        }
    }

    pub fn parse(path: &Utf8Path, original: String) -> Result<Self> {
        let plain = original
            .trim_start_matches(BYTE_ORDER_MARK)
            .replace("\r\n", "\n");
        let document = plain.parse().map_err(|error| invalid(path, error))?;
        let path = path.to_owned();
        Ok(Self {
            path,
            original,
            document,
        })
    }

    pub fn path(&self) -> &Utf8Path {
        &self.path
    }

    pub fn get(&self, keys: &[&str]) -> Option<&Item> {
        keys.iter()
            .try_fold(self.document.as_item(), |item, key| item.get(key))
    }

    /// Returns the value at `keys`. If there is none, inserts `absent` and any missing tables.
    pub fn value_mut(&mut self, keys: &[&str], absent: Value) -> Result<&mut Value> {
        let path = &self.path;
        let misshapen = |depth: usize, shape: &str| {
            invalid(
                path,
                format!("`{}` has to be {shape}", keys[..depth].join(".")),
            )
        };
        let mut item = self.document.as_item_mut();
        for (depth, key) in keys.iter().enumerate() {
            let fresh = match &*item {
                _ if depth + 1 == keys.len() => Item::Value(absent.clone()),
                Item::Table(parent) => {
                    let mut table = Table::new();
                    table.set_implicit(true);
                    table.set_dotted(parent.is_dotted());
                    Item::Table(table)
                }
                _ => Item::Value(InlineTable::new().into()),
            };
            if let Some(table) = item.as_inline_table_mut().filter(|t| !t.contains_key(key)) {
                // The space before the closing brace belongs to the value that was last.
                if let Some((_, last)) = table.iter_mut().last() {
                    last.decor_mut().set_suffix("");
                }
            }
            let table = item
                .as_table_like_mut()
                .ok_or_else(|| misshapen(depth, "a table"))?;
            item = table.entry(key).or_insert(fresh);
        }
        item.as_value_mut()
            .ok_or_else(|| misshapen(keys.len(), "a value, not a table"))
    }

    /// Removes a key. Comments on the lines around it stay.
    pub fn remove(&mut self, keys: &[&str]) -> Result<()> {
        let Some((key, parents)) = keys.split_last() else {
            return Ok(());
        };
        let text = self.document.to_string();
        let spanned = Document::parse(text.as_str()).map_err(|error| invalid(&self.path, error))?;
        let parent = parents
            .iter()
            .try_fold(spanned.as_item(), |item, key| item.get(key));
        let value = parent.and_then(|parent| parent.as_table()?.get(key)?.as_value()?.span());
        if let Some(span) = value {
            let start = text[..span.start].rfind('\n').map_or(0, |at| at + 1);
            let end = text[span.end..]
                .find('\n')
                .map_or(text.len(), |at| span.end + at + 1);
            let rest = [&text[..start], &text[end..]].concat();
            self.document = rest.parse().map_err(|error| invalid(&self.path, error))?;
        } else if parent.is_some() {
            let root = self.document.as_item_mut();
            let parent = parents.iter().try_fold(root, |item, key| item.get_mut(key));
            parent.and_then(|parent| parent.as_table_like_mut()?.remove(key));
        }
        Ok(())
    }

    /// Returns the edited text. Lines before and after the edits are the original's, byte for byte.
    pub fn text(&self) -> String {
        let body = self.original.trim_start_matches(BYTE_ORDER_MARK);
        let old: Vec<&str> = body.split_inclusive('\n').collect();
        let edited = self.document.to_string();
        let new: Vec<&str> = edited.lines().collect();
        let is_same = |(old, new): &(&&str, &&str)| old.trim_end_matches(['\r', '\n']) == **new;
        let tail = old
            .iter()
            .rev()
            .zip(new.iter().rev())
            .take_while(is_same)
            .count();
        let (old_rest, new_rest) = (&old[..old.len() - tail], &new[..new.len() - tail]);
        let ended = old_rest.iter().take_while(|line| line.ends_with('\n'));
        let head = ended.zip(new_rest).take_while(is_same).count();
        // New lines get the line ending of the first line that they replace, or else of the line
        // before.
        let model = old.iter().take(head + 1).rfind(|line| line.ends_with('\n'));
        let line_end = if model.is_some_and(|line| line.ends_with("\r\n")) {
            "\r\n"
        } else {
            "\n"
        };

        let mut text = self.original[..self.original.len() - body.len()].to_owned();
        text.extend(old[..head].iter().copied());
        text.extend(new_rest[head..].iter().flat_map(|line| [line, line_end]));
        text.extend(old[old.len() - tail..].iter().copied());
        text
    }

    /// Replaces the file atomically, and returns whether anything changed.
    pub fn save(&self) -> Result<bool> {
        let text = self.text();
        if text == self.original {
            return Ok(false);
        }
        // If the file is a symbolic link, write to its target and keep the link.
        let path = self
            .path
            .canonicalize_utf8()
            .unwrap_or_else(|_| self.path.clone());
        let permissions = path.metadata().ok().map(|metadata| metadata.permissions());
        if permissions.as_ref().is_some_and(fs::Permissions::readonly) {
            return Err(PermissionDenied.into()).cannot("write", &path);
        }
        files::write_with(&path, |out| {
            let kept = permissions.map_or(Ok(()), |old| out.get_ref().set_permissions(old));
            kept.and_then(|()| std::io::Write::write_all(out, text.as_bytes()))
                .cannot("write", &path)
        })?;
        Ok(true)
    }
}

fn invalid(path: &Utf8Path, problem: impl ToString) -> Error {
    Error::new(ErrorKind::Config, problem.to_string()).within(path)
}

#[cfg(test)]
mod tests;
