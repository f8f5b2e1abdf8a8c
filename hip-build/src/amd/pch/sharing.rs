//! Guesses which header a library's files could best share.
//!
//! A wrong guess costs only time: the compiler then says what each file's preamble really holds.

use std::collections::HashMap;

use hip_toolchain::support::{CollectVec, PushAll, SortedSet, sort_by};

use super::preamble::{HIP_HEADER, Preamble, Start};
use crate::headers::SearchPath;
use crate::headers::directives::{self, HeaderName};

/// Parsing takes one unit of weight for this much of the user's text. Smaller headers weigh nothing,
/// so that they stay out of the precompiled header and an edit of them does not remake it.
const BYTES_PER_UNIT: usize = 64 << 10;
/// The weight of a system header other than HIP's own. They usually lead to far more text.
const SYSTEM_HEADER: usize = 16;

/// Files whose preambles end with one header. Each is given by its position among the sources.
pub type Sharers<'a> = Vec<(usize, &'a Preamble)>;

/// Whether `precompile` names a preamble's last header.
pub type IsNamed<'a> = &'a dyn Fn(&Preamble) -> bool;

/// Puts each file into at most one set, the most promising sets first. A set whose header is named
/// goes before others that promise as much. With `takes_all_named` it goes before all, however little
/// it promises.
pub fn find<'a>(
    starts: &'a [Start],
    is_named: IsNamed,
    takes_all_named: bool,
    weigh: &mut dyn FnMut(&Preamble) -> usize,
) -> Vec<Sharers<'a>> {
    let last = |preamble: &'a Preamble| &preamble.headers[preamble.headers.len() - 1].real_path;
    let mut free: Sharers = Vec::new();
    for (file, start) in starts.iter().enumerate() {
        free.push_all(start.longer.iter().map(|preamble| (file, preamble)));
    }
    sort_by(&mut free, &|a, b| last(a.1).cmp(last(b.1)));
    let mut sets = Vec::new();
    loop {
        let (mut best, mut best_rank) = (&[][..], (false, 0, false, 0));
        for set in free.chunk_by(|a, b| last(a.1) == last(b.1)) {
            let (file, preamble) = set[0];
            let is_named = is_named(preamble);
            let is_forced = is_named && takes_all_named;
            // Making and checking a precompiled header costs about two parses.
            let score = match set.len() {
                ..=2 => 0,
                count => (count - 2) * weigh(preamble),
            };
            if !is_forced && (score < SYSTEM_HEADER || !has_two_alike(set)) {
                continue;
            }
            // Of equal choices, the earliest holds least that can change or be unsafe. The latest
            // that is named holds the other named ones.
            let longer = &starts[file].longer;
            let position = longer.iter().take_while(|it| last(it) != last(preamble));
            let position = position.count();
            let rank = match is_named {
                true => (is_forced, score, true, position),
                false => (false, score, false, usize::MAX - position),
            };
            if best.is_empty() || rank > best_rank {
                (best, best_rank) = (set, rank);
            }
        }
        if best.is_empty() {
            return sets;
        }
        let set = best.to_vec();
        free.retain(|(file, _)| set.iter().all(|(taken, _)| taken != file));
        sets.push(set);
    }
}

/// Files that all reach a header by different ways hardly ever reach it in the same state.
fn has_two_alike(set: &[(usize, &Preamble)]) -> bool {
    let mut seen = SortedSet::new();
    (set.iter()).any(|(_, preamble)| !seen.insert(preamble.identity()))
}

/// Estimates how long preambles take to parse, beyond HIP's own header.
#[derive(Default)]
pub struct Scales {
    /// For each of the user's headers, its size and the headers that it may include.
    files: HashMap<String, (usize, Vec<String>)>,
}

impl Scales {
    pub fn weigh(&mut self, search: &SearchPath, preamble: &Preamble) -> usize {
        let mut waiting = preamble
            .headers
            .iter()
            .map(|it| it.path.clone())
            .collect_vec();
        let (mut seen, mut bytes, mut system_headers) = (SortedSet::new(), 0, 0);
        while let Some(path) = waiting.pop() {
            let absolute = search.inputs.roots.locate(&path);
            if path.ends_with(HIP_HEADER) || !seen.insert(search.inputs.roots.real_path(&path)) {
                continue;
            }
            if search.is_system(&path) {
                system_headers += 1;
                continue;
            }
            let (size, included) = self.files.entry(absolute).or_insert_with_key(|absolute| {
                let text = std::fs::read(absolute).unwrap_or_default();
                let mut included = Vec::new();
                for include in directives::includes(&text) {
                    if include.name != HeaderName::Computed {
                        included.extend(search.resolve(include.name, &path));
                    }
                }
                (text.len(), included)
            });
            bytes += *size;
            waiting.extend_from_slice(included);
        }
        bytes / BYTES_PER_UNIT + system_headers * SYSTEM_HEADER
    }
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use super::super::preamble::Header;
    use super::*;

    /// A file that starts with these headers.
    fn start(names: &str) -> Start {
        let (mut preamble, mut longer) = (Preamble::default(), Vec::new());
        for name in names.split(' ') {
            preamble.headers.push(Rc::new(Header {
                operand: format!("<{name}>"),
                name: name.to_owned(),
                path: name.to_owned(),
                real_path: name.to_owned(),
            }));
            longer.push(preamble.clone());
        }
        let base = Preamble::default();
        Start { base, longer }
    }

    /// Headers in capitals are heavy, and one whose name ends in `!` is named.
    fn shared(files: &[&str], takes_all_named: bool) -> Vec<(String, Vec<usize>)> {
        let last = |preamble: &Preamble| preamble.headers.last().unwrap().name.clone();
        let mut weigh = |preamble: &Preamble| {
            let headers = preamble.headers.iter();
            SYSTEM_HEADER
                * headers
                    .filter(|it| it.name == it.name.to_uppercase())
                    .count()
        };
        let starts: Vec<Start> = files.iter().map(|names| start(names)).collect();
        let is_named = |preamble: &Preamble| last(preamble).ends_with('!');
        let sets = find(&starts, &is_named, takes_all_named, &mut weigh);
        let describe = |set: Sharers| (last(set[0].1), set.iter().map(|it| it.0).collect());
        sets.into_iter().map(describe).collect()
    }

    #[test]
    fn the_last_heavy_header_that_many_files_have_is_shared() {
        let files = ["A B small x", "A B small y", "A B small", "other A B", "z"];
        assert_eq!(shared(&files, false), [("B".into(), vec![0, 1, 2, 3])]);
    }

    #[test]
    fn families_of_files_get_a_header_each() {
        let files = ["A", "B C", "A", "B C", "A", "B C"];
        let expected = [("C".into(), vec![1, 3, 5]), ("A".into(), vec![0, 2, 4])];
        assert_eq!(shared(&files, false), expected);
    }

    #[test]
    fn two_files_light_headers_and_different_ways_are_not_worth_a_look() {
        assert_eq!(shared(&["A", "A"], false), []);
        assert_eq!(shared(&["a!", "a!", "a!"], false), []);
        assert_eq!(shared(&["x A", "y A", "z A"], false), []);
    }

    #[test]
    fn a_named_header_wins_a_tie_and_can_be_forced() {
        assert_eq!(shared(&["A b! C"; 3], false), [("C".into(), vec![0, 1, 2])]);
        assert_eq!(shared(&["A b!"; 3], false), [("b!".into(), vec![0, 1, 2])]);
        assert_eq!(shared(&["a! b! c"], true), [("b!".into(), vec![0])]);
    }
}
