//! Compiler flags from the build script, the profile and the environment, sorted by pass.

use hip_toolchain::support::env::Env;
use hip_toolchain::support::process::Invocation;
use hip_toolchain::support::{CollectVec, PushAll};
use hip_toolchain::{Error, ErrorKind, Result, json_struct};

use super::options::{FileOptions, Options};

/// All the settings, other than paths, that decide how a library's files are compiled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Flags {
    pub std: String,
    /// `NAME` or `NAME=value`.
    pub defines: Vec<String>,
    /// The flags for both the host and the device passes.
    pub common: Vec<String>,
    pub host: Vec<String>,
    pub device: Vec<String>,
    pub link: Vec<String>,
    /// Those of `common` and `host` that are from `flag_if_supported`.
    pub optional: Vec<String>,
    /// Those of `optional` that the compiler does not take. They stay in the other lists, which a
    /// pack's settings are made from where there is no compiler to ask.
    pub refused: Vec<String>,
    /// The flags of `CXXFLAGS` that every pass must agree on.
    pub inherited_common: Vec<String>,
    /// The other flags of `CXXFLAGS`, for the host pass only. They may be meant for another
    /// compiler.
    pub inherited_host: Vec<String>,
    /// The host pass's `-O` and `-g` flags, from Cargo's profile.
    pub profile: Vec<String>,
    pub device_debug: bool,
    pub fast_math: bool,
    pub warnings: Option<bool>,
    pub rdc: bool,
}

json_struct!(Flags {
    std,
    defines,
    common,
    host,
    device,
    link,
    optional,
    refused,
    inherited_common,
    inherited_host,
    profile,
    device_debug,
    fast_math,
    warnings,
    rdc
});

impl Flags {
    /// Collects the flags. `inherited` are those of `CXXFLAGS`.
    pub fn resolve(
        options: &Options,
        file: &FileOptions,
        inherited: &[String],
        env: &Env,
    ) -> Result<Self> {
        let (mut common, mut inherited) = (file.flags.clone(), inherited.to_vec());
        if let Some((variable, _)) = env.get_for_target("HIPFLAGS") {
            common.extend(env.get_words(&variable)?);
        }
        let (mut host, common) = partition(common, &is_for_host_only);
        host.extend(options.opt_level.map(|level| format!("-O{level}")));
        host.extend(
            options
                .debug
                .map(|debug| if debug { "-g" } else { "-g0" }.to_owned()),
        );
        host.extend(file.host_flags.iter().cloned());
        let (hardening, mut defines) = partition(file.defines.clone(), &is_hardening_macro);
        host.push_all(hardening.iter().map(|define| format!("-D{define}")));
        if !has_debug_assertions(env) {
            defines.insert(0, "NDEBUG".to_owned());
        }
        inherited.retain(|flag| !flag.starts_with("-std=") && !flag.starts_with("-specs="));
        let (inherited_common, inherited_host) = partition(inherited, &|flag| {
            changes_declarations(flag) && !is_for_host_only(flag)
        });
        let flags = Self {
            std: options.std.clone().unwrap_or_else(|| "c++17".to_owned()),
            defines,
            common: without_lto(common),
            host: without_lto(host),
            device: file.device_flags.clone(),
            link: options.link_flags.clone(),
            optional: file.optional_flags.clone(),
            refused: Vec::new(),
            inherited_common,
            inherited_host: without_lto(inherited_host),
            profile: profile_flags(env),
            device_debug: env
                .switch("HIP_BUILD_DEVICE_DEBUG")?
                .unwrap_or(options.device_debug),
            fast_math: file.fast_math.unwrap_or(false),
            warnings: options.warnings,
            rdc: !options.no_rdc,
        };
        for flag in flags.given() {
            refuse_if_managed(flag)?;
        }
        Ok(flags)
    }

    /// Returns one of the lists without the flags that are [refused](Self::refused).
    pub fn accepted(&self, list: &[String]) -> Vec<String> {
        let mut accepted = list.to_vec();
        accepted.retain(|flag| !self.refused.contains(flag));
        accepted
    }

    /// Returns whether assertions are off.
    pub fn is_release(&self) -> bool {
        self.defines.iter().any(|define| define == "NDEBUG")
    }

    /// Returns whether any flag reaches the host pass and no other.
    pub fn has_host_flags(&self) -> bool {
        !self.host.is_empty() || !self.inherited_host.is_empty()
    }

    /// Returns the compiler flags that the user wrote, as opposed to those derived from settings.
    pub fn given(&self) -> Vec<&str> {
        let lists = [
            &self.common,
            &self.host,
            &self.device,
            &self.inherited_common,
            &self.inherited_host,
        ];
        let mut given = Vec::new();
        for list in lists {
            given.push_all(list.iter().map(String::as_str));
        }
        given
    }
}

fn profile_flags(env: &Env) -> Vec<String> {
    let debug = !matches!(env.peek("DEBUG"), None | Some("false" | "0" | "none"));
    let level = format!("-O{}", env.peek("OPT_LEVEL").unwrap_or("0"));
    std::iter::once(level)
        .chain(debug.then(|| "-g".to_owned()))
        .collect_vec()
}

/// Splits flags into those that pass `test` and the rest. A flag and its separate value stay
/// together, and `test` sees them concatenated.
fn partition(flags: Vec<String>, test: &dyn Fn(&str) -> bool) -> (Vec<String>, Vec<String>) {
    const TAKE_A_VALUE: &str = "-D -U -I -isystem -iquote -idirafter -include -imacros --sysroot \
        -Xclang -mllvm -Xarch_host -Xarch_device -Xcompiler -Xptxas";
    let (mut passed, mut failed) = (Vec::new(), Vec::new());
    let mut flags = flags.into_iter();
    while let Some(flag) = flags.next() {
        let takes_a_value = TAKE_A_VALUE.split(' ').any(|known| known == flag);
        let mut words = vec![flag];
        words.extend(takes_a_value.then(|| flags.next()).flatten());
        let side = if test(&words.concat()) {
            &mut passed
        } else {
            &mut failed
        };
        side.extend(words);
    }
    (passed, failed)
}

