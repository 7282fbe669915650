//! Keeps the head and the tail of a cell's output, within its limit.

use std::collections::VecDeque;

use super::{MimeBundle, MimeData};

/// Displays may take this many times a stream's limit.
const DISPLAY_FACTOR: usize = 16;

pub(super) struct StreamCapture {
    pub limit: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    cut: usize,
}

impl StreamCapture {
    pub fn new(limit: usize) -> Self {
        Self { limit, head: Vec::new(), tail: VecDeque::new(), cut: 0 }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(self.limit / 2 - self.head.len()));
        self.head.extend_from_slice(head);
        let room = self.limit - self.limit / 2;
        let (skipped, rest) = rest.split_at(rest.len().saturating_sub(room));
        let pushed_out = (self.tail.len() + rest.len()).saturating_sub(room);
        self.tail.drain(..pushed_out);
        self.tail.extend(rest);
        self.cut += skipped.len() + pushed_out;
    }

    pub fn weight(&self) -> usize {
        self.head.len() + self.tail.len()
    }

    pub fn truncated(&self) -> bool {
        self.cut > 0
    }

    pub fn into_text(mut self) -> String {
        if self.truncated() {
            self.cut_between_characters();
            self.head.extend_from_slice(format!("\n[… {} bytes cut …]\n", self.cut).as_bytes());
        }
        self.head.extend(self.tail);
        String::from_utf8_lossy(&self.head).into_owned()
    }

    fn cut_between_characters(&mut self) {
        let broken_end = self.head.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
        self.head.truncate(self.head.len() - broken_end);
        let broken_start = self.tail.iter().take(3).take_while(|byte| **byte >> 6 == 0b10).count();
        self.tail.drain(..broken_start);
        self.cut += broken_end + broken_start;
    }
}

pub(super) struct DisplayCapture {
    stream_limit: usize,
    head: Vec<MimeBundle>,
    tail: VecDeque<MimeBundle>,
    pub weight: usize,
    pub truncated: bool,
    pub keeps_displays: bool,
}

impl DisplayCapture {
    pub fn new(stream_limit: usize) -> Self {
        let (head, tail) = Default::default();
        Self { stream_limit, head, tail, weight: 0, truncated: false, keeps_displays: true }
    }

    pub fn push(&mut self, bundle: MimeBundle) {
        if !self.keeps_displays {
            return;
        }
        let limit = self.limit();
        self.weight += bundle.weight();
        if self.weight <= limit / 2 && self.tail.is_empty() {
            return self.head.push(bundle);
        }
        self.tail.push_back(bundle);
        while self.weight > limit {
            self.weight -= self.tail.pop_front().map_or(0, |dropped| dropped.weight());
            self.truncated = true;
        }
    }

    /// Cuts a bundle's plain text as a stream is cut, and drops other forms that could never fit.
    pub fn fit(&mut self, bundle: &mut MimeBundle) {
        if let Some(MimeData::Text(text)) = bundle.0.get_mut("text/plain") {
            self.clip(text);
        }
        if bundle.weight() > self.limit() {
            let forms = bundle.0.len();
            bundle.0.retain(|mime, _| mime == "text/plain");
            self.truncated |= bundle.0.len() < forms;
        }
    }

    pub fn clip(&mut self, text: &mut String) {
        if text.len() > self.stream_limit {
            let mut capture = StreamCapture::new(self.stream_limit);
            capture.push(text.as_bytes());
            *text = capture.into_text();
            self.truncated = true;
        }
    }

    pub fn into_bundles(mut self) -> Vec<MimeBundle> {
        self.head.extend(self.tail);
        self.head
    }

    fn limit(&self) -> usize {
        self.stream_limit * DISPLAY_FACTOR
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn captured(limit: usize, text: &str, piece: usize) -> String {
        let mut capture = StreamCapture::new(limit);
        text.as_bytes().chunks(piece).for_each(|bytes| capture.push(bytes));
        capture.into_text()
    }

    #[test]
    fn the_result_does_not_depend_on_how_writes_were_split() {
        for piece in 1..12 {
            assert_eq!(captured(10, "aé€🙂", piece), "aé€🙂");
            assert_eq!(captured(4, "0123456789", piece), "01\n[… 6 bytes cut …]\n89");
            assert_eq!(captured(8, "€€€€€", piece), "€\n[… 9 bytes cut …]\n€");
        }
    }
}
