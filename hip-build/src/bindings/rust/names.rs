//! Rust's names for C++'s.

use std::collections::BTreeMap;

use hip_toolchain::support::{CollectVec, SortedSet};

use crate::bindings::merge::{Merged, Placed, stem};
use crate::bindings::model::{Kind, Name, Type};
use crate::bindings::read::with_plain_vectors;

const KEYWORDS: &str = "abstract as async await become box break const continue do dyn else enum \
    extern false final fn for gen if impl in let loop macro match mod move mut override priv pub ref \
    return static struct trait true try type typeof unsafe unsized use virtual where while yield";
/// These cannot be raw identifiers.
const PATH_KEYWORDS: &str = "_ crate self Self super";
/// A type or module of such a name would hide Rust's own.
const RUSTS_OWN: &str = "core std bool f32 f64 i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize";

/// The identifiers that are taken in a module, a struct or a function.
#[derive(Clone, Default)]
pub struct Scope(SortedSet<String>);

impl Scope {
    /// Returns the identifier for `name`, with as many `_` after it as make it new.
    pub fn claim(&mut self, name: &str) -> String {
        let mut name = identifier(name);
        while is_among(PATH_KEYWORDS, &name) || !self.0.insert(name.clone()) {
            name.push('_');
        }
        match is_among(KEYWORDS, &name) {
            true => format!("r#{name}"),
            false => name,
        }
    }

    /// Takes an identifier that [`claim`](Self::claim) has returned for another scope.
    pub fn reserve(&mut self, identifier: &str) {
        self.0
            .insert(identifier.trim_start_matches("r#").to_owned());
    }

    fn claim_for_type(&mut self, name: &str) -> String {
        match is_among(RUSTS_OWN, name) {
            true => self.claim(&format!("{name}_")),
            false => self.claim(name),
        }
    }
}

/// The names of all that the bindings have.
pub struct Names {
    /// By C++'s namespaces: the module's name, and what is taken in it.
    pub modules: BTreeMap<Vec<String>, (String, Scope)>,
    /// For each entry. One that is left out has none if something else has taken its name.
    pub entries: Vec<Option<String>>,
    /// By key: the namespaces and the name.
    types: BTreeMap<String, (Vec<String>, String)>,
    pub aliases: Vec<Option<String>>,
    /// The private module that describes the device code.
    pub code: String,
}

impl Names {
    pub fn new(merged: &Merged) -> Self {
        let mut names = Self {
            modules: BTreeMap::new(),
            entries: vec![None; merged.entries.len()],
            types: BTreeMap::new(),
            aliases: Vec::new(),
            code: String::new(),
        };
        let has_symbol = |it: &Placed| !it.entry.symbol.is_empty();
        // The script has chosen the names of instances, so they have first pick.
        for is_instance in [true, false] {
            for (index, placed) in merged.entries.iter().enumerate() {
                if has_symbol(placed) && (placed.entry.kind == Kind::Instance) == is_instance {
                    let wanted = entry_name(placed, merged);
                    names.entries[index] =
                        Some(names.scope(&placed.entry.name.namespaces).claim(&wanted));
                }
            }
        }
        for (key, definition) in &merged.types {
            let Name { namespaces, local } = &definition.name;
            let name = names.scope(namespaces).claim_for_type(&type_name(local));
            names.types.insert(key.clone(), (namespaces.clone(), name));
        }
        for (name, _) in &merged.aliases {
            let name = names.claim_if_free(name);
            names.aliases.push(name);
        }
        for (index, placed) in merged.entries.iter().enumerate() {
            if !has_symbol(placed) {
                names.entries[index] = names.claim_if_free(&placed.entry.name);
            }
        }
        names.code = names.scope(&[]).claim("code");
        names
    }

    fn claim_if_free(&mut self, name: &Name) -> Option<String> {
        let scope = self.scope(&name.namespaces);
        let is_free = !scope.0.contains(&identifier(&name.local));
        is_free.then(|| scope.claim_for_type(&name.local))
    }

    fn scope(&mut self, namespaces: &[String]) -> &mut Scope {
        let mut name = String::new();
        if let Some((last, outer)) = namespaces.split_last() {
            if !self.modules.contains_key(namespaces) {
                name = self.scope(outer).claim_for_type(last);
            }
        }
        let module = self.modules.entry(namespaces.to_vec());
        &mut module.or_insert((name, Scope::default())).1
    }

    pub fn of_type(&self, key: &str) -> &str {
        &self.types[key].1
    }

