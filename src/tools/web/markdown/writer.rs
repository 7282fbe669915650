//! Lays Markdown out. Marks and breaks wait for text, so that empty elements leave nothing behind.

pub(super) const MAX_TEXT: usize = 8 << 20;
/// A deeper one would only let a small page make a large text.
const MAX_MARGIN: usize = 40;

pub(super) enum Marks {
    /// Before and after the text.
    Around(&'static str, String),
    /// At the start of the first line, and of each of the others.
    Margin { first: String, rest: String },
}

#[derive(Default)]
pub(super) struct Writer {
    out: String,
    /// Each with whether its start has been written.
    marks: Vec<(Marks, bool)>,
    line_breaks: usize,
    has_space: bool,
    /// A table's cell must stay on one line.
    pub is_in_cell: bool,
}

impl Writer {
    pub fn len(&self) -> usize {
        self.out.len()
    }

    pub fn is_full(&self) -> bool {
        self.out.len() > MAX_TEXT
    }

    /// None if it did not all fit.
    pub fn finish(self) -> Option<String> {
        (!self.is_full()).then_some(self.out)
    }

    /// Takes back the bars of the cells that have nothing in them yet.
    pub fn give_up_row(&mut self) {
        self.out.truncate(self.out.trim_end_matches(['|', ' ']).trim_end_matches('\n').len());
        self.is_in_cell = false;
    }

    pub fn push(&mut self, marks: Marks) {
        let is_unwanted = self.is_in_cell && matches!(marks, Marks::Margin { .. });
        self.marks
            .push((if is_unwanted { Marks::Around("", String::new()) } else { marks }, false));
    }

    pub fn pop(&mut self) {
        if let Some((Marks::Around(_, after), true)) = self.marks.pop() {
            self.out += &after;
        }
    }

    pub fn break_lines(&mut self, count: usize) {
        if self.is_in_cell {
            self.has_space = true;
            return;
        }
        self.line_breaks = self.line_breaks.max(count);
        // They cannot span blocks, so they end here and begin again with the next text.
        for (marks, is_started) in self.marks.iter_mut().rev() {
            if let Marks::Around(_, after) = marks
                && std::mem::take(is_started)
            {
                self.out += after;
            }
        }
    }

    pub fn text(&mut self, text: &str) {
        for (index, word) in text.split(char::is_whitespace).enumerate() {
            self.has_space |= index > 0;
            if !word.is_empty() {
                let escaped = self.is_in_cell.then(|| word.replace('|', "\\|"));
                self.verbatim(escaped.as_deref().unwrap_or(word));
            }
        }
    }

    pub fn code(&mut self, code: &str, is_block: bool) {
        if code.trim().is_empty() {
            return;
        }
        let longest = code.split(|it| it != '`').map(str::len).max().unwrap_or(0);
        if !is_block || self.is_in_cell {
            let (ticks, gap) = ("`".repeat(longest + 1), if longest > 0 { " " } else { "" });
            return self.text(&format!("{ticks}{gap}{}{gap}{ticks}", code.trim()));
        }
        self.break_lines(2);
        let fence = "`".repeat(longest.max(2) + 1);
        for line in [&*fence].into_iter().chain(code.trim_matches('\n').lines()).chain([&*fence]) {
            if self.is_full() {
                return;
            }
            self.begin_word();
            self.out += line;
            self.break_lines(1);
        }
        self.break_lines(2);
    }

    pub fn verbatim(&mut self, text: &str) {
        self.begin_word();
        for (marks, is_started) in &mut self.marks {
            if let Marks::Around(before, _) = marks
                && !std::mem::replace(is_started, true)
            {
                self.out += before;
            }
        }
        self.out += text;
    }

    fn begin_word(&mut self) {
        let (line_breaks, has_space) =
            (std::mem::take(&mut self.line_breaks), std::mem::take(&mut self.has_space));
        if line_breaks == 0 && !self.out.is_empty() {
            self.out.extend(has_space.then_some(' '));
            return;
        }
        let (mut between, mut margin) = (String::new(), String::new());
        for (marks, is_started) in &mut self.marks {
            match marks {
                Marks::Margin { .. } if margin.len() >= MAX_MARGIN => {}
                Marks::Margin { rest, .. } if *is_started => {
                    between += rest;
                    margin += rest;
                }
                Marks::Margin { first, .. } => {
                    margin += first;
                    *is_started = true;
                }
                Marks::Around(..) => {}
            }
        }
        if line_breaks > 1 {
            self.out.extend(["\n", between.trim_end()]);
        }
        self.out.extend(["\n", &margin]);
    }
}
