//! The debug information in LLVM's textual IR, which clang writes without generating any code.

use hip_toolchain::support::CollectVec;

use super::nodes::{DebugInfo, Encoding, Found, Node, NodeId, Record, Tag};
use crate::linking::mangling;

/// A module's text. A node is parsed only when it is asked for.
pub struct Module<'a> {
    /// What follows the `=` of each numbered node.
    nodes: Vec<&'a str>,
    kernels: Vec<&'a str>,
    /// The lines of the global variables.
    variables: Vec<&'a str>,
    /// The nodes of all functions' parameters.
    parameters: Vec<&'a str>,
}

impl<'a> Module<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut module = Self {
            nodes: Vec::new(),
            kernels: Vec::new(),
            variables: Vec::new(),
            parameters: Vec::new(),
        };
        for line in text.split('\n') {
            match line.as_bytes() {
                [b'!', b'0'..=b'9', ..] => module.add_node(line),
                [b'd', ..] if line.starts_with("define ") && line.contains(" amdgpu_kernel ") => {
                    module.kernels.push(line);
                }
                [b'@', ..] => module.variables.push(line),
                _ => {}
            }
        }
        module
    }

    fn add_node(&mut self, line: &'a str) {
        let Some((Some(id), text)) = line.split_once(" = ").map(|it| (reference(it.0), it.1))
        else {
            return;
        };
        // Nodes are written in order.
        self.nodes.resize(self.nodes.len().max(id), "");
        self.nodes.push(text);
        if text.starts_with("!DILocalVariable(") && text.contains("arg: ") {
            self.parameters.push(text);
        }
    }

    /// The kernels that it defines, except any without debug information.
    pub fn kernels(&self) -> Vec<Found> {
        let kernels = self.kernels.iter().filter_map(|line| self.kernel(line));
        kernels.collect_vec()
    }

    /// The variables that it defines, each with whether it is `__managed__`.
    pub fn variables(&self) -> Vec<(Found, bool)> {
        let visible = self
            .variables
            .iter()
            .copied()
            .filter(|it| is_for_host(it))
            .collect_vec();
        let variable = |line: &&str| {
            let node = reference(field(self.text(attached(line)?), "var")?)?;
            // That is a class's static member, such as the `x` of HIP 5's `threadIdx`.
            field(self.text(node), "declaration")
                .is_none()
                .then_some(())?;
            let (symbol, parameters) = (symbol_at(line), None);
            let managed = format!("{}.managed", symbol.trim_end_matches(".managed"));
            let is_managed = visible.iter().any(|it| symbol_at(it) == managed);
            let found = Found {
                symbol,
                node,
                parameters,
            };
            Some((found, is_managed))
        };
        visible.iter().filter_map(variable).collect_vec()
    }

    /// The symbol whose address is a variable's value, in host code too.
    pub fn value_of(&self, variable: &str) -> Option<String> {
        let line = self.variables.iter().find(|it| symbol_at(it) == variable)?;
        Some(symbol_at(&line[1 + line[1..].find('@')?..]))
    }

    /// The node of the global variable of this name, in host code too.
    pub fn variable_named(&self, name: &str) -> Option<NodeId> {
        let start = format!("distinct !DIGlobalVariable(name: \"{name}\"");
        self.nodes.iter().position(|it| it.starts_with(&start))
    }

    fn kernel(&self, line: &str) -> Option<Found> {
        let node = attached(line)?;
        let kind = self.text(reference(field(self.text(node), "type")?)?);
        // The first is the result's.
        let types = self.list(field(kind, "types")?).into_iter().skip(1);
        let mut parameters = types.map(|kind| (String::new(), kind)).collect_vec();
        let scope = format!("scope: !{node},");
        for text in self.parameters.iter().filter(|it| it.contains(&scope)) {
            let position = field(text, "arg")?.parse::<usize>().ok()?.checked_sub(1)?;
            parameters.get_mut(position)?.0 = unquoted(field(text, "name").unwrap_or_default());
        }
        Some(Found {
            symbol: symbol_at(&line[line.find('@')?..]),
            node,
            parameters: Some(parameters),
        })
    }

    fn text(&self, id: NodeId) -> &'a str {
        self.nodes.get(id).copied().unwrap_or_default()
    }

    /// The elements of the tuple, such as `!{null, !7}`, that `value` refers to.
    fn list(&self, value: &str) -> Vec<Option<NodeId>> {
        let text = reference(value).map_or("", |id| self.text(id));
        let inside = text.split_once('{').map_or("", |it| it.1);
        let elements = inside.trim_end_matches('}').split_terminator(", ");
        elements.map(reference).collect_vec()
    }
}

impl DebugInfo for Module<'_> {
    fn node(&self, id: NodeId) -> Node {
        let text = self.text(id);
        let get = |name| field(text, name).unwrap_or_default();
        let bytes = |name| get(name).parse::<u64>().unwrap_or(0) / 8;
        Node {
            tag: tag_of(text),
            name: field(text, "name")
                .map_or_else(|| name_for_linkage(&unquoted(get("identifier"))), unquoted),
            scope: reference(get("scope")),
            target: reference(get("baseType")).or_else(|| reference(get("type"))),
            size: bytes("size"),
            align: bytes("align"),
            offset: bytes("offset"),
            children: self
                .list(get("elements"))
                .into_iter()
                .flatten()
                .collect_vec(),
        }
    }
}

