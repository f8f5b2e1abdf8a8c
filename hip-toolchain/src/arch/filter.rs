//! The argument of `only_archs`: which of the archs in force a file or library is built for.

use std::fmt;

use super::amd::PROCESSORS;
use super::any::Arch;
use super::list::Item;
use super::platform::Platform;
use super::target_id::TargetId;
use crate::error::{Error, Result};
use crate::format::json::{Json, Value};
use crate::support::CollectVec;

/// A list of archs that picks among others, and adds none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Filter(Vec<Item>);

impl Filter {
    /// Fails for `native`, since what a file's code can run on does not depend on the machine.
    pub fn new(items: Vec<Item>) -> Result<Self> {
        if items.contains(&Item::Native) {
            return Err(Error::arch("`only_archs` cannot take `native`")
                .help("name the archs or families that the code is written for, such as `rdna3`"));
        }
        Ok(Self(items))
    }

    /// Returns whether code is built for `arch`. A generic target needs all its processors allowed.
    pub fn allows(&self, arch: &Arch) -> bool {
        let is_named = |arch: &Arch| self.named().iter().any(|named| includes(named, arch));
        if self.0.contains(&Item::All) || is_named(arch) {
            return true;
        }
        let Some(generic) = arch.as_amd().map(TargetId::processor) else {
            return false;
        };
        let mut members = PROCESSORS.iter().filter(|it| it.generic() == Some(generic));
        members.clone().next().is_some()
            && members.all(|it| is_named(&Arch::Amd(TargetId::plain(it.name))))
    }

    /// Returns whether it names only the other vendor's archs.
    pub fn excludes(&self, platform: Platform) -> bool {
        !self.0.is_empty()
            && !self.0.contains(&Item::All)
            && self.named().iter().all(|arch| arch.platform() != platform)
    }

    /// Returns the archs that it names outright or through a family.
    pub fn named(&self) -> Vec<Arch> {
        self.0.iter().flat_map(Item::archs).cloned().collect_vec()
    }

    fn words(&self) -> Vec<String> {
        self.0.iter().map(Item::word).collect_vec()
    }
}

fn includes(named: &Arch, arch: &Arch) -> bool {
    match (named, arch) {
        (Arch::Amd(named), Arch::Amd(id)) => {
            named.covers(id) || id.known().and_then(|it| it.generic()) == Some(named.processor())
        }
        // `sm_90a` has all of `sm_90`, and more.
        (Arch::Nvidia(named), Arch::Nvidia(arch)) => {
            named.number() == arch.number() || named.number() == arch.capability().to_string()
        }
        _ => false,
    }
}

impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.words().join(" "))
    }
}

impl Json for Filter {
    fn to_json(&self) -> Value {
        self.words().to_json()
    }

    fn from_json(value: &Value) -> Option<Self> {
        let mut items = Vec::new();
        for word in value.members() {
            items.push(Item::parse(word.as_str()?, &[]).ok()?);
        }
        Some(Self(items))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filter(words: &str) -> Filter {
        let items = words.split_whitespace().map(|word| Item::parse(word, &[]));
        Filter::new(items.collect::<Result<_>>().unwrap()).unwrap()
    }

    #[test]
    fn an_arch_is_allowed_if_all_its_gpus_are() {
        for (words, allowed, refused) in [
            ("gfx90a", "gfx90a gfx90a:xnack-", "gfx908 sm_90"),
            ("gfx90a:xnack+", "gfx90a:sramecc-:xnack+", "gfx90a"),
            ("rdna3", "gfx1100 gfx1103", "gfx1151 gfx11-generic"),
            ("rdna3 rdna3.5", "gfx1151 gfx11-generic", "gfx12-generic"),
            ("gfx11-generic", "gfx11-generic gfx1151", "gfx1200"),
            ("sm_90", "sm_90a sm_90+ptx compute_90", "sm_89"),
            ("sm_90a", "sm_90a", "sm_90"),
            ("all", "gfx1999 sm_80", ""),
            ("", "", "gfx90a gfx9-generic"),
        ] {
            for (archs, expected) in [(allowed, true), (refused, false)] {
                for arch in archs.split_whitespace() {
                    let allows = filter(words).allows(&arch.parse().unwrap());
                    assert_eq!(allows, expected, "{arch} by `{words}`");
                }
            }
        }
    }

    #[test]
    fn only_a_list_of_the_other_vendors_archs_excludes_a_platform() {
        assert!(filter("rdna3").excludes(Platform::Nvidia));
        for words in ["rdna3 sm_80", "all", ""] {
            assert!(!filter(words).excludes(Platform::Nvidia), "{words}");
        }
    }
}
