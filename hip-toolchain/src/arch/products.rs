//! Product names, such as `mi300x`, which arch lists accept in place of an arch.

/// Whether lower-case `name` is one of the space-separated `products`, dashes aside.
pub fn contains(products: &str, name: &str) -> bool {
    let name = name.replace(['-', '_'], "");
    !name.is_empty() && products.split(' ').any(|product| product == name)
}
