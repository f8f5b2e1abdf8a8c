//! The passes of each library, ready to run: their commands, keys and header search.

use std::sync::Arc;

use camino::Utf8Path;
use hip_toolchain::arch::TargetId;
use hip_toolchain::discovery::Rocm;
use hip_toolchain::support::digest::Digest;
use hip_toolchain::support::process::Invocation;
use hip_toolchain::{Error, ErrorKind, Result};

use super::probe::{
    Answer, Command, {self},
};
use super::{flags, preamble};
use crate::backend::headers::Headers;
use crate::backend::session::Party;
use crate::backend::{Session, tool};
use crate::config::options::Output;
use crate::engine::job::KeyPart;
use crate::engine::pool;

/// How to compile any file of one library for the host or for one arch.
pub struct Pass {
    /// `None` for the host.
    pub arch: Option<TargetId>,
    pub clang: Invocation,
    /// Turns this pass's IR into text with `-S`, and into bitcode with `-c`.
    pub converter: Invocation,
    pub key: Vec<KeyPart>,
    /// The digest of the files that the flags name, which is in the key too.
    pub device_libraries: Digest,
    pub headers: Headers,
    /// The system folders that the user has added, each with a slash at the end.
    pub vendor_folders: Vec<String>,
    /// Set if a flag puts a header in front of every file, or lets files import modules.
    pub forces_includes: bool,
    pub preambles: preamble::Memo,
}

/// How to link device code for one arch.
#[derive(Clone)]
pub struct Linker {
    pub lld: Invocation,
    pub key: Vec<KeyPart>,
}

/// Every command of a build.
pub struct Passes {
    pub version: String,
    /// Absent where no host code is compiled.
    pub host: Option<Arc<Pass>>,
    /// By party, then by arch.
    pub device: Vec<Vec<Arc<Pass>>>,
    /// By arch.
    pub linkers: Vec<Arc<Linker>>,
}

impl Passes {
    pub fn probe(
        session: &Session,
        rocm: &Rocm,
        archs: &[TargetId],
        with_host: bool,
    ) -> Result<Self> {
        let config = session.config;
        for name in flags::VARIABLES {
            config.env.get(name);
        }
        let batches = batches(archs);
        let with_host = with_host && config.output != Output::Module;
        let answers = ask_driver(session, rocm, &batches, with_host)?;
        let answer_for = |party: usize, arch: &TargetId| {
            &answers[party * batches.len()
                + batches
                    .iter()
                    .take_while(|batch| !batch.contains(arch))
                    .count()]
        };

        let mut identities = Identities::default();
        let mut device = Vec::new();
        for (index, party) in session.parties.iter().enumerate() {
            let pass = |arch: &TargetId| {
                let clang = flags::device(rocm, &config.target, party, std::slice::from_ref(arch));
                Pass::new(
                    rocm,
                    party,
                    Some(arch),
                    clang,
                    answer_for(index, arch),
                    &mut identities,
                )
            };
            device.push(archs.iter().map(pass).collect::<Result<_>>()?);
        }
        let host = answers.last().filter(|_| with_host);
        let host = host.map(|answer| {
            Pass::new(
                rocm,
                session.own(),
                None,
                answer.question.clone(),
                answer,
                &mut identities,
            )
        });
        Ok(Self {
            version: answers
                .first()
                .map(|answer| answer.version.clone())
                .unwrap_or_default(),
            host: host.transpose()?,
            device,
            linkers: (archs.iter())
                .map(|arch| Linker::new(session, rocm, arch, answer_for(0, arch), &mut identities))
                .collect::<Result<_>>()?,
        })
    }
}

/// The answers for each party's device passes, batch by batch, and last for the host pass.
fn ask_driver(
    session: &Session,
    rocm: &Rocm,
    batches: &[Vec<TargetId>],
    with_host: bool,
) -> Result<Vec<Answer>> {
    let config = session.config;
    let mut questions: Vec<(Invocation, &[&str], Vec<String>)> = Vec::new();
    for party in &session.parties {
        for batch in batches {
            // Without `-c`, the answer has the link too.
            let clang = flags::device(rocm, &config.target, party, batch);
            questions.push((clang, &[], Vec::new()));
        }
    }
    if with_host {
        let clang = flags::host(rocm, &config.target, session.own());
        questions.push((clang, &["-c"], config.library.flags.inherited_host.clone()));
    }
    let answers = pool::map(questions, |(clang, mode, optional)| {
        probe::ask(clang, mode, &optional)
    })?;
    answers.into_iter().collect()
}

