//! Rewrites a program so that its call stack can be moved into its memory and back, which is what
//! lets the host fork it. `wit/system.wit` has the protocol. Python's threads are suspended this way too.
//!
//! The code before each point is wrapped in a block, so that resuming can branch past it. Code that
//! is just running pays for one test after each site, and one on entering a run of blocks.

use std::collections::{HashMap, HashSet};

use wasm_encoder::{BlockType, Catch, ExportKind, Function, InstructionSink, MemArg, ValType};
use wasmparser::{Operator, Parser, ValidPayload, Validator};
use wasmtime::Result;

use super::call_graph::{Callee, callees_that_may_fork};
use super::module::{Module, instructions};
use super::resume_points::{self, Point, Points};

/// The linker makes it the first global.
const STACK_POINTER: u32 = 0;

pub(super) fn make_forkable(wasm: &[u8]) -> Result<Vec<u8>> {
    let mut module = Module::parse(wasm)?;
    let may_fork = callees_that_may_fork(&module)?;
    let suspended = module.add_global();
    module.exports.export("stack_pointer", ExportKind::Global, STACK_POINTER);
    module.exports.export("suspended", ExportKind::Global, suspended);
    let is_rewritten = |function| may_fork.contains(&Callee::Function(function));
    make_suspendable(wasm, &mut module, &may_fork, is_rewritten, suspended)?;
    Ok(module.finish())
}

/// `module` was parsed from `wasm`. A function leaves when it finds the global `suspended` set after
/// a call in `may_suspend`, and goes back to that call when it is entered with the global set.
pub(in crate::setup) fn make_suspendable(
    wasm: &[u8],
    module: &mut Module<'_>,
    may_suspend: &HashSet<Callee>,
    is_rewritten: impl Fn(u32) -> bool,
    suspended: u32,
) -> Result<()> {
    let mut validator = Validator::new();
    for payload in Parser::new(0).parse_all(wasm) {
        if let ValidPayload::Func(function, body) = validator.payload(&payload?)?
            && is_rewritten(function.index)
        {
            let slot = function.index as usize - module.imports.len();
            let ty = &module.types[function.ty as usize];
            let points = resume_points::find(
                function.into_validator(Default::default()),
                &body,
                may_suspend,
            )?;
            let result = ty.results().first().map(|ty| ValType::try_from(*ty)).transpose()?;
            let writer = Writer::new(&points, suspended);
            module.bodies[slot] = writer.function(body.as_bytes(), ty.params().len(), result)?;
        }
    }
    Ok(())
}

#[derive(Clone, Copy)]
enum Label {
    /// One that the function already had.
    Own,
    /// Ends just before the point that leads to the sites up to this one.
    Resume(i32),
}

struct Writer<'a> {
    points: &'a Points,
    suspended: u32,
    locals: Vec<ValType>,
    /// The local that says which site to resume at, and is 0 otherwise.
    site: u32,
    /// The locals that hold operands across a point.
    holders: HashMap<(u32, ValType), u32>,
    /// The first is the function's own. Just outside it is the block that is left to suspend.
    labels: Vec<Label>,
    /// How many of the labels a branch has been written for.
    dispatched: usize,
    code: Vec<u8>,
}

impl<'a> Writer<'a> {
    fn new(points: &'a Points, suspended: u32) -> Self {
        Self {
            points,
            suspended,
            locals: points.locals.iter().copied().chain([ValType::I32]).collect(),
            site: points.locals.len() as u32,
            holders: HashMap::new(),
            labels: vec![Label::Own],
            dispatched: 0,
            code: Vec::new(),
        }
    }

    fn function(
        mut self,
        body: &[u8],
        parameters: usize,
        result: Option<ValType>,
    ) -> Result<Vec<u8>> {
        let points = self.points;
        let mut is_leading = self.open(&points.outermost, 0);
        for (position, (operator, bytes)) in instructions(body)?.into_iter().enumerate() {
            let point = points.at.get(&position);
            if let Some(point) = point.filter(|_| !is_leading) {
                self.arrive_at(point);
            }
            self.copy(&operator, bytes)?;
            is_leading = point.is_some_and(|point| self.open(&point.inner, position + 1));
            if let Some(site) = point.filter(|point| point.inner.is_empty()) {
                self.suspend_if_asked(site.last_site);
            }
        }

        // Nobody looks at what a suspended function returns, so a local that is never set will do.
        let declared = self.locals[parameters..].iter().copied().chain(result);
        let mut function = Function::new_with_locals_types(declared);
        let mut code = function.instructions();
        code.global_get(self.suspended).if_(BlockType::Empty);
        self.restore_locals(&mut code);
        code.end()
            .block(BlockType::Empty)
            .block(result.map_or(BlockType::Empty, BlockType::Result));
        let mut code = function.raw(self.code.iter().copied()).instructions();
        code.return_().end();
        self.save_locals(&mut code);
        if result.is_some() {
            code.local_get(self.locals.len() as u32);
        }
        code.end();
        Ok(function.into_raw_body())
    }

