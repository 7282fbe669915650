//! Reads arguments as models send them.

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use serde::de::{self, DeserializeOwned};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::sandbox::Error;

/// An error names the field that it is about.
pub fn parse_json<T: DeserializeOwned>(json: &[u8]) -> Result<T, Error> {
    let mut deserializer = serde_json::Deserializer::from_slice(json);
    serde_path_to_error::deserialize(&mut deserializer).map_err(|error| {
        let (field, cause) = (error.path().to_string(), error.inner().to_string());
        let message = if cause.starts_with(&field) { cause } else { error.to_string() };
        Error::Invalid(format!("{message:.500}"))
    })
}

/// An option that may be `null` or `""` when absent, and is otherwise [`spelled_anyhow`].
pub(super) fn lenient<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    let raw = Box::<RawValue>::deserialize(deserializer)?;
    if matches!(raw.get(), "null" | "\"\"") {
        return Ok(None);
    }
    parse_anyhow(raw.get()).map(Some)
}

/// Takes `"5"` or `5.0` for 5, 5 for `"5"`, and a choice in capitals.
pub(super) fn spelled_anyhow<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    deserializer: D,
) -> Result<T, D::Error> {
    parse_anyhow(Box::<RawValue>::deserialize(deserializer)?.get())
}

fn parse_anyhow<T: DeserializeOwned, E: de::Error>(json: &str) -> Result<T, E> {
    let respelled = |error| {
        let text = serde_json::from_str::<String>(json).map_or(json.into(), |it| it.to_lowercase());
        match serde_json::from_str(text.strip_suffix(".0").unwrap_or(&text)) {
            Err(_) if json.parse::<i64>().is_ok() => {
                serde_json::from_value(json.into()).map_err(|_| error)
            }
            Err(inner) if inner.is_syntax() || inner.is_eof() => {
                serde_json::from_value(text.into()).map_err(|_| error)
            }
            Err(_) if !json.starts_with('"') => Err(error),
            parsed => parsed,
        }
    };
    serde_json::from_str(json).or_else(respelled).map_err(|error| {
        let text = error.to_string();
        E::custom(text.split(" at line ").next().unwrap_or_default())
    })
}

/// Takes line breaks and missing padding, as encoders differ in those.
pub fn decode_base64(field: &str, text: &str) -> Result<Vec<u8>, Error> {
    const ANY_PADDING: GeneralPurposeConfig =
        GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent);
    let compact: Vec<u8> = text.bytes().filter(|byte| !matches!(byte, b'\r' | b'\n')).collect();
    GeneralPurpose::new(&STANDARD, ANY_PADDING)
        .decode(compact)
        .map_err(|error| Error::Invalid(format!("{field:.300} is not valid base64: {error}")))
}
