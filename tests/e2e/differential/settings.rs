//! Random build settings, each spelled once for hip-build and once for plain clang.

use fastrand::Rng;
use hip_tests::Toolchain;

/// Clang 15 and runtime 5.2 know the first three.
const ARCHS: [&str; 6] = [
    "gfx906", "gfx90a", "gfx1030", "gfx942", "gfx1100", "gfx1201",
];
const KEYWORDS: [&str; 6] = ["constant", "device", "global", "host", "managed", "shared"];

#[derive(Default)]
pub struct Settings {
    /// The program runs on the first.
    pub archs: Vec<&'static str>,
    pub is_release: bool,
    /// Otherwise the program gets the fixture's stand-in, and costs a fifth as much.
    pub has_real_header: bool,
    /// The lines of the file `calls`, which the fixture's build script reads.
    pub calls: Vec<String>,
    pub hipflags: Vec<String>,
    pub cxxflags: Vec<String>,
    /// The flags that mean the same to plain clang, for its compiles and its link.
    pub clang_flags: Vec<String>,
}

impl Settings {
    pub fn random(rng: &mut Rng, toolchain: Toolchain) -> Self {
        let mut settings = Self {
            is_release: rng.u8(..3) == 0,
            has_real_header: rng.u8(..25) == 0,
            ..Self::default()
        };
        settings.choose_archs(rng, toolchain);
        settings.mirror_defaults();
        settings.choose_headers(rng);
        settings.choose_optimisation(rng);
        settings.choose_host_cpu(rng);
        settings.choose_other_flags(rng, toolchain);
        settings
    }

    /// The defaults for one arch, on the stand-in.
    pub fn plain(arch: &'static str) -> Self {
        let mut settings = Self {
            archs: vec![arch],
            ..Self::default()
        };
        settings.mirror_defaults();
        settings.use_stand_in();
        settings
    }

    /// Defines a macro, given as `NAME=value`, in one of the ways that a user can.
    pub fn define(&mut self, rng: &mut Rng, definition: &str) {
        let flag = format!("-D{definition}");
        match rng.u8(..4) {
            0 => self.flag(rng, &[&flag]),
            1 => self.cxxflag(&flag),
            _ => self.call("define", definition, &[&flag]),
        }
    }

    pub fn call(&mut self, method: &str, argument: &str, clang_flags: &[&str]) {
        self.calls.push(format!("{method} {argument}"));
        self.clang_flags.extend(owned(clang_flags));
    }

    /// A flag for every pass, of one or more words.
    fn flag(&mut self, rng: &mut Rng, words: &[&str]) {
        if rng.bool() {
            self.hipflags.extend(owned(words));
            self.clang_flags.extend(owned(words));
        } else {
            words
                .iter()
                .for_each(|word| self.call("flag", word, &[word]));
        }
    }

    fn cxxflag(&mut self, flag: &str) {
        self.cxxflags.push(flag.to_owned());
        self.clang_flags.push(flag.to_owned());
    }

    fn choose_archs(&mut self, rng: &mut Rng, toolchain: Toolchain) {
        self.archs = ARCHS[..if toolchain == Toolchain::System { 3 } else { 6 }].into();
        rng.shuffle(&mut self.archs);
        let has_two = rng.u8(..8) == 0 && !self.has_real_header;
        self.archs.truncate(1 + usize::from(has_two));
    }

    /// Tells clang of the archs, and of the defaults that docs/configuration.md lists.
    fn mirror_defaults(&mut self) {
        let flags = self
            .archs
            .iter()
            .map(|arch| format!("--offload-arch={arch}"));
        self.clang_flags.extend(flags);
        let profile: &[&str] = match self.is_release {
            true => &["-DNDEBUG"],
            false => &["-Xarch_host", "-O0"],
        };
        self.clang_flags
            .extend(owned(&["-std=c++17", "-fPIC", "-O3"]));
        self.clang_flags.extend(owned(profile));
    }

    fn choose_headers(&mut self, rng: &mut Rng) {
        self.call("include", "include", &["-Iinclude"]);
        if rng.u8(..4) > 0 {
            self.call("precompile", "common.h", &[]);
        }
        if !self.has_real_header {
            self.use_stand_in();
        }
    }

    fn use_stand_in(&mut self) {
        self.call("include", "stand-in", &["-Istand-in"]);
        for flag in ["-nogpuinc", "-nogpulib"] {
            self.call("flag", flag, &[flag]);
        }
        for keyword in KEYWORDS {
            let definition = format!("__{keyword}__=__attribute__(({keyword}))");
            self.call("define", &definition, &[&format!("-D{definition}")]);
        }
    }

    /// Unoptimised device code is rare, since it is always linked whole. Clang 19 takes no level but
    /// `-O0` after `-Xarch_host`, so the host has that one or the device's.
    fn choose_optimisation(&mut self, rng: &mut Rng) {
        let level = ["-O1", "-O2", "-Os"][rng.usize(..3)];
        match rng.u8(..24) {
            0..4 => self.flag(rng, &[level]),
            4 => self.flag(rng, &["-O0"]),
            5 | 6 => self.flag(rng, &["-Xarch_host", "-O0"]),
            7 => self.call("opt_level", "3", &["-O3"]),
            8 => self.call("host_flag", "-O0", &["-Xarch_host", "-O0"]),
            9 => {
                self.call("device_debug", "true", &["-O0", "-g"]);
                self.call("opt_level", "0", &[]);
            }
            _ => {}
        }
    }

    fn choose_host_cpu(&mut self, rng: &mut Rng) {
        let flag = ["-march=haswell", "-march=x86-64-v3", "-mavx2"][rng.usize(..3)];
        match rng.u8(..16) {
            _ if !runs_avx2() => {}
            0 => self.flag(rng, &[flag]),
            1 => self.flag(rng, &["-Xarch_host", "-mavx2"]),
            2 => self.call("host_flag", flag, &[flag]),
            3 => self.cxxflag(flag),
            _ => {}
        }
    }

    fn choose_other_flags(&mut self, rng: &mut Rng, toolchain: Toolchain) {
        match rng.u8(..12) {
            0 => self.flag(rng, &["-ffast-math"]),
            1 => self.call("fast_math", "true", &["-Xarch_device", "-ffast-math"]),
            2 => self.flag(rng, &["-fgpu-flush-denormals-to-zero"]),
            _ => {}
        }
        match rng.u8(..16) {
            0 | 1 => self.flag(rng, &["-g"]),
            2 => self.flag(rng, &["-funsigned-char"]),
            3 => self.flag(rng, &["--gpu-max-threads-per-block=256"]),
            4 => self.flag(rng, &["-fvisibility=hidden"]),
            5 => self.flag(rng, &["-Xarch_host", "-DSIDE=1"]),
            6 => self.call("device_flag", "-DSIDE=2", &["-Xarch_device", "-DSIDE=2"]),
            7 | 8 => self.call("std", "c++20", &["-std=c++20"]),
            _ => {}
        }
        if toolchain == Toolchain::Rocm7 {
            // hip-build leaves out this driver's default of 8, with which a kernel that calls through
            // a pointer reserves registers for its own partition's functions alone.
            self.clang_flags.push("-flto-partitions=1".to_owned());
        }
        if toolchain == Toolchain::Rocm7 && rng.u8(..3) == 0 {
            self.flag(rng, &["--offload-new-driver"]);
        }
    }
}

fn owned<'a>(words: &'a [&str]) -> impl Iterator<Item = String> + 'a {
    words.iter().map(|&word| word.to_owned())
}

fn runs_avx2() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx2");
    #[cfg(not(target_arch = "x86_64"))]
    false
}
