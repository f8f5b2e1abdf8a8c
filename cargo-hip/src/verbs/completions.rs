//! `cargo hip completions`.

use std::process::ExitCode;

use clap_complete::Shell;
use hip_toolchain::Result;

use crate::output::Output;

const EXAMPLES: &str = "\
Examples:
  source <(cargo hip completions bash)
  cargo hip completions zsh > ~/.zfunc/_cargo-hip
  cargo hip completions fish > ~/.config/fish/conf.d/cargo-hip.fish";

/// Bash allows one completion function for `cargo`, so this one wraps Cargo's own.
const BASH_HOOK: &str = r#"
declare -F _cargo >/dev/null || _completion_loader cargo 2>/dev/null
_cargo_or_hip() {
    if [[ $COMP_CWORD -gt 1 && ${COMP_WORDS[1]} == hip ]]; then
        local COMP_WORDS=(cargo_hip "${COMP_WORDS[@]:2}") COMP_CWORD=$((COMP_CWORD - 1))
        _cargo_hip cargo_hip "$2" "$3"
    elif declare -F _cargo >/dev/null; then
        _cargo "$@"
    fi
}
complete -F _cargo_or_hip -o bashdefault -o default cargo
"#;

const FISH_HOOK: &str = "
function __cargo_hip_complete
    set -l words (commandline -opc)
    complete -C (string join ' ' -- cargo-hip $words[3..] (commandline -ct)'')
end
complete -c cargo -n '__fish_seen_subcommand_from hip' -f -a '(__cargo_hip_complete)'
";

/// Print a script that completes `cargo hip` in a shell
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The shell
    shell: Shell,
}

/// Prints the completions for `cli`, the whole command line of `cargo hip`.
pub fn run(args: &Args, mut cli: clap::Command, out: &Output) -> Result<ExitCode> {
    // Cargo's completions for zsh hand over to `_cargo-hip` by themselves.
    let (name, hook) = match args.shell {
        Shell::Bash => ("cargo_hip", BASH_HOOK),
        Shell::Fish => ("cargo-hip", FISH_HOOK),
        _ => ("cargo-hip", ""),
    };
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut cli, name, &mut script);
    out.print(format_args!("{}{hook}", String::from_utf8_lossy(&script)))?;
    Ok(ExitCode::SUCCESS)
}
