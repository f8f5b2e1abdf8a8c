//! Precompiled headers. Parsing HIP's headers is most of a small file's time, in every pass.

use std::sync::Arc;

use camino::Utf8Path;
use hip_toolchain::report::JobKind;
use hip_toolchain::support::digest::Digest;
use hip_toolchain::support::{files, os};
use hip_toolchain::{ErrorKind, Result};

use super::device_variables;
use super::flags::{list_headers_in, to_front_end};
use super::passes::Pass;
use super::preamble::Preamble;
use crate::backend::tool;
use crate::config::library::Library;
use crate::engine::inputs::InputSet;
use crate::engine::job::{Artifact, Job, KeyPart, Label, Outcome, Product, Workspace};
use crate::format::pch;

/// C++20 turns modules on, and with them clang 15 and 19 take a precompiled `__host__` function and
/// its `__device__` overload for two definitions of one function.
const NO_MODULES: &str = "-fno-cxx-modules";

/// HIP defines this function as weak, so every device pass would optimise it and the `printf` behind
/// it, which is a third of a small file's time. Inline as well, it is emitted only where it is called.
const LAZY_ASSERT: &str = "#ifdef __HIP_DEVICE_COMPILE__
extern \"C\" __attribute__((device)) inline void __assert_fail(const char*, const char*, unsigned int, const char*);
#endif
";

/// Lists each function in a precompiled header. Every compile would load them all, in up to half of
/// its time, only to look for calls from them to faulty code of its own. HIP's header has none.
const FUNCTIONS_TO_CHECK: &str = "DECLS_TO_CHECK_FOR_DEFERRED_DIAGS";

/// A precompiled header that a compile may use.
pub struct Precompiled {
    pub flags: Vec<String>,
    /// The files in it.
    pub read: Vec<String>,
    pub diagnostics: String,
}

/// Precompiling costs more than one parse, so a lone file gains only when it is edited. As with
/// rustc's incremental compilation, development builds pay for that and release builds do not.
pub fn pays(library: &Library) -> bool {
    library.sources.len() > 1 || !library.flags.is_release() || !library.precompile.is_empty()
}

/// With no headers, it still holds the one that clang puts in front of every HIP file.
pub fn job(pass: &Arc<Pass>, preamble: &Preamble) -> Job {
    let subject = match preamble.headers.join(", ") {
        names if names.is_empty() => "clang's HIP wrapper".to_owned(),
        names => names,
    };
    let mut key = pass.key.clone();
    key.push(KeyPart::new(
        "the precompiled headers",
        Digest::of_parts(&preamble.headers),
    ));
    let (pass, preamble) = (Arc::clone(pass), preamble.clone());
    Job {
        label: Label {
            kind: JobKind::Precompile,
            subject,
            arch: pass.arch_name(),
        },
        key,
        inputs: pass.headers.inputs.clone(),
        after: None,
        weight: preamble.headers.len() as u64,
        work: Box::new(move |workspace| precompile(&pass, &preamble, workspace)),
    }
}

/// Gives the header and the list of its files, or no outputs if it is not safe to use.
fn precompile(pass: &Pass, preamble: &Preamble, workspace: &Workspace) -> Result<Product> {
    let (output, listing) = (
        workspace.scratch.join("out.pch"),
        workspace.scratch.join("out.d"),
    );
    let diagnostics = match run_clang(pass, preamble, &output, &listing) {
        Ok(diagnostics) => diagnostics,
        // The compile of the file that includes it will say this better.
        Err(error) if preamble.has_further_headers() && error.remedies().is_empty() => {
            return Ok(Product {
                volatile: true,
                ..Product::default()
            });
        }
        Err(error) => return Err(error),
    };
    let listing = files::read(&listing)?;
    let read = super::compile::files_read(&listing);
    let mut product = pass.headers.account(None, &read, workspace.started);
    let roots = &pass.headers.inputs.roots;
    let users: Vec<&String> = read
        .iter()
        .filter(|path| !pass.is_toolchains(path))
        .collect();
    if !users.is_empty() {
        product.input_sets.push(InputSet::package_at(roots));
    }
    let is_safe = |path: &&String| {
        std::fs::read(roots.locate(path)).is_ok_and(|text| !device_variables::may_define_one(&text))
    };
    if users.iter().all(is_safe) {
        let header = if users.is_empty() && !preamble.has_further_headers() {
            let mut bytes = files::read(&output)?;
            pch::hide_record(&mut bytes, FUNCTIONS_TO_CHECK);
            Artifact::Bytes(bytes)
        } else {
            Artifact::File(output)
        };
        product.outputs = vec![header, Artifact::Bytes(read.join("\n").into_bytes())];
    }
    Ok(Product {
        diagnostics,
        ..product
    })
}

