//! Writes the bindings as Rust.
//!
//! Text from the sources becomes an identifier in `names`, a string literal by `{:?}`, or part of a
//! comment by `quoted`. Paths to other crates are absolute, so that C++ can use any name.

mod code;
mod names;
mod types;

use std::collections::BTreeMap;
use std::fmt::Write as _;

pub use code::{Code, Location};
use names::{Names, Scope, quoted};

use super::merge::{Merged, Placed};
use super::model::{Kind, Shape, Type};

/// The lints that C++'s names and signatures set off, and those about items that a crate does not use.
const ALLOWED: &str = "dead_code, non_camel_case_types, non_snake_case, non_upper_case_globals, \
unreachable_pub, unsafe_code, clippy::disallowed_names, clippy::duplicate_underscore_argument, \
clippy::just_underscores_and_digits, clippy::module_inception, clippy::too_many_arguments, \
clippy::type_complexity, clippy::upper_case_acronyms, clippy::nursery, clippy::pedantic";

/// `locations` has one for each entry, or the reason why it has none.
pub fn file(
    library: &str,
    merged: &Merged,
    locations: &[Result<Location, String>],
    mut code: Code,
) -> String {
    let names = Names::new(merged);
    let values = values(merged, locations, &names);
    let mut items: BTreeMap<&[String], Vec<String>> = BTreeMap::new();
    for ((placed, name), location) in merged.entries.iter().zip(&names.entries).zip(locations) {
        let (Some(name), entry) = (name, &placed.entry) else {
            continue;
        };
        let namespaces = &entry.name.namespaces;
        let text = match location {
            Err(reason) => left_out(placed, name, reason),
            Ok(location) => {
                let module = "super::".repeat(namespaces.len()) + &names.code;
                let place = code.locate(&module, &entry.archs, location);
                let (qualified, mangled) = (entry.name.qualified(), &entry.symbol);
                let symbol = format!("::hip_launch::symbol!({qualified:?}, {mangled:?}, {place})");
                match entry.is_variable() {
                    true => variable(placed, name, &symbol, &names),
                    false => kernel(placed, name, &symbol, &names, values[namespaces].clone()),
                }
            }
        };
        items.entry(namespaces).or_default().push(text);
    }
    for definition in merged.types.values() {
        let text = types::definition(definition, &names, &merged.types);
        items
            .entry(&definition.name.namespaces)
            .or_default()
            .push(text);
    }
    for ((alias, key), name) in merged.aliases.iter().zip(&names.aliases) {
        let target = names.spell(&Type::Named(key.clone()), &alias.namespaces);
        let title = quoted(&alias.qualified());
        let text = name
            .as_ref()
            .map(|it| format!("/// C++'s {title}.\npub type {it} = {target};\n"));
        items.entry(&alias.namespaces).or_default().extend(text);
    }
    // Inner modules come later in the map, so each is finished before the one around it.
    for (namespaces, (name, _)) in names.modules.iter().skip(1).rev() {
        let (title, body) = (
            quoted(&namespaces.join("::")),
            items.remove(&namespaces[..]),
        );
        let head = format!("/// C++'s namespace {title}.\npub mod {name}");
        let outer = items
            .entry(&namespaces[..namespaces.len() - 1])
            .or_default();
        outer.push(block(&head, &body.unwrap_or_default().join("\n")));
    }
    let mut root = items.remove(&[][..]).unwrap_or_default();
    root.push(block(&format!("mod {}", names.code), &code.finish()));
    let module = names::identifier(&format!("{library}_bindings"));
    let allowed: String = ALLOWED
        .split(", ")
        .map(|it| format!("    {it},\n"))
        .collect();
    format!(
        "// hip-build has generated this file from the signatures of the kernels.

#[allow(unreachable_pub, unused_imports)]
pub use self::{module}::*;

#[allow(
{allowed})]
{}",
        block(&format!("mod {module}"), &root.join("\n"))
    )
}