/// Sets of archs that one question can cover, and whose commands the processor tells apart.
fn batches(archs: &[TargetId]) -> Vec<Vec<TargetId>> {
    let mut batches: Vec<Vec<TargetId>> = Vec::new();
    for arch in archs {
        let goes_with = |other: &TargetId| {
            other.processor() != arch.processor()
                && other.min_code_object_version() == arch.min_code_object_version()
        };
        match batches.iter_mut().find(|batch| batch.iter().all(goes_with)) {
            Some(batch) => batch.push(arch.clone()),
            None => batches.push(vec![arch.clone()]),
        }
    }
    batches
}

/// The digests of the programs met so far. Every pass has the same few.
#[derive(Default)]
struct Identities(Vec<(String, Digest)>);

impl Identities {
    fn of(&mut self, party: &Party, programs: &[&Utf8Path]) -> Digest {
        let name = format!("{programs:?}");
        if let Some((_, digest)) = self.0.iter().find(|(known, _)| *known == name) {
            return digest.clone();
        }
        let digest = tool::identify(&party.inputs, programs.iter().copied());
        self.0.push((name, digest.clone()));
        digest
    }
}

impl Pass {
    fn new(
        rocm: &Rocm,
        party: &Party,
        arch: Option<&TargetId>,
        clang: Invocation,
        answer: &Answer,
        identities: &mut Identities,
    ) -> Result<Arc<Self>> {
        let inputs = &party.inputs;
        let front_end = answer.front_end(arch.map(TargetId::processor))?;
        let words = front_end.pairs().map(|(before, word)| match before {
            // A path in a macro's value ends up in the code as it is.
            "-D" => word.to_owned(),
            _ if word.contains('/') => inputs.roots.anonymize(word),
            _ => word.to_owned(),
        });
        let named = front_end
            .pairs()
            .filter(|(before, _)| *before != "-D" && probe::search_kind(before).is_none());
        let response_files = clang.args.iter().filter(|arg| arg.starts_with('@'));
        // What these hold shows in the answer, so they need only be watched.
        tool::identify_named_files(
            inputs,
            response_files
                .chain(&answer.configuration_files)
                .map(String::as_str),
        );
        let device_libraries = tool::identify_named_files(inputs, named.map(|(_, word)| word));
        let key = vec![
            KeyPart::new(
                "the compiler",
                identities.of(party, &[&clang.program, &front_end.program]),
            ),
            KeyPart::new("the flags", Digest::of_parts(words)),
            KeyPart::new("the device libraries", device_libraries.clone()),
        ];
        let is_forced = |(before, word): (&str, &str)| {
            ["-include", "-imacros", "-include-pch"].contains(&before)
                && !word.starts_with("__clang_")
                || word.starts_with("-fmodule-file")
                || word.starts_with("-fprebuilt-module-path")
        };
        Ok(Arc::new(Self {
            arch: arch.cloned(),
            headers: Headers::new(
                inputs.clone(),
                front_end.search_path(),
                &front_end.args,
                front_end.has("-source-date-epoch"),
            ),
            vendor_folders: vendor_folders(rocm, party, front_end),
            device_libraries,
            forces_includes: front_end.pairs().any(is_forced),
            preambles: preamble::Memo::default(),
            converter: flags::converter(rocm, front_end.value_of("-triple")),
            clang,
            key,
        }))
    }

    /// Whether a header comes with the compiler, HIP or the system.
    pub fn is_toolchains(&self, path: &str) -> bool {
        let is_vendors = |folder: &String| path.starts_with(folder);
        self.headers.is_system(path) && !self.vendor_folders.iter().any(is_vendors)
    }

    pub fn arch_name(&self) -> Option<String> {
        self.arch.as_ref().map(TargetId::to_string)
    }
}

