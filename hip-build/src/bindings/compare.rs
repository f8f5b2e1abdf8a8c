//! Checks that the passes of a file agree on its types, and unites what they have found.

use hip_toolchain::format::json;
use hip_toolchain::support::{CollectVec, SortedSet, sort_by};
use hip_toolchain::{Error, ErrorKind, Result};

use super::model::{Definition, Entry, File, Kind, Shape, Type};

/// Compares types as one pass sees them with the same as another does.
pub struct Comparison<'a> {
    files: [&'a File; 2],
    /// Such as "the host" and "gfx90a".
    passes: [&'a str; 2],
    seen: SortedSet<(&'a str, &'a str)>,
}

impl<'a> Comparison<'a> {
    pub fn new(files: [&'a File; 2], passes: [&'a str; 2]) -> Self {
        let seen = SortedSet::new();
        Self {
            files,
            passes,
            seen,
        }
    }

    pub fn entries(&mut self, a: &'a Entry, b: &'a Entry) -> Result<()> {
        let name = a.name.qualified();
        if a.obstacle.is_some() || b.obstacle.is_some() {
            return Ok(());
        }
        let counts = [a, b].map(|it| it.parameters.len());
        self.same(
            counts.map(|it| format!("has {it} parameters")),
            &format!("`{name}`"),
        )?;
        for (position, (first, second)) in a.parameters.iter().zip(&b.parameters).enumerate() {
            let subject = match second.0.as_str() {
                _ if a.is_variable() => format!("the variable `{name}`"),
                "" => format!("parameter {} of `{name}`", position + 1),
                parameter => format!("the parameter `{parameter}` of `{name}`"),
            };
            self.types(&first.1, &second.1, &subject)?;
        }
        match a.kind {
            Kind::Instance => self.instance(&name, [&a.symbol, &b.symbol]),
            _ => Ok(()),
        }
    }

    /// An instance is launched through one symbol on every arch.
    pub fn instance(&self, name: &str, symbols: [&str; 2]) -> Result<()> {
        let subject = format!("the instance `{name}`");
        let help = "give `instantiate` arguments that are the same in every pass; a kernel can still \
                    choose by its arch inside its body";
        self.same_with_help(symbols.map(|it| format!("is `{it}`")), &subject, help)
    }

    /// Takes a definition's key in each file.
    pub fn definitions(&mut self, keys: (&'a str, &'a str)) -> Result<()> {
        let found = self.files[0]
            .definition(keys.0)
            .zip(self.files[1].definition(keys.1));
        let is_known =
            |(a, b): &(&Definition, &Definition)| ![a.shape, b.shape].contains(&Shape::Opaque);
        let Some((a, b)) = found.filter(is_known).filter(|_| self.seen.insert(keys)) else {
            return Ok(());
        };
        let name = a.name.qualified();
        match [a.shape, b.shape].contains(&Shape::Enum) {
            true => self.values(a, b, &name)?,
            false => self.fields(a, b, &name)?,
        }
        self.same(
            [a, b].map(|it| format!("has {} bytes", it.size)),
            &format!("`{name}`"),
        )
    }

    /// A cubin has the names mangled, and does not say whether the values are signed.
    fn values(&self, a: &Definition, b: &Definition, name: &str) -> Result<()> {
        let spare_bits = 128 - 8 * a.size.min(b.size).clamp(1, 16);
        let bits = |text: &str| text.parse::<i128>().map(|it| it << spare_bits).ok();
        for (constant, first) in &a.values {
            let mangled = format!("{}{constant}E", constant.len());
            let other = b
                .values
                .iter()
                .find(|it| it.0 == *constant || it.0.ends_with(&mangled));
            if let Some((_, second)) = other.filter(|it| bits(&it.1) != bits(first)) {
                let values = [first, second].map(|it| format!("is {it}"));
                self.same(values, &format!("the enumerator `{constant}` of `{name}`"))?;
            }
        }
        Ok(())
    }

    fn fields(&mut self, a: &'a Definition, b: &'a Definition, name: &str) -> Result<()> {
        // Base classes can give a type several fields of one name.
        let named = |it: &'a Definition, name: &str| {
            it.fields
                .iter()
                .filter(|field| field.name == name)
                .collect_vec()
        };
        // A field that one side lacks is the cause of any that have moved.
        for checks_offsets in [false, true] {
            for field in a.fields.iter().chain(&b.fields) {
                let subject = format!("the field `{}` of `{name}`", field.name);
                let found = [a, b].map(|it| named(it, &field.name));
                let exists = |index: usize| match found[index].len() < found[1 - index].len() {
                    true => "does not exist".to_owned(),
                    false => "exists".to_owned(),
                };
                self.same([exists(0), exists(1)], &subject)?;
                for (a, b) in found[0].iter().zip(&found[1]).filter(|_| checks_offsets) {
                    self.types(&a.kind, &b.kind, &subject)?;
                    self.same(
                        [a, b].map(|it| format!("is at byte {}", it.offset)),
                        &subject,
                    )?;
                }
            }
        }
        Ok(())
    }

    fn types(&mut self, a: &'a Type, b: &'a Type, subject: &str) -> Result<()> {
        match (a, b) {
            (Type::Void, _) | (_, Type::Void) => Ok(()),
            (Type::Named(a), Type::Named(b)) => self.definitions((a, b)),
            (
                Type::ConstPointer(a) | Type::MutPointer(a),
                Type::ConstPointer(b) | Type::MutPointer(b),
            ) => self.types(a, b, subject),
            (Type::Array(a, first), Type::Array(b, second)) if first == second => {
                self.types(a, b, subject)
            }
            // A cubin makes a struct of a `_Complex` number.
            (Type::Array(..), Type::Named(key)) if key.starts_with("_Complex") => Ok(()),
            _ => self.same([a, b].map(describe), subject),
        }
    }

    fn same(&self, descriptions: [String; 2], subject: &str) -> Result<()> {
        let help = "Rust has one layout for all: keep `#if`s on the pass or the arch, and the wave size, \
                    out of the types that kernels take";
        self.same_with_help(descriptions, subject, help)
    }

    fn same_with_help(&self, [a, b]: [String; 2], subject: &str, help: &str) -> Result<()> {
        if a == b {
            return Ok(());
        }
        let ([first, second], path) = (self.passes, &self.files[0].path);
        let message = format!("in `{path}`, {subject} {a} on {first}, but {b} on {second}");
        Err(Error::new(ErrorKind::Compile, message).help(help))
    }
}

