//! Works out a record's alignment from its fields.

use hip_toolchain::support::{CollectVec, sort_by};

use crate::bindings::model::{self, Definition, Field, Shape, Type, Types};

/// Debug information has no alignment unless the source asks for one, and does not say what is
/// packed. So this takes the greatest alignment that the size and the offsets allow. The error
/// says why Rust cannot lay the record out so.
pub fn settle(definition: &mut Definition, types: &Types) -> Result<(), String> {
    let qualified = definition.name.qualified();
    let is_empty =
        |it: &Field| matches!(&it.kind, Type::Named(key) if types[key].fields.is_empty());
    sort_by(&mut definition.fields, &|a, b| a.offset.cmp(&b.offset));
    if definition.shape == Shape::Struct && overlaps(&definition.fields, types) {
        // `[[no_unique_address]]` lets an empty member share another's bytes.
        definition.fields.retain(|it| !is_empty(it));
        if overlaps(&definition.fields, types) {
            return Err(format!("the fields of `{qualified}` overlap"));
        }
    }
    let fields = definition.fields.iter();
    let fields = fields
        .map(|it| (it.offset, model::layout(&it.kind, types).1))
        .collect_vec();
    let natural = fields.iter().map(|it| it.1).max().unwrap_or(1);
    let fits = |limit: u64| {
        definition.size % limit == 0 && fields.iter().all(|it| it.0 % it.1.min(limit) == 0)
    };
    let mut limit = natural;
    while !fits(limit) {
        limit /= 2;
    }
    while definition.size % definition.align != 0 {
        definition.align /= 2;
    }
    definition.is_packed = limit < natural;
    let is_aligned = |it: &Definition| model::is_over_aligned(it, types);
    let holds_aligned = |it: &Field| model::holds(&it.kind, types, &is_aligned);
    if definition.is_packed
        && (definition.align > limit || definition.fields.iter().any(holds_aligned))
    {
        return Err(format!("`{qualified}` is both packed and aligned"));
    }
    definition.align = definition.align.max(limit);
    Ok(())
}

/// `fields` are in the order of their offsets.
fn overlaps(fields: &[Field], types: &Types) -> bool {
    let end = |field: &Field| field.offset + model::layout(&field.kind, types).0;
    fields.windows(2).any(|pair| end(&pair[0]) > pair[1].offset)
}
