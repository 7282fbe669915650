//! Turns one stream of output into text, a piece at a time.

use encoding_rs::{Decoder, UTF_8};

/// Joins characters that were split between pieces.
pub struct TextDecoder(Decoder);

impl Default for TextDecoder {
    fn default() -> Self {
        Self(UTF_8.new_decoder_without_bom_handling())
    }
}

impl TextDecoder {
    /// Takes a byte order mark for what it says, and not for text.
    pub fn for_file() -> Self {
        Self(UTF_8.new_decoder())
    }

    pub fn decode(&mut self, bytes: &[u8], is_last: bool) -> String {
        let room = self.0.max_utf8_buffer_length(bytes.len()).expect("the bytes fit in memory");
        let mut text = String::with_capacity(room);
        let _ = self.0.decode_to_string(bytes, &mut text, is_last);
        text
    }
}
