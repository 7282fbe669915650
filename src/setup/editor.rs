//! Edits the functions of a WebAssembly module by name.
//!
//! New functions go at the end, so no index moves. Every edit must match just where it is meant to, so a
//! module that has changed fails the build and is never edited wrongly.
//!
//! Code is WebAssembly text in which `@name` stands for that function's index. A pattern is a run
//! of instructions, named as wasmparser names them and separated by `; `. Constants, loads and
//! calls may give their operand, and the one instruction in square brackets is the subject.

mod rewrite;

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use wasm_encoder::{EntityType, ExportKind, ExportSection, ImportSection, TypeSection};
use wasmparser::{
    BinaryReader, FuncType, FunctionBody, KnownCustom, Name, Operator, Parser, Payload, TypeRef,
};
use wasmtime::error::Context;
use wasmtime::{Result, bail, ensure};

use super::assemble::assemble;

pub(super) struct Editor<'a> {
    sections: Vec<(u8, &'a [u8])>,
    /// The module imports only functions. Each has a module, a name and a type.
    imports: Vec<(&'a str, &'a str, u32)>,
    signatures: Vec<FuncType>,
    types: Vec<u32>,
    bodies: Vec<Cow<'a, [u8]>>,
    /// Static functions may share a name.
    indices: HashMap<Cow<'a, str>, Vec<u32>>,
    names: HashMap<u32, &'a str>,
    exports: ExportSection,
}

/// An instruction, and where it is.
#[derive(Clone)]
struct Instruction {
    slot: usize,
    bytes: Range<usize>,
    text: String,
}

impl<'a> Editor<'a> {
    /// Only the memory stays exported.
    pub fn parse(wasm: &'a [u8]) -> Result<Self> {
        let mut editor = Self {
            sections: Vec::new(),
            imports: Vec::new(),
            signatures: Vec::new(),
            types: Vec::new(),
            bodies: Vec::new(),
            indices: HashMap::new(),
            names: HashMap::new(),
            exports: ExportSection::new(),
        };
        editor.exports.export("memory", ExportKind::Memory, 0);
        for payload in Parser::new(0).parse_all(wasm) {
            let payload = payload?;
            editor.sections.extend(payload.as_section().map(|(id, range)| (id, &wasm[range])));
            match payload {
                Payload::TypeSection(types) => {
                    editor.signatures =
                        types.into_iter_err_on_gc_types().collect::<Result<_, _>>()?
                }
                Payload::ImportSection(imports) => {
                    for import in imports.into_imports() {
                        let import = import?;
                        let TypeRef::Func(ty) = import.ty else {
                            bail!("an import is no function")
                        };
                        editor.imports.push((import.module, import.name, ty));
                    }
                }
                Payload::FunctionSection(types) => {
                    editor.types = types.into_iter().collect::<Result<_, _>>()?
                }
                Payload::CodeSectionEntry(body) => editor.bodies.push(body.as_bytes().into()),
                Payload::CustomSection(section) => editor.read_names(section.as_known())?,
                _ => {}
            }
        }
        Ok(editor)
    }

    fn read_names(&mut self, section: KnownCustom<'a>) -> Result<()> {
        let KnownCustom::Name(subsections) = section else { return Ok(()) };
        for subsection in subsections {
            let Name::Function(namings) = subsection? else { continue };
            for naming in namings {
                let naming = naming?;
                self.indices.entry(naming.name.into()).or_default().push(naming.index);
                self.names.insert(naming.index, naming.name);
            }
        }
        Ok(())
    }

    /// Adds a function with the same type as `like`.
    pub fn add(&mut self, name: &str, like: &str, code: &str) -> Result<()> {
        let body = self.assemble(code).with_context(|| format!("in {name}"))?;
        self.push(name, like, body.into())
    }

    /// For a function whose like is hard to name.
    pub fn add_with_own_type(&mut self, name: &str, code: &str) -> Result<()> {
        let module = self.module_of(code).with_context(|| format!("in {name}"))?;
        let Editor { signatures, types, bodies, .. } = Editor::parse(&module)?;
        let signature = &signatures[types[0] as usize];
        let ty = self.signatures.iter().take_while(|it| *it != signature).count();
        self.signatures.extend((ty == self.signatures.len()).then(|| signature.clone()));
        self.append(name, ty.try_into()?, bodies[0].to_vec().into())
    }

