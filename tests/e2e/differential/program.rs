//! The files of a random program, and the means by which features write into them.

use std::collections::BTreeMap;

use fastrand::Rng;
use hip_tests::Toolchain;

use super::features;
use super::settings::Settings;

/// What every file can use. The host hands each kernel `cells`, whose first holds a number that no
/// optimiser knows, and prints them afterwards.
const SUPPORT: &str = "#include <hip/hip_runtime.h>
using u32 = unsigned;
extern u32* cells;
void show(const char* label);
#define NOINLINE __attribute__((noinline))
#define WEAK __attribute__((weak))
#define THREAD __builtin_amdgcn_workitem_id_x()
";

/// With an argument, the program only registers its code.
const MAIN: &str = r#"u32* cells;
void show(const char* label) {
  int launched = hipGetLastError(), finished = hipDeviceSynchronize();
  dprintf(1, "%s: %u %u %u, status %d %d\n", label, cells[1], cells[2], cells[3], launched, finished);
  cells[0] += 3;
  cells[1] = cells[2] = cells[3] = 0;
}
int main(int count, char**) {
  if (count > 1) return 0;
  if (hipHostMalloc((void**)&cells, 4096, 0)) return 1;
  for (int i = 0; i < 1024; ++i) cells[i] = i == 0 ? 5 : 0;
"#;

pub struct Program {
    pub settings: Settings,
    /// The content of each source and header, by its path.
    pub files: BTreeMap<String, String>,
    /// The paths of the sources, in the order of the link.
    pub sources: Vec<String>,
    /// The labels of its features, such as `variable_3`.
    pub features: Vec<String>,
}

/// A source, by its index.
pub type File = usize;

/// A program in the making. In all text that it is given, `$` becomes the number of the current
/// feature, which keeps names apart, and each `@` becomes a random constant.
pub struct Writer {
    pub rng: Rng,
    pub toolchain: Toolchain,
    pub settings: Settings,
    /// The source that has the feature's definitions. It may be one without kernels.
    pub home: File,
    /// The sources whose kernels use the feature.
    pub users: Vec<File>,
    /// Sources from this one on have no kernels, so hip-build may copy them or leave them out.
    first_without_kernels: File,
    /// Set while a feature has to stay out of the common header.
    spares_common_header: bool,
    label: String,
    number: usize,
    common_header: String,
    own_headers: Vec<String>,
    sources: Vec<String>,
    /// The host functions that `main` calls.
    steps: Vec<String>,
}

impl Program {
    /// `is_wanted` picks features by their labels. Each has random numbers of its own, so the others
    /// stay as they are when one is left out.
    pub fn random(seed: u64, toolchain: Toolchain, is_wanted: impl Fn(&str) -> bool) -> Self {
        // Each toolchain gets programs of its own.
        let name = format!("{toolchain:?}").into_bytes();
        let salt = |sum: u64, byte: &u8| sum.wrapping_mul(257).wrapping_add(u64::from(*byte));
        let mut rng = Rng::with_seed(name.iter().fold(seed, salt)).fork();
        let settings = Settings::random(&mut rng, toolchain);
        let count = match settings.has_real_header {
            true => 2,
            false => [1, 2, 2, 2, 3, 3, 3, 3, 3, 4][rng.usize(..10)],
        };
        let mut writer = Writer {
            rng: rng.fork(),
            toolchain,
            settings,
            home: 0,
            users: Vec::new(),
            first_without_kernels: count - usize::from(count > 1 && rng.u8(..5) < count as u8),
            spares_common_header: false,
            label: String::new(),
            number: 0,
            common_header: String::new(),
            own_headers: vec![String::new(); count],
            sources: vec![String::new(); count],
            steps: Vec::new(),
        };
        // If many features tied files together, every program would be one link group.
        let spread = [0.2, 0.3, 0.4, 0.7][rng.usize(..4)];
        let has_no_common_variables = rng.bool();
        let mut labels = Vec::new();
        for (number, feature) in features::choose(&mut rng).into_iter().enumerate() {
            writer.rng = rng.fork();
            (writer.number, writer.label) = (number, format!("{}_{number}", feature.name));
            if is_wanted(&writer.label) {
                writer.place(if feature.ties_files { spread } else { 0.8 });
                writer.spares_common_header = has_no_common_variables && feature.has_variables;
                (feature.write)(&mut writer);
                labels.push(writer.label.clone());
            }
        }
        writer.finish(&mut rng, labels)
    }
}

impl Writer {
    pub fn one_in(&mut self, count: u8) -> bool {
        self.rng.u8(..count) == 0
    }

    pub fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.rng.usize(..choices.len())]
    }

    pub fn any_file(&mut self) -> File {
        self.rng.usize(..self.sources.len())
    }

    pub fn any_user(&mut self) -> File {
        self.users[self.rng.usize(..self.users.len())]
    }

    /// The feature's home and its users, each once.
    pub fn involved(&self) -> Vec<File> {
        let mut files = self.users.clone();
        files.extend((!files.contains(&self.home)).then_some(self.home));
        files
    }

    /// Shows the same text to all sources, as a rule in the header that they all include.
    pub fn common(&mut self, text: &str) {
        let text = self.expand(text);
        match self.spares_common_header {
            true => self.own_headers.iter_mut().for_each(|it| *it += &text),
            false => self.common_header += &text,
        }
    }

    pub fn source(&mut self, file: File, text: &str) {
        let text = self.expand(text);
        self.sources[file] += &text;
    }

    /// Shows the same text to all involved files: in the common header, in their own headers, or at
    /// the current end of each.
    pub fn share(&mut self, text: &str) {
        let files = self.involved();
        let (text, places) = match self.rng.u8(..4) {
            0 => (self.expand(text), &mut self.own_headers),
            1 => (self.expand(text), &mut self.sources),
            _ => return self.common(text),
        };
        files.iter().for_each(|&file| places[file] += &text);
    }

    /// Defines a macro, given as `NAME=value`, by a flag.
    pub fn define(&mut self, definition: &str) {
        let definition = self.expand(definition);
        self.settings.define(&mut self.rng, definition.trim_end());
    }

    /// A name that nothing else in the program has, if it is used before the next step.
    pub fn fresh_name(&self, stem: &str) -> String {
        format!("{stem}_{}_{}", self.number, self.steps.len())
    }

    /// Has the host run these statements in that file, and then print `cells`.
    pub fn step(&mut self, file: File, statements: &str) {
        let (name, label) = (self.fresh_name("step"), &self.label);
        let function = format!("void {name}() {{\n{statements}\nshow(\"{label} in {name}\");\n}}");
        self.source(file, &function);
        self.steps.push(name);
    }

    fn place(&mut self, spread: f32) {
        let with_kernels = ..self.first_without_kernels;
        self.home = self.rng.usize(with_kernels);
        self.users = vec![self.home];
        if self.rng.f32() < spread {
            self.home = self.any_file().max(self.any_file());
            self.users.push(self.rng.usize(with_kernels));
            self.users.dedup();
        }
    }

    fn expand(&mut self, text: &str) -> String {
        let mut expanded = String::new();
        let mut characters = text.chars().peekable();
        while let Some(character) = characters.next() {
            match character {
                '$' => expanded += &format!("_{}", self.number),
                // Assembly has `@` too, which is written twice.
                '@' if characters.next_if_eq(&'@').is_none() => {
                    expanded += &format!("{}u", 2 * self.rng.u8(1..100) + 1);
                }
                _ => expanded.push(character),
            }
        }
        expanded + "\n"
    }

    fn finish(mut self, rng: &mut Rng, features: Vec<String>) -> Program {
        let declarations = self.steps.iter().map(|name| format!("void {name}();\n"));
        let calls = self.steps.iter().map(|name| format!("  {name}();\n"));
        let main = declarations.chain([MAIN.to_owned()]).chain(calls);
        let main_file = rng.usize(..self.sources.len());
        self.sources[main_file].extend(main.chain(["}\n".to_owned()]));

        let body = format!("{SUPPORT}{}", self.common_header);
        let common = match rng.u8(..4) {
            0 => format!("#ifndef COMMON_H\n#define COMMON_H\n{body}#endif\n"),
            1 => format!("#pragma once\n#include <stddef.h>\n#define LIBRARY 1\n{body}"),
            _ => format!("#pragma once\n{body}"),
        };
        let mut files = BTreeMap::from([("include/common.h".to_owned(), common)]);
        let mut sources = Vec::new();
        for (stem, (header, source)) in ('a'..).zip(self.own_headers.iter().zip(&self.sources)) {
            let first = match rng.u8(..10) {
                0..4 => "#include \"common.h\"\n",
                4 => "#include \"../include/common.h\"\n",
                5 => "#include <hip/hip_runtime.h>\n",
                6 => "#define EARLY 1\n",
                _ => "",
            };
            let header = format!("#pragma once\n#include \"common.h\"\n{header}");
            files.insert(format!("kernels/{stem}.h"), header);
            let path = format!("kernels/{stem}.hip");
            files.insert(
                path.clone(),
                format!("{first}#include \"{stem}.h\"\n{source}"),
            );
            sources.push(path);
        }
        // The order decides which weak definition wins.
        rng.shuffle(&mut sources);
        for source in &sources {
            self.settings.call("file", source, &[]);
        }
        Program {
            settings: self.settings,
            files,
            sources,
            features,
        }
    }
}
