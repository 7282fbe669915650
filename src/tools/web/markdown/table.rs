//! Keeps a table's cells in their columns, whatever they span.

use super::writer::Writer;

const MAX_COLUMNS: usize = 200;

#[derive(Default)]
pub(super) struct Table {
    pub has_header: bool,
    column: usize,
    has_rule: bool,
    /// For each column, how many more rows the last cell in it takes up.
    taken: Vec<u16>,
}

impl Table {
    pub fn begin_cell(&mut self, writer: &mut Writer, columns: Option<u16>, rows: Option<u16>) {
        self.pass_taken_columns(writer);
        let end = (self.column + usize::from(columns.unwrap_or(1).max(1))).min(MAX_COLUMNS);
        self.taken.resize(self.taken.len().max(end), 0);
        self.taken[self.column.min(end)..end].fill(rows.unwrap_or(1));
        self.bar(writer);
        writer.is_in_cell = true;
    }

    pub fn end_row(&mut self, writer: &mut Writer) {
        if self.column == 0 {
            return;
        }
        self.pass_taken_columns(writer);
        writer.text(" |");
        if !std::mem::replace(&mut self.has_rule, true) {
            writer.break_lines(1);
            writer.verbatim(&("| --- ".repeat(self.column) + "|"));
        }
        self.taken.iter_mut().for_each(|rows| *rows = rows.saturating_sub(1));
        self.column = 0;
        writer.break_lines(1);
    }

    fn pass_taken_columns(&mut self, writer: &mut Writer) {
        while self.taken.get(self.column).is_some_and(|rows| *rows > 0) {
            self.bar(writer);
        }
    }

    fn bar(&mut self, writer: &mut Writer) {
        writer.text(" | ");
        self.column += 1;
    }
}
