//! Which modules of a crate name which others.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// A module's path from the crate's root, which is empty for the root itself.
pub type Module = Vec<String>;

/// For each module that has a file, the others that its code names, in a `use` or in place.
///
/// `read` returns a module's source. Code under `#[cfg(test)]` does not count.
pub fn graph(read: &dyn Fn(&Module) -> String) -> BTreeMap<Module, BTreeSet<Module>> {
    let mut files = BTreeMap::new();
    let mut to_read = vec![Module::new()];
    while let Some(module) = to_read.pop() {
        let mut file = File::default();
        file.scan(read(&module).parse().expect("valid Rust"), &module);
        to_read.extend(file.submodules);
        files.insert(module, file.paths);
    }
    let deepest_module = |path: &Module| {
        let mut prefixes = (0..=path.len()).rev().map(|length| path[..length].to_vec());
        prefixes.find(|prefix| files.contains_key(prefix))
    };
    let named_by = |(module, paths): (&Module, &Vec<Module>)| {
        let named = paths.iter().filter_map(deepest_module);
        (
            module.clone(),
            named.filter(|other| other != module).collect(),
        )
    };
    files.iter().map(named_by).collect()
}

#[derive(Default)]
struct File {
    /// Those that have files of their own.
    submodules: Vec<Module>,
    /// From the crate's root. A path into another crate reads as an item of the module that has it.
    paths: Vec<Module>,
}

impl File {
    fn scan(&mut self, code: TokenStream, module: &Module) {
        let tokens: Vec<TokenTree> = code.into_iter().collect();
        let mut rest = &tokens[..];
        loop {
            rest = match rest {
                [] => return,
                [hash, attribute, item @ ..] if is(hash, "#") && is(attribute, "[cfg(test)]") => {
                    let end = item
                        .iter()
                        .position(|token| is(token, ";") || is_block(token));
                    &item[end.map_or(item.len(), |end| end + 1)..]
                }
                // Such as `pub(super)` or `pub(in crate::a)`.
                [word, TokenTree::Group(_), rest @ ..] if is(word, "pub") => rest,
                [word, name, body, rest @ ..] if is(word, "mod") => {
                    let submodule = [&module[..], &[name.to_string()]].concat();
                    match body {
                        TokenTree::Group(body) => self.scan(body.stream(), &submodule),
                        _ => self.submodules.push(submodule),
                    }
                    rest
                }
                [TokenTree::Ident(_), a, b, ..] if is(a, ":") && is(b, ":") => {
                    self.add_path(rest, module.clone())
                }
                [TokenTree::Group(group), rest @ ..] => {
                    self.scan(group.stream(), module);
                    rest
                }
                [_, rest @ ..] => rest,
            };
        }
    }

    /// Adds the path at the start of `tokens`, or each path of a `use` tree. Returns what follows.
    fn add_path<'a>(&mut self, tokens: &'a [TokenTree], mut path: Module) -> &'a [TokenTree] {
        let rest = match tokens {
            [TokenTree::Group(list), rest @ ..] => {
                let list: Vec<TokenTree> = list.stream().into_iter().collect();
                for tree in list
                    .split(|token| is(token, ","))
                    .filter(|tree| !tree.is_empty())
                {
                    self.add_path(tree, path.clone());
                }
                return rest;
            }
            [TokenTree::Ident(name), rest @ ..] => {
                match name.to_string().as_str() {
                    "crate" => path.clear(),
                    "super" => drop(path.pop()),
                    "self" => {}
                    name => path.push(name.to_owned()),
                }
                rest
            }
            rest => rest,
        };
        match rest {
            [a, b, rest @ ..] if is(a, ":") && is(b, ":") => self.add_path(rest, path),
            _ => {
                self.paths.push(path);
                rest
            }
        }
    }
}

fn is(token: &TokenTree, text: &str) -> bool {
    !is_block(token) && token.to_string().replace(' ', "") == text
}

fn is_block(token: &TokenTree) -> bool {
    matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace)
}