    pub fn copy(&mut self, function: &str, name: &str) -> Result<()> {
        self.push(name, function, self.bodies[self.slot(self.index(function)?)].clone())
    }

    /// Gives a function a new body, in which the old one is `@original_<name>`.
    pub fn replace(&mut self, name: &str, code: &str) -> Result<()> {
        let slot = self.slot(self.index(name)?);
        self.copy(name, &format!("original_{name}"))?;
        self.bodies[slot] = self.assemble(code).with_context(|| format!("in {name}"))?.into();
        Ok(())
    }

    /// Makes an imported function another of the same type.
    pub fn reimport(&mut self, function: &str, module: &'a str, name: &'a str) -> Result<()> {
        let index = self.index(function)? as usize;
        let import = self.imports.get_mut(index).context("it is not imported")?;
        (import.0, import.1) = (module, name);
        Ok(())
    }

    pub fn export(&mut self, name: &str, function: &str) -> Result<()> {
        self.exports.export(name, ExportKind::Func, self.index(function)?);
        Ok(())
    }

    /// Puts `code` in place of the pattern's subject. In `code`, `{}` is the subject's operand.
    pub fn edit(&mut self, function: &str, pattern: &str, code: &str) -> Result<()> {
        self.edit_each(function, 1, pattern, code)
    }

    /// For a pattern that matches `count` places.
    pub fn edit_each(
        &mut self,
        function: &str,
        count: usize,
        pattern: &str,
        code: &str,
    ) -> Result<()> {
        for found in self.find(function, count, pattern)?.into_iter().rev() {
            let operand = found.text.split_once(' ').map_or("", |(_, operand)| operand);
            let body = self.assemble(&code.replace("{}", operand))?;
            // Without the count of locals before it and the `end` after.
            let instructions = body[1..body.len() - 1].iter().copied();
            self.bodies[found.slot].to_mut().splice(found.bytes, instructions);
        }
        Ok(())
    }

    /// The constant or the offset in the pattern's subject.
    pub fn operand(&self, function: &str, pattern: &str) -> Result<u32> {
        let text = self.find(function, 1, pattern)?.remove(0).text;
        Ok(text.split_once(' ').context("no operand")?.1.parse()?)
    }

    pub fn finish(self) -> Vec<u8> {
        let mut signatures = TypeSection::new();
        for signature in self.signatures {
            signatures
                .ty()
                .func_type(&signature.try_into().expect("no signature refers to a type"));
        }
        let mut imports = ImportSection::new();
        for (module, name, ty) in self.imports {
            imports.import(module, name, EntityType::Function(ty));
        }
        let functions = self.types.into_iter().zip(self.bodies);
        assemble(&self.sections, functions, &[&signatures, &imports, &self.exports])
    }

    fn push(&mut self, name: &str, like: &str, body: Cow<'a, [u8]>) -> Result<()> {
        self.append(name, self.types[self.slot(self.index(like)?)], body)
    }

    fn append(&mut self, name: &str, ty: u32, body: Cow<'a, [u8]>) -> Result<()> {
        let index = self.function_count();
        self.types.push(ty);
        self.bodies.push(body);
        self.indices.entry(name.to_owned().into()).or_default().push(index);
        Ok(())
    }

    pub fn function_count(&self) -> u32 {
        (self.imports.len() + self.bodies.len()) as u32
    }

    pub fn first_added(&self) -> u32 {
        self.names.keys().max().map_or(0, |last| last + 1)
    }

    pub fn index(&self, name: &str) -> Result<u32> {
        match self.indices.get(name).map_or(&[][..], Vec::as_slice) {
            [index] => Ok(*index),
            others => bail!("{} functions are named {name}", others.len()),
        }
    }

    fn slot(&self, index: u32) -> usize {
        index as usize - self.imports.len()
    }

    fn module_of(&self, code: &str) -> Result<Vec<u8>> {
        let mut pieces = code.split('@');
        let mut text = format!("(module (func {}", pieces.next().unwrap_or_default());
        for piece in pieces {
            let end = piece.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(piece.len());
            text = format!("{text}{}{}", self.index(&piece[..end])?, &piece[end..]);
        }
        Ok(wat::parse_str(text + "\n))")?)
    }

    fn assemble(&self, code: &str) -> Result<Vec<u8>> {
        let module = self.module_of(code)?;
        for payload in Parser::new(0).parse_all(&module) {
            if let Payload::CodeSectionEntry(body) = payload? {
                return Ok(body.as_bytes().to_vec());
            }
        }
        bail!("no function was assembled")
    }

