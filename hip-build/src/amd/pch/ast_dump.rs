//! Reads clang's dump of a precompiled header's syntax tree, for code whose state the header lacks.
//!
//! Clang 15 to 24 do not save how many lambdas a namespace has had, which device variables host
//! code has used, or the errors that wait until a `__host__ __device__` function is emitted.

use std::io::BufRead;

use hip_toolchain::support::{PushAll, SortedSet, os};

use super::obstacle::Obstacle;

/// Code to dump after the header, with one of each thing that is looked for. The dump's format is no
/// stable interface, so a reading counts only if it finds them all.
pub const CANARIES: &str = r#"#line 1 "/hip_build_canary"
__attribute__((device)) int hip_build_canary_variable;
__attribute__((device)) int hip_build_canary_callee();
template <class> __attribute__((host, device)) int hip_build_canary_instance() { return 0; }
struct hip_build_canary_class { virtual void method(); };
inline __attribute__((host, device)) int hip_build_canary_caller(hip_build_canary_class* object) {
  object->method();
  return hip_build_canary_variable + hip_build_canary_callee() + hip_build_canary_instance<int>();
}
static auto hip_build_canary_lambda = [] {};
"#;
const CANARY: &str = "hip_build_canary";

/// The side that a pass emits code for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Host,
    Device,
}

/// The verdict on a header that is safe to use.
#[derive(Debug, PartialEq, Eq)]
pub enum Instances {
    /// The templates that were instantiated are the toolchain's, and serve only its own code or the other side.
    Harmless,
    /// An overload or a specialisation that a file declares later could change one.
    OfUsersCode,
}

/// A node's address, by which other nodes refer to it.
type Id = u64;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// A namespace or an `extern` block.
    Namespace,
    Template,
    ClassInstance,
    Function,
    Variable,
    DefaultArgument,
    Lambda,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Attribute {
    Absent,
    Implicit,
    Written,
}

/// A node whose children are being read. Clang dumps its attributes last.
struct Node {
    kind: Kind,
    depth: usize,
    line: Vec<u8>,
    is_users: bool,
    /// Where its references start in [`Reader::references`].
    first_reference: usize,
    host: Attribute,
    device: Attribute,
    is_kernel: bool,
    has_body: bool,
    overrides: bool,
    has_template_arguments: bool,
}

struct Reader<'a> {
    side: Side,
    is_toolchain_header: &'a dyn Fn(&str) -> bool,
    open: Vec<Node>,
    /// The last file that the dump has named. Later locations in it leave the name out.
    file: String,
    is_users: bool,
    /// The latest class, if it is directly in a namespace.
    class_in_namespace: Option<Id>,
    latest_class: Id,
    /// Of the functions that are open, and of code outside any function.
    references: Vec<Id>,
    from_host: Vec<Id>,
    from_user: Vec<Id>,
    /// The references of each of the user's `__host__ __device__` functions, with its name.
    from_both: Vec<(Id, String)>,
    device_functions: SortedSet<Id>,
    virtual_host_functions: SortedSet<Id>,
    device_variables: Vec<(Id, String)>,
    /// Instances of the toolchain's templates that this side may emit.
    instances: Vec<(Id, String)>,
    users_instances: SortedSet<String>,
    /// With their files.
    lambdas: Vec<(Id, String)>,
    numbered_apart: SortedSet<Id>,
}

pub fn read(
    mut dump: impl BufRead,
    side: Side,
    is_toolchain_header: &dyn Fn(&str) -> bool,
) -> Result<Instances, Obstacle> {
    let mut reader = Reader {
        side,
        is_toolchain_header,
        open: Vec::new(),
        file: String::new(),
        is_users: false,
        class_in_namespace: None,
        latest_class: 0,
        references: Vec::new(),
        from_host: Vec::new(),
        from_user: Vec::new(),
        from_both: Vec::new(),
        device_functions: SortedSet::new(),
        virtual_host_functions: SortedSet::new(),
        device_variables: Vec::new(),
        instances: Vec::new(),
        users_instances: SortedSet::new(),
        lambdas: Vec::new(),
        numbered_apart: SortedSet::new(),
    };
    let mut line = Vec::new();
    while dump.read_until(b'\n', &mut line).unwrap_or(0) > 0 {
        // Each level of the tree is drawn with two characters, of which a node's own end in a dash.
        if let Some(dash) = os::find(&line, b"-") {
            reader.node(dash / 2, &line[dash + 1..]);
        }
        line.clear();
    }
    reader.close_down_to(0);
    reader.verdict()
}

