//! Whether code runs on a GPU.

use crate::error::{Error, ErrorKind};

/// What a kernel, a variable or a library was built for.
#[derive(Clone, Copy, Debug)]
pub struct Archs {
    /// As in the arch list.
    pub built: &'static [&'static str],
    /// The processors that the generic targets among those stand for.
    pub generic_members: &'static [&'static str],
}

impl Archs {
    /// `gpu` is an AMD target ID with all its features, such as `gfx90a:sramecc+:xnack-`.
    pub(crate) fn serve(&self, gpu: &str) -> bool {
        let fits = |id: &&str| {
            let (mut needed, mut present) = (id.split(':'), gpu.split(':'));
            needed.next() == present.next() && needed.all(|it| present.clone().any(|has| has == it))
        };
        self.built.iter().chain(self.generic_members).any(fits)
    }

    pub(crate) fn mismatch(&self, subject: &str, gpu: &str) -> Error {
        let built = match self.built {
            [] => "no arch".to_owned(),
            archs => archs.join(", "),
        };
        let message = format!("{subject} was built for {built}, and this GPU is {gpu}");
        Error::new(ErrorKind::NotBuiltForGpu, message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_feature_must_match_only_if_the_code_states_it() {
        let archs = Archs {
            built: &["gfx90a:xnack+", "gfx908", "gfx11-generic"],
            generic_members: &["gfx1100"],
        };
        for gpu in ["gfx90a:sramecc-:xnack+", "gfx908:xnack-", "gfx1100"] {
            assert!(archs.serve(gpu), "{gpu}");
        }
        for gpu in ["gfx90a:sramecc+:xnack-", "gfx90", "gfx1200"] {
            assert!(!archs.serve(gpu), "{gpu}");
        }
    }
}