/// For each module, the names that a parameter cannot have: it would be a pattern that matches a
/// static, a tuple struct or a variant of the prelude.
fn values<'a>(
    merged: &'a Merged,
    locations: &[Result<Location, String>],
    names: &'a Names,
) -> BTreeMap<&'a Vec<String>, Scope> {
    let mut prelude = Scope::default();
    ["Err", "None", "Ok", "Some"]
        .iter()
        .for_each(|it| prelude.reserve(it));
    let mut values = BTreeMap::from_iter(names.modules.keys().map(|it| (it, prelude.clone())));
    for ((Placed { entry, .. }, name), location) in
        merged.entries.iter().zip(&names.entries).zip(locations)
    {
        if let Some(name) = name
            .as_ref()
            .filter(|_| entry.is_variable() || location.is_err())
        {
            values
                .entry(&entry.name.namespaces)
                .or_default()
                .reserve(name);
        }
    }
    for definition in merged.types.values().filter(|it| it.shape == Shape::Enum) {
        let scope = values.entry(&definition.name.namespaces).or_default();
        scope.reserve(names.of_type(&definition.key));
    }
    values
}

fn kernel(placed: &Placed, name: &str, symbol: &str, names: &Names, mut scope: Scope) -> String {
    let namespaces = &placed.entry.name.namespaces;
    let (mut parameters, mut conversions, mut arguments) =
        (String::new(), String::new(), Vec::new());
    for (position, (parameter, kind)) in placed.entry.parameters.iter().enumerate() {
        // No caller writes these names, and rustc warns of other scripts' letters for the whole crate.
        let parameter = match parameter.is_empty() || !parameter.is_ascii() {
            true => scope.claim(&format!("argument_{position}")),
            false => scope.claim(parameter),
        };
        let pointer = match kind {
            Type::ConstPointer(target) => Some(("::hip_launch::ConstPointer", target)),
            Type::MutPointer(target) => Some(("::hip_launch::MutPointer", target)),
            _ => None,
        };
        let mut spelled = names.spell(kind, namespaces);
        if let Some((pointer, target)) = pointer {
            spelled = format!("impl {pointer}<{}>", names.spell(target, namespaces));
            let _ = writeln!(
                conversions,
                "    let {parameter} = {pointer}::device_pointer({parameter});"
            );
        }
        let _ = writeln!(parameters, "    {parameter}: {spelled},");
        arguments.push(parameter);
    }
    let (launch, arguments) = (scope.claim("launch"), arguments.join(", "));
    let (title, path) = (quoted(&placed.entry.name.qualified()), quoted(&placed.path));
    format!(
        "/// Launches {title} of {path}.
///
/// # Safety
///
/// With these arguments and sizes, the kernel must reach only memory that it may, and have no race.
pub unsafe fn {name}(
    {launch}: ::hip_launch::Launch<'_>,
{parameters}) -> ::core::result::Result<(), ::hip_launch::Error> {{
{conversions}    // SAFETY: these are the kernel's types, and the caller vouches for the values.
    unsafe {{
        ::hip_launch::launch!(
            {symbol},
            {launch},
            [{arguments}]
        )
    }}
}}
"
    )
}

fn variable(
    Placed { entry, path, .. }: &Placed,
    name: &str,
    symbol: &str,
    names: &Names,
) -> String {
    let wrapper = match entry.kind {
        Kind::ConstVariable => "::hip_launch::ConstVariable",
        _ => "::hip_launch::Variable",
    };
    let kind = names.spell(&entry.parameters[0].1, &entry.name.namespaces);
    let (title, path) = (quoted(&entry.name.qualified()), quoted(path));
    format!(
        "/// The variable {title} of {path}.
pub static {name}: {wrapper}<{kind}> = {{
    // SAFETY: that is its type in device code.
    unsafe {{ {wrapper}::new({symbol}) }}
}};
"
    )
}

/// Code that uses it does not compile, and the warning beside that error has the reason.
fn left_out(placed: &Placed, name: &str, reason: &str) -> String {
    let qualified = placed.entry.name.qualified();
    let (title, note) = (
        quoted(&qualified),
        format!("`{qualified}` has no binding: {reason}"),
    );
    format!(
        "/// {title} has no binding.
#[deprecated(note = {note:?})]
pub static {name}: ::hip_launch::LeftOut = ::hip_launch::LeftOut;
"
    )
}

fn block(head: &str, body: &str) -> String {
    let mut text = format!("{head} {{\n");
    for line in body.lines() {
        let _ = writeln!(text, "{}{line}", if line.is_empty() { "" } else { "    " });
    }
    text + "}\n"
}