fn run_clang(
    pass: &Pass,
    preamble: &Preamble,
    output: &Utf8Path,
    listing: &Utf8Path,
) -> Result<String> {
    let clang = (pass.clang.clone())
        .arg("-fsyntax-only")
        // The cache checks content, so a header that was only touched must not invalidate this.
        .args(to_front_end([
            "-emit-pch",
            NO_MODULES,
            "-fno-pch-timestamp",
            "-o",
            output.as_str(),
        ]))
        // Instantiating early could miss a specialisation that a user's file declares later.
        .args(to_front_end(
            (!preamble.has_further_headers()).then_some("-fpch-instantiate-templates"),
        ))
        .args(list_headers_in(listing.as_str()))
        // Standard input is stored in the result, where a file would have to stay in place.
        .arg("-");
    let includes: String = preamble
        .headers
        .iter()
        .map(|header| format!("#include \"{header}\"\n"))
        .collect();
    let run = |prelude: &str| {
        let source = output.with_file_name("source");
        files::write(&source, format!("{prelude}{includes}").as_bytes())?;
        tool::run(
            clang.clone().reading(source),
            ErrorKind::Compile,
            "the HIP headers did not compile",
        )
    };
    let prelude = if preamble.has_hip_header() {
        LAZY_ASSERT
    } else {
        ""
    };
    match run(prelude) {
        // Another release may declare it differently, and then nothing may be said of it.
        Ok(said) if said.contains("__assert_fail") => run(""),
        Err(error) if error.message().contains("__assert_fail") => run(""),
        result => result,
    }
}

/// What a finished [`job`] offers to a file with these include guards ahead of the headers.
pub fn usable(outcome: &Outcome, pass: &Pass, guards: &[String]) -> Result<Option<Precompiled>> {
    let [header, listing] = outcome.outputs.as_slice() else {
        return Ok(None);
    };
    let read: Vec<String> = String::from_utf8_lossy(&listing.read()?)
        .lines()
        .map(str::to_owned)
        .collect();
    let roots = &pass.headers.inputs.roots;
    // A guard is a macro like any other, if the headers happen to test it.
    let mentions_guard = |text: &[u8]| {
        guards
            .iter()
            .any(|guard| os::find(text, guard.as_bytes()).is_some())
    };
    if !guards.is_empty() {
        let mut texts = read
            .iter()
            .filter_map(|path| std::fs::read(roots.locate(path)).ok());
        if pass
            .clang
            .args
            .iter()
            .any(|flag| mentions_guard(flag.as_bytes()))
            || texts.any(|text| mentions_guard(&text))
        {
            return Ok(None);
        }
    }
    let mut flags: Vec<String> = to_front_end([NO_MODULES, "-include-pch", header.path.as_str()])
        .map(str::to_owned)
        .collect();
    // A precompiled header knows its files by their absolute paths.
    flags.insert(0, format!("-ffile-prefix-map={}=.", roots.package()));
    Ok(Some(Precompiled {
        flags,
        read,
        diagnostics: outcome.diagnostics.clone(),
    }))
}
