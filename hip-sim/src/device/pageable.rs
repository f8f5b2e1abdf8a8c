//! The process's ordinary memory, which a GPU with XNACK on reaches by page faults.

use std::fs;
use std::ops::Range;

/// Addresses that the process may read, and whether it may write them too.
pub type Mapping = (Range<u64>, bool);

/// The mapping that holds this address.
pub fn find(address: u64) -> Option<Mapping> {
    let maps = fs::read("/proc/self/maps").ok()?;
    let mut all = mappings(&String::from_utf8_lossy(&maps)).into_iter();
    all.find(|(range, _)| range.contains(&address))
}

/// Neighbours with the same rights are joined, since one access can span them.
fn mappings(maps: &str) -> Vec<Mapping> {
    let parse = |line: &str| {
        let (start, rest) = line.split_once('-')?;
        let (end, rights) = rest.split_once(' ')?;
        let [start, end] = [start, end].map(|number| u64::from_str_radix(number, 16).ok());
        Some((start?..end?, rights.strip_prefix('r')?.starts_with('w')))
    };
    let mut joined: Vec<Mapping> = Vec::new();
    for (range, is_writable) in maps.lines().filter_map(parse) {
        match joined.last_mut() {
            Some(last) if (last.0.end, last.1) == (range.start, is_writable) => {
                last.0.end = range.end;
            }
            _ => joined.push((range, is_writable)),
        }
    }
    joined
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn readable_neighbours_with_the_same_rights_are_one_mapping() {
        let maps = "1000-2000 r-xp 00000000 fe:00 7 /bin/a-b\n\
                    2000-3000 rw-p 00001000 fe:00 7 /bin/a-b\n\
                    3000-5000 rw-p 00000000 00:00 0 [heap]\n\
                    5000-6000 ---p 00000000 00:00 0\n\
                    6000-7000 rw-s 00000000 00:00 0\n";
        let expected = [
            (0x1000..0x2000, false),
            (0x2000..0x5000, true),
            (0x6000..0x7000, true),
        ];
        assert_eq!(mappings(maps), expected);
    }
}
