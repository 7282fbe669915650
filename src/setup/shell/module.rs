//! A linked program, taken apart far enough to rewrite its functions.

use wasm_encoder::reencode::{Reencode, RoundtripReencoder};
use wasm_encoder::{ConstExpr, ExportSection, GlobalSection, GlobalType, ValType};
use wasmparser::{
    BinaryReader, ElementItems, ElementKind, FuncType, FunctionBody, Operator, Parser, Payload,
    TypeRef,
};
use wasmtime::{Result, bail};

use crate::setup::assemble::assemble;

#[derive(Default)]
pub(in crate::setup) struct Module<'a> {
    sections: Vec<(u8, &'a [u8])>,
    pub types: Vec<FuncType>,
    /// The names of the imported functions, which are numbered before the others.
    pub imports: Vec<&'a str>,
    /// Of every function, imported or not.
    pub function_types: Vec<u32>,
    pub bodies: Vec<Vec<u8>>,
    /// The functions that can be called through a pointer, by its value.
    pub table: Vec<Option<u32>>,
    globals: GlobalSection,
    pub exports: ExportSection,
}

impl<'a> Module<'a> {
    pub fn parse(wasm: &'a [u8]) -> Result<Self> {
        let mut module = Self::default();
        for payload in Parser::new(0).parse_all(wasm) {
            let payload = payload?;
            module.sections.extend(payload.as_section().map(|(id, range)| (id, &wasm[range])));
            module.read(payload)?;
        }
        Ok(module)
    }

    fn read(&mut self, payload: Payload<'a>) -> Result<()> {
        match payload {
            Payload::TypeSection(types) => {
                self.types = types.into_iter_err_on_gc_types().collect::<Result<_, _>>()?;
            }
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    let import = import?;
                    let TypeRef::Func(ty) = import.ty else { bail!("it imports a non-function") };
                    self.imports.push(import.name);
                    self.function_types.push(ty);
                }
            }
            Payload::FunctionSection(types) => {
                self.function_types.extend(types.into_iter().collect::<Result<Vec<_>, _>>()?);
            }
            Payload::GlobalSection(globals) => {
                RoundtripReencoder.parse_global_section(&mut self.globals, globals)?;
            }
            Payload::ExportSection(exports) => {
                RoundtripReencoder.parse_export_section(&mut self.exports, exports)?;
            }
            Payload::ElementSection(segments) => {
                for segment in segments {
                    self.read_table(segment?)?;
                }
            }
            Payload::CodeSectionEntry(body) => self.bodies.push(body.as_bytes().into()),
            _ => {}
        }
        Ok(())
    }

    fn read_table(&mut self, segment: wasmparser::Element<'_>) -> Result<()> {
        if let ElementKind::Active { offset_expr, .. } = segment.kind
            && let Operator::I32Const { value } = offset_expr.get_operators_reader().read()?
            && let ElementItems::Functions(functions) = segment.items
        {
            self.table.resize(value.try_into()?, None);
            self.table.extend(functions.into_iter().map(Result::ok));
            return Ok(());
        }
        bail!("its table is not laid out as the linker lays one out")
    }

    /// Adds a mutable `i32` that starts at 0.
    pub fn add_global(&mut self) -> u32 {
        let ty = GlobalType { val_type: ValType::I32, mutable: true, shared: false };
        self.globals.global(ty, &ConstExpr::i32_const(0)).len() - 1
    }

    pub fn finish(self) -> Vec<u8> {
        let types = self.function_types.into_iter().skip(self.imports.len());
        assemble(&self.sections, types.zip(self.bodies), &[&self.globals, &self.exports])
    }
}

/// Each instruction of a function's body, with its bytes.
pub(in crate::setup) fn instructions(body: &[u8]) -> Result<Vec<(Operator<'_>, &[u8])>> {
    let mut reader = FunctionBody::new(BinaryReader::new(body, 0)).get_operators_reader()?;
    let mut instructions = Vec::new();
    while !reader.eof() {
        let (operator, start) = reader.read_with_offset()?;
        instructions.push((operator, &body[start..reader.original_position()]));
    }
    Ok(instructions)
}
