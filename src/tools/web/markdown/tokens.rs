//! Splits HTML into tags and text.

use html5gum::emitters::callback::{CallbackEmitter, CallbackEvent};
use html5gum::{Span, State, Tokenizer};

/// Later ones are dropped.
const MAX_ATTRIBUTES: usize = 64;

pub enum Token {
    Start(Tag),
    End(String),
    Text(String),
}

#[derive(Default)]
pub struct Tag {
    pub name: String,
    pub is_self_closing: bool,
    attributes: Vec<(String, String)>,
}

impl Tag {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(key, _)| key == name).map(|(_, value)| &**value)
    }

    pub fn number(&self, name: &str) -> Option<u16> {
        self.get(name)?.trim().parse().ok()
    }

    /// Whether a reader would see it, as far as the tag itself tells.
    pub fn is_hidden(&self) -> bool {
        let is_undisplayed =
            |style: &str| style.to_ascii_lowercase().replace(' ', "").contains("display:none");
        self.get("hidden").is_some_and(|value| value != "until-found")
            || self.get("style").is_some_and(is_undisplayed)
            // An icon, or a second form of a formula. On anything larger, it is there to be seen.
            || (self.get("aria-hidden") == Some("true") && ["span", "i"].contains(&&*self.name))
            || (self.name == "dialog" && self.get("open").is_none())
    }
}

/// Not with the library's own emitter, which keeps a hundred bytes for each faulty one in a tag.
pub fn tokens(html: &str, is_xml: bool) -> impl Iterator<Item = Token> {
    let (mut tag, text) =
        (Tag::default(), |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned());
    let mut emitter = CallbackEmitter::new(move |event: CallbackEvent<'_>, _: Span<()>| {
        match event {
            CallbackEvent::OpenStartTag { name } => {
                tag = Tag { name: text(name), ..Tag::default() }
            }
            CallbackEvent::AttributeName { name } => {
                tag.attributes.truncate(MAX_ATTRIBUTES);
                tag.attributes.push((text(name), String::new()));
            }
            CallbackEvent::AttributeValue { value } => tag.attributes.last_mut()?.1 += &text(value),
            CallbackEvent::CloseStartTag { self_closing } => {
                // In HTML, browsers run what follows `<script/>`.
                let self_closing = self_closing && (is_xml || tag.name != "script");
                return Some(Token::Start(Tag {
                    is_self_closing: self_closing,
                    ..std::mem::take(&mut tag)
                }));
            }
            CallbackEvent::EndTag { name } => return Some(Token::End(text(name))),
            CallbackEvent::String { value } => return Some(Token::Text(text(value))),
            _ => {}
        }
        None
    });
    emitter.naively_switch_states(true);
    let mut tokenizer = Tokenizer::new_with_emitter(html, emitter);
    std::iter::from_fn(move || {
        let Ok(token) = tokenizer.next()?;
        // Or the rest of the page would be taken for the contents of `<title/>`.
        if matches!(&token, Token::Start(tag) if tag.is_self_closing) {
            tokenizer.set_state(State::Data);
        }
        Some(token)
    })
}