fn starts_with_any(flag: &str, prefixes: &str) -> bool {
    prefixes.split(' ').any(|prefix| flag.starts_with(prefix))
}

/// Returns whether a flag is for hardening or CPU tuning. GPUs have none of these mechanisms, and
/// the hardening macros make headers call host-only functions from device code.
fn is_for_host_only(flag: &str) -> bool {
    let as_macro = flag.trim_start_matches("-Wp,");
    (as_macro.strip_prefix("-D").or(as_macro.strip_prefix("-U"))).is_some_and(is_hardening_macro)
        || starts_with_any(
            flag,
            "-fstack-protector -fstack-clash-protection -fcf-protection -mbranch-protection \
             -fzero-call-used-regs -fno-plt -mshstk -march= -mtune=",
        )
}

/// Returns whether a macro makes headers call functions that only the host has.
pub fn is_hardening_macro(definition: &str) -> bool {
    starts_with_any(definition, "_FORTIFY_SOURCE _GLIBCXX_ASSERTIONS")
}

/// Returns whether a flag can change what headers declare, on which host and device must agree.
fn changes_declarations(flag: &str) -> bool {
    starts_with_any(
        flag,
        "-D -U -I -isystem -iquote -idirafter -include -imacros --sysroot --gcc- -stdlib= \
         -fsigned-char -funsigned-char -fshort-enums -ffile-prefix-map -fmacro-prefix-map",
    )
}

/// Removes the flags for host LTO. With them a host object would be bitcode, which Rust's linker
/// may not read and whose symbols hip-build could not edit.
fn without_lto(flags: Vec<String>) -> Vec<String> {
    let is_lto = |flag: &str| {
        let flag = flag
            .trim_start_matches("-Xarch_host")
            .trim_start_matches("-Xcompiler");
        starts_with_any(
            flag.trim_start_matches('='),
            "-flto -ffat-lto-objects -fwhole-program-vtables",
        ) && !flag.starts_with("-flto-partitions")
    };
    partition(flags, &is_lto).1
}

/// Rejects a flag for something that hip-build has to control, such as the archs.
pub fn refuse_if_managed(flag: &str) -> Result<()> {
    let remedy = if starts_with_any(
        flag,
        "--offload-arch --cuda-gpu-arch --amdgpu-target -gencode -arch= --generate-code",
    ) {
        "set the arch list with `HIP_ARCHS`, `Build::archs` or `archs` under [package.metadata.hip]"
    } else if starts_with_any(flag, "-fno-gpu-rdc -rdc=false") {
        "call `Build::rdc(false)`"
    } else if flag == "--offload-compress" {
        "call `Build::compress(true)`"
    } else if starts_with_any(flag, "-save-temps --save-temps") {
        "set `HIP_BUILD_KEEP=1`"
    } else {
        return Ok(());
    };
    let message = format!("the flag `{flag}` sets something that hip-build has to control");
    Err(Error::new(ErrorKind::Config, message).help(format!("remove it, and {remedy}")))
}

fn has_debug_assertions(env: &Env) -> bool {
    // Cargo sets `CARGO_CFG_DEBUG_ASSERTIONS` only from version 1.93. With an older Cargo, use this
    // crate's own setting, since build dependencies inherit it from the profile.
    let cargo_is_old = || {
        let output = Invocation::new(env.peek("CARGO")?)
            .arg("--version")
            .run()
            .ok()?;
        let minor: u32 = output.stdout.split('.').nth(1)?.parse().ok()?;
        Some(minor < 93)
    };
    env.iter()
        .any(|(name, _)| name == "CARGO_CFG_DEBUG_ASSERTIONS")
        || (cfg!(debug_assertions) && cargo_is_old() == Some(true))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolve(name: &str, value: &str) -> Result<Flags> {
        let env = Env::from_pairs([(name, value)]);
        let (options, inherited) = (Options::default(), env.get_words("CXXFLAGS")?);
        Flags::resolve(&options, &options.all_files, &inherited, &env)
    }

    #[test]
    fn a_distributions_flags_reach_the_passes_that_can_take_them() {
        let value =
            "-O2 -flto=auto -fstack-protector-strong -D _FORTIFY_SOURCE=3 -isystem '/a b' -DABI=0";
        let flags = resolve("CXXFLAGS", value).unwrap();
        assert_eq!(flags.inherited_common, ["-isystem", "/a b", "-DABI=0"]);
        assert_eq!(
            flags.inherited_host,
            ["-O2", "-fstack-protector-strong", "-D", "_FORTIFY_SOURCE=3"]
        );

        let flags = resolve("HIPFLAGS", value).unwrap();
        assert_eq!(flags.common, ["-O2", "-isystem", "/a b", "-DABI=0"]);
        assert_eq!(
            flags.host,
            ["-fstack-protector-strong", "-D", "_FORTIFY_SOURCE=3"]
        );
    }

    #[test]
    fn bad_flags_get_a_remedy() {
        let error = |value| resolve("HIPFLAGS", value).unwrap_err().to_string();
        assert!(error("--offload-arch=gfx90a").contains("HIP_ARCHS"));
        assert!(error("-DA='x").contains("unclosed quote"));
    }
}
