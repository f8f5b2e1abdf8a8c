//! Finds the files that nvcc compiled for fewer archs on purpose.

use std::collections::BTreeSet;

use hip_toolchain::Result;

use crate::binary::container::{Binary, Form};

/// What `only_archs` has limited in a file of NVIDIA's code.
#[derive(Debug, Default)]
pub struct Limited {
    /// The indexes of the fatbins.
    pub bundles: BTreeSet<usize>,
    /// The kernels of the relocatable ones, which a device link has mixed with other files'.
    pub kernels: BTreeSet<String>,
}

impl Limited {
    pub fn find(binary: &Binary<'_>) -> Result<Self> {
        let mut limited = Self::default();
        if !(binary.bundles.iter()).any(|it| matches!(it.form, Form::Fatbin { .. })) {
            return Ok(limited);
        }
        binary.for_each_bundle(|bundle, entries| {
            let Form::Fatbin { relocatable } = bundle.form else {
                return Ok(());
            };
            for entry in entries {
                entry.with_code(|code| {
                    if code.has_limited_file() {
                        limited.bundles.insert(bundle.index);
                        let kernels = code.kernels()?.filter(|_| relocatable);
                        limited.kernels.extend(kernels.into_iter().flatten());
                    }
                    Ok(())
                })?;
            }
            Ok(())
        })?;
        Ok(limited)
    }
}
