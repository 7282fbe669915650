//! Gathers the text that is not laid out as it comes: a title, code or a formula.

use super::tokens::Tag;
use super::{BLOCKS, LINES};

/// MathML's elements whose meaning is in how they arrange their parts.
const ARRANGING: &[&str] = &[
    "mfrac",
    "msqrt",
    "mroot",
    "msub",
    "msup",
    "msubsup",
    "mover",
    "munder",
    "munderover",
    "mtable",
    "mtr",
    "mtd",
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Title,
    InlineCode,
    CodeBlock,
    Formula,
}

pub(super) struct Literal {
    pub kind: Kind,
    pub text: String,
    /// A formula's own source has been found, and the rest only says it again.
    is_complete: bool,
}

impl Literal {
    pub fn begin(tag: &Tag) -> Option<Self> {
        let kind = match &*tag.name {
            "title" => Kind::Title,
            "code" => Kind::InlineCode,
            "pre" => Kind::CodeBlock,
            "math" => Kind::Formula,
            _ => return None,
        };
        let source = tag.get("alttext").filter(|text| !text.trim().is_empty());
        Some(Self { kind, text: source.unwrap_or_default().into(), is_complete: source.is_some() })
    }

    pub fn push(&mut self, text: &str) {
        if !self.is_complete {
            self.text += text;
        }
    }

    /// Line numbers, copy buttons and other notations.
    pub fn leaves_out(&self, tag: &Tag) -> bool {
        (tag.name == "annotation" && self.kind != Kind::Formula)
            || ["button", "annotation-xml"].contains(&&*tag.name)
            || tag.get("data-nosnippet").is_some()
    }

    pub fn start(&mut self, tag: &Tag) {
        let is_listing =
            tag.name == "code" && tag.get("class").is_some_and(|it| it.contains("language-"));
        match &*tag.name {
            "annotation" if !self.is_complete => self.text.clear(),
            "pre" => self.kind = Kind::CodeBlock,
            "br" => self.push("\n"),
            "mrow" => self.push("("),
            name if ARRANGING.contains(&name) => self.push(&format!("{}(", &name[1..])),
            name if is_listing || LINES.contains(&name) || BLOCKS.contains(&name) => {
                self.push(if self.text.ends_with('\n') { "" } else { "\n" });
            }
            _ => {}
        }
    }

    pub fn end(&mut self, name: &str) {
        if self.kind == Kind::Formula {
            self.push(if name == "mrow" || ARRANGING.contains(&name) { ") " } else { " " });
            self.is_complete |= name == "annotation";
        }
    }
}
