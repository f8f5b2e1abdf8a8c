//! What the randomised tests share.

use std::ops::Range;

/// The seeds to follow: the usual ones, unless `HIP_TEST_SEEDS` names others.
pub fn seeds(usual: Range<u64>) -> Range<u64> {
    let Ok(text) = std::env::var("HIP_TEST_SEEDS") else {
        return usual;
    };
    let (start, end) = text.split_once("..").expect("HIP_TEST_SEEDS is START..END");
    start.parse().unwrap()..end.parse().unwrap()
}
