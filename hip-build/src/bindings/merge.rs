//! From the signatures of each file to one set, in which no two things have the same name.

use std::collections::BTreeMap;

use hip_toolchain::support::{CollectVec, SortedSet, sort_by};

use super::model::{Definition, Entry, File, Name, Types};

/// All that a library's bindings have.
#[derive(Default)]
pub struct Merged {
    pub entries: Vec<Placed>,
    pub types: Types,
    pub aliases: Vec<(Name, String)>,
}

pub struct Placed {
    pub entry: Entry,
    /// The path of the file that defines it, or of the first.
    pub path: String,
    /// Whether its Rust name needs the file's, since other modules have one like it.
    pub is_ambiguous: bool,
}

/// With `are_apart`, each file has a module of its own, and so its own kernels and variables.
pub fn merge(mut files: Vec<File>, are_apart: bool) -> Merged {
    separate_types(&mut files);
    let mut merged = Merged::default();
    for file in files {
        for definition in file.types {
            let known = merged.types.get(&definition.key);
            if known.is_none_or(Definition::is_declaration) {
                merged.types.insert(definition.key.clone(), definition);
            }
        }
        merged.aliases.extend(file.aliases);
        let placed = file.entries.into_iter().map(|entry| Placed {
            entry,
            path: file.path.clone(),
            is_ambiguous: false,
        });
        merged.entries.extend(placed);
    }
    sort_by(
        &mut merged.entries,
        &|Placed { entry: a, .. }, Placed { entry: b, .. }| {
            (&a.name, &a.symbol).cmp(&(&b.name, &b.symbol))
        },
    );
    merged.entries.dedup_by(|later, first| {
        let (a, b) = (&mut first.entry, &mut later.entry);
        if (&a.name, &a.symbol) != (&b.name, &b.symbol) {
            return false;
        }
        if are_apart && !a.symbol.is_empty() {
            (first.is_ambiguous, later.is_ambiguous) = (true, true);
            return false;
        }
        let types = |it: &Entry| it.parameters.iter().map(|it| it.1.clone()).collect_vec();
        if types(a) != types(b) {
            let paths = format!("`{}` and `{}`", first.path, later.path);
            a.obstacle = Some(format!("{paths} define it with different types"));
        }
        a.archs = SortedSet::from_iter(a.archs.drain(..).chain(b.archs.drain(..))).into_vec();
        true
    });
    // An alias that files disagree on names no one type.
    let aliases = SortedSet::from_iter(merged.aliases.drain(..));
    let is_alone = |name: &Name| aliases.iter().filter(|it| it.0 == *name).count() == 1;
    merged.aliases = aliases
        .iter()
        .filter(|it| is_alone(&it.0))
        .cloned()
        .collect_vec();
    merged
}

/// A source's name without its folder and extension.
pub fn stem(path: &str) -> &str {
    camino::Utf8Path::new(path).file_stem().unwrap_or(path)
}

/// Files that were written to be compiled alone often each have their own `struct Params`. Such types
/// get the name of the first file that defines them so.
fn separate_types(files: &mut [File]) {
    let ambiguous = ambiguous_keys(files);
    let mut variants: Vec<(Vec<Definition>, String)> = Vec::new();
    for file in files {
        let mut suffixes = BTreeMap::new();
        for key in ambiguous.iter().filter(|it| file.definition(it).is_some()) {
            let reached = reachable(file, key, &ambiguous);
            if !variants.iter().any(|it| it.0 == reached) {
                variants.push((reached.clone(), file.path.clone()));
            }
            let first = variants.iter().find(|it| it.0 == reached);
            suffixes.extend(first.map(|it| (key.clone(), it.1.clone())));
        }
        let rename = |key: &mut String| {
            if let Some(path) = suffixes.get(key) {
                *key += &format!(" of {path}");
            }
        };
        for definition in &mut file.types {
            if let Some(path) = suffixes.get(&definition.key) {
                definition.name.local += &format!(" {}", stem(path));
            }
            rename(&mut definition.key);
            let fields = definition.fields.iter_mut();
            fields.filter_map(|it| it.kind.key_mut()).for_each(rename);
        }
        let parameters = file.entries.iter_mut().flat_map(|it| &mut it.parameters);
        parameters.filter_map(|it| it.1.key_mut()).for_each(rename);
        file.aliases.iter_mut().for_each(|it| rename(&mut it.1));
    }
}

/// The keys that files define differently, or whose definitions in several files lead to such a key.
fn ambiguous_keys(files: &[File]) -> SortedSet<String> {
    let mut by_key: BTreeMap<&str, Vec<&Definition>> = BTreeMap::new();
    for definition in files.iter().flat_map(|it| &it.types) {
        if !definition.is_declaration() {
            by_key.entry(&definition.key).or_default().push(definition);
        }
    }
    by_key.retain(|_, all| all.len() > 1);
    let mut found = SortedSet::<String>::new();
    loop {
        let count = found.len();
        for (key, all) in &by_key {
            let mut used = all[0].fields.iter().filter_map(|it| it.kind.key());
            if all.iter().any(|it| *it != all[0]) || used.any(|it| found.contains(it)) {
                found.insert((*key).to_owned());
            }
        }
        if found.len() == count {
            return found;
        }
    }
}

/// A definition, and then those among `keys` that it leads to.
fn reachable(file: &File, key: &str, keys: &SortedSet<String>) -> Vec<Definition> {
    let mut found = Vec::from_iter(file.definition(key));
    let mut next = 0;
    while let Some(&definition) = found.get(next) {
        for key in definition.fields.iter().filter_map(|it| it.kind.key()) {
            if keys.contains(key) && found.iter().all(|it| it.key != key) {
                found.extend(file.definition(key));
            }
        }
        next += 1;
    }
    found.into_iter().cloned().collect_vec()
}
