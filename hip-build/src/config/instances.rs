//! `instantiate`: the C++ that is appended to a source so that it has an instance of a template.

use hip_toolchain::support::{CollectVec, PushAll, SortedSet};
use hip_toolchain::{Error, ErrorKind, Result};

use super::library::{Instance, Library};
use super::options::Options;
use super::sources::Source;
use super::templates::Finder;

/// Checks the script's instances, and finds a source for each.
pub fn resolve(options: &Options, library: &Library, sources: &[Source]) -> Result<Vec<Instance>> {
    let mut given = options
        .all_files
        .instances
        .iter()
        .map(|it| (it, None))
        .collect_vec();
    for source in sources {
        let own = source.options.iter().flat_map(|it| &it.instances);
        given.push_all(own.map(|it| (it, Some(&source.path))));
    }
    let mut finder = Finder::new(library, sources);
    let (mut instances, mut names) = (Vec::new(), SortedSet::new());
    for ((name, kernel), source) in given {
        check(name, kernel, options.bindings, names.insert(name))?;
        let source = source.map_or_else(|| finder.source_for(kernel), Ok)?;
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
    for instance in library.instances_of(source) {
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
    match error.kind() == ErrorKind::Compile && error.message().contains(&format!("\n{}", Instance::MARKER)) {
        true => error.help(
            "check the name and the arguments given to `instantiate`; inside `file_with`, it applies to that file",
        ),
        false => error,
    }
}

fn check(name: &str, kernel: &str, has_bindings: bool, is_new: bool) -> Result<()> {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let is_allowed = |c: char| c.is_alphanumeric() || "_$ :<>,()[]*&+-.'".contains(c);
    let (mut depth, mut lowest) = (0, 0);
    for c in kernel.chars() {
        depth += i32::from(c == '(') - i32::from(c == ')');
        lowest = depth.min(lowest);
    }
    let is_balanced = !kernel.is_empty() && (depth, lowest) == (0, 0);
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
