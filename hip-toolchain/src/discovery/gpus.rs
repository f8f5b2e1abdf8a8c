//! Finds the GPUs in this machine.

use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};

use super::{cuda, install};
use crate::arch::{Arch, Platform, TargetId};
use crate::error::{Error, Result};
use crate::support::env::Env;
use crate::support::process::Invocation;
use crate::support::{CollectVec, files, os, sort};

const OVERRIDE: &str = "HSA_OVERRIDE_GFX_VERSION";
const TARGET_LIST: &str = "ROCM_TARGET_LST";
const ENUMERATOR: &str = "rocm_agent_enumerator";
const TOPOLOGY: &str = "/sys/class/kfd/kfd/topology/nodes";

/// Timeouts for the first and second tool asked. A tool can hang in a faulty driver, and
/// `rocm_agent_enumerator` retries for a minute.
const FIRST_TIMEOUT: Duration = Duration::from_secs(4);
const SECOND_TIMEOUT: Duration = Duration::from_secs(2);

/// The result of a search for GPUs.
#[derive(Clone, Debug, Default)]
pub struct Detection {
    /// The archs of all GPUs, sorted and free of duplicates.
    pub gpus: Vec<Arch>,
    /// The tool or file that reported the GPUs, if there are any.
    pub source: Option<String>,
    /// Why each source that was tried before reported no GPU, as a short sentence.
    pub failures: Vec<String>,
}

/// Detects the GPUs of `platform`. With `None`, detects AMD GPUs, and if there are none NVIDIA
/// GPUs.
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
    /// Returns a message that says that there is no GPU, and which sources were tried.
    pub fn describe_failure(&self) -> String {
        format!("no GPU was found ({})", self.failures.join("; "))
    }

    pub(crate) fn search_amd(
        &mut self,
        env: &Env,
        package_dir: &Utf8Path,
        topology: &Utf8Path,
    ) -> Result<()> {
        let overridden = overriding_arch(env, OVERRIDE)?;
        let mut nodes = Vec::new();
        let mut has_node_override = false;
        for (node, arch) in kfd_nodes(topology) {
            let own = overriding_arch(env, &format!("{OVERRIDE}_{node}"))?;
            has_node_override |= own.is_some();
            nodes.push(own.or_else(|| overridden.clone()).unwrap_or(arch));
        }
        // Only the topology says which GPU a node's own override belongs to.
        if has_node_override {
            self.accept(&format!("the KFD topology and `{OVERRIDE}_<node>`"), nodes);
            return Ok(());
        }
        let enumerator = enumerator(env, package_dir, &mut self.failures);
        let is_found = self.ask(ENUMERATOR, enumerator, FIRST_TIMEOUT, amd_gpus)
            || self.accept("the KFD topology", nodes)
            || self.ask("amdgpu-arch", amdgpu_arch(env), SECOND_TIMEOUT, amd_gpus);
        if let Some(arch) = overridden.filter(|_| is_found) {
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
        if !self.ask("nvidia-smi", smi, FIRST_TIMEOUT, nvidia_gpus) {
            // Older drivers lack the `compute_cap` query, so try the helper behind nvcc's
            // `-arch=native`.
            let name = "__nvcc_device_query";
            if let Ok(nvcc) = cuda::find_nvcc(env) {
                let program = nvcc.path.with_file_name(name);
                self.ask(
                    name,
                    Some(Invocation::new(program)),
                    SECOND_TIMEOUT,
                    nvidia_gpus,
                );
            }
        }
    }

    /// Runs a tool that lists GPUs, and returns whether it listed any.
    fn ask(
        &mut self,
        name: &str,
        tool: Option<Invocation>,
        timeout: Duration,
        parse: fn(&str) -> Vec<Arch>,
    ) -> bool {
        let failure = match tool.map(|tool| tool.run_for(timeout)) {
            Some(Ok(Some(output))) if output.status.success() => {
                return self.accept(&format!("`{name}`"), parse(&output.stdout));
            }
            // The tool's output is left out: without a driver, it is a Python traceback.
            Some(Ok(Some(output))) => format!("`{name}` failed with {}", output.status),
            Some(Ok(None)) => format!("`{name}` did not answer within {} s", timeout.as_secs()),
            Some(Err(error)) => error.message().to_owned(),
            None => format!("`{name}` is not installed"),
        };
        self.failures.push(failure);
        false
    }

    /// Makes `gpus` the result and returns true, unless there are none.
    fn accept(&mut self, source: &str, mut gpus: Vec<Arch>) -> bool {
        if gpus.is_empty() {
            self.failures.push(format!("{source} lists none"));
            return false;
        }
        sort(&mut gpus);
        gpus.dedup();
        self.gpus = gpus;
        self.source = Some(source.to_owned());
        true
    }
}

/// Returns the command for `rocm_agent_enumerator`, and watches the target list that it will read.
fn enumerator(env: &Env, package_dir: &Utf8Path, failures: &mut Vec<String>) -> Option<Invocation> {
    let program = rocm_program(env, &["bin"], ENUMERATOR)?;
    let named = env.get(TARGET_LIST).map(|path| package_dir.join(path));
    match &named {
        Some(path) if path.is_file() => env.watch(path),
        Some(path) => {
            failures.push(format!(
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
    // Only some versions of the enumerator apply `HSA_OVERRIDE_GFX_VERSION`, so it is hidden from
    // all of them and applied by the caller.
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
    let in_install = install::search(env, &|root| {
        // A program in /usr is found through `PATH`, so that an earlier folder there takes precedence.
        let folders = if root.path == "/usr" { &[] } else { folders };
        let mut paths = folders
            .iter()
            .map(|folder| root.path.join(folder).join(name));
        paths.find(|path| os::is_executable(path))
    });
    in_install.or_else(|| env.find_program(name))
}

/// Parses one processor name from each line. Features are dropped, so that the code loads with
/// either setting.
fn amd_gpus(output: &str) -> Vec<Arch> {
    output
        .lines()
        .filter_map(|line| line.trim().split(':').next())
        .filter(|name| name.starts_with("gfx") && !name.ends_with("-generic"))
        .filter_map(|name| name.parse().ok())
        .collect_vec()
}

/// Parses compute capabilities: `9.0` on each line from nvidia-smi, or `80,90` from nvcc's helper.
fn nvidia_gpus(output: &str) -> Vec<Arch> {
    output
        .split([',', '\n'])
        .filter_map(|word| format!("sm_{}", word.trim().replace('.', "")).parse().ok())
        .map(Arch::Nvidia)
        .collect_vec()
}

/// Returns the GPU nodes in the KFD driver's sysfs topology. Unreadable ones, as in a container,
/// are skipped.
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
        .collect_vec()
}

/// Returns the arch that an override variable makes the runtime report, and so load code for.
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
