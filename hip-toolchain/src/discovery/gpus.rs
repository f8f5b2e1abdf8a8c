//! Finds the GPUs in this machine.

use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};

use super::{cuda, install};
use crate::arch::{Arch, Platform, TargetId};
use crate::error::{Error, Result};
use crate::support::env::Env;
use crate::support::process::Invocation;
use crate::support::{files, os};

const OVERRIDE: &str = "HSA_OVERRIDE_GFX_VERSION";
const TARGET_LIST: &str = "ROCM_TARGET_LST";
const ENUMERATOR: &str = "rocm_agent_enumerator";
const TOPOLOGY: &str = "/sys/class/kfd/kfd/topology/nodes";

/// A tool that waits on a sick driver never returns, and the enumerator retries for a minute.
const FIRST_LIMIT: Duration = Duration::from_secs(4);
const SECOND_LIMIT: Duration = Duration::from_secs(2);

/// What a search for GPUs found.
#[derive(Clone, Debug, Default)]
pub struct Detection {
    /// The archs of all GPUs, sorted and free of duplicates.
    pub gpus: Vec<Arch>,
    /// What reported them, if there are any.
    pub source: Option<String>,
    /// What was asked in vain, each as a short sentence.
    pub misses: Vec<String>,
}

/// Looks for the GPUs of `platform`. With `None`, for AMD's and failing that for NVIDIA's.
///
/// A relative `ROCM_TARGET_LST` starts at `package_dir`, where Cargo runs build scripts.
pub fn detect(env: &Env, package_dir: &Utf8Path, platform: Option<Platform>) -> Result<Detection> {
    let mut found = Detection::default();
    if platform != Some(Platform::Nvidia) {
        found.search_amd(env, package_dir, Utf8Path::new(TOPOLOGY))?;
    }
    if platform != Some(Platform::Amd) && found.gpus.is_empty() {
        found.search_nvidia(env);
    }
    Ok(found)
}

impl Detection {
    /// Says that there is no GPU, and what was asked.
    pub fn describe_failure(&self) -> String {
        format!("no GPU was found ({})", self.misses.join("; "))
    }

    pub(crate) fn search_amd(
        &mut self,
        env: &Env,
        package_dir: &Utf8Path,
        topology: &Utf8Path,
    ) -> Result<()> {
        let stand_in = overriding_arch(env, OVERRIDE)?;
        let mut nodes = Vec::new();
        let mut has_node_override = false;
        for (node, arch) in kfd_nodes(topology) {
            let own = overriding_arch(env, &format!("{OVERRIDE}_{node}"))?;
            has_node_override |= own.is_some();
            nodes.push(own.or_else(|| stand_in.clone()).unwrap_or(arch));
        }
        // Only the topology says which GPU a node's own override belongs to.
        if has_node_override {
            self.take(&format!("the KFD topology and `{OVERRIDE}_<node>`"), nodes);
            return Ok(());
        }
        let enumerator = enumerator(env, package_dir, &mut self.misses);
        let is_found = self.ask(ENUMERATOR, enumerator, FIRST_LIMIT, amd_gpus)
            || self.take("the KFD topology", nodes)
            || self.ask("amdgpu-arch", amdgpu_arch(env), SECOND_LIMIT, amd_gpus);
        if let Some(arch) = stand_in.filter(|_| is_found) {
            self.gpus = vec![arch];
            self.source = self
                .source
                .take()
                .map(|source| format!("{source} and `{OVERRIDE}`"));
        }
        Ok(())
    }

    fn search_nvidia(&mut self, env: &Env) {
        let smi = env.find_program("nvidia-smi").map(|program| {
            Invocation::new(program).args(["--query-gpu=compute_cap", "--format=csv,noheader"])
        });
        if !self.ask("nvidia-smi", smi, FIRST_LIMIT, nvidia_gpus) {
            // nvcc's own helper for `-arch=native`, which drivers too old for that query satisfy.
            let name = "__nvcc_device_query";
            if let Ok(nvcc) = cuda::find_nvcc(env) {
                let program = nvcc.path.with_file_name(name);
                self.ask(
                    name,
                    Some(Invocation::new(program)),
                    SECOND_LIMIT,
                    nvidia_gpus,
                );
            }
        }
    }

    fn ask(
        &mut self,
        name: &str,
        tool: Option<Invocation>,
        limit: Duration,
        parse: fn(&str) -> Vec<Arch>,
    ) -> bool {
        let miss = match tool.map(|tool| tool.run_for(limit)) {
            Some(Ok(Some(output))) if output.status.success() => {
                return self.take(&format!("`{name}`"), parse(&output.stdout));
            }
            // Its own words are left out: with no driver, they are a Python traceback.
            Some(Ok(Some(output))) => format!("`{name}` failed with {}", output.status),
            Some(Ok(None)) => format!("`{name}` did not answer within {} s", limit.as_secs()),
            Some(Err(error)) => error.message().to_owned(),
            None => format!("`{name}` is not installed"),
        };
        self.misses.push(miss);
        false
    }