    /// How code in the module of the namespaces `from` writes a type.
    pub fn spell(&self, kind: &Type, from: &[String]) -> String {
        match kind {
            Type::Void => "::core::ffi::c_void".to_owned(),
            Type::Scalar(scalar) => match scalar.name {
                "f16" => "::hip_launch::Half",
                "bf16" => "::hip_launch::BFloat16",
                name => name,
            }
            .to_owned(),
            Type::ConstPointer(target) => format!("*const {}", self.spell(target, from)),
            Type::MutPointer(target) => format!("*mut {}", self.spell(target, from)),
            Type::Array(element, length) => format!("[{}; {length}]", self.spell(element, from)),
            Type::Named(key) => {
                let (to, name) = &self.types[key];
                let common = from.iter().zip(to).take_while(|(a, b)| a == b).count();
                let mut path = "super::".repeat(from.len() - common);
                for depth in common..to.len() {
                    path += &format!("{}::", self.modules[&to[..=depth]].0);
                }
                path + name
            }
        }
    }
}

/// Overloads get their parameters' types as a suffix, and what several modules have its file's name.
fn entry_name(
    Placed {
        entry,
        path,
        is_ambiguous,
    }: &Placed,
    merged: &Merged,
) -> String {
    let mut name = entry.name.local.clone();
    let mut others = merged.entries.iter().map(|it| &it.entry);
    let is_overloaded = entry.kind == Kind::Kernel
        && others.any(|it| {
            it.name == entry.name
                && it.kind == entry.kind
                && it.symbol != entry.symbol
                && !it.symbol.is_empty()
        });
    for (_, kind) in entry.parameters.iter().filter(|_| is_overloaded) {
        name += &format!("_{}", label(kind, merged));
    }
    if *is_ambiguous {
        name += &format!("_{}", stem(path));
    }
    name
}

fn label(kind: &Type, merged: &Merged) -> String {
    match kind {
        Type::Void => "void".to_owned(),
        Type::Scalar(scalar) => scalar.name.to_owned(),
        Type::ConstPointer(target) => format!("const_{}", label(target, merged)),
        Type::MutPointer(target) => format!("mut_{}", label(target, merged)),
        Type::Array(element, length) => format!("{}x{length}", label(element, merged)),
        Type::Named(key) => type_name(&merged.types[key].name.local),
    }
}

/// Joins the words of a name such as `Grid<float, 3>::Cell`. Where GCC and clang spell a template's
/// argument differently, the result is the same.
fn type_name(local: &str) -> String {
    let local = with_plain_vectors(local)
        .replace("(anonymous namespace)", "")
        .replace("{anonymous}", "");
    let mut text = local.replace('*', " ptr ").replace('-', " minus ");
    for size in ["long long", "long", "short"] {
        text = text.replace(&format!("{size} unsigned int"), &format!("unsigned {size}"));
        text = text.replace(&format!("{size} int"), size);
    }
    let words = text.split(|c: char| c.is_ascii() && !c.is_ascii_alphanumeric() && c != '_');
    let words = words
        .filter(|it| !it.is_empty() && !it.starts_with("_GLOBAL__N"))
        .map(
            |word| match word.starts_with(|c: char| c.is_ascii_digit()) {
                true => word.trim_end_matches(['U', 'L', 'u', 'l']),
                false => word,
            },
        );
    words.collect_vec().join("_")
}

/// Replaces what Rust does not allow in a name, such as `$`.
pub fn identifier(name: &str) -> String {
    // Beyond these ranges lie symbols that count as letters, and that no identifier can have.
    let is_letter =
        |c: char| c.is_alphabetic() && matches!(c, ..'\u{2000}' | '\u{3041}'..'\u{d7a4}');
    let spell = |c: char| {
        if is_letter(c) || c.is_ascii_digit() {
            c
        } else {
            '_'
        }
    };
    let name: String = name.chars().map(spell).collect();
    match name.starts_with(|c: char| c.is_ascii_digit()) || name.is_empty() {
        true => format!("_{name}"),
        false => name,
    }
}

/// A name or a path as code in a doc comment, which nothing in it can end.
pub fn quoted(text: &str) -> String {
    let plain = text.replace(['`', '\'', '"'], "");
    format!("`{}`", plain.escape_debug())
}

fn is_among(list: &str, name: &str) -> bool {
    list.split_whitespace().any(|it| it == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_becomes_a_new_identifier() {
        let mut scope = Scope::default();
        let given = "type type self a$b a_b größe 2d _".split(' ');
        let claimed = Vec::from_iter(given.map(|it| scope.claim(it)));
        assert_eq!(
            claimed.join(" "),
            "r#type type_ self_ a_b a_b_ größe _2d __"
        );
    }

    #[test]
    fn both_compilers_spellings_of_a_template_give_one_name() {
        for spelling in [
            "S<HIP_vector_type<float, 4U>, (anonymous namespace)::X>",
            "S<float4, _GLOBAL__N__c7_a_cu::X>",
        ] {
            assert_eq!(type_name(spelling), "S_float4_X");
        }
        for spelling in ["V<unsigned long, 3U>::In", "V<long unsigned int, 3>::In"] {
            assert_eq!(type_name(spelling), "V_unsigned_long_3_In");
        }
        assert_eq!(
            type_name("P<const short int*, -1>"),
            "P_const_short_ptr_minus_1"
        );
    }
}
