//! Suggests the name that a mistyped one was meant to be.

use crate::support::CollectVec;

/// Returns the candidate with the smallest edit distance from `typed`, if it is close enough to
/// suggest.
pub fn closest<S: AsRef<str>>(typed: &str, candidates: impl IntoIterator<Item = S>) -> Option<S> {
    let typed = typed.to_ascii_lowercase();
    let max_distance = (typed.len() / 3).clamp(1, 3);
    let mut best = None;
    let mut best_score = (usize::MAX, true);
    for name in candidates {
        if name.as_ref().len().abs_diff(typed.len()) > max_distance {
            continue;
        }
        let distance = edit_distance(typed.as_bytes(), name.as_ref().as_bytes());
        let score = (distance, !same_letters(&typed, name.as_ref()));
        if distance <= max_distance && score < best_score {
            (best, best_score) = (Some(name), score);
        }
    }
    best
}

/// Returns whether two words are anagrams. Swapped characters are a likelier typo than wrong ones.
fn same_letters(a: &str, b: &str) -> bool {
    let sorted = |text: &str| {
        let mut bytes = text.as_bytes().to_vec();
        crate::support::sort(&mut bytes);
        bytes
    };
    sorted(a) == sorted(b)
}

/// Returns the edit distance, in which swapping two adjacent characters counts as one edit.
fn edit_distance(a: &[u8], b: &[u8]) -> usize {
    let mut rows = vec![(0..=b.len()).collect_vec()];
    for i in 1..=a.len() {
        let mut row = vec![i];
        for j in 1..=b.len() {
            let replaced = rows[i - 1][j - 1] + usize::from(a[i - 1] != b[j - 1]);
            let mut best = replaced.min(rows[i - 1][j] + 1).min(row[j - 1] + 1);
            if i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1] {
                best = best.min(rows[i - 2][j - 2] + 1);
            }
            row.push(best);
        }
        rows.push(row);
    }
    rows[a.len()][b.len()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn near_names_are_found_and_far_ones_are_not() {
        let names = ["gfx1013", "gfx1030", "archs"];
        assert_eq!(closest("gfx1003", names), Some("gfx1030"));
        assert_eq!(closest("ARCH", names), Some("archs"));
        assert_eq!(closest("banana", names), None);
    }
}
