//! A guest that exports a function for each of the host's, and so makes any call that it is told to.

use std::fmt::Write;
use std::sync::{Arc, LazyLock};

use wasmtime::{FuncType, Instance, InstancePre, Linker, Memory, Module, Store, Val, ValType};

use crate::guest::console::Console;
use crate::guest::process::Process;
use crate::guest::system::Member;
use crate::guest::ticks::instantiate;
use crate::guest::{Descriptors, Metering, System, World, executor, host_call, system_calls, wasi};
use crate::vfs::fuzz::scratch_store;
use crate::vfs::{Clock, Quota, Tree};

pub const MEMORY: usize = 4 << 16;

pub struct Import {
    pub module: String,
    pub name: String,
    signature: FuncType,
}

/// A program's imports and an interpreter's together.
fn linker(metering: Metering) -> Linker<Process> {
    let mut linker = Linker::new(metering.engine());
    wasi::add_to_linker(&mut linker, metering).unwrap();
    system_calls::add_to_linker(&mut linker).unwrap();
    host_call::add_to_linker(&mut linker).unwrap();
    linker
}

pub fn imports() -> &'static [Import] {
    static IMPORTS: LazyLock<Vec<Import>> = LazyLock::new(|| {
        // A linker can be listed only with a store, and so with a process.
        let tree = Tree::new(Quota::default(), Clock::Fixed, scratch_store().0);
        let jobs = tokio::sync::mpsc::unbounded_channel().0;
        let system = System::new(tree, World::new(None), 0, 0, jobs, None);
        let (membership, open) =
            (Member::first(&system, None, None), Descriptors::at_home(&system));
        let process = Process::new(membership, Arc::default(), Console::default(), open);
        let (linker, mut store) =
            (linker(Metering::Off), Store::new(Metering::Off.engine(), process));
        let items: Vec<_> = linker.iter(&mut store).collect();
        let import = |(module, name, item): (&str, &str, wasmtime::Extern)| Import {
            module: module.into(),
            name: name.into(),
            signature: item.into_func().unwrap().ty(&store),
        };
        items.into_iter().map(import).collect()
    });
    &IMPORTS
}

fn link(metering: Metering) -> InstancePre<Process> {
    let (mut text, mut wrappers) = (String::new(), String::new());
    for Import { module, name, signature } in imports() {
        let params = signature.params().map(|it| format!("(param {it})"));
        let types: String =
            params.chain(signature.results().map(|it| format!("(result {it})"))).collect();
        let locals: String =
            (0..signature.params().len()).map(|at| format!("(local.get {at})")).collect();
        writeln!(text, r#"(import "{module}" "{name}" (func ${name} {types}))"#).unwrap();
        writeln!(wrappers, r#"(func (export "{name}") {types} (call ${name} {locals}))"#).unwrap();
    }
    let text = format!(
        r#"(module {text} {wrappers}
            (memory (export "memory") {})
            (global (export "suspended") (mut i32) (i32.const 0))
            (table 1 funcref)
            (func (export "grow_table") (param i32) (result i32) (table.grow (ref.null func) (local.get 0))))"#,
        MEMORY >> 16
    );
    let module = Module::new(metering.engine(), wat::parse_str(text).unwrap()).unwrap();
    linker(metering).instantiate_pre(&module).unwrap()
}

pub struct Puppet {
    pub store: Store<Process>,
    instance: Instance,
    memory: Memory,
}

impl Puppet {
    pub fn new(process: Process) -> Self {
        static PLAIN: LazyLock<InstancePre<Process>> = LazyLock::new(|| link(Metering::Off));
        static METERED: LazyLock<InstancePre<Process>> = LazyLock::new(|| link(Metering::Fuel));
        let module = if process.schedule().is_some() { &METERED } else { &PLAIN };
        let (mut store, instance, memory) =
            executor().block_on(instantiate(module, process)).unwrap();
        let start = memory.data_ptr(&store).addr();
        store.data_mut().memory.set_image(start..start + MEMORY);
        store.data_mut().memory.release_spare();
        Self { store, instance, memory }
    }

    pub fn memory(&mut self) -> &mut [u8] {
        self.memory.data_mut(&mut self.store)
    }

    pub fn grow(&mut self, bytes: u64) {
        executor().block_on(self.memory.grow_async(&mut self.store, bytes >> 16)).unwrap();
    }

    pub async fn call(&mut self, name: &str, arguments: &[u64]) -> wasmtime::Result<i64> {
        let function = self.instance.get_func(&mut self.store, name).unwrap();
        let signature = function.ty(&self.store);
        assert_eq!(signature.params().len(), arguments.len(), "{name}");
        let typed = signature.params().zip(arguments).map(|(kind, &value)| match kind {
            ValType::I32 => Val::I32(value as i32),
            _ => Val::I64(value as i64),
        });
        let mut results = vec![Val::I32(0); signature.results().len()];
        function.call_async(&mut self.store, &Vec::from_iter(typed), &mut results).await?;
        Ok(results.first().map_or(0, |it| it.i64().unwrap_or_else(|| it.unwrap_i32().into())))
    }
}