    fn take(&mut self, source: &str, mut gpus: Vec<Arch>) -> bool {
        if gpus.is_empty() {
            self.misses.push(format!("{source} lists none"));
            return false;
        }
        gpus.sort();
        gpus.dedup();
        self.gpus = gpus;
        self.source = Some(source.to_owned());
        true
    }
}

/// Prepares a run of the enumerator, and watches the target list that it will read.
fn enumerator(env: &Env, package_dir: &Utf8Path, misses: &mut Vec<String>) -> Option<Invocation> {
    let program = rocm_program(env, &["bin"], ENUMERATOR)?;
    let named = env.get(TARGET_LIST).map(|path| package_dir.join(path));
    match &named {
        Some(path) if path.is_file() => env.watch(path),
        Some(path) => {
            misses.push(format!(
                "`{TARGET_LIST}` names `{path}`, which is not a file"
            ));
            if !path.exists() {
                env.watch(path);
            }
        }
        None => {
            let script = program
                .canonicalize_utf8()
                .unwrap_or_else(|_| program.clone());
            env.watch(script.with_file_name("target.lst"));
        }
    }
    // Some versions apply the override and some do not, so it is applied here for all of them.
    let invocation = Invocation::new(program).variable(OVERRIDE, None);
    Some(invocation.variable(TARGET_LIST, named.as_ref().map(|path| path.as_str())))
}

fn amdgpu_arch(env: &Env) -> Option<Invocation> {
    let name = "amdgpu-arch";
    let beside_clang = env
        .get("HIP_CLANG_PATH")
        .map(|folder| Utf8Path::new(folder).join(name));
    beside_clang
        .filter(|path| os::is_executable(path))
        .or_else(|| rocm_program(env, &["llvm/bin", "lib/llvm/bin", "bin"], name))
        .map(Invocation::new)
}

fn rocm_program(env: &Env, folders: &[&str], name: &str) -> Option<Utf8PathBuf> {
    // The distribution's comes last, after whatever is first on `PATH`.
    let installs = install::installs(env).filter(|root| root.path != "/usr");
    installs
        .flat_map(|root| {
            folders
                .iter()
                .map(move |folder| root.path.join(folder).join(name))
        })
        .find(|path| os::is_executable(path))
        .or_else(|| env.find_program(name))
}

/// The lines that are a processor's name. Features are dropped, so that the code loads either way.
fn amd_gpus(output: &str) -> Vec<Arch> {
    output
        .lines()
        .filter_map(|line| line.trim().split(':').next())
        .filter(|name| name.starts_with("gfx") && !name.ends_with("-generic"))
        .filter_map(|name| name.parse().ok())
        .collect()
}

/// Compute capabilities, as `9.0` on a line each or as `80,90`.
fn nvidia_gpus(output: &str) -> Vec<Arch> {
    output
        .split([',', '\n'])
        .filter_map(|word| format!("sm_{}", word.trim().replace('.', "")).parse().ok())
        .map(Arch::Nvidia)
        .collect()
}

/// The GPU nodes that the kernel driver shows us. A container may be unable to read some.
fn kfd_nodes(topology: &Utf8Path) -> Vec<(String, Arch)> {
    let arch_of = |node: &str| {
        let properties = std::fs::read_to_string(topology.join(node).join("properties")).ok()?;
        let mut lines = properties.lines();
        let value = lines.find_map(|line| line.strip_prefix("gfx_target_version "))?;
        let version: u32 = value.trim().parse().ok()?;
        arch_of_version([version / 10_000, version / 100 % 100, version % 100])
    };
    files::names_in(topology)
        .into_iter()
        .filter_map(|node| arch_of(&node).map(|arch| (node, arch)))
        .collect()
}

/// The arch that the runtime is told to pretend, and so the one that it wants code for.
fn overriding_arch(env: &Env, variable: &str) -> Result<Option<Arch>> {
    let Some(value) = env.get(variable) else {
        return Ok(None);
    };
    let numbers: Option<Vec<u32>> = value.trim().split('.').map(|n| n.parse().ok()).collect();
    let arch = numbers.and_then(|numbers| arch_of_version(numbers.try_into().ok()?));
    arch.map(Some).ok_or_else(|| {
        Error::arch(format!(
            "`{variable}` is set to `{value}`, which is no GPU's version"
        ))
        .help("write three decimal numbers: 10.3.0 for gfx1030, 9.0.10 for gfx90a")
    })
}

fn arch_of_version([major, minor, stepping]: [u32; 3]) -> Option<Arch> {
    let id: Option<TargetId> = format!("gfx{major}{minor:x}{stepping:x}").parse().ok();
    id.filter(|_| minor < 16 && stepping < 16).map(Arch::Amd)
}