/// Those of the flags and of `CPLUS_INCLUDE_PATH`, unless they only repeat the toolchain's.
fn vendor_folders(rocm: &Rocm, party: &Party, front_end: &Command) -> Vec<String> {
    let given: Vec<&str> = party.library.flags.given().collect();
    let is_added = |(before, folder): &(&str, &str)| match *before {
        "-cxx-isystem" => true,
        "-isystem" | "-idirafter" => given.iter().any(|flag| flag.ends_with(folder)),
        _ => false,
    };
    let own = [rocm.root.path.join("include"), "/usr/include".into()];
    (front_end.pairs().filter(is_added))
        .filter(|(_, folder)| !own.iter().any(|own| own == Utf8Path::new(folder)))
        .map(|(_, folder)| format!("{folder}/").replace("//", "/"))
        .collect()
}

impl Linker {
    /// Adds a flag to the command, and under `name` to the key.
    pub fn add_flag(&mut self, name: &str, flag: &str) {
        self.lld.args.push(flag.to_owned());
        self.key
            .push(KeyPart::new(name, Digest::of(flag.as_bytes())));
    }

    fn new(
        session: &Session,
        rocm: &Rocm,
        arch: &TargetId,
        answer: &Answer,
        identities: &mut Identities,
    ) -> Result<Arc<Self>> {
        let own = session.own();
        let command = match answer.linker(arch.processor()) {
            Some(command) => command.clone(),
            None => bare_link(rocm, own, arch)?,
        };
        if !command.is_beside(&answer.front_end(Some(arch.processor()))?.program) {
            rocm.check_linker(&command.program, &answer.version)?;
        }
        let mut args = command.args;
        // Splitting pays only for one huge link, repeats shared functions, and has broken `printf`.
        let wants_partitions = own
            .library
            .flags
            .given()
            .any(|flag| flag.starts_with("-flto-partitions"));
        args.retain(|arg| {
            !arg.ends_with("whole-archive")
                && (wants_partitions || !arg.starts_with("--lto-partitions"))
        });
        // Unoptimised, lld 19 crashes on the functions that nothing calls, in clang's own link too.
        if args.iter().any(|arg| arg == "-plugin-opt=O0") {
            args.push("--lto-newpm-passes=lto<O0>,globaldce".to_owned());
        }
        // One jobserver token is one thread. Errors are demangled later, once their files are known.
        args.extend(["--threads=1", "--no-demangle"].map(str::to_owned));
        args.extend(own.library.flags.link.iter().flat_map(|flag| for_lld(flag)));
        let key = vec![
            KeyPart::new("the linker", identities.of(own, &[&command.program])),
            KeyPart::new(
                "the link flags",
                Digest::of_parts(args.iter().map(|arg| own.inputs.roots.anonymize(arg))),
            ),
            KeyPart::new(
                "a file in the link flags",
                tool::identify_named_files(&own.inputs, args.iter().map(String::as_str)),
            ),
        ];
        let lld = rocm
            .invocation(&command.program)
            .args(args)
            .in_folder(own.library.roots.package());
        Ok(Arc::new(Self { lld, key }))
    }
}

fn bare_link(rocm: &Rocm, party: &Party, arch: &TargetId) -> Result<Command> {
    let answer = probe::ask(flags::bare_link(rocm, &party.library.flags, arch), &[], &[])?;
    answer.linker(arch.processor()).cloned().ok_or_else(|| {
        Error::new(
            ErrorKind::Toolchain,
            format!(
                "`{}` does not say how it links code for {arch}",
                rocm.compiler.path
            ),
        )
        .help("check that its lld is installed; `cargo hip doctor` checks the toolchain")
    })
}

/// Takes a link flag in lld's own spelling or in the driver's.
fn for_lld(flag: &str) -> Vec<String> {
    match flag.strip_prefix("-Wl,") {
        Some(list) => list.split(',').map(str::to_owned).collect(),
        None if ["-Xoffload-linker", "-Xlinker"].contains(&flag) => Vec::new(),
        None => vec![flag.to_owned()],
    }
}
