//! Paths that mean the same in every checkout.

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};
use hip_toolchain::json_struct;
use hip_toolchain::support::{PushAll, files, sort_by};

/// The folders that move with a checkout.
///
/// A *portable* path is relative to the package, or starts with a root's name, such as `$OUT_DIR`,
/// or is absolute and outside all of them.
#[derive(Clone, Debug)]
pub struct Roots {
    package: Utf8PathBuf,
    /// Longest folder first, since roots may be inside one another. The package's name is empty.
    named: Vec<(String, String)>,
}

json_struct!(Roots { package, named });

impl Roots {
    pub fn new(
        package: &Utf8Path,
        others: impl IntoIterator<Item = (String, Utf8PathBuf)>,
    ) -> Self {
        let mut named = vec![(String::new(), package.to_string())];
        named.push_all(
            (others.into_iter()).map(|(name, folder)| (format!("${name}"), folder.into())),
        );
        sort_by(&mut named, &|(_, a), (_, b)| b.len().cmp(&a.len()));
        Self {
            package: package.to_owned(),
            named,
        }
    }

    /// The package's folder, where compilers run.
    pub fn package(&self) -> &Utf8Path {
        &self.package
    }

    /// Each root's name and folder, innermost first. The package's name is `.`.
    pub fn all(&self) -> impl Iterator<Item = (&str, &str)> {
        (self.named.iter())
            .map(|(name, folder)| (if name.is_empty() { "." } else { name }, folder.as_str()))
    }

    /// Replaces the roots' folders by their names, anywhere in a word.
    pub fn anonymize(&self, word: &str) -> String {
        self.all().fold(word.to_owned(), |word, (name, folder)| {
            let mut pieces = word.split(folder);
            let mut result = pieces.next().unwrap_or_default().to_owned();
            for piece in pieces {
                // `/a/foo-sys` is not inside `/a/foo`, nor is `/b/a/foo`.
                let is_whole = (piece.is_empty() || piece.starts_with(['/', '=', ',']))
                    && !result
                        .rsplit(['=', ','])
                        .next()
                        .is_some_and(|before| before.contains('/'));
                result.extend([if is_whole { name } else { folder }, piece]);
            }
            result
        })
    }

    /// The portable form of a path that is absolute or relative to the package.
    pub fn portable(&self, path: &str) -> String {
        let mut path = path;
        if path.starts_with('/') {
            match self.split(path) {
                Some(("", "")) => return ".".to_owned(),
                Some(("", rest)) => path = &rest[1..],
                Some((name, rest)) => return format!("{name}{rest}"),
                None => {}
            }
        }
        if path.starts_with('$') {
            format!("./{path}")
        } else {
            path.to_owned()
        }
    }

    /// The name and the folder of the root that holds an absolute path.
    pub fn root_of<'a>(&'a self, path: &'a str) -> Option<(&'a str, &'a str)> {
        let (name, rest) = self.split(path)?;
        Some((name, &path[..path.len() - rest.len()]))
    }

    /// The absolute form of a portable path, in this checkout.
    pub fn absolute(&self, portable: &str) -> String {
        if portable.starts_with('/') {
            return portable.to_owned();
        }
        if portable.starts_with('$') {
            let (wanted, rest) = portable.split_at(portable.find('/').unwrap_or(portable.len()));
            if let Some((_, folder)) = self.named.iter().find(|(name, _)| name == wanted) {
                return format!("{folder}{rest}");
            }
        }
        format!("{}/{portable}", self.package.as_str())
    }

    /// The absolute form of a path that is absolute or relative to the package.
    pub fn locate(&self, path: &str) -> String {
        self.absolute(&self.portable(path))
    }

    /// As [`Roots::locate`], with links resolved, so the same for every spelling of one file.
    pub fn real_path(&self, path: &str) -> String {
        files::real_path(self.locate(path).as_str().into()).into_string()
    }

    /// How to spell a user's path to a compiler, so that the checkout's location stays out of the code.
    pub fn for_compiler(&self, path: &Utf8Path) -> String {
        let tidy: Utf8PathBuf = (path.components())
            .filter(|part| *part != Utf8Component::CurDir)
            .collect();
        let relative = match self.split(tidy.as_str()) {
            Some(("", rest)) => rest.trim_start_matches('/'),
            _ => tidy.as_str(),
        };
        match relative.as_bytes().first() {
            None => ".".to_owned(),
            // These would be read as a flag or a response file.
            Some(b'-' | b'@') => format!("./{relative}"),
            Some(_) => relative.to_owned(),
        }
    }

    /// The name of the root that holds `path`, and the rest of the path from its slash on.
    fn split<'a>(&self, path: &'a str) -> Option<(&str, &'a str)> {
        self.named.iter().find_map(|(name, folder)| {
            let rest = path.strip_prefix(folder.as_str())?;
            (rest.is_empty() || rest.starts_with('/')).then_some((name.as_str(), rest))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn roots(checkout: &str) -> Roots {
        let out = (
            "OUT_DIR".to_owned(),
            format!("{checkout}/target/out").into(),
        );
        Roots::new(checkout.into(), [out])
    }

    #[test]
    fn a_portable_path_follows_the_checkout() {
        for (here, there) in [
            ("/a/k.hip", "/b/k.hip"),
            ("inc/x.h", "/b/inc/x.h"),
            ("/a/target/out/gen.h", "/b/target/out/gen.h"),
            ("/a/$OUT_DIR/x.h", "/b/./$OUT_DIR/x.h"),
            ("/ab/x.h", "/ab/x.h"),
        ] {
            assert_eq!(roots("/b").absolute(&roots("/a").portable(here)), there);
        }
    }

    #[test]
    fn only_whole_roots_are_anonymized() {
        for (word, anonymous) in [
            ("-I/a/inc", "-I./inc"),
            (
                "-ffile-prefix-map=/a/target/out=x",
                "-ffile-prefix-map=$OUT_DIR=x",
            ),
            ("/a-sys/include", "/a-sys/include"),
            ("/b/a/include", "/b/a/include"),
        ] {
            assert_eq!(roots("/a").anonymize(word), anonymous);
        }
    }

    #[test]
    fn compilers_get_relative_paths_that_are_not_flags() {
        for (given, spelled) in [
            ("/a/./k//x.hip", "k/x.hip"),
            ("/a", "."),
            ("/a/../common/", "../common"),
            ("-x.hip", "./-x.hip"),
            ("/a/target/out/g.hip", "/a/target/out/g.hip"),
        ] {
            assert_eq!(roots("/a").for_compiler(given.into()), spelled);
        }
    }
}
