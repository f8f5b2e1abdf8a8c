//! Bundles as clang's bundler and comgr see them, and the code objects in them.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use object::{Object, ObjectSymbol, SymbolKind};
use tempfile::TempDir;

use super::{compiled, plain_name};
use crate::{Run, Toolchain, command, scratch_folder};

const TRIPLE: &str = "amdgcn-amd-amdhsa--";

/// A bundle that the toolchain's `clang-offload-bundler` has listed and taken apart.
pub struct Bundle {
    toolchain: Toolchain,
    folder: TempDir,
    /// The whole bundle.
    pub bytes: Vec<u8>,
    /// Its device entries, sorted by arch.
    pub code_objects: Vec<CodeObject>,
}

/// One device entry of a [`Bundle`].
pub struct CodeObject {
    toolchain: Toolchain,
    /// The target ID, such as `gfx90a:xnack-`.
    pub arch: String,
    /// A file that holds it for as long as the bundle lives.
    pub path: PathBuf,
    /// The ELF file.
    pub bytes: Vec<u8>,
}

impl Bundle {
    /// Reads a bundle, compressed or not. The test fails if the bundler cannot.
    #[track_caller]
    pub fn new(toolchain: Toolchain, bytes: Vec<u8>) -> Self {
        let folder = scratch_folder();
        fs::write(folder.path().join("bundle"), &bytes).unwrap();
        let bundler = |arguments: &[&str]| {
            command(toolchain.llvm_tool("clang-offload-bundler"))
                .args(["--type=o", "--input=bundle"])
                .args(arguments)
                .current_dir(folder.path())
                .run()
        };
        let mut code_objects = Vec::new();
        for id in bundler(&["--list"]).stdout.lines() {
            let Some((_, arch)) = id.split_once(TRIPLE) else {
                continue;
            };
            bundler(&[
                "--unbundle",
                &format!("--targets={id}"),
                &format!("--output={arch}"),
            ]);
            let path = folder.path().join(arch);
            code_objects.push(CodeObject {
                toolchain,
                arch: arch.to_owned(),
                bytes: fs::read(&path).unwrap(),
                path,
            });
        }
        code_objects.sort_by(|a, b| a.arch.cmp(&b.arch));
        Self {
            toolchain,
            folder,
            bytes,
            code_objects,
        }
    }

    /// A file that holds it for as long as this value lives.
    pub fn path(&self) -> PathBuf {
        self.folder.path().join("bundle")
    }

    /// The archs that it has code for, sorted.
    pub fn archs(&self) -> Vec<&str> {
        self.code_objects
            .iter()
            .map(|code| code.arch.as_str())
            .collect()
    }

    /// The entry for exactly this target ID.
    #[track_caller]
    pub fn code_object(&self, arch: &str) -> &CodeObject {
        let found = self.code_objects.iter().find(|code| code.arch == arch);
        found.unwrap_or_else(|| panic!("no {arch} among {:?}", self.archs()))
    }

    /// The entry that comgr picks for a GPU such as `gfx90a:sramecc+:xnack-`, as the runtime would.
    /// The bundle must not be compressed.
    #[track_caller]
    pub fn comgr_lookup(&self, gpu: &str) -> Option<&CodeObject> {
        let libraries = fs::read_dir(self.toolchain.library_folder())
            .unwrap()
            .flatten();
        let comgr = libraries
            .map(|entry| entry.path())
            .find(|path| path.to_string_lossy().contains("/libamd_comgr.so"))
            .expect("the toolchain has no comgr");
        let answer = command(compiled("lookup", include_str!("lookup.c"), &[]))
            .args([comgr, self.path()])
            .arg(format!("{TRIPLE}{gpu}"))
            .run();
        let (offset, size) = answer.stdout.trim().split_once(' ').unwrap();
        let chosen = &self.bytes[offset.parse().unwrap()..][..size.parse().unwrap()];
        (!chosen.is_empty()).then(|| {
            let entry = self.code_objects.iter().find(|code| code.bytes == chosen);
            entry.expect("comgr and the bundler disagree on where an entry is")
        })
    }
}

impl CodeObject {
    /// The mangled names that the runtime can look up.
    pub fn exported(&self) -> Vec<String> {
        let elf = self.elf();
        let defined = elf
            .dynamic_symbols()
            .filter(|symbol| !symbol.is_undefined());
        defined
            .map(|symbol| symbol.name().unwrap().to_owned())
            .collect()
    }

    /// The [plain names](plain_name) of its kernels, sorted.
    pub fn kernels(&self) -> Vec<String> {
        let descriptors = self
            .exported()
            .into_iter()
            .filter(|name| name.ends_with(".kd"));
        let mut names: Vec<_> = descriptors.map(|name| plain_name(&name)).collect();
        names.sort();
        names
    }

    /// The [plain names](plain_name) of the functions and variables that it defines, local ones too.
    pub fn definitions(&self) -> Vec<String> {
        let elf = self.elf();
        elf.symbols()
            .filter(|symbol| symbol.section_index().is_some())
            .filter(|symbol| matches!(symbol.kind(), SymbolKind::Text | SymbolKind::Data))
            .map(|symbol| symbol.name().unwrap())
            // These accompany a kernel and a managed variable.
            .filter(|name| !name.ends_with(".kd") && !name.ends_with(".managed"))
            .map(plain_name)
            .collect()
    }

    /// The instructions of each function, by its mangled name, as `llvm-objdump` prints them.
    pub fn disassembly(&self) -> BTreeMap<String, Vec<String>> {
        let processor = self.arch.split(':').next().unwrap();
        let listing = command(self.toolchain.llvm_tool("llvm-objdump"))
            .args(["--disassemble", &format!("--mcpu={processor}")])
            .arg(&self.path)
            .run();
        let mut functions = BTreeMap::<_, Vec<_>>::new();
        let mut current = "";
        for line in listing.stdout.lines() {
            if let Some((_, name)) = line.strip_suffix(">:").and_then(|l| l.split_once('<')) {
                current = name;
            } else if let Some((instruction, encoding)) = line.split_once("//") {
                // Zeros between functions decode as an instruction too.
                if encoding.ends_with(": 00000000") {
                    continue;
                }
                let body = functions.entry(current.to_owned()).or_default();
                body.push(instruction.trim().to_owned());
            }
        }
        functions
    }

    pub(super) fn elf(&self) -> object::File<'_> {
        object::File::parse(&*self.bytes).expect("an entry is no ELF file")
    }
}
