//! The arguments of `cargo hip inspect`.

use camino::Utf8PathBuf;

const EXAMPLES: &str = "\
Examples:
  cargo hip inspect target/release/app
  cargo hip inspect target/release/app --kernels --arch gfx90a --filter saxpy
  cargo hip inspect /opt/rocm/lib/librocrand.so --entries";

/// Show the archs and kernels in a program, library, archive, object or bundle
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The file to look into
    pub(super) file: Utf8PathBuf,
    /// List each kernel, with its arguments, registers, LDS, scratch and spills
    #[arg(short, long)]
    pub(super) kernels: bool,
    /// As --kernels, but only those whose name holds this text
    #[arg(long, value_name = "TEXT")]
    pub(super) filter: Option<String>,
    /// List each bundle's entries, with their offsets and sizes
    #[arg(short, long, conflicts_with_all = ["kernels", "filter"])]
    pub(super) entries: bool,
    /// List only the entries and kernels for these archs
    #[arg(long, value_name = "LIST")]
    pub(super) arch: Vec<String>,
    /// Print JSON
    #[arg(long)]
    pub(super) json: bool,
}
