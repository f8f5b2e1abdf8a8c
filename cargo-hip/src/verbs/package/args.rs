//! The arguments of `cargo hip package`.

use camino::Utf8PathBuf;

use crate::cargo::Selection;

const EXAMPLES: &str = "\
Examples:
  cargo hip package --arch gfx90a,gfx1100            one archive for both
  cargo hip package --arch servers,gfx1100 --split   one for the set, and one for gfx1100
  cargo hip package --arch sm_80,sm_90+ptx --features fast -- --locked";

/// Build a release for a list of archs, verify it, and write .tar.gz files with checksums
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The archs [default: those that a build would use]
    #[arg(long, value_name = "LIST")]
    pub(super) arch: Vec<String>,
    /// Write one archive for each arch or named set, in place of one for all
    #[arg(long)]
    pub(super) split: bool,
    /// Where to write [default: hip-package in the profile's folder]
    #[arg(short, long, value_name = "DIR")]
    pub(super) out_dir: Option<Utf8PathBuf>,
    /// The Cargo profile
    #[arg(long, value_name = "NAME", default_value = "release")]
    pub(super) profile: String,
    /// Print JSON
    #[arg(long)]
    pub(super) json: bool,
    /// Further arguments for `cargo build`
    #[arg(last = true, value_name = "CARGO ARGS")]
    pub(super) for_cargo: Vec<String>,
    #[command(flatten)]
    pub(super) selection: Selection,
}
