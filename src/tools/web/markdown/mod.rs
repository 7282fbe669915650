//! Turns a page into Markdown in one pass over its tokens.
//!
//! No tree is built: the standard algorithm for that takes quadratic time and memory on some pages,
//! and a stranger wrote this one.

mod literal;
mod table;
mod tokens;
mod writer;

use std::ops::Range;

use reqwest::Url;

use self::literal::{Kind, Literal};
use self::table::Table;
use self::tokens::Tag;
pub(super) use self::tokens::{Token, tokens};
use self::writer::{MAX_TEXT, Marks, Writer};

const MAX_DEPTH: usize = 200;
const MAX_LINK: usize = 2000;

const VOID: &[&str] = &[
    "area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track",
    "wbr",
];
const UNREAD: &[&str] = &[
    "script", "style", "template", "noscript", "noembed", "noframes", "svg", "iframe", "select",
    "textarea", "nav",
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
    Main,
    Marked,
    Literal,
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
    literal: Option<Literal>,
    title: Option<String>,
    /// The innermost, unless it has turned out to be only for layout.
    table: Option<Table>,
    main: Option<Range<usize>>,
}

/// Gives its title, and its `<main>` if it has one or else all of it.
pub(super) fn convert(
    html: &str,
    is_xml: bool,
    url: &Url,
) -> Result<(Option<String>, String), String> {
    let (open, writer, is_unread, literal, title, table, main) = Default::default();
    let mut converter =
        Converter { base: url.clone(), open, writer, is_unread, literal, title, table, main };
    for token in tokens(html, is_xml) {
        match token {
            _ if converter.writer.is_full() => break,
            Token::Start(tag) => converter.start(&tag),
            Token::End(name) => converter.end(&name),
            Token::Text(text) => converter.text(&text),
        }
    }
    converter.close_from(0);
    let text = converter
        .writer
        .finish()
        .ok_or(format!("has more than {MAX_TEXT} bytes of text and links"))?;
    let main =
        converter.main.and_then(|range| text.get(range)).filter(|main| !main.trim().is_empty());
    Ok((converter.title, main.unwrap_or(&text).trim().into()))
}

pub(super) fn on_one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

impl Converter {
    fn text(&mut self, text: &str) {
        match &mut self.literal {
            _ if self.is_unread => {}
            Some(literal) => literal.push(text),
            None => self.writer.text(text),
        }
    }

    fn start(&mut self, tag: &Tag) {
        let name = &*tag.name;
        self.close_what_it_ends(name);
        let is_empty = VOID.contains(&name) || tag.is_self_closing;
        let is_unread = UNREAD.contains(&name)
            || tag.is_hidden()
            || matches!(tag.get("role"), Some("navigation" | "contentinfo"))
            || self.literal.as_ref().is_some_and(|literal| literal.leaves_out(tag));
        let role = match &mut self.literal {
            _ if self.is_unread => Role::Plain,
            _ if is_unread && is_empty => return,
            _ if is_unread => Role::Unread,
            Some(literal) => {
                literal.start(tag);
                Role::Plain
            }
            None if is_empty => return self.write_empty(tag),
            None if self.open.len() >= MAX_DEPTH => return self.break_for(name),
            None => {
                self.give_up_layout_table(name);
                self.break_for(name);
                self.begin(tag)
            }
        };
        self.is_unread |= matches!(role, Role::Unread);
        if !is_empty && (self.open.len() < MAX_DEPTH || matches!(role, Role::Unread)) {
            self.open.push(Open { name: name.into(), role });
        }
    }

    /// A row of data could not hold these, though one under a header may have code.
    fn give_up_layout_table(&mut self, name: &str) {
        let is_layout = |table: &mut Table| match name {
            "pre" => !table.has_header,
            _ => matches!(name, "table" | "h1" | "h2" | "h3"),
        };
        if self.table.take_if(is_layout).is_some() {
            self.writer.give_up_row();
            let len = self.writer.len();
            self.main = self.main.take().map(|main| main.start.min(len)..main.end.min(len));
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

    fn write_empty(&mut self, tag: &Tag) {
        self.break_for(&tag.name);
        match (&*tag.name, tag.get("alt").unwrap_or_default().trim()) {
            ("base", _) => self.base = self.address(tag, "href").unwrap_or(self.base.clone()),
            ("img", alt) if !alt.is_empty() => match self.address(tag, "src") {
                Some(source) => self.writer.text(&format!("![{alt}]({source})")),
                None => self.writer.text(alt),
            },
            ("td" | "th", _) => {
                self.begin(tag);
                self.writer.is_in_cell = false;
            }
            _ => {}
        }
    }

    fn begin(&mut self, tag: &Tag) -> Role {
        self.literal = Literal::begin(tag);
        let marks = match (&*tag.name, &mut self.table) {
            _ if self.literal.is_some() => return Role::Literal,
            (name, _) if name == "main" || tag.get("role") == Some("main") => {
                self.main.get_or_insert(self.writer.len()..self.writer.len());
                return Role::Main;
            }
            ("ul", _) => return Role::List(None),
            ("ol", _) => return Role::List(Some(tag.number("start").unwrap_or(1).into())),
            ("table", _) if tag.get("role") != Some("presentation") => {
                self.table = Some(Table::default());
                return Role::Table;
            }
            ("td" | "th", Some(table)) => {
                table.has_header |= tag.name == "th";
                table.begin_cell(&mut self.writer, tag.number("colspan"), tag.number("rowspan"));
                return Role::Cell;
            }
            ("a", _) => {
                let is_on_this_page = tag.get("href").is_some_and(|href| href.starts_with('#'));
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
            ("sup", _) => Marks::Around("^(", ")".into()),
            ("sub", _) => Marks::Around("_(", ")".into()),
            ("blockquote", _) => Marks::Margin { first: "> ".into(), rest: "> ".into() },
            (name @ ("h1" | "h2" | "h3" | "h4" | "h5" | "h6"), _) => {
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

    fn address(&self, tag: &Tag, name: &str) -> Option<Url> {
        let url = self.base.join(tag.get(name).filter(|text| text.len() <= MAX_LINK)?).ok()?;
        (["http", "https", "mailto"].contains(&url.scheme()) && url.as_str().len() <= MAX_LINK)
            .then_some(url)
    }

    fn break_for(&mut self, name: &str) {
        let is_sublist = ["ul", "ol"].contains(&name) && self.open.iter().any(|it| it.name == "li");
        match (name, &mut self.table) {
            ("td" | "th", Some(_)) => {}
            ("td" | "th", None) => self.writer.break_lines(1),
            ("tr", Some(table)) => table.end_row(&mut self.writer),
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
                Role::Main => {
                    self.main = self.main.take().map(|main| main.start..self.writer.len())
                }
                Role::Marked => self.writer.pop(),
                Role::Literal => self.write_literal(),
                Role::Table => self.table.take().unwrap_or_default().end_row(&mut self.writer),
                Role::Cell => self.writer.is_in_cell = false,
            }
            match &mut self.literal {
                _ if self.is_unread => {}
                Some(literal) => literal.end(&name),
                None => self.break_for(&name),
            }
        }
    }

    fn write_literal(&mut self) {
        let Some(Literal { kind, text, .. }) = self.literal.take() else { return };
        match kind {
            Kind::Title => {
                _ = self.title.get_or_insert_with(|| format!("{:.300}", on_one_line(&text)))
            }
            Kind::Formula => self.writer.text(&format!("${}$", text.trim())),
            code => self.writer.code(&text, code == Kind::CodeBlock),
        }
    }
}