    fn sink(&mut self) -> InstructionSink<'_> {
        InstructionSink::new(&mut self.code)
    }

    /// Begins the code at `start`, which holds these points. Says whether the first is a block right
    /// there, which is then simply entered, and left to write the branches.
    fn open(&mut self, positions: &[usize], start: usize) -> bool {
        let Some(first) = positions.first() else { return false };
        let is_leading = *first == start && !self.points.at[first].inner.is_empty();
        for position in positions[usize::from(is_leading)..].iter().rev() {
            self.sink().block(BlockType::Empty);
            self.labels.push(Label::Resume(self.points.at[position].last_site));
        }
        if !is_leading {
            self.dispatch();
        }
        is_leading
    }

    fn dispatch(&mut self) {
        let mut code = InstructionSink::new(&mut self.code);
        code.local_get(self.site).if_(BlockType::Empty);
        for (depth, label) in (1..).zip(self.labels[self.dispatched..].iter().rev()) {
            if let Label::Resume(last_site) = label {
                code.local_get(self.site).i32_const(*last_site).i32_le_u().br_if(depth);
            }
        }
        code.unreachable().end();
        self.dispatched = self.labels.len();
    }

    fn arrive_at(&mut self, point: &Point) {
        let mut holder = |operand: &(u32, ValType)| {
            *self.holders.entry(*operand).or_insert_with(|| {
                self.locals.push(operand.1);
                self.locals.len() as u32 - 1
            })
        };
        let holders: Vec<_> = point.operands.iter().map(&mut holder).collect();
        let mut code = InstructionSink::new(&mut self.code);
        holders.iter().rev().for_each(|holder| _ = code.local_set(*holder));
        code.end();
        if point.inner.is_empty() {
            code.i32_const(0).local_set(self.site);
        }
        holders.iter().for_each(|holder| _ = code.local_get(*holder));
        self.close_label();
    }

    fn suspend_if_asked(&mut self, site: i32) {
        let (suspended, local, depth) = (self.suspended, self.site, self.labels.len() as u32 + 1);
        let mut code = self.sink();
        code.global_get(suspended)
            .if_(BlockType::Empty)
            .i32_const(site)
            .local_set(local)
            .br(depth)
            .end();
    }

    fn close_label(&mut self) {
        self.labels.pop();
        self.dispatched = self.dispatched.min(self.labels.len());
    }

    /// What a branch's depth has become, now that there are more blocks.
    fn depth(&self, old: u32) -> u32 {
        let own =
            (0..).zip(self.labels.iter().rev()).filter(|(_, label)| matches!(label, Label::Own));
        own.map(|(depth, _)| depth).nth(old as usize).expect("the function was validated")
    }

    fn copy(&mut self, operator: &Operator<'_>, bytes: &[u8]) -> Result<()> {
        let mut code = Vec::new();
        let mut sink = InstructionSink::new(&mut code);
        match operator {
            Operator::Br { relative_depth } => _ = sink.br(self.depth(*relative_depth)),
            Operator::BrIf { relative_depth } => _ = sink.br_if(self.depth(*relative_depth)),
            Operator::BrTable { targets } => {
                let depths = targets.targets().map(|target| Ok(self.depth(target?)));
                sink.br_table(depths.collect::<Result<Vec<_>>>()?, self.depth(targets.default()));
            }
            Operator::TryTable { try_table } => {
                let catches = try_table.catches.iter().map(|catch| {
                    let mut catch = Catch::try_from(*catch)?;
                    let (Catch::One { label, .. }
                    | Catch::OneRef { label, .. }
                    | Catch::All { label }
                    | Catch::AllRef { label }) = &mut catch;
                    *label = self.depth(*label);
                    Ok(catch)
                });
                sink.try_table(try_table.ty.try_into()?, catches.collect::<Result<Vec<_>>>()?);
            }
            _ => code.extend(bytes),
        }
        self.code.extend(code);
        match operator {
            Operator::Block { .. }
            | Operator::Loop { .. }
            | Operator::TryTable { .. }
            | Operator::If { .. } => {
                self.labels.push(Label::Own);
            }
            Operator::End => self.close_label(),
            _ => {}
        }
        Ok(())
    }

    /// Where each local is saved, and the size of them all. References hold only exceptions that are
    /// about to be thrown again, so they are left out.
    fn frame(&self) -> (Vec<(u32, ValType, MemArg)>, i32) {
        let mut size = 0;
        let saved = (0..).zip(&self.locals).filter_map(|(local, &ty)| {
            let place = MemArg { offset: size, align: 0, memory_index: 0 };
            size += match ty {
                ValType::I32 | ValType::F32 => 4,
                ValType::I64 | ValType::F64 => 8,
                ValType::V128 => 16,
                ValType::Ref(_) => return None,
            };
            Some((local, ty, place))
        });
        (saved.collect(), size as i32)
    }

    fn save_locals(&self, code: &mut InstructionSink<'_>) {
        let (saved, size) = self.frame();
        code.global_get(STACK_POINTER).i32_const(size).i32_sub().global_set(STACK_POINTER);
        for (local, ty, place) in saved {
            code.global_get(STACK_POINTER).local_get(local);
            match ty {
                ValType::I32 => code.i32_store(place),
                ValType::I64 => code.i64_store(place),
                ValType::F32 => code.f32_store(place),
                ValType::F64 => code.f64_store(place),
                _ => code.v128_store(place),
            };
        }
    }

    fn restore_locals(&self, code: &mut InstructionSink<'_>) {
        let (saved, size) = self.frame();
        for (local, ty, place) in saved {
            code.global_get(STACK_POINTER);
            match ty {
                ValType::I32 => code.i32_load(place),
                ValType::I64 => code.i64_load(place),
                ValType::F32 => code.f32_load(place),
                ValType::F64 => code.f64_load(place),
                _ => code.v128_load(place),
            };
            code.local_set(local);
        }
        code.global_get(STACK_POINTER).i32_const(size).i32_add().global_set(STACK_POINTER);
    }
}
