//! Structs, unions and enums in Rust.

use std::fmt::Write as _;

use hip_toolchain::support::CollectVec;

use super::names::{Names, Scope, quoted};
use crate::bindings::model::{self, Definition, Shape, Types};

pub fn definition(definition: &Definition, names: &Names, types: &Types) -> String {
    let (name, title) = (names.of_type(&definition.key), quoted(&definition.key));
    match definition.shape {
        Shape::Opaque => format!(
            "/// C++'s {title}, which Rust can only point to.
#[derive(Debug)]
#[repr(C)]
pub struct {name} {{
    _opaque: [*mut u8; 0],
}}
"
        ),
        Shape::Enum => enumeration(definition, name, names),
        Shape::Struct | Shape::Union => record(definition, name, names, types),
    }
}

/// A Rust `enum` would make any other value undefined behaviour, and C++ allows those.
fn enumeration(definition: &Definition, name: &str, names: &Names) -> String {
    let (title, integer) = (
        quoted(&definition.key),
        names.spell(&definition.fields[0].kind, &[]),
    );
    let (mut constants, mut scope) = (String::new(), Scope::default());
    for (constant, value) in &definition.values {
        let (title, constant) = (quoted(constant), scope.claim(constant));
        let _ = writeln!(
            constants,
            "    /// C++'s {title}.\n    pub const {constant}: Self = Self({value});"
        );
    }
    format!(
        "/// C++'s enum {title}. As there, it can have any value of its integer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct {name}(pub {integer});

impl {name} {{
{constants}}}

::hip_launch::impl_element!(struct {name} {{}});
"
    )
}

fn record(definition: &Definition, name: &str, names: &Names, types: &Types) -> String {
    let Definition { size, align, .. } = *definition;
    let (mut members, mut checks, mut checked) = (String::new(), String::new(), Vec::new());
    let mut scope = Scope::default();
    let fields = definition
        .fields
        .iter()
        .map(|it| (scope.claim(&it.name), it))
        .collect_vec();
    let mut pad = |members: &mut String, length: u64| {
        let name = scope.claim("padding");
        let _ = writeln!(
            members,
            "    /// Bytes that C++ leaves unused.\n    pub {name}: ::hip_launch::Padding<{length}>,"
        );
    };
    let (is_union, mut end) = (definition.shape == Shape::Union, 0u64);
    for (field_name, field) in fields {
        let (field_size, field_align) = model::layout(&field.kind, types);
        let (offset, kind) = (
            field.offset,
            names.spell(&field.kind, &definition.name.namespaces),
        );
        if !is_union && end.next_multiple_of(field_align.min(align)) < offset {
            pad(&mut members, offset - end);
        }
        end = end.max(offset.saturating_add(field_size));
        let _ = writeln!(
            members,
            "    /// At byte {offset}.\n    pub {field_name}: {kind},"
        );
        let _ = writeln!(
            checks,
            "    assert!(::core::mem::offset_of!({name}, {field_name}) == {offset});"
        );
        checked.push(format!("{field_name}: {kind}"));
    }
    if end.next_multiple_of(align) < size {
        pad(&mut members, if is_union { size } else { size - end });
    }
    let representation = match model::is_over_aligned(definition, types) {
        _ if definition.is_packed => format!("C, packed({align})"),
        true => format!("C, align({align})"),
        false => "C".to_owned(),
    };
    let has_union =
        |it: &model::Field| model::holds(&it.kind, types, &|it| it.shape == Shape::Union);
    let (keyword, traits, element) = if is_union {
        ("union", "", String::new())
    } else {
        let can_compare = !definition.fields.iter().any(has_union);
        let traits = if can_compare {
            ", Debug, PartialEq"
        } else {
            ", Debug"
        };
        ("struct", traits, format!(" {{ {} }}", checked.join(", ")))
    };
    let title = quoted(&definition.key);
    format!(
        "/// C++'s {title}.
#[derive(Clone, Copy{traits})]
#[repr({representation})]
pub {keyword} {name} {{
{members}}}

const _: () = {{
    assert!(::core::mem::size_of::<{name}>() == {size});
    assert!(::core::mem::align_of::<{name}>() == {align});
{checks}}};

::hip_launch::impl_element!({keyword} {name}{element});
"
    )
}
