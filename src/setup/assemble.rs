//! Puts a module back together once its functions have been changed.

use wasm_encoder::{CodeSection, FunctionSection, Module, RawSection, Section, SectionId};

/// `functions` gives each one's type and body. Custom sections are dropped, and those in `replaced`
/// take the place of the originals.
pub(super) fn assemble(
    sections: &[(u8, &[u8])],
    functions: impl Iterator<Item = (u32, impl AsRef<[u8]>)>,
    replaced: &[&dyn Section],
) -> Vec<u8> {
    let (mut types, mut code) = (FunctionSection::new(), CodeSection::new());
    for (ty, body) in functions {
        types.function(ty);
        code.raw(body.as_ref());
    }
    let replaced = [replaced, &[&types, &code]].concat();
    let mut module = Module::new().finish();
    for &(id, data) in sections.iter().filter(|(id, _)| *id != SectionId::Custom as u8) {
        match replaced.iter().find(|section| section.id() == id) {
            Some(section) => section.append_to(&mut module),
            None => RawSection { id, data }.append_to(&mut module),
        }
    }
    module
}