impl Reader<'_> {
    fn node(&mut self, depth: usize, line: &[u8]) {
        self.close_down_to(depth);
        self.follow_file(line);
        let (kind, rest) = line.split_at(os::find(line, b" ").unwrap_or(0));
        let parent = match self.open.last_mut() {
            Some(node) if node.depth + 1 == depth => Some(node),
            _ => None,
        };
        let attribute = || match has(rest, " Implicit") {
            true => Attribute::Implicit,
            false => Attribute::Written,
        };
        let kind = match (kind, parent) {
            (b"DeclRefExpr" | b"MemberExpr", _) => return self.reference(rest),
            (b"CompoundStmt" | b"CXXTryStmt", Some(parent)) => return parent.has_body = true,
            (b"Overrides:", Some(parent)) => return parent.overrides = true,
            (b"TemplateArgument", Some(parent)) => return parent.has_template_arguments = true,
            (b"CUDAHostAttr", Some(parent)) => return parent.host = attribute(),
            (b"CUDAGlobalAttr", Some(parent)) => return parent.is_kernel = true,
            (b"CUDADeviceAttr" | b"CUDAConstantAttr", Some(parent)) => {
                // Clang adds an implicit one to constants, beside any that was written.
                if parent.device != Attribute::Written {
                    parent.device = attribute();
                }
                return;
            }
            (b"CXXRecordDecl", parent) => {
                let is_in_namespace = parent.map_or(depth == 0, |it| it.kind == Kind::Namespace);
                self.latest_class = id(rest);
                return self.class_in_namespace = is_in_namespace.then_some(self.latest_class);
            }
            (b"DefinitionData", _) if rest.starts_with(b" lambda") => return self.lambda(),
            (b"NamespaceDecl" | b"LinkageSpecDecl" | b"ExportDecl", _) => Kind::Namespace,
            (
                b"FunctionTemplateDecl"
                | b"ClassTemplateDecl"
                | b"ClassTemplatePartialSpecializationDecl"
                | b"VarTemplateDecl"
                | b"ConceptDecl",
                _,
            ) => Kind::Template,
            (b"ClassTemplateSpecializationDecl", _) => Kind::ClassInstance,
            (
                b"FunctionDecl"
                | b"CXXMethodDecl"
                | b"CXXConstructorDecl"
                | b"CXXDestructorDecl"
                | b"CXXConversionDecl",
                _,
            ) => Kind::Function,
            (b"VarDecl" | b"VarTemplateSpecializationDecl", _) => Kind::Variable,
            (b"CXXDefaultArgExpr", _) => Kind::DefaultArgument,
            (b"LambdaExpr", _) => Kind::Lambda,
            _ => return,
        };
        self.open.push(Node {
            kind,
            depth,
            line: rest.to_vec(),
            is_users: self.is_users,
            first_reference: self.references.len(),
            host: Attribute::Absent,
            device: Attribute::Absent,
            is_kernel: false,
            has_body: false,
            overrides: false,
            has_template_arguments: false,
        });
    }

    /// A precompiled header's paths are absolute, and a node's locations come before any quote.
    fn follow_file(&mut self, line: &[u8]) {
        if !has(line, "/") {
            return;
        }
        let mut rest = before_type(line);
        let mut path = None;
        while let Some(at) = os::find(rest, b" /").or_else(|| os::find(rest, b"</")) {
            rest = &rest[at + 1..];
            path = Some(&rest[..os::find(rest, b":").unwrap_or(0)]);
        }
        if let Some(path) = path {
            self.file = String::from_utf8_lossy(path).into_owned();
            self.is_users = !(self.is_toolchain_header)(&self.file);
        }
    }

    /// `rest` starts with the expression's own address.
    fn reference(&mut self, rest: &[u8]) {
        let rest = rest.get(1..).unwrap_or_default();
        if let Some(at) = os::find(rest, b" 0x").filter(|_| !has(rest, " non_odr_use")) {
            self.references.push(id(&rest[at..]));
        }
    }

    /// A lambda's class is dumped in its namespace, and again in its expression. An inline variable
    /// or a template numbers its own lambdas, so those do not count, unless one initialises a capture.
    fn lambda(&mut self) {
        if let Some(class) = self.class_in_namespace {
            return self.lambdas.push((class, self.file.clone()));
        }
        let (mut is_numbered_apart, mut lambdas) = (false, 0);
        for node in &self.open {
            match node.kind {
                Kind::Template => is_numbered_apart = true,
                Kind::Variable => is_numbered_apart |= has_flag(&node.line, "inline"),
                Kind::Function | Kind::DefaultArgument => return,
                Kind::Lambda => lambdas += 1,
                Kind::Namespace | Kind::ClassInstance => {}
            }
        }
        if is_numbered_apart && lambdas == 1 {
            self.numbered_apart.insert(self.latest_class);
        }
    }

    fn close_down_to(&mut self, depth: usize) {
        while self.open.last().is_some_and(|node| node.depth >= depth) {
            match self.open.pop() {
                Some(node) if node.kind == Kind::Function => self.function(&node),
                Some(node) if node.kind == Kind::Variable => self.variable(&node),
                _ => {}
            }
        }
    }

    fn is_instance(&self, node: &Node) -> bool {
        let is_one = |node: &Node| node.kind == Kind::ClassInstance || node.has_template_arguments;
        is_one(node) || self.open.iter().any(is_one)
    }

    fn variable(&mut self, node: &Node) {
        // The file that defines an `extern` variable registers it, whoever uses it.
        if node.device == Attribute::Written && !has_flag(&node.line, "extern") {
            (self.device_variables).push((id(&node.line), name(&node.line)));
        }
        if !node.is_users || self.open.iter().any(|it| it.kind == Kind::Function) {
            return;
        }
        (self.from_user).extend_from_slice(&self.references[node.first_reference..]);
        // Clang instantiates a `constexpr` variable at its first use in any case.
        if self.is_instance(node) && !has_flag(&node.line, "constexpr") {
            self.users_instances.insert(name(&node.line));
        }
    }

    fn function(&mut self, node: &Node) {
        let is_on_device = node.is_kernel || node.device != Attribute::Absent;
        let is_on_host = node.host != Attribute::Absent || !is_on_device;
        if !is_on_host && !node.is_kernel {
            self.device_functions.insert(id(&node.line));
        } else if !is_on_device && (node.overrides || has_flag(&node.line, "virtual")) {
            self.virtual_host_functions.insert(id(&node.line));
        }
        if !node.has_body {
            return self.references.truncate(node.first_reference);
        }
        let references = self.references.split_off(node.first_reference);
        let is_instance = self.is_instance(node);
        let is_in_template = self.open.iter().any(|outer| outer.kind == Kind::Template);
        if is_on_host {
            self.from_host.extend_from_slice(&references);
        }
        // A template's own body is checked anew in each instance.
        if is_in_template && !is_instance {
            return;
        }
        if node.is_users {
            self.from_user.extend_from_slice(&references);
        }
        if node.is_users && node.host == Attribute::Written && node.device == Attribute::Written {
            let name = name(&node.line);
            self.from_both
                .push_all(references.iter().map(|&it| (it, name.clone())));
        }
        let is_emitted = match self.side {
            Side::Host => is_on_host,
            Side::Device => is_on_device,
        };
        // Clang instantiates implicit functions at their first use in any case, and `constexpr` ones
        // that are defined by then, as the toolchain's are.
        let head = before_type(&node.line);
        if !is_instance || has(head, " implicit ") {
        } else if node.is_users || node.is_kernel {
            // Even one for the other side can decide which kernels there are.
            self.users_instances.insert(name(&node.line));
        } else if is_emitted && !has(head, " constexpr ") {
            self.instances.push((id(&node.line), name(&node.line)));
        }
    }

    fn verdict(mut self) -> Result<Instances, Obstacle> {
        self.from_host.append(&mut self.references);
        let mut lambdas = SortedSet::new();
        for (class, file) in self.lambdas {
            if !self.numbered_apart.contains(&class) {
                lambdas.insert(file);
            }
        }
        if let Some(file) = other_than_canary(lambdas)? {
            return Err(Obstacle::Lambda(file));
        }
        if let Some(name) = other_than_canary(among(self.device_variables, &self.from_host))? {
            return Err(Obstacle::DeviceVariable(name));
        }
        // A direct call of host code fails the device link, and clang is then asked again. The host's
        // link comes after the build script.
        let out_of_reach = match self.side {
            Side::Host => &self.device_functions,
            Side::Device => &self.virtual_host_functions,
        };
        let mut callers = SortedSet::new();
        for (callee, caller) in self.from_both {
            if out_of_reach.contains(&callee) {
                callers.insert(caller);
            }
        }
        if let Some(name) = other_than_canary(callers)? {
            return Err(Obstacle::WrongSideCall(name));
        }
        (self.users_instances).extend(among(self.instances, &self.from_user));
        Ok(match other_than_canary(self.users_instances)? {
            Some(_) => Instances::OfUsersCode,
            None => Instances::Harmless,
        })
    }
}

