//! `instantiate`: the C++ that is appended to a source so that it has an instance of a template.

use camino::Utf8Path;
use hip_toolchain::support::SortedSet;
use hip_toolchain::support::text::around;
use hip_toolchain::{Error, ErrorKind, Result};

use super::library::{Instance, Library};
use super::options::Options;
use super::sources::{self, Source};
use crate::headers::directives::{self, HeaderName};

/// Checks the script's instances, and finds a source for each.
pub fn resolve(options: &Options, library: &Library, sources: &[Source]) -> Result<Vec<Instance>> {
    let mut given = Vec::from_iter(options.all_files.instances.iter().map(|it| (it, None)));
    for source in sources {
        let own = source.options.iter().flat_map(|it| &it.instances);
        given.extend(own.map(|it| (it, Some(&source.path))));
    }
    let (mut instances, mut names) = (Vec::new(), SortedSet::new());
    for ((name, kernel), source) in given {
        check(name, kernel, options.bindings, names.insert(name))?;
        let source = source.map_or_else(|| choose_source(library, sources, kernel), Ok)?;
        instances.push(Instance {
            name: name.clone(),
            kernel: kernel.clone(),
            source: source.clone(),
        });
    }
    Ok(instances)
}

/// The host function that returns what stands for an instance. Unlike the kernel's own symbol, it
/// is global even for a `static` kernel.
pub fn handle_function(library: &Library, name: &str) -> String {
    format!("hip_build_{name}_{}", library.id().short())
}

/// What every pass of a source has after the file's own text. It is empty for most.
pub fn appendix(library: &Library, source: &str) -> String {
    let mut text = String::new();
    for instance in library.instances.iter().filter(|it| it.source == source) {
        let (function, kernel) = (handle_function(library, &instance.name), &instance.kernel);
        let head = format!(
            "extern \"C\" __attribute__((visibility(\"hidden\"))) const void* {function}()"
        );
        // Clang emits a `static` function last. If clang 15 takes a kernel's address before its
        // parameters' templates are instantiated, it refers to a symbol that it never defines.
        text += &format!(
            "{}static const void* {function}_of() {{ auto* {function}_at = ({kernel}); \
             return reinterpret_cast<const void*>({function}_at); }}\n\
             {head};\n{head} {{ return {function}_of(); }}\n",
            instance.line_marker()
        );
    }
    text
}

/// Adds a remedy to a compiler's error that is about an appendix.
pub fn explain(error: Error) -> Error {
    match error.kind() == ErrorKind::Compile && error.message().contains("\ninstantiate(") {
        true => error.help(
            "check the name and the arguments given to `instantiate`; inside `file_with`, it applies to that file",
        ),
        false => error,
    }
}

fn check(name: &str, kernel: &str, has_bindings: bool, is_new: bool) -> Result<()> {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let is_allowed = |c: char| c.is_alphanumeric() || "_$ :<>,()[]*&+-.'".contains(c);
    let depths = kernel.chars().scan(0, |depth, c| {
        *depth += i32::from(c == '(') - i32::from(c == ')');
        Some(*depth)
    });
    let is_balanced = depths.clone().all(|it| it >= 0) && depths.last() == Some(0);
    let (problem, remedy) = if !has_bindings {
        ("needs bindings", "call `bindings(true)` too")
    } else if !name.chars().all(is_in_name) || !name.starts_with(|c: char| !c.is_ascii_digit()) {
        (
            "does not have a name for Rust",
            "use letters, digits and `_`",
        )
    } else if !is_new {
        ("repeats a name", "give each instance its own")
    } else if !kernel.chars().all(is_allowed) || !is_balanced || kernel.trim().is_empty() {
        (
            "does not name a kernel",
            "give it a name with any template arguments, such as `scale<float, 4>`",
        )
    } else {
        return Ok(());
    };
    let message = format!("`instantiate({name:?}, {kernel:?})` {problem}");
    Err(Error::new(ErrorKind::Config, message).help(remedy))
}

/// Takes the first source that seems to define the template, by itself or in a header. This only
/// saves the script from naming a file: the compiler refuses a wrong choice.
fn choose_source<'a>(library: &Library, sources: &'a [Source], kernel: &str) -> Result<&'a String> {
    let is_in_name = |c: char| c.is_alphanumeric() || c == '_' || c == '$';
    let head = kernel.split('<').next().unwrap_or_default().trim_end();
    let name = head.rsplit(|c| !is_in_name(c)).next().unwrap_or_default();
    let candidates = sources
        .iter()
        .map(|it| &it.path)
        .filter(|it| !sources::is_ir(it));
    let mut best = (Evidence::None, None);
    for source in candidates.clone().filter(|_| !name.is_empty()) {
        let evidence = search(
            library,
            &library.roots.locate(source),
            name,
            &mut SortedSet::new(),
        );
        if evidence > best.0 {
            best = (evidence, Some(source));
        }
    }
    let only = candidates
        .clone()
        .next()
        .filter(|_| candidates.count() == 1);
    best.1.or(only).ok_or_else(|| {
        let message =
            format!("`instantiate` names `{kernel}`, and no source seems to define `{name}`");
        Error::new(ErrorKind::Config, message).help(
            "check its spelling, or call `instantiate` inside `file_with` for a file that has it",
        )
    })
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Evidence {
    None,
    Mention,
    Definition,
}

fn search(library: &Library, path: &str, name: &str, seen: &mut SortedSet<String>) -> Evidence {
    let text = seen
        .insert(library.roots.real_path(path))
        .then(|| std::fs::read(path));
    let Some(Ok(text)) = text else {
        return Evidence::None;
    };
    let is_in_name =
        |byte: Option<&u8>| byte.is_some_and(|it| it.is_ascii_alphanumeric() || *it == b'_');
    let mut best = Evidence::None;
    for (before, after) in around(&text, name) {
        if !is_in_name(before.last()) && !is_in_name(after.first()) {
            let statement = before
                .rsplit(|it| b";{}".contains(it))
                .next()
                .unwrap_or_default();
            let is_definition = around(statement, "__global__").next().is_some()
                && after.iter().find(|it| b";{".contains(it)) == Some(&b'{');
            best = best.max(if is_definition {
                Evidence::Definition
            } else {
                Evidence::Mention
            });
        }
    }
    for include in directives::includes(&text) {
        if let HeaderName::Quoted(header) | HeaderName::Angled(header) = include.name {
            let beside = Utf8Path::new(path).with_file_name(header).into_string();
            let searched = library
                .includes
                .iter()
                .map(|it| library.roots.locate(&format!("{it}/{header}")));
            for path in searched.chain([beside]) {
                best = best.max(search(library, &path, name, seen));
            }
        }
    }
    best
}
