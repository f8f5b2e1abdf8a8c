//! The Makefile fragments in which compilers list the files that they read.

/// The prerequisites of the first rule.
pub fn parse(text: &str) -> Vec<String> {
    let bytes = text.as_bytes();
    let mut at = text.find(':').map_or(bytes.len(), |colon| colon + 1);
    let mut paths = Vec::new();
    let mut path = Vec::new();
    while at <= bytes.len() {
        let byte = if at < bytes.len() { bytes[at] } else { b'\n' };
        let next = if at + 1 < bytes.len() {
            bytes[at + 1]
        } else {
            0
        };
        at += 1;
        match (byte, next) {
            (b'\\', b' ' | b'#') | (b'$', b'$') => {
                path.push(next);
                at += 1;
            }
            (b'\\', b'\n') | (b' ' | b'\n', _) => {
                if !path.is_empty() {
                    paths.push(String::from_utf8_lossy(&path).into_owned());
                    path.clear();
                }
                match byte {
                    b'\n' => break,
                    b'\\' => at += 1,
                    _ => {}
                }
            }
            _ => path.push(byte),
        }
    }
    paths
}

#[cfg(test)]
mod tests {
    #[test]
    fn escapes_are_undone_and_later_rules_ignored() {
        let text = "out : a\\ b.hip \\\n  it's/\"q\".h c\\#$$.h \\\n /x:y/é.h\n\n/x.h:\n";
        assert_eq!(
            super::parse(text),
            ["a b.hip", "it's/\"q\".h", "c#$.h", "/x:y/é.h"]
        );
    }
}
