//! Sorting that is cheap to compile.
//!
//! `std` generates thousands of lines of code for each pair of element type and comparison that it
//! sorts with, and every user compiles these crates. Here one instance sorts indexes for all callers.

use std::cmp::Ordering;

use super::collect::CollectVec;

/// Sorts `items`, like `slice::sort`.
pub fn sort<T: Ord>(items: &mut [T]) {
    sort_by(items, &T::cmp);
}

/// Sorts `items` and keeps equal ones in their order, like `slice::sort_by`.
pub fn sort_by<T>(items: &mut [T], compare: &dyn Fn(&T, &T) -> Ordering) {
    let swaps = swaps_to_sort(items.len(), &|a, b| compare(&items[a], &items[b]));
    for (a, b) in swaps {
        items.swap(a, b);
    }
}

/// Returns the swaps that put `count` items in order. `compare` takes their original indexes.
fn swaps_to_sort(count: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<(usize, usize)> {
    let mut sources = (0..count).collect_vec();
    sources.sort_by(|&a, &b| compare(a, b));
    let mut swaps = Vec::new();
    // Walk each cycle of the permutation once, and mark a filled position as its own source.
    for start in 0..count {
        let mut position = start;
        loop {
            let source = std::mem::replace(&mut sources[position], position);
            if source == start || source == position {
                break;
            }
            swaps.push((position, source));
            position = source;
        }
    }
    swaps
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_short_list_sorts_as_std_sorts_it() {
        // The digits of each number in base 5 are the keys, and positions tell equal keys apart.
        for length in 0..=5 {
            for number in 0..5usize.pow(length) {
                let mut ours: Vec<_> = (0..length)
                    .map(|at| (number / 5usize.pow(at) % 5, at))
                    .collect();
                let mut expected = ours.clone();
                expected.sort_by_key(|item| item.0);
                sort_by(&mut ours, &|a, b| a.0.cmp(&b.0));
                assert_eq!(ours, expected);
            }
        }
    }
}
