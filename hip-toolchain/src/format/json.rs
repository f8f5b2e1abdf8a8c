//! Converts reports, exports and pack indexes to and from JSON.
//!
//! `jzon` parses and prints. serde would do the same job, but with its derive macros it takes a
//! third of the time of a user's first build.

use camino::Utf8PathBuf;
pub use jzon::JsonValue as Value;

/// A type with a JSON form. [`json_struct!`](crate::json_struct) implements it for a struct.
pub trait Json: Sized {
    /// Converts to JSON.
    fn to_json(&self) -> Value;

    /// Converts from JSON. Returns `None` for a value of another shape.
    fn from_json(value: &Value) -> Option<Self>;
}

/// Returns compact JSON text, on one line.
pub fn to_string(value: &impl Json) -> String {
    value.to_json().dump()
}

/// Parses JSON text. Returns `None` if it is malformed or of another shape.
pub fn from_slice<T: Json>(text: &[u8]) -> Option<T> {
    T::from_json(&jzon::parse(std::str::from_utf8(text).ok()?).ok()?)
}

/// Implements [`Json`] for a struct, as an object with these keys in this order.
///
/// `field as "key"` gives a field another key.
///
/// Leaving a field out is a compile error. When reading, unknown keys are ignored, and a missing key
/// is an error unless its field is an `Option` or is listed as `field or DEFAULT`.
#[macro_export]
macro_rules! json_struct {
    ($type:ty { $($field:ident $(as $key:literal)? $(or $default:expr)?),+ $(,)? }) => {
        impl $crate::format::json::Json for $type {
            fn to_json(&self) -> $crate::format::json::Value {
                $crate::format::json::object(&mut [
                    $(([$($key,)? stringify!($field)][0], $crate::format::json::Json::to_json(&self.$field))),+
                ])
            }

            // Inline, so that a struct that only `cargo hip` reads costs users no code generation.
            #[inline]
            fn from_json(value: &$crate::format::json::Value) -> Option<Self> {
                Some(Self {$(
                    $field: match &value[[$($key,)? stringify!($field)][0]] {
                        $($crate::format::json::Value::Null => $default,)?
                        member => $crate::format::json::Json::from_json(member)?,
                    }
                ),+})
            }
        }
    };
}

/// Implements [`Json`] for an enum without fields, as one of these strings.
#[macro_export]
macro_rules! json_enum {
    ($type:ty { $($variant:ident = $name:literal),+ $(,)? }) => {
        impl $crate::format::json::Json for $type {
            fn to_json(&self) -> $crate::format::json::Value {
                match self {
                    $(Self::$variant => $name.into()),+
                }
            }

            fn from_json(value: &$crate::format::json::Value) -> Option<Self> {
                match value.as_str()? {
                    $($name => Some(Self::$variant),)+
                    _ => None,
                }
            }
        }
    };
}

/// Moves `members` into an object, for [`json_struct!`](crate::json_struct).
pub fn object(members: &mut [(&str, Value)]) -> Value {
    let mut object = jzon::object::Object::with_capacity(members.len());
    for (key, value) in members {
        object.insert(key, value.take());
    }
    Value::Object(object)
}

macro_rules! scalars {
    ($($type:ty: $accessor:ident),+) => {$(
        impl Json for $type {
            fn to_json(&self) -> Value {
                (*self).into()
            }

            fn from_json(value: &Value) -> Option<Self> {
                value.$accessor()
            }
        }
    )+};
}
scalars!(bool: as_bool, u32: as_u32, u64: as_u64, usize: as_usize);

impl Json for String {
    fn to_json(&self) -> Value {
        self.as_str().into()
    }

    fn from_json(value: &Value) -> Option<Self> {
        Some(value.as_str()?.to_owned())
    }
}

impl Json for Utf8PathBuf {
    fn to_json(&self) -> Value {
        self.as_str().into()
    }

    fn from_json(value: &Value) -> Option<Self> {
        Some(value.as_str()?.into())
    }
}

impl<T: Json> Json for Option<T> {
    fn to_json(&self) -> Value {
        match self {
            Some(value) => value.to_json(),
            None => Value::Null,
        }
    }

    fn from_json(value: &Value) -> Option<Self> {
        match value {
            Value::Null => Some(None),
            _ => Some(Some(T::from_json(value)?)),
        }
    }
}

// Loops, since iterator adapters would be compiled again for every `T`.
impl<T: Json> Json for Vec<T> {
    fn to_json(&self) -> Value {
        let mut items = Vec::new();
        for item in self {
            items.push(item.to_json());
        }
        Value::Array(items)
    }

    fn from_json(value: &Value) -> Option<Self> {
        let Value::Array(values) = value else {
            return None;
        };
        let mut items = Self::new();
        for value in values {
            items.push(T::from_json(value)?);
        }
        Some(items)
    }
}

impl<A: Json, B: Json> Json for (A, B) {
    fn to_json(&self) -> Value {
        Value::Array(vec![self.0.to_json(), self.1.to_json()])
    }

    fn from_json(value: &Value) -> Option<Self> {
        let [first, second] = value.members().as_slice() else {
            return None;
        };
        Some((A::from_json(first)?, B::from_json(second)?))
    }
}

impl<T: Json> Json for [T; 2] {
    fn to_json(&self) -> Value {
        Value::Array(vec![self[0].to_json(), self[1].to_json()])
    }

    fn from_json(value: &Value) -> Option<Self> {
        <(T, T)>::from_json(value).map(Self::from)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, PartialEq)]
    struct Sample {
        text: String,
        sizes: Vec<(String, u64)>,
        note: Option<bool>,
        later: Vec<u32>,
    }
    json_struct!(Sample { text, sizes, note, later or Vec::new() });

    #[test]
    fn a_struct_is_an_object_with_its_fields_in_order() {
        let sample = Sample {
            text: "\"\\\n\u{1}é😀".to_owned(),
            sizes: vec![("a".to_owned(), u64::MAX)],
            note: None,
            later: vec![0],
        };
        let text = r#"{"text":"\"\\\n\u0001é😀","sizes":[["a",18446744073709551615]],"note":null,"later":[0]}"#;
        assert_eq!(to_string(&sample), text);
        assert_eq!(from_slice(text.as_bytes()), Some(sample));
    }

    #[test]
    fn only_optional_keys_may_be_missing_and_other_shapes_are_refused() {
        let read = |text: &str| from_slice::<Sample>(text.as_bytes());
        let sample = read(r#"{"text":"","sizes":[],"unknown":1}"#).unwrap();
        assert_eq!((sample.note, sample.later), (None, vec![]));
        for text in [
            r#"{"text":""}"#,
            r#"{"text":1,"sizes":[]}"#,
            r#"{"text":"","sizes":[["a",-1]]}"#,
            r#"{"text":"","sizes":[["a",1.5]]}"#,
            r#"{"text":"","sizes":[["a",1e99999]]}"#,
            r#"{"text":"","sizes":[["a",1,2]]}"#,
            r#"{"text":"","sizes":[],"later":[4294967296]}"#,
            r#"{"text":"","sizes":[]"#,
            &"[".repeat(100_000),
        ] {
            assert_eq!(read(text), None, "{text:.60}");
        }
    }
}
