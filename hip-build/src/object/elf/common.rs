//! What editing and writing ELF have in common.

/// Appends a name to a string table and returns its offset.
pub fn intern(table: &mut Vec<u8>, name: &str) -> u32 {
    let offset = table.len() as u32;
    table.extend_from_slice(name.as_bytes());
    table.push(0);
    offset
}

/// Appends `data` to a file at the given alignment and returns its offset.
pub fn place(file: &mut Vec<u8>, data: &[u8], alignment: usize) -> u64 {
    let offset = file.len().next_multiple_of(alignment);
    file.extend_from_slice(&vec![0; offset - file.len()]);
    file.extend_from_slice(data);
    offset as u64
}