    fn find(&self, function: &str, count: usize, pattern: &str) -> Result<Vec<Instruction>> {
        let subject =
            pattern.split("; ").position(|step| step.starts_with('[')).context("no subject")?;
        let steps: Vec<_> = pattern.split("; ").map(|step| step.trim_matches(['[', ']'])).collect();
        let fits = |(step, found): (&&str, &Instruction)| {
            found.text == *step || found.text.split(' ').next() == Some(step)
        };
        let mut matches = Vec::new();
        for index in self.indices.get(function).into_iter().flatten() {
            let instructions = self.disassemble(self.slot(*index))?;
            let runs =
                instructions.windows(steps.len()).filter(|run| steps.iter().zip(*run).all(fits));
            matches.extend(runs.map(|run| run[subject].clone()));
        }
        ensure!(
            matches.len() == count,
            "`{pattern}` matches {} places in {function}",
            matches.len()
        );
        Ok(matches)
    }

    fn disassemble(&self, slot: usize) -> Result<Vec<Instruction>> {
        let body = FunctionBody::new(BinaryReader::new(&self.bodies[slot], 0));
        let mut reader = body.get_operators_reader()?;
        let mut instructions = Vec::new();
        while !reader.eof() {
            let (operator, start) = reader.read_with_offset()?;
            let debug = format!("{operator:?}");
            let name = debug.split(' ').next().unwrap_or_default();
            let text = match operator {
                Operator::I32Const { value } => format!("{name} {value}"),
                Operator::I32Load { memarg } | Operator::I32Load8U { memarg } => {
                    format!("{name} {}", memarg.offset)
                }
                Operator::Call { function_index } => {
                    format!("{name} {}", self.names.get(&function_index).unwrap_or(&"?"))
                }
                Operator::CallIndirect { type_index, .. } => {
                    format!("{name} {:?}", self.signatures[type_index as usize].params())
                }
                _ => name.to_owned(),
            };
            instructions.push(Instruction { slot, bytes: start..reader.original_position(), text });
        }
        Ok(instructions)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MODULE: &str = "(module (memory (export \"memory\") 1)
        (func $double (param i32) (result i32) (i32.mul (local.get 0) (i32.const 2)))
        (func $answer (result i32) (i32.add (call $double (i32.const 7)) (i32.const 7))))";

    fn answer_of(mut editor: Editor) -> i32 {
        editor.export("answer", "answer").unwrap();
        let engine = wasmtime::Engine::default();
        let mut store = wasmtime::Store::new(&engine, ());
        let module = wasmtime::Module::new(&engine, editor.finish()).unwrap();
        let instance = wasmtime::Instance::new(&mut store, &module, &[]).unwrap();
        let answer = instance.get_typed_func::<(), i32>(&mut store, "answer").unwrap();
        answer.call(&mut store, ()).unwrap()
    }

    #[test]
    fn edits_change_what_the_module_computes() {
        let original = wat::parse_str(MODULE).unwrap();
        let mut editor = Editor::parse(&original).unwrap();
        editor.edit("answer", "[I32Const 7]; Call double", "i32.const {}000").unwrap();
        editor.replace("double", "(param i32) (result i32) (call @original_double (call @original_double (local.get 0)))").unwrap();
        assert_eq!(answer_of(editor), 28007);
    }

    #[test]
    fn a_rewrite_can_use_locals_of_its_own() {
        let original = wat::parse_str(MODULE).unwrap();
        let mut editor = Editor::parse(&original).unwrap();
        let code = "local.tee $factor {} local.get $factor i32.add";
        let code_for = |instruction: &str| (instruction == "I32Mul").then(|| code.to_owned());
        editor.rewrite("double", None, "(local $factor i32)", code_for).unwrap();
        assert!(editor.rewrite("answer", None, "", code_for).is_err());
        assert_eq!(answer_of(editor), 23);
    }

    #[test]
    fn a_pattern_must_match_exactly_once() {
        let original = wat::parse_str(MODULE).unwrap();
        let mut editor = Editor::parse(&original).unwrap();
        for (pattern, count) in [("[I32Const 7]", "2 places"), ("[I32Const 8]", "0 places")] {
            assert!(editor.edit("answer", pattern, "nop").unwrap_err().to_string().contains(count));
        }
    }
}
