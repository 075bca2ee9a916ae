//! What one architecture's device code defines.

mod elf;
mod ptx;

pub use self::elf::register_counts;
use crate::manifest::{Language, Manifest};
use crate::{Error, Name, Result};

#[derive(Debug, Default)]
pub struct Contents {
    pub variables: Vec<Symbol>,
    pub kernels: Vec<Name>,
    /// One for each unit that exposes something.
    pub manifests: Vec<Manifest>,
}

/// A variable in global or constant memory.
#[derive(Clone, Debug)]
pub struct Symbol {
    pub name: Name,
    pub size: u64,
    pub constant: bool,
    pub managed: bool,
    /// It has internal linkage.
    pub local: bool,
    /// Several units may define it, as they do an inline variable.
    pub weak: bool,
    /// The GPU runtime can find it by name. NVIDIA's finds local symbols; AMD's does not.
    pub reachable: bool,
}

pub fn is_elf(bytes: &[u8]) -> bool {
    bytes.starts_with(&object::elf::ELFMAG)
}

pub fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(b"BC\xC0\xDE") || bytes.starts_with(&0x0B17_C0DE_u32.to_le_bytes())
}

pub fn is_spirv(bytes: &[u8]) -> bool {
    bytes.starts_with(&0x0723_0203_u32.to_le_bytes())
}

/// The language of a cubin, an AMDGPU code object or PTX, and its architecture if that can be told.
pub fn target(bytes: &[u8]) -> Option<(Language, Option<String>)> {
    if is_elf(bytes) {
        return elf::language(bytes).map(|language| (language, elf::arch(bytes, language)));
    }
    ptx::arch(bytes).map(|arch| (Language::Cuda, Some(arch)))
}

/// Reads a cubin, an AMDGPU code object or PTX. Bitcode needs LLVM.
pub fn read(bytes: &[u8]) -> Result<Contents> {
    if is_spirv(bytes) {
        return Err(Error::unsupported("it is SPIR-V, which devshadow does not read"));
    }
    if is_elf(bytes) { elf::read(bytes) } else { ptx::read(bytes) }
}

/// Compiler tests embed a line of text where an image would be. No runtime could load that.
pub fn is_placeholder(bytes: &[u8]) -> bool {
    let is_text = |byte: &u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
    bytes.iter().all(is_text) && target(bytes).is_none()
}
