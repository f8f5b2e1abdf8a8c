//! The table of known AMD processors. A well-formed name that is not in it is passed to the
//! compiler.

use super::products;

/// An AMD processor or generic target.
#[derive(Debug, PartialEq, Eq)]
pub struct Processor {
    /// Such as `gfx90a`.
    pub name: &'static str,
    /// Its `EF_AMDGPU_MACH` value, the low byte of a code object's `e_flags`.
    pub mach: u8,
    /// The features that a target ID may turn on or off, in canonical order.
    pub features: &'static [&'static str],
    generic: &'static str,
    family: &'static str,
    products: &'static str,
}

impl Processor {
    /// Looks a processor up by its canonical name.
    pub fn named(name: &str) -> Option<&'static Self> {
        PROCESSORS.iter().find(|known| known.name == name)
    }

    /// Looks a processor up by its `EF_AMDGPU_MACH` value.
    pub fn with_mach(mach: u8) -> Option<&'static Self> {
        PROCESSORS.iter().find(|known| known.mach == mach)
    }

    pub(super) fn of_product(name: &str) -> Option<&'static Self> {
        PROCESSORS
            .iter()
            .find(|known| products::contains(known.products, name))
    }

    /// Returns the generic target whose code this processor can run.
    pub fn generic(&self) -> Option<&'static str> {
        (!self.generic.is_empty()).then_some(self.generic)
    }

    /// Returns the family, such as `cdna2`. Generic targets have none.
    pub fn family(&self) -> Option<&'static str> {
        (!self.family.is_empty()).then_some(self.family)
    }

    /// Returns the product and chip names that arch lists accept for this processor.
    pub fn products(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.products.split_whitespace()
    }

    /// Returns the default number of lanes in a wavefront.
    pub fn wave_size(&self) -> u8 {
        if self.name.starts_with("gfx1") {
            32
        } else {
            64
        }
    }

    /// Returns whether this is a generic target, which stands for several processors.
    pub fn is_generic(&self) -> bool {
        self.name.ends_with("-generic")
    }

    /// Returns whether families and `all` include this processor. They leave out generic targets,
    /// and the oldest chips, which the ROCm runtime has never supported.
    pub fn runs_hip(&self) -> bool {
        !self.is_generic()
            && self.family != "gcn1"
            && !matches!(self.name, "gfx703" | "gfx704" | "gfx705")
    }
}

const NONE: &[&str] = &[];
const XNACK: &[&str] = &["xnack"];
const BOTH: &[&str] = &["sramecc", "xnack"];

const fn row(
    name: &'static str,
    mach: u8,
    features: &'static [&'static str],
    generic: &'static str,
    family: &'static str,
    products: &'static str,
) -> Processor {
    Processor {
        name,
        mach,
        features,
        generic,
        family,
        products,
    }
}

