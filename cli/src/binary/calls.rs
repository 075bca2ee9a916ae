//! The variables that x86-64 code registers by calling the GPU runtime.
//!
//! ```c
//! __cudaRegisterVar(handle, &shadow, "name", "name", /*extern*/ 0, size, …);
//! ```
//!
//! A stripped program with a static runtime has no symbol for that function, so the call is known
//! by its arguments: one name twice, a zero, and a size. They are constants, loaded just before it.

use std::collections::HashMap;

use devshadow_formats::Name;
use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, OpKind, Register};
use object::{
    Architecture, Object, ObjectKind, ObjectSection, ObjectSymbol, RelocationKind,
    RelocationTarget, SectionIndex, SectionKind,
};

type Elf<'a> = object::read::elf::ElfFile64<'a, object::LittleEndian>;
type Section<'a, 'file> = object::read::elf::ElfSection64<'a, 'file, object::LittleEndian>;

const LONGEST_NAME: usize = 1 << 16;

pub struct Call {
    pub name: Name,
    pub size: u64,
    /// False if no other code refers to the shadow, so that no symbol copy of it can be made.
    pub is_used: bool,
}

/// Nothing for another processor's code.
pub fn find(bytes: &[u8]) -> Vec<Call> {
    let Some(elf) = Elf::parse(bytes).ok().filter(|elf| elf.architecture() == Architecture::X86_64)
    else {
        return Vec::new();
    };
    let (memory, mut sweep) = (Memory::of(&elf), Sweep::default());
    for section in elf.sections().filter(|section| section.kind() == SectionKind::Text) {
        sweep.run(&memory, &section);
    }
    let describe = |&(shadow, name, size): &Arguments| {
        let name = memory.identifier_at(name)?;
        let shadow = shadow.filter(|&shadow| memory.is_writable(shadow));
        let is_used = shadow.is_none_or(|shadow| sweep.references.get(&shadow) != Some(&1));
        (shadow.is_some() || name.demangled().is_some()).then_some(Call { name, size, is_used })
    };
    sweep.calls.iter().filter_map(describe).collect()
}

/// The file's data sections by address. An object's have none yet, so each is given one.
struct Memory<'a, 'file> {
    elf: &'file Elf<'a>,
    sections: Vec<(u64, Section<'a, 'file>)>,
}

impl<'a, 'file> Memory<'a, 'file> {
    fn of(elf: &'file Elf<'a>) -> Self {
        let mut memory = Self { elf, sections: Vec::new() };
        let placed = elf.sections().map(|section| (memory.start_of(&section), section));
        memory.sections =
            placed.filter(|(start, section)| *start != 0 && !is_thread_local(section)).collect();
        memory.sections.sort_by_key(|(start, _)| *start);
        memory
    }

    fn start_of(&self, section: &Section) -> u64 {
        match self.elf.kind() {
            ObjectKind::Relocatable => made_up_address(section.index()),
            _ => section.address(),
        }
    }

    fn locate(&self, address: u64) -> Option<(&Section<'a, 'file>, usize)> {
        let after = self.sections.partition_point(|(start, _)| *start <= address);
        let (start, section) = self.sections[..after].last()?;
        (address - start < section.size()).then_some((section, (address - start) as usize))
    }

    fn is_writable(&self, address: u64) -> bool {
        let kind = self.locate(address).map(|(section, _)| section.kind());
        matches!(kind, Some(SectionKind::Data | SectionKind::UninitializedData))
    }

    fn identifier_at(&self, address: u64) -> Option<Name> {
        let (section, offset) = self.locate(address)?;
        let text = section.data().ok()?.get(offset..)?;
        let is_in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_$.".contains(byte);
        let length = text.iter().take(LONGEST_NAME).take_while(is_in_name).count();
        (length > 0 && text.get(length) == Some(&0)).then(|| text[..length].into())
    }