/// Whether an integer is signed is left out: the bytes are the same, and for `char` passes differ.
fn describe(kind: &Type) -> String {
    match kind {
        Type::Scalar(it) if it.is_float() => format!("has the type `{}`", it.name),
        Type::Scalar(it) => format!("is an integer of {} bits", it.size * 8),
        Type::Array(_, length) => format!("has {length} elements"),
        Type::Named(key) => format!("has the type `{key}`"),
        _ => "is a pointer".to_owned(),
    }
}

/// Parses what signature jobs have returned or a pack has stored, and unites the parts of each file.
pub fn unite_all(parts: &[String]) -> Result<Vec<File>> {
    let mut files: Vec<File> = Vec::new();
    for part in parts {
        add_part(&mut files, parse(part)?)?;
    }
    Ok(files)
}

pub fn parse(part: &str) -> Result<File> {
    (json::from_slice(part.as_bytes()).filter(File::is_well_formed))
        .ok_or_else(|| Error::new(ErrorKind::Format, "the kernels' signatures are damaged"))
}

/// Unites `part` with the file of its source, if there is one already.
pub fn add_part(files: &mut Vec<File>, part: File) -> Result<()> {
    match files.iter_mut().find(|it| it.path == part.path) {
        Some(file) => unite(file, part)?,
        None => files.push(part),
    }
    Ok(())
}

/// Adds what the same source has for other archs.
pub fn unite(file: &mut File, other: File) -> Result<()> {
    let arch_of = |file: &File| {
        let mut archs = file.entries.iter().flat_map(|it| &it.archs);
        archs
            .next()
            .map_or("another arch", String::as_str)
            .to_owned()
    };
    let is_same = |a: &Entry, b: &Entry| {
        a.name == b.name && (a.symbol == b.symbol || [a.kind, b.kind] == [Kind::Instance; 2])
    };
    let passes = [arch_of(file), arch_of(&other)];
    let mut comparison = Comparison::new([file, &other], [&passes[0], &passes[1]]);
    for entry in &other.entries {
        // A parameter of another type gives a kernel another symbol.
        let is_changed = |it: &&Entry| {
            it.name == entry.name && !other.entries.iter().any(|its| is_same(it, its))
        };
        let same = file.entries.iter().find(|it| is_same(it, entry));
        if let Some(known) = same.or_else(|| file.entries.iter().find(is_changed)) {
            comparison.entries(known, entry)?;
        }
    }
    // The kernels that only some archs have may share a type with the others.
    for definition in &other.types {
        comparison.definitions((&definition.key, &definition.key))?;
    }
    for entry in other.entries {
        match file.entries.iter_mut().find(|it| is_same(it, &entry)) {
            Some(known) => {
                known.archs.extend(entry.archs);
                known.obstacle = known.obstacle.take().or(entry.obstacle);
            }
            None => file.entries.push(entry),
        }
    }
    for definition in other.types {
        match file
            .types
            .binary_search_by(|it| it.key.cmp(&definition.key))
        {
            Ok(index) if file.types[index].is_declaration() => file.types[index] = definition,
            Ok(_) => {}
            Err(index) => file.types.insert(index, definition),
        }
    }
    file.aliases.extend(other.aliases);
    sort_by(&mut file.aliases, &|a, b| a.cmp(b));
    file.aliases.dedup();
    Ok(())
}