/// Every processor, then every generic target, in the order of arch lists.
#[rustfmt::skip]
pub static PROCESSORS: &[Processor] = &[
    row("gfx600", 0x20, NONE, "", "gcn1", "tahiti"),
    row("gfx601", 0x21, NONE, "", "gcn1", "pitcairn verde"),
    row("gfx602", 0x3a, NONE, "", "gcn1", "hainan oland"),
    row("gfx700", 0x22, NONE, "", "gcn2", "kaveri"),
    row("gfx701", 0x23, NONE, "", "gcn2", "hawaii w9100 s9150"),
    row("gfx702", 0x24, NONE, "", "gcn2", "r9290 r9390"),
    row("gfx703", 0x25, NONE, "", "gcn2", "kabini mullins"),
    row("gfx704", 0x26, NONE, "", "gcn2", "bonaire"),
    row("gfx705", 0x3b, NONE, "", "gcn2", ""),
    row("gfx801", 0x28, XNACK, "", "gcn3", "carrizo"),
    row("gfx802", 0x29, NONE, "", "gcn3", "iceland tonga r9285 r9380"),
    row("gfx803", 0x2a, NONE, "", "gcn3", "fiji polaris10 polaris11 rx460 rx470 rx480 mi6 mi8"),
    row("gfx805", 0x3c, NONE, "", "gcn3", "tongapro s7150"),
    row("gfx810", 0x2b, XNACK, "", "gcn3", "stoney"),
    row("gfx900", 0x2c, XNACK, "gfx9-generic", "gcn5", "vega56 vega64 mi25"),
    row("gfx902", 0x2d, XNACK, "gfx9-generic", "gcn5", "ryzen2200g ryzen2400g"),
    row("gfx904", 0x2e, XNACK, "gfx9-generic", "gcn5", "vega12"),
    row("gfx906", 0x2f, BOTH, "gfx9-generic", "gcn5", "mi50 mi60 radeonvii"),
    row("gfx908", 0x30, BOTH, "", "cdna1", "mi100"),
    row("gfx909", 0x31, XNACK, "gfx9-generic", "gcn5", ""),
    row("gfx90a", 0x3f, BOTH, "", "cdna2", "mi210 mi250 mi250x"),
    row("gfx90c", 0x32, XNACK, "gfx9-generic", "gcn5", "renoir cezanne"),
    row("gfx940", 0x40, BOTH, "", "cdna3", ""),
    row("gfx941", 0x4b, BOTH, "", "cdna3", ""),
    row("gfx942", 0x4c, BOTH, "gfx9-4-generic", "cdna3", "mi300a mi300x mi325x"),
    row("gfx950", 0x4f, BOTH, "gfx9-4-generic", "cdna4", "mi350x mi355x"),
    row("gfx1010", 0x33, XNACK, "gfx10-1-generic", "rdna1", "rx5700 rx5700xt"),
    row("gfx1011", 0x34, XNACK, "gfx10-1-generic", "rdna1", "v520 pro5600m"),
    row("gfx1012", 0x35, XNACK, "gfx10-1-generic", "rdna1", "rx5500 rx5500xt w5500"),
    row("gfx1013", 0x42, XNACK, "gfx10-1-generic", "rdna1", "cyanskillfish"),
    row("gfx1030", 0x36, NONE, "gfx10-3-generic", "rdna2", "rx6800 rx6800xt rx6900xt rx6950xt w6800 v620"),
    row("gfx1031", 0x37, NONE, "gfx10-3-generic", "rdna2", "rx6700xt rx6750xt"),
    row("gfx1032", 0x38, NONE, "gfx10-3-generic", "rdna2", "rx6600 rx6600xt w6600"),
    row("gfx1033", 0x39, NONE, "gfx10-3-generic", "rdna2", "vangogh"),
    row("gfx1034", 0x3e, NONE, "gfx10-3-generic", "rdna2", "rx6500xt"),
    row("gfx1035", 0x3d, NONE, "gfx10-3-generic", "rdna2", "radeon680m"),
    row("gfx1036", 0x45, NONE, "gfx10-3-generic", "rdna2", "raphael"),
    row("gfx1100", 0x41, NONE, "gfx11-generic", "rdna3", "rx7900xtx rx7900xt rx7900gre w7800 w7900"),
    row("gfx1101", 0x46, NONE, "gfx11-generic", "rdna3", "rx7700xt rx7800xt w7700 v710"),
    row("gfx1102", 0x47, NONE, "gfx11-generic", "rdna3", "rx7600 rx7600xt rx7700s"),
    row("gfx1103", 0x44, NONE, "gfx11-generic", "rdna3", "radeon780m"),
    row("gfx1150", 0x43, NONE, "gfx11-generic", "rdna3.5", "radeon890m strixpoint"),
    row("gfx1151", 0x4a, NONE, "gfx11-generic", "rdna3.5", "radeon8060s strixhalo"),
    row("gfx1152", 0x55, NONE, "gfx11-generic", "rdna3.5", "radeon860m krackan"),
    row("gfx1153", 0x58, NONE, "gfx11-generic", "rdna3.5", "radeon820m"),
    row("gfx1154", 0x57, NONE, "gfx11-generic", "rdna3.5", ""),
    row("gfx1170", 0x5d, NONE, "gfx11-7-generic", "", ""),
    row("gfx1171", 0x5e, NONE, "gfx11-7-generic", "", ""),
    row("gfx1172", 0x5c, NONE, "gfx11-7-generic", "", ""),
    row("gfx1200", 0x48, NONE, "gfx12-generic", "rdna4", "rx9060 rx9060xt"),
    row("gfx1201", 0x4e, NONE, "gfx12-generic", "rdna4", "rx9070 rx9070xt rx9070gre r9700"),
    row("gfx1250", 0x49, XNACK, "gfx12-5-generic", "cdna5", "mi450 mi455x"),
    row("gfx1250-strict", 0xeb, XNACK, "", "cdna5", ""),
    row("gfx1251", 0x5a, XNACK, "gfx12-5-generic", "cdna5", ""),
    row("gfx1310", 0x50, NONE, "gfx13-generic", "", ""),
    row("gfx9-generic", 0x51, XNACK, "", "", ""),
    row("gfx9-4-generic", 0x5f, BOTH, "", "", ""),
    row("gfx10-1-generic", 0x52, XNACK, "", "", ""),
    row("gfx10-3-generic", 0x53, NONE, "", "", ""),
    row("gfx11-generic", 0x54, NONE, "", "", ""),
    row("gfx11-7-generic", 0x62, NONE, "", "", ""),
    row("gfx12-generic", 0x59, NONE, "", "", ""),
    row("gfx12-5-generic", 0x5b, NONE, "", "", ""),
    row("gfx13-generic", 0x63, NONE, "", "", ""),
];
