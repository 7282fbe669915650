//! Turns a page into Markdown in one pass over its tokens.
//!
//! No tree is built: the standard algorithm for that takes quadratic time and memory on some pages,
//! and a stranger wrote this one.

mod table;
mod writer;

use std::borrow::Cow;
use std::ops::Range;

use html5gum::{DefaultEmitter, StartTag, Token, Tokenizer};
use reqwest::Url;

use self::table::Table;
use self::writer::{Marks, Writer};

const MAX_DEPTH: usize = 200;
const MAX_TEXT: usize = 8 << 20;
const MAX_LINK: usize = 2000;

const VOID: &[&str] = &[
    "area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track",
    "wbr",
];
const UNREAD: &[&str] = &[
    "script",
    "style",
    "template",
    "noscript",
    "noembed",
    "noframes",
    "svg",
    "iframe",
    "select",
    "textarea",
    "nav",
    "annotation",
];
const BLOCKS: &[&str] = &[
    "address",
    "article",
    "aside",
    "blockquote",
    "details",
    "dl",
    "fieldset",
    "figure",
    "footer",
    "form",
    "header",
    "h1",
    "h2",
    "h3",
    "h4",
    "h5",
    "h6",
    "hr",
    "main",
    "ol",
    "p",
    "pre",
    "section",
    "table",
    "ul",
];
const LINES: &[&str] = &["br", "caption", "dd", "div", "dt", "figcaption", "li", "summary", "tr"];

/// An element whose end has not come yet.
struct Open {
    name: String,
    role: Role,
}

enum Role {
    Plain,
    Unread,
    Title,
    Main,
    Marked,
    /// It has a line's worth of text, or more, that is to be kept as it is.
    Code,
    /// With the number of its next item, if they have numbers.
    List(Option<i64>),
    Table,
    Cell,
}

struct Converter {
    base: Url,
    open: Vec<Open>,
    writer: Writer,
    is_unread: bool,
    /// The text of the title or the code that is open.
    literal: Option<String>,
    title: Option<String>,
    /// Only the outermost is laid out.
    table: Option<Table>,
    main: Option<Range<usize>>,
}

/// Gives its title, and its `<main>` if it has one or else all of it.
pub(super) fn convert(html: &str, url: &Url) -> Result<(Option<String>, String), String> {
    let mut emitter = DefaultEmitter::default();
    emitter.naively_switch_states(true);
    let (open, writer, is_unread, literal, title, table, main) = Default::default();
    let mut converter =
        Converter { base: url.clone(), open, writer, is_unread, literal, title, table, main };
    for token in Tokenizer::new_with_emitter(html, emitter).flatten() {
        match token {
            Token::StartTag(tag) => converter.start(&tag),
            Token::EndTag(tag) => converter.end(&String::from_utf8_lossy(&tag.name)),
            Token::String(text) => converter.text(&String::from_utf8_lossy(&text)),
            _ => {}
        }
        if converter.writer.len() > MAX_TEXT {
            return Err(format!("has more than {MAX_TEXT} bytes of text and links"));
        }
    }
    converter.close_from(0);
    let text = converter.writer.finish();
    let main =
        converter.main.and_then(|range| text.get(range)).filter(|main| !main.trim().is_empty());
    Ok((converter.title, main.unwrap_or(&text).trim().into()))
}

fn attribute<'a>(tag: &'a StartTag<()>, name: &str) -> Option<Cow<'a, str>> {
    tag.attributes.get(name.as_bytes()).map(|value| String::from_utf8_lossy(value))
}

fn number(tag: &StartTag<()>, name: &str) -> Option<u16> {
    attribute(tag, name)?.trim().parse().ok()
}

impl Converter {
    fn text(&mut self, text: &str) {
        match &mut self.literal {
            _ if self.is_unread => {}
            Some(literal) => *literal += text,
            None => self.writer.text(text),
        }
    }

    fn start(&mut self, tag: &StartTag<()>) {
        let name = String::from_utf8_lossy(&tag.name).into_owned();
        self.close_what_it_ends(&name);
        let is_empty = VOID.contains(&&*name) || (tag.self_closing && name != "script");
        let role = attribute(tag, "role").unwrap_or_default();
        let is_unread = UNREAD.contains(&&*name)
            || ["navigation", "contentinfo"].contains(&&*role)
            || attribute(tag, "hidden").is_some_and(|value| value != "until-found");
        let role = match &mut self.literal {
            _ if self.is_unread => Role::Plain,
            _ if is_unread && is_empty => return,
            _ if is_unread => Role::Unread,
            Some(literal) => {
                let starts_line = name == "div" && !literal.ends_with('\n');
                literal.extend((name == "br" || starts_line).then_some('\n'));
                Role::Plain
            }
            None if is_empty => return self.write_empty(&name, tag),
            None if self.open.len() >= MAX_DEPTH => return self.break_for(&name),
            None => {
                self.break_for(&name);
                self.begin(if role == "main" { "main" } else { &name }, tag)
            }
        };
        self.is_unread |= matches!(role, Role::Unread);
        if !is_empty && (self.open.len() < MAX_DEPTH || matches!(role, Role::Unread)) {
            self.open.push(Open { name, role });
        }
    }

