//! The job that precompiles a preamble for one pass.

use std::sync::Arc;

use camino::Utf8Path;
use hip_toolchain::report::JobKind;
use hip_toolchain::support::files;
use hip_toolchain::{ErrorKind, Result};

use super::preamble::Preamble;
use super::{ast_file, device_variables};
use crate::amd::driver::{self, Pass, to_front_end};
use crate::engine::inputs::InputSet;
use crate::engine::job::{Artifact, Context, KeyPart, Name, Product};
use crate::session::{Job, Label, tool};

/// The precompiled header. The job has no outputs if that would not be safe to use.
pub const HEADER: Name = Name("header");
/// The files in the precompiled header, one on each line.
pub const FILES: Name = Name("files");

/// C++20 turns modules on. With them, clang 15 and 19 take a precompiled `__host__` function and
/// its `__device__` overload for two definitions of one function.
pub const NO_MODULES: &str = "-fno-cxx-modules";

/// HIP 5.2 to 7.2 define `__assert_fail` as weak, so every device pass would optimise it and the
/// `printf` behind it, in a third of a small file's time. Declared inline first, it is emitted only
/// in files that call it.
const INLINE_ASSERT_FAIL: &str = "#ifdef __HIP_DEVICE_COMPILE__
extern \"C\" __attribute__((device)) inline void __assert_fail(const char*, const char*, unsigned int, const char*);
#endif
";

/// The record that lists every function of a precompiled header. At the end of each compile, clang
/// 15 to 22 load them all, in up to half of a small file's time, to look for calls that lead to a
/// deferred error in the file. No call leads from HIP's own functions to a user's code.
const DEFERRED_DIAGS_RECORD: &str = "DECLS_TO_CHECK_FOR_DEFERRED_DIAGS";

/// With an empty preamble, the result still holds the wrapper that clang forces on every HIP file.
pub fn new(pass: &Arc<Pass>, preamble: &Preamble) -> Job {
    let subject = match &preamble.headers[..] {
        [] => "clang's HIP wrapper".to_owned(),
        headers => headers.join(", "),
    };
    let mut key = pass.key();
    key.push(KeyPart::new("the precompiled headers", preamble.digest()));
    let size = preamble.headers.len() as u64;
    let (job_pass, preamble) = (Arc::clone(pass), preamble.clone());
    let work = move |context: &Context| precompile(&job_pass, &preamble, context);
    Label::new(JobKind::Precompile, &subject, pass.arch.as_ref()).job(size, key, &pass.inputs, work)
}

fn precompile(pass: &Pass, preamble: &Preamble, context: &Context) -> Result<Product> {
    let output = context.scratch.join("out.pch");
    let depfile = context.scratch.join("out.d");
    let diagnostics = match run_clang(pass, preamble, &output, &depfile) {
        Ok(diagnostics) => diagnostics,
        // An error in the user's header is clearer from the compile of a file that includes it. An
        // error with a remedy is a known fault of the toolchain.
        Err(error) if preamble.has_extra_headers() && error.remedies().is_empty() => {
            return Ok(Product {
                volatile: true,
                ..Product::default()
            });
        }
        Err(error) => return Err(error),
    };
    let read = driver::files_read(&depfile)?;
    let mut product = pass.headers.track(None, &read, context.started);
    product.diagnostics = diagnostics;
    let roots = &pass.inputs.roots;
    let user_headers: Vec<&String> = read
        .iter()
        .filter(|path| !pass.headers.is_toolchain_header(path))
        .collect();
    if !user_headers.is_empty() {
        // A precompiled header refers to its files by their absolute paths.
        product
            .input_sets
            .push((Name("checkout"), InputSet::package_at(roots)));
    }
    let is_safe = |path: &&String| {
        std::fs::read(roots.locate(path)).is_ok_and(|text| !device_variables::may_define_one(&text))
    };
    if user_headers.iter().all(is_safe) {
        let header = if user_headers.is_empty() && !preamble.has_extra_headers() {
            let mut bytes = files::read(&output)?;
            ast_file::hide_record(&mut bytes, DEFERRED_DIAGS_RECORD);
            Artifact::Bytes(bytes)
        } else {
            Artifact::File(output)
        };
        let files = Artifact::Bytes(read.join("\n").into_bytes());
        product.outputs = vec![(HEADER, header), (FILES, files)];
    }
    Ok(product)
}

fn run_clang(
    pass: &Pass,
    preamble: &Preamble,
    output: &Utf8Path,
    depfile: &Utf8Path,
) -> Result<String> {
    let clang = (pass.clang.clone())
        .arg("-fsyntax-only")
        .args(to_front_end(["-emit-pch", NO_MODULES]))
        // The cache checks content, so clang must not reject the result for a header's new mtime.
        .args(to_front_end(["-fno-pch-timestamp", "-o", output.as_str()]))
        // Instantiating a user's template early could miss a specialisation that a file declares later.
        .args(to_front_end(
            (!preamble.has_extra_headers()).then_some("-fpch-instantiate-templates"),
        ))
        .args(driver::depfile_flags(depfile))
        // Clang stores standard input in the result, whereas a source file would have to stay in place.
        .arg("-");
    let includes: String = (preamble.headers.iter())
        .map(|header| format!("#include \"{header}\"\n"))
        .collect();
    let run = |prelude: &str| {
        let source = output.with_file_name("source");
        files::write(&source, format!("{prelude}{includes}").as_bytes())?;
        let clang = clang.clone().reading(source);
        tool::run(clang, ErrorKind::Compile, "the HIP headers did not compile")
    };
    let prelude = if preamble.has_hip_header() {
        INLINE_ASSERT_FAIL
    } else {
        ""
    };
    // Another HIP release may declare `__assert_fail` otherwise. Our declaration must then cause
    // neither an error nor a warning.
    match run(prelude) {
        Ok(warnings) if warnings.contains("__assert_fail") => run(""),
        Err(error) if error.message().contains("__assert_fail") => run(""),
        result => result,
    }
}