/// Clang 24 does not mark a `const` variable as one that the host can reach. An `inline` one exists
/// only while some code uses it.
fn is_for_host(variable: &str) -> bool {
    variable.contains(" externally_initialized ") && !variable.contains("_odr ")
        || variable.contains(" = protected addrspace(") && variable.contains(") constant ")
}

/// The `T` of `typedef struct { ... } T;`, from the struct's mangled name. Other unnamed types have none.
fn name_for_linkage(identifier: &str) -> String {
    let qualified = mangling::qualified_name(&identifier.replacen("_ZTS", "_Z", 1));
    let name = qualified.rsplit("::").next().unwrap_or_default();
    let ending = format!("{}{name}", name.len());
    let is_last = identifier.ends_with(&ending) || identifier.ends_with(&(ending + "E"));
    if is_last { name } else { "" }.to_owned()
}

fn tag_of(text: &str) -> Tag {
    let get = |name| field(text, name).unwrap_or_default();
    let has_flag = |flag| get("flags").split(" | ").any(|it| it == flag);
    let kind = text.trim_start_matches("distinct ").split('(').next();
    match (kind.unwrap_or_default(), get("tag")) {
        ("!DIBasicType", "") => Tag::Base(match get("encoding") {
            "DW_ATE_boolean" => Encoding::Bool,
            "DW_ATE_float" => Encoding::Float,
            "DW_ATE_complex_float" => Encoding::Complex,
            "DW_ATE_signed" | "DW_ATE_signed_char" => Encoding::Signed,
            _ => Encoding::Unsigned,
        }),
        ("!DISubrange", _) => Tag::Dimension(get("count").parse().unwrap_or(0)),
        ("!DIEnumerator", _) => {
            let signed = || get("value").parse::<i128>().unwrap_or(0) as u128;
            Tag::Enumerator(get("value").parse().unwrap_or_else(|_| signed()))
        }
        ("!DINamespace", _) => Tag::Namespace {
            is_inline: get("exportSymbols") == "true",
        },
        ("!DISubprogram" | "!DISubroutineType" | "!DILexicalBlock", _) => Tag::Function,
        (_, "DW_TAG_pointer_type" | "DW_TAG_reference_type" | "DW_TAG_rvalue_reference_type") => {
            Tag::Pointer
        }
        (_, "DW_TAG_const_type") => Tag::Const,
        (_, "DW_TAG_volatile_type" | "DW_TAG_restrict_type") => Tag::Qualifier,
        (_, "DW_TAG_typedef") => Tag::Typedef,
        (_, "DW_TAG_array_type") if has_flag("DIFlagVector") => Tag::Vector,
        (_, "DW_TAG_array_type") => Tag::Array,
        (_, "DW_TAG_enumeration_type") => Tag::Enum,
        (_, "DW_TAG_inheritance") => Tag::Inheritance,
        (_, "DW_TAG_member") if has_flag("DIFlagBitField") => Tag::BitField,
        (_, "DW_TAG_member") if !has_flag("DIFlagStaticMember") => Tag::Member,
        (_, tag @ ("DW_TAG_structure_type" | "DW_TAG_class_type" | "DW_TAG_union_type")) => {
            Tag::Record(Record {
                is_union: tag == "DW_TAG_union_type",
                is_complete: !has_flag("DIFlagFwdDecl"),
                is_non_trivial: has_flag("DIFlagTypePassByReference"),
            })
        }
        _ => Tag::Other,
    }
}

/// A value in a node such as `!DIBasicType(name: "int", size: 32)`. A quote inside a string is
/// written as `\22`.
fn field<'a>(node: &'a str, name: &str) -> Option<&'a str> {
    let mut rest = node.split_once('(')?.1.strip_suffix(')')?;
    loop {
        let (key, after) = rest.split_once(": ")?;
        let string_length = match after.strip_prefix('"') {
            Some(string) => string.find('"')? + 2,
            None => 0,
        };
        let end = after[string_length..].find(", ");
        let end = end.map_or(after.len(), |it| string_length + it);
        if key == name {
            return Some(&after[..end]);
        }
        rest = after.get(end + 2..)?;
    }
}

fn reference(value: &str) -> Option<NodeId> {
    value.strip_prefix('!')?.parse().ok()
}

/// The node that `!dbg` attaches to a function or a variable.
fn attached(line: &str) -> Option<NodeId> {
    reference(line.rsplit_once(" !dbg ")?.1.split([' ', ',']).next()?)
}

/// The name in text that starts with `@`.
fn symbol_at(text: &str) -> String {
    match text.strip_prefix("@\"") {
        Some(quoted) => unquoted(quoted.split('"').next().unwrap_or_default()),
        None => text[1..].split([' ', '(', ',', ')']).take(1).collect(),
    }
}

/// Undoes escapes such as `\C3`.
fn unquoted(value: &str) -> String {
    let mut pieces = value.trim_matches('"').split('\\');
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let (digits, rest) = piece.split_at_checked(2).unwrap_or(("", piece));
        bytes.extend(u8::from_str_radix(digits, 16).ok());
        bytes.extend_from_slice(rest.as_bytes());
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_string_can_hold_what_separates_fields() {
        let node = r#"distinct !DICompositeType(name: "V<a, size: 1>\C3\B6", size: 64, scope: !3)"#;
        assert_eq!(unquoted(field(node, "name").unwrap()), "V<a, size: 1>ö");
        assert_eq!(field(node, "size"), Some("64"));
        assert_eq!(field(node, "scope").and_then(reference), Some(3));
        assert_eq!(field(node, "align"), None);
    }
}
