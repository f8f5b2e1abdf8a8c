//! A library's sources and flags: all that it takes to compile it, for any arch.

use hip_toolchain::arch::{Arch, Filter, Platform};
use hip_toolchain::support::env::Env;
use hip_toolchain::support::{CollectVec, PushAll, SortedSet};
use hip_toolchain::{Result, json_struct};

use super::archs;
use super::flags::Flags;
use super::options::Options;
use super::sources::{self, Source};
use crate::digest::Digest;
use crate::roots::Roots;

/// A library to compile. Its paths are spelled as on the compiler's command line: relative to the
/// package wherever possible.
#[derive(Clone, Debug)]
pub struct Library {
    pub package: String,
    pub version: String,
    pub name: String,
    pub roots: Roots,
    /// Without those that are only for the other vendor's archs.
    pub sources: Vec<String>,
    /// Archives and objects with relocatable device code that were built outside hip-build.
    pub archives: Vec<String>,
    pub includes: Vec<String>,
    pub precompile: Vec<String>,
    pub flags: Flags,
    pub only_archs: Option<Filter>,
    pub file_settings: Vec<FileSettings>,
    pub instances: Vec<Instance>,
}

json_struct!(Library {
    package,
    version,
    name,
    roots,
    sources,
    archives,
    includes,
    precompile,
    flags,
    only_archs,
    file_settings,
    instances or Vec::new()
});

/// What applies to a source of `file_with`.
#[derive(Clone, Debug)]
pub struct FileSettings {
    pub source: String,
    /// These replace the library's.
    pub flags: Flags,
    /// This applies as well as the library's.
    pub only_archs: Option<Filter>,
}

json_struct!(FileSettings {
    source,
    flags,
    only_archs
});

/// A kernel that the build script has given a name.
#[derive(Clone, Debug)]
pub struct Instance {
    pub name: String,
    /// C++, such as `scale<float, 4>`.
    pub kernel: String,
    /// The source that is to have it.
    pub source: String,
}

json_struct!(Instance {
    name,
    kernel,
    source
});

impl Instance {
    /// How the file name in a [line marker](Self::line_marker) starts.
    pub const MARKER: &str = "instantiate(";

    /// Has the compiler's messages about the lines after it name the script's call.
    pub fn line_marker(&self) -> String {
        format!("\n\n#line 1 \"{}{})\"\n", Self::MARKER, self.name)
    }
}

impl Library {
    /// Makes a library without sources. `inherited` are the flags of `CXXFLAGS`.
    pub fn resolve(
        options: &Options,
        name: &str,
        roots: Roots,
        inherited: &[String],
        env: &Env,
    ) -> Result<Self> {
        let mut includes = sources::for_compiler(&roots, &options.includes)?;
        for folder in sources::for_compiler(&roots, &options.exported_includes)? {
            sources::require(&roots, &folder, "exported folder")?;
            includes.push(folder);
        }
        let (mut archives, mut seen) = (Vec::new(), SortedSet::new());
        for path in sources::for_compiler(&roots, &options.device_archives)? {
            if seen.insert(sources::real_file(&roots, &path, "device archive")?) {
                archives.push(path);
            }
        }
        Ok(Self {
            package: env.cargo("CARGO_PKG_NAME")?.to_owned(),
            version: env.cargo("CARGO_PKG_VERSION")?.to_owned(),
            name: name.to_owned(),
            sources: Vec::new(),
            archives,
            includes,
            precompile: sources::for_compiler(&roots, &options.precompile)?,
            flags: Flags::resolve(options, &options.all_files, inherited, env)?,
            only_archs: archs::filter(&options.all_files, env)?,
            file_settings: Vec::new(),
            instances: Vec::new(),
            roots,
        })
    }

    /// Adds a source, unless it is only for the other vendor, whose headers it may well need.
    pub fn add_source(
        &mut self,
        source: &Source,
        options: &Options,
        inherited: &[String],
        platform: Platform,
        env: &Env,
    ) -> Result<()> {
        let excludes = |filter: &Option<Filter>| filter.iter().any(|it| it.excludes(platform));
        if excludes(&self.only_archs) {
            return Ok(());
        }
        if let Some(own) = &source.options {
            let only_archs = archs::filter(own, env)?;
            if excludes(&only_archs) {
                return Ok(());
            }
            let mut both = options.all_files.clone();
            both.add(own);
            self.file_settings.push(FileSettings {
                source: source.path.clone(),
                flags: Flags::resolve(options, &both, inherited, env)?,
                only_archs,
            });
        }
        self.sources.push(source.path.clone());
        Ok(())
    }

    pub fn settings_of(&self, source: &str) -> Option<&FileSettings> {
        self.file_settings.iter().find(|it| it.source == source)
    }

    pub fn instances_of(&self, source: &str) -> Vec<Instance> {
        let own = self.instances.iter().filter(|it| it.source == source);
        own.cloned().collect_vec()
    }

    pub fn flags_of(&self, source: &str) -> &Flags {
        self.settings_of(source).map_or(&self.flags, |it| &it.flags)
    }

    /// The library's flags, and then each different set that a file has.
    pub fn flag_sets(&self) -> Vec<&Flags> {
        let mut sets = vec![&self.flags];
        for FileSettings { flags, .. } in &self.file_settings {
            if !sets.contains(&flags) {
                sets.push(flags);
            }
        }
        sets
    }

    /// The lists of `only_archs` that apply to a source: the file's, and then the library's.
    pub fn filters_of(&self, source: &str) -> impl Iterator<Item = &Filter> {
        let own = (self.settings_of(source)).and_then(|it| it.only_archs.as_ref());
        own.into_iter().chain(&self.only_archs)
    }

    /// Whether `only_archs` lets a source be built for an arch.
    pub fn builds(&self, source: &str, arch: &Arch) -> bool {
        self.filters_of(source).all(|filter| filter.allows(arch))
    }

    /// Returns an ID that differs between any two libraries of a program, and is the same in every
    /// checkout.
    pub fn id(&self) -> Digest {
        Digest::of_parts([&self.package, &self.version, &self.name])
    }

    /// Returns such an ID for one translation unit. `path` must not depend on the checkout's
    /// location.
    pub fn unit_id(&self, path: &str) -> String {
        let parts = [&self.package, &self.version, &self.name, path];
        Digest::of_parts(parts).short().to_owned()
    }

    /// Returns `-ffile-prefix-map` flags for the root folders that this library's paths and `flags`
    /// use. Unused roots are left out: a launcher would hash their flags, and so miss in every other
    /// checkout.
    pub fn prefix_maps(&self, flags: &Flags) -> Vec<String> {
        let mut words = flags.given();
        for paths in [&self.sources, &self.includes] {
            words.push_all(paths.iter().map(String::as_str));
        }
        words.retain(|word| word.contains('/'));
        let used =
            (self.roots.all()).filter(|(_, folder)| words.iter().any(|word| word.contains(folder)));
        let mut maps: Vec<String> = used
            .map(|(name, folder)| format!("-ffile-prefix-map={folder}={name}"))
            .collect_vec();
        // Clang uses the last map that matches, so the innermost folder goes last.
        maps.reverse();
        maps
    }
}