    /// What the linker will fill in, by the address of each four-byte field; nothing if it is not known.
    fn relocations(&self, section: &Section) -> HashMap<u64, Option<u64>> {
        let value = |relocation: object::Relocation| {
            let RelocationTarget::Symbol(index) = relocation.target() else { return None };
            let symbol = self.elf.symbol_by_index(index).ok()?;
            let start = made_up_address(symbol.section_index()?).wrapping_add(symbol.address());
            let address = start.wrapping_add_signed(relocation.addend());
            match relocation.kind() {
                RelocationKind::Absolute => Some(address),
                RelocationKind::Relative => Some(address.wrapping_add(4)),
                _ => None,
            }
        };
        let start = self.start_of(section);
        let relocations =
            section.relocations().filter(|_| self.elf.kind() == ObjectKind::Relocatable);
        relocations.map(|(offset, it)| (start.wrapping_add(offset), value(it))).collect()
    }
}

fn made_up_address(section: SectionIndex) -> u64 {
    (section.0 as u64) << 40
}

/// Such a section shares its addresses with others.
fn is_thread_local(section: &Section) -> bool {
    matches!(section.kind(), SectionKind::Tls | SectionKind::UninitializedTls)
}

/// The shadow if it is known, the name's address, and the size.
type Arguments = (Option<u64>, u64, u64);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Place {
    Register(Register),
    /// Unoptimised code keeps constants on the stack from one call to the next.
    Stack(Register, u64),
}

/// One pass over the code, which follows constants through moves.
#[derive(Default)]
struct Sweep {
    constants: HashMap<Place, u64>,
    calls: Vec<Arguments>,
    /// How many instructions load each writable address.
    references: HashMap<u64, u32>,
}

impl Sweep {
    fn run(&mut self, memory: &Memory, section: &Section) {
        let (code, relocations) = (section.data().unwrap_or_default(), memory.relocations(section));
        for instruction in
            Decoder::with_ip(64, code, memory.start_of(section), DecoderOptions::NONE)
        {
            // A constant operand is the last four bytes of its instruction.
            let linked = |value| {
                relocations
                    .get(&instruction.next_ip().wrapping_sub(4))
                    .copied()
                    .unwrap_or(Some(value))
            };
            let loaded = match instruction.mnemonic() {
                Mnemonic::Lea if instruction.is_ip_rel_memory_operand() => {
                    linked(instruction.ip_rel_memory_address())
                }
                Mnemonic::Mov => instruction.try_immediate(1).ok().and_then(linked),
                _ => None,
            };
            if let Some(address) = loaded.filter(|&address| memory.is_writable(address)) {
                *self.references.entry(address).or_default() += 1;
            }
            self.step(&instruction, loaded);
        }
    }

    fn step(&mut self, instruction: &Instruction, loaded: Option<u64>) {
        let (to, from) = (place(instruction, 0), place(instruction, 1));
        let value = match instruction.mnemonic() {
            Mnemonic::Call => return self.call(),
            Mnemonic::Ret | Mnemonic::Jmp => return self.constants = HashMap::new(),
            Mnemonic::Push | Mnemonic::Cmp | Mnemonic::Test => return,
            Mnemonic::Xor if to == from => Some(0),
            Mnemonic::Mov => loaded.or_else(|| self.constants.get(&from?).copied()),
            _ => loaded,
        };
        match (to, value) {
            (Some(to), Some(value)) => self.constants.insert(to, value),
            (Some(to), None) => self.constants.remove(&to),
            (None, _) => None,
        };
    }

    fn call(&mut self) {
        use Register::{R8, R9, R10, R11, RAX, RCX, RDI, RDX, RSI};
        // A call may change all of these.
        let arguments = [RSI, RDX, RCX, R8, R9, RDI, RAX, R10, R11]
            .map(|register| self.constants.remove(&Place::Register(register)));
        if let [shadow, Some(name), Some(again), Some(0), Some(size @ 1..), ..] = arguments
            && name == again
        {
            self.calls.push((shadow, name, size));
        }
    }
}

fn place(instruction: &Instruction, operand: u32) -> Option<Place> {
    let base = instruction.memory_base();
    match (operand < instruction.op_count()).then(|| instruction.op_kind(operand))? {
        OpKind::Register => Some(Place::Register(instruction.op_register(operand).full_register())),
        OpKind::Memory if matches!(base, Register::RSP | Register::RBP) => {
            Some(Place::Stack(base, instruction.memory_displacement64()))
        }
        _ => None,
    }
}
