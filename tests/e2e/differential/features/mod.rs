//! What programs are made of. A feature declares something, and has kernels and the host print what
//! they see of it. It needs no expected values: plain clang's program has those.

mod functions;
mod headers;
mod kernels;
mod mistakes;
mod variables;

use fastrand::Rng;

use super::program::Writer;

#[derive(Clone, Copy)]
pub struct Feature {
    pub name: &'static str,
    pub write: fn(&mut Writer),
    /// Whether files that share it are likely to need one link group.
    pub ties_files: bool,
    /// Whether it declares device variables, which can keep a header from being precompiled.
    pub has_variables: bool,
}

macro_rules! feature {
    ($module:ident::$name:ident, ties_files: $ties_files:literal) => {
        Feature {
            name: stringify!($name),
            write: $module::$name,
            ties_files: $ties_files,
            has_variables: matches!(stringify!($module).as_bytes(), b"variables"),
        }
    };
}

/// Each with its weight.
const FEATURES: [(usize, Feature); 23] = [
    (
        3,
        feature!(functions::function_in_header, ties_files: false),
    ),
    (3, feature!(functions::external_function, ties_files: true)),
    (2, feature!(functions::weak_function, ties_files: true)),
    (2, feature!(functions::hips_abort, ties_files: false)),
    (1, feature!(functions::local_functions, ties_files: false)),
    (1, feature!(functions::function_pointer, ties_files: true)),
    (1, feature!(functions::virtual_call, ties_files: true)),
    (1, feature!(functions::device_library, ties_files: false)),
    (
        2,
        feature!(kernels::kernel_of_another_file, ties_files: true),
    ),
    (2, feature!(kernels::kernel_template, ties_files: true)),
    (2, feature!(kernels::parameter_layout, ties_files: false)),
    (2, feature!(variables::external_variable, ties_files: true)),
    (2, feature!(variables::local_variable, ties_files: false)),
    (2, feature!(variables::variable_in_header, ties_files: true)),
    (1, feature!(variables::static_in_function, ties_files: true)),
    (3, feature!(variables::constant_table, ties_files: false)),
    (3, feature!(variables::shared_memory, ties_files: true)),
    (1, feature!(variables::named_in_assembly, ties_files: true)),
    (2, feature!(headers::lambdas, ties_files: false)),
    (
        2,
        feature!(headers::pragma_across_header, ties_files: false),
    ),
    (2, feature!(headers::builtin_macro, ties_files: false)),
    (2, feature!(headers::macro_of_flags, ties_files: false)),
    (2, feature!(headers::completed_later, ties_files: false)),
];

const MISTAKES: [Feature; 2] = [
    feature!(mistakes::mistake_in_header, ties_files: false),
    feature!(mistakes::mistake_in_link, ties_files: false),
];

/// The features of one program. One in eight also gets a mistake.
pub fn choose(rng: &mut Rng) -> Vec<Feature> {
    let weighted = FEATURES
        .iter()
        .flat_map(|&(weight, feature)| vec![feature; weight]);
    let weighted: Vec<_> = weighted.collect();
    let mut features: Vec<_> = (0..rng.usize(5..14))
        .map(|_| weighted[rng.usize(..weighted.len())])
        .collect();
    features.extend(MISTAKES.get(rng.usize(..8 * MISTAKES.len())));
    features
}
