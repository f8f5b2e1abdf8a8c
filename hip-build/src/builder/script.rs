//! Ties the builder's calls to the one build script that this process is.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use hip_toolchain::support::env::Env;
use hip_toolchain::support::{lock, os};

use crate::config::options::Options;
use crate::emit::script::Script;

/// It is held for a whole build: two at once would both spend the one token that a script comes with.
static SCRIPT: Mutex<Script> = Mutex::new(Script::new());

/// One call that builds or asks.
pub struct Step {
    pub env: Arc<Env>,
    pub script: MutexGuard<'static, Script>,
}

impl Step {
    pub fn begin(options: &Options) -> Self {
        let mut script = lock(&SCRIPT);
        script.directives.shows_warnings = !options.no_cargo_warnings;
        let env = Arc::new(Env::from_process());
        Self { env, script }
    }

    /// Prints the call's directives. Also after a failure: a script that carries on should run again
    /// once the cause is gone.
    ///
    /// Cargo shows all that a failed script has printed, so the hundreds of `rerun-if` lines wait for
    /// its successful end where the C library can tell of that.
    pub fn finish(mut self) {
        static CAN_WAIT: OnceLock<bool> = OnceLock::new();
        self.script.watch(self.env);
        if *CAN_WAIT.get_or_init(|| os::on_successful_exit(|| print_all(&mut lock(&SCRIPT)))) {
            self.script.directives.print();
        } else {
            print_all(&mut self.script);
        }
    }
}

fn print_all(script: &mut Script) {
    script.add_rerun_lines();
    script.directives.print();
}
