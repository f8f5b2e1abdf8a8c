//! Product names, such as `mi300x`, which arch lists accept in place of an arch.

/// Returns whether lower-case `name` is one of the space-separated `products`, ignoring `-` and
/// `_`.
pub fn contains(products: &str, name: &str) -> bool {
    let name = name.replace(['-', '_'], "");
    !name.is_empty() && products.split(' ').any(|product| product == name)
}
