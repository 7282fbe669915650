//! Replaces every instruction of some kinds in a function, with code that has locals of its own.

use wasm_encoder::Encode;
use wasmparser::{BinaryReader, FunctionBody};
use wasmtime::{Result, ensure};

use super::Editor;

/// A function's body, in pieces.
struct Body<'a> {
    /// Locals are declared in groups of one type.
    groups: u32,
    declarations: &'a [u8],
    locals: usize,
    /// With the last `end`.
    code: &'a [u8],
}

impl<'a> Body<'a> {
    fn parse(bytes: &'a [u8]) -> Result<Self> {
        let mut reader = FunctionBody::new(BinaryReader::new(bytes, 0)).get_locals_reader()?;
        let (groups, start) = (reader.get_count(), reader.original_position());
        let counts = (0..groups).map(|_| Ok(reader.read()?.0 as usize));
        let locals = counts.sum::<Result<_>>()?;
        let (head, code) = bytes.split_at(reader.original_position());
        Ok(Self { groups, declarations: &head[start..], locals, code })
    }
}

impl Editor<'_> {
    /// Rewrites each function of this name, or only those that have the instruction `mark`.
    ///
    /// `code_for` is given each instruction as a pattern would name it. In its answer, `{}` is the
    /// instruction itself, and must not be inside a block.
    pub fn rewrite(
        &mut self,
        function: &str,
        mark: Option<&str>,
        locals: &str,
        code_for: impl Fn(&str) -> Option<String>,
    ) -> Result<()> {
        let added = self.assemble(locals)?;
        let added = Body::parse(&added)?;
        let mut has_changed = false;
        for index in self.indices.get(function).cloned().unwrap_or_default() {
            let slot = self.slot(index);
            let instructions = self.disassemble(slot)?;
            if mark.is_some_and(|mark| instructions.iter().all(|it| it.text != mark)) {
                continue;
            }
            let old = Body::parse(&self.bodies[slot])?;
            let parameters = self.signatures[self.types[slot] as usize].params().len();
            // Stands for the function's own locals, so that the new ones get their right numbers.
            let declarations = "(local i32)".repeat(parameters + old.locals) + locals;

            let mut new = Vec::new();
            (old.groups + added.groups).encode(&mut new);
            new.extend([old.declarations, added.declarations].concat());
            for instruction in instructions {
                let original = &self.bodies[slot][instruction.bytes];
                let Some(code) = code_for(&instruction.text) else {
                    new.extend(original);
                    continue;
                };
                let pieces = code.split("{}").map(|piece| self.fragment(&declarations, piece));
                new.extend(pieces.collect::<Result<Vec<_>>>()?.join(original));
                has_changed = true;
            }
            self.bodies[slot] = new.into();
        }
        ensure!(has_changed, "{function} has nothing to rewrite");
        Ok(())
    }

    fn fragment(&self, declarations: &str, code: &str) -> Result<Vec<u8>> {
        let body = self.assemble(&format!("{declarations} {code}"))?;
        let code = Body::parse(&body)?.code;
        Ok(code[..code.len() - 1].to_vec())
    }
}
