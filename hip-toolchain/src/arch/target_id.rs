//! AMD target IDs, such as `gfx90a:sramecc+:xnack-`.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use super::amd::Processor;
use super::names;
use crate::error::{Error, Result};

/// A processor or generic target, with the feature settings that the code requires.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TargetId {
    processor: String,
    sramecc: Option<bool>,
    xnack: Option<bool>,
}

impl TargetId {
    /// Makes the ID of a processor, given by its canonical name, that requires no feature setting.
    pub fn plain(processor: impl Into<String>) -> Self {
        Self {
            processor: processor.into(),
            sramecc: None,
            xnack: None,
        }
    }

    /// Returns the processor's name, without features.
    pub fn processor(&self) -> &str {
        &self.processor
    }

    /// Returns the processor's table entry, or `None` if the processor is newer than the table.
    pub fn known(&self) -> Option<&'static Processor> {
        Processor::named(&self.processor)
    }

    /// Returns whether this is a generic target, which stands for several processors.
    pub fn is_generic(&self) -> bool {
        self.processor.ends_with("-generic")
    }

    /// The setting of `sramecc` that the code needs. `None` loads with either.
    pub fn sramecc(&self) -> Option<bool> {
        self.sramecc
    }

    /// The setting of `xnack` that the code needs. `None` loads with either.
    pub fn xnack(&self) -> Option<bool> {
        self.xnack
    }

    /// Returns the specified features and whether each is on, in canonical order.
    pub fn features(&self) -> impl Iterator<Item = (&'static str, bool)> + use<> {
        [("sramecc", self.sramecc), ("xnack", self.xnack)]
            .into_iter()
            .filter_map(|(name, setting)| Some((name, setting?)))
    }

    /// Returns the lowest code object version for this target, if a compiler's default may be
    /// lower.
    pub fn min_code_object_version(&self) -> Option<u8> {
        self.is_generic().then_some(6)
    }

    /// Returns whether `other` has the same processor and every feature setting that this ID
    /// specifies.
    pub fn covers(&self, other: &Self) -> bool {
        let is_stated = |feature| other.features().any(|stated| stated == feature);
        self.processor == other.processor && self.features().all(is_stated)
    }

    /// Returns whether one bundle cannot hold both IDs: clang requires all IDs for one processor to
    /// specify the same features.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        let stated = |id: &Self| (id.sramecc.is_some(), id.xnack.is_some());
        self.processor == other.processor && stated(self) != stated(other)
    }

    fn set_feature(&mut self, feature: &str) -> Result<()> {
        let name = feature.trim_end_matches(['+', '-']);
        let supported = self.known().map(|known| known.features);
        let setting = match name {
            "sramecc" => &mut self.sramecc,
            "xnack" => &mut self.xnack,
            _ => {
                return Err(Error::arch(format!("`{feature}` is not a target feature"))
                    .help("the features are `sramecc` and `xnack`, as in `gfx90a:xnack+`"));
            }
        };
        if supported.is_some_and(|features| !features.contains(&name)) {
            let processor = &self.processor;
            return Err(Error::arch(format!("{processor} has no `{name}` setting"))
                .help(format!("remove `:{feature}`")));
        }
        let on = match &feature[name.len()..] {
            "+" => true,
            "-" => false,
            _ => {
                return Err(
                    Error::arch(format!("`{name}` needs one `+` or `-` after it"))
                        .help("leave a feature out to get code that loads with either setting"),
                );
            }
        };
        if setting.replace(on).is_some() {
            return Err(Error::arch(format!("`{name}` is stated twice"))
                .help("to build both settings, list the processor twice"));
        }
        Ok(())
    }

    fn order(&self) -> impl Ord + '_ {
        // The major version has one or two digits, so a shorter name is an older processor.
        let digits = self.processor.find('-').unwrap_or(self.processor.len());
        let name = self.processor.trim_end_matches("-generic");
        (self.is_generic(), digits, name, self.sramecc, self.xnack)
    }
}

/// Returns whether a processor could have this name: `gfx`, a decimal major version, and two hex
/// digits.
fn is_well_formed(name: &str) -> bool {
    let is_major = |text: &str| matches!(text.as_bytes(), [b'9'] | [b'1'..=b'9', b'0'..=b'9']);
    let is_hex = |text: &str| text.bytes().all(|byte| byte.is_ascii_hexdigit());
    let Some(version) = name.strip_prefix("gfx").filter(|rest| rest.is_ascii()) else {
        return false;
    };
    if let Some(version) = version.strip_suffix("-generic") {
        let (major, minor) = version.split_once('-').unwrap_or((version, "0"));
        return is_major(major) && minor.len() == 1 && is_hex(minor);
    }
    let (major, rest) = version.split_at(version.len().saturating_sub(2));
    is_major(major) && is_hex(rest)
}

/// Accepts a product name in place of the processor, any letter case, and features in any order.
impl FromStr for TargetId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.to_ascii_lowercase();
        let mut parts = text.split(':');
        let name = parts.next().unwrap_or_default();
        let mut id = if is_well_formed(name) {
            Self::plain(name)
        } else {
            let known = Processor::named(name).or_else(|| Processor::of_product(name));
            Self::plain(known.ok_or_else(|| names::unknown(name, []))?.name)
        };
        for feature in parts {
            id.set_feature(feature)
                .map_err(|error| error.within(format_args!("`{text}`")))?;
        }
        Ok(id)
    }
}

impl fmt::Display for TargetId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = self.processor.clone();
        for (name, on) in self.features() {
            text.extend([":", name, if on { "+" } else { "-" }]);
        }
        f.pad(&text)
    }
}

/// Generic targets come last, because some runtimes load the first entry of a bundle that fits.
impl Ord for TargetId {
    fn cmp(&self, other: &Self) -> Ordering {
        self.order().cmp(&other.order())
    }
}

impl PartialOrd for TargetId {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
