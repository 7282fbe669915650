//! Cuts what a caller or a guest chose down to a size that can be kept, and marks each cut.

use std::borrow::Cow;
use std::fmt;

use serde::Deserializer;
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

/// For the whole, for each of its fields, and for each of theirs.
const LIMITS: [usize; 3] = [64 << 10, 32 << 10, 1 << 10];
const MAX_FIELDS: usize = 16;

pub fn without_middle(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    let (head, tail) =
        (text.floor_char_boundary(limit / 2), text.ceil_char_boundary(text.len() - limit / 2));
    format!("{}\n[… cut …]\n{}", &text[..head], &text[tail..]).into()
}

/// Never parses a large part whole, since that can take thirty times its size.
pub fn abridged(json: &[u8]) -> Value {
    within(json.trim_ascii(), &LIMITS)
}

fn within(json: &[u8], limits: &[usize]) -> Value {
    let (limit, inner) = (limits[0], &limits[1..]);
    let value = match json.first() {
        _ if json.len() <= limit => serde_json::from_slice(json).ok(),
        Some(b'"') => serde_json::from_slice(json)
            .ok()
            .map(|text: String| without_middle(&text, limit).into()),
        Some(b'{') if !inner.is_empty() => {
            serde_json::Deserializer::from_slice(json).deserialize_map(FirstFields(inner)).ok()
        }
        _ => None,
    };
    value.unwrap_or_else(|| format!("[… {} bytes cut …]", json.len()).into())
}

struct FirstFields<'a>(&'a [usize]);

impl<'de> Visitor<'de> for FirstFields<'_> {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut fields = Map::new();
        for _ in 0..MAX_FIELDS {
            let Some((name, value)) = map.next_entry::<String, &RawValue>()? else {
                return Ok(fields.into());
            };
            fields.insert(format!("{name:.100}"), within(value.get().as_bytes(), self.0));
        }
        while map.next_entry::<IgnoredAny, IgnoredAny>()?.is_some() {
            fields.entry("…").or_insert("[… cut …]".into());
        }
        Ok(fields.into())
    }
}