    /// Some end tags may be left out, and then the next element stands for them.
    fn close_what_it_ends(&mut self, name: &str) {
        let (ended, bounds): (&[_], &[_]) = match name {
            "li" => (&["li"], &["ul", "ol", "menu"]),
            "dd" | "dt" => (&["dd", "dt"], &["dl"]),
            "td" | "th" => (&["td", "th"], &["table"]),
            "tr" => (&["tr"], &["table"]),
            "a" => (&["a"], &["table"]),
            _ if BLOCKS.contains(&name) || name == "div" => {
                (&["p"], &["table", "button", "template"])
            }
            _ => return,
        };
        let inside =
            self.open.iter().enumerate().rev().take_while(|(_, it)| !bounds.contains(&&*it.name));
        if let Some((index, _)) = inside.filter(|(_, it)| ended.contains(&&*it.name)).last() {
            self.close_from(index);
        }
    }

    fn write_empty(&mut self, name: &str, tag: &StartTag<()>) {
        self.break_for(name);
        match name {
            "base" => self.base = self.address(tag, "href").unwrap_or(self.base.clone()),
            "img" => {
                let Some(alt) = attribute(tag, "alt").filter(|alt| !alt.trim().is_empty()) else {
                    return;
                };
                match self.address(tag, "src") {
                    Some(source) => self.writer.text(&format!("![{}]({source})", alt.trim())),
                    None => self.writer.text(&alt),
                }
            }
            _ => {}
        }
    }

    fn begin(&mut self, name: &str, tag: &StartTag<()>) -> Role {
        let marks = match (name, &mut self.table) {
            ("title" | "pre" | "code", _) => {
                self.literal = Some(String::new());
                return if name == "title" { Role::Title } else { Role::Code };
            }
            ("main", _) => {
                self.main.get_or_insert(self.writer.len()..self.writer.len());
                return Role::Main;
            }
            ("ul", _) => return Role::List(None),
            ("ol", _) => return Role::List(Some(number(tag, "start").unwrap_or(1).into())),
            ("table", None) if attribute(tag, "role").is_none_or(|role| role != "presentation") => {
                self.table = Some(Table::default());
                return Role::Table;
            }
            ("td" | "th", Some(table)) if !self.writer.is_in_cell => {
                table.begin_cell(&mut self.writer, number(tag, "colspan"), number(tag, "rowspan"));
                return Role::Cell;
            }
            ("a", _) => {
                let is_on_this_page =
                    attribute(tag, "href").is_some_and(|href| href.starts_with('#'));
                let Some(url) = self.address(tag, "href").filter(|_| !is_on_this_page) else {
                    return Role::Plain;
                };
                Marks::Around(
                    "[",
                    format!("]({})", url.as_str().replace('(', "%28").replace(')', "%29")),
                )
            }
            ("b" | "strong", _) => Marks::Around("**", "**".into()),
            ("i" | "em", _) => Marks::Around("*", "*".into()),
            ("s" | "del", _) => Marks::Around("~~", "~~".into()),
            ("sup", _) => Marks::Around("^", String::new()),
            ("blockquote", _) => Marks::Margin { first: "> ".into(), rest: "> ".into() },
            ("h1" | "h2" | "h3" | "h4" | "h5" | "h6", _) => {
                let level = usize::from(name.as_bytes()[1] - b'0');
                Marks::Margin { first: "#".repeat(level) + " ", rest: String::new() }
            }
            ("li", _) => {
                let first = self.next_bullet();
                Marks::Margin { rest: " ".repeat(first.len()), first }
            }
            _ => return Role::Plain,
        };
        self.writer.push(marks);
        Role::Marked
    }

    fn next_bullet(&mut self) -> String {
        match self.open.iter_mut().rfind(|it| matches!(it.role, Role::List(_))) {
            Some(Open { role: Role::List(Some(next)), .. }) => {
                format!("{}. ", std::mem::replace(next, *next + 1))
            }
            _ => "- ".into(),
        }
    }

    fn address(&self, tag: &StartTag<()>, name: &str) -> Option<Url> {
        let url =
            self.base.join(&attribute(tag, name).filter(|text| text.len() <= MAX_LINK)?).ok()?;
        (["http", "https", "mailto"].contains(&url.scheme()) && url.as_str().len() <= MAX_LINK)
            .then_some(url)
    }

    fn break_for(&mut self, name: &str) {
        let is_sublist = ["ul", "ol"].contains(&name) && self.open.iter().any(|it| it.name == "li");
        if let Some(table) = self.table.as_mut().filter(|_| name == "tr" && !self.writer.is_in_cell)
        {
            table.end_row(&mut self.writer);
        }
        match name {
            "td" | "th" => self.writer.text(" "),
            _ if LINES.contains(&name) || is_sublist => self.writer.break_lines(1),
            _ if BLOCKS.contains(&name) => self.writer.break_lines(2),
            _ => {}
        }
    }

    fn end(&mut self, name: &str) {
        if let Some(index) = self.open.iter().rposition(|it| it.name == name) {
            self.close_from(index);
        }
    }

    fn close_from(&mut self, index: usize) {
        while self.open.len() > index
            && let Some(Open { name, role }) = self.open.pop()
        {
            match role {
                Role::Plain | Role::List(_) => {}
                Role::Unread => self.is_unread = false,
                Role::Title => {
                    let words = self
                        .literal
                        .take()
                        .unwrap_or_default()
                        .split_whitespace()
                        .collect::<Vec<_>>()
                        .join(" ");
                    self.title.get_or_insert(format!("{words:.300}"));
                }
                Role::Main => {
                    self.main = self.main.take().map(|main| main.start..self.writer.len())
                }
                Role::Marked => self.writer.pop(),
                Role::Code => {
                    self.writer.code(&self.literal.take().unwrap_or_default(), name == "pre")
                }
                Role::Table => self.table.take().unwrap_or_default().end_row(&mut self.writer),
                Role::Cell => self.writer.is_in_cell = false,
            }
            if !self.is_unread && self.literal.is_none() {
                self.break_for(&name);
            }
        }
    }
}