/// The names of the declarations that are referred to.
fn among(declarations: Vec<(Id, String)>, references: &[Id]) -> SortedSet<String> {
    let declared = SortedSet::from_iter(declarations.iter().map(|(id, _)| *id));
    let mut used = SortedSet::new();
    for reference in references {
        if declared.contains(reference) {
            used.insert(*reference);
        }
    }
    let mut names = SortedSet::new();
    for (id, name) in declarations {
        if used.contains(&id) {
            names.insert(name);
        }
    }
    names
}

fn other_than_canary(found: SortedSet<String>) -> Result<Option<String>, Obstacle> {
    match found.iter().any(|name| name.contains(CANARY)) {
        true => Ok(found.into_iter().find(|name| !name.contains(CANARY))),
        false => Err(Obstacle::UnreadableDump),
    }
}

fn has(text: &[u8], word: &str) -> bool {
    os::find(text, word.as_bytes()).is_some()
}

/// Reads the address with which `text` starts, as in ` 0x55d0c8 `.
fn id(text: &[u8]) -> Id {
    let mut id: Id = 0;
    let mut at = " 0x".len();
    while at < text.len() {
        id = id << 4
            | Id::from(match text[at] {
                digit @ b'0'..=b'9' => digit - b'0',
                digit @ b'a'..=b'f' => digit - b'a' + 10,
                _ => break,
            });
        at += 1;
    }
    id
}

/// A declaration's line has locations, flags and a name, then its type in quotes, then more flags.
fn before_type(line: &[u8]) -> &[u8] {
    &line[..os::find(line, b" '").unwrap_or(line.len())]
}

/// Whether `flag` is one of the words after the type.
fn has_flag(line: &[u8], flag: &str) -> bool {
    let line = String::from_utf8_lossy(line);
    let flags = line.rsplit('\'').next().unwrap_or_default();
    flags.split_ascii_whitespace().any(|word| word == flag)
}

fn name(line: &[u8]) -> String {
    let name = before_type(line).rsplit(|&byte| byte == b' ').next();
    String::from_utf8_lossy(name.unwrap_or_default()).into_owned()
}
