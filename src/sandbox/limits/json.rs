//! Reads a sandbox's options as their JSON Schema describes them, where serde would differ.

use std::fmt;

use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Number;

use super::LimitChanges;

impl LimitChanges {
    /// Also takes `1e9` or `5.0`.
    pub(crate) fn whole_number<'de, D: Deserializer<'de>>(
        json: D,
    ) -> Result<Option<u64>, D::Error> {
        let is_whole = |float: &f64| float.fract() == 0.0 && (0.0..u64::MAX as f64).contains(float);
        let whole = |number: Number| {
            let whole = number.as_u64().or(number.as_f64().filter(is_whole).map(|it| it as u64));
            whole.ok_or_else(|| {
                Error::custom(format!("{number} is not a whole number from 0 to 2^64 - 1"))
            })
        };
        Option::deserialize(json)?.map(whole).transpose()
    }

    /// Does not take a list for the fields in order.
    pub(crate) fn object<'de, D: Deserializer<'de>>(json: D) -> Result<Option<Self>, D::Error> {
        json.deserialize_any(ObjectOrNull)
    }
}

struct ObjectOrNull;

impl<'de> Visitor<'de> for ObjectOrNull {
    type Value = Option<LimitChanges>;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_unit<E: Error>(self) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<Self::Value, A::Error> {
        LimitChanges::deserialize(MapAccessDeserializer::new(fields)).map(Some)
    }
}
