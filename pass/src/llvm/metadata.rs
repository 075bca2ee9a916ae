//! Metadata on globals and on the module.

use std::ffi::{CStr, c_char};
use std::ptr;

use devshadow_formats::Name;
use llvm_sys::core::*;
use llvm_sys::prelude::LLVMMetadataRef;

use super::ffi::{self, Bytes};
use super::{Global, Module, Value};

const NVVM_ANNOTATIONS: &CStr = c"nvvm.annotations";

/// An operand of a metadata node.
#[derive(Clone, Copy)]
pub struct Operand(Option<Value>);

impl Operand {
    pub fn is_null(self) -> bool {
        self.0.is_none()
    }

    pub fn text(self) -> Option<Name> {
        text(self.0)
    }

    /// The file, its folder and the line of a `DILocation`.
    pub fn location(self) -> Option<(Name, Name, u32)> {
        let (mut file, mut folder, mut line) = (Bytes::new(""), Bytes::new(""), 0);
        unsafe {
            ffi::devshadow_location(
                LLVMValueAsMetadata(self.0?.0),
                &mut file,
                &mut folder,
                &mut line,
            )
            .then(|| (file.or_empty().into(), folder.or_empty().into(), line))
        }
    }

    /// The operands of a plain `!{…}`.
    pub fn list(self) -> Option<Vec<Self>> {
        let node =
            self.0.filter(|it| unsafe { ffi::devshadow_is_tuple(LLVMValueAsMetadata(it.0)) })?;
        Some(operands(node).into_iter().map(Self).collect())
    }
}

/// A place in the source. A relative `file` starts at `folder`.
pub struct Location {
    pub file: Name,
    pub folder: Name,
    pub line: u32,
    pub column: u32,
}

/// One of the inlined calls that lead to an instruction.
pub struct Frame {
    /// As the source spells it, with no scope and no parameters.
    pub function: Name,
    pub location: Location,
}

impl Value {
    /// An instruction's own place, and then each call that it was inlined through.
    pub fn frames(self) -> Vec<Frame> {
        assert!(self.is_instruction());
        let frame = |depth| unsafe {
            let (mut names, mut numbers) = ([Bytes::new(""); 4], [0; 2]);
            ffi::devshadow_frame(self.0, depth, &mut names, &mut numbers).then(|| {
                let [function, mut file, folder, units_folder] =
                    names.map(|it| Name::from(it.or_empty()));
                // Clang cuts from an absolute path the folders that it shares with the working one.
                if folder != units_folder
                    && !folder.as_bytes().is_empty()
                    && !file.as_bytes().starts_with(b"/")
                {
                    file = [folder.as_bytes(), b"/", file.as_bytes()].concat().as_slice().into();
                }
                let [line, column] = numbers;
                Frame { function, location: Location { file, folder, line, column } }
            })
        };
        (0..).map_while(frame).collect()
    }

    /// An instruction's debug location, unless it has none or that names no line.
    pub fn location(self) -> Option<Location> {
        assert!(self.is_instruction());
        let text = |get: unsafe extern "C" fn(_, *mut u32) -> *const c_char| {
            let mut length = 0;
            let start = unsafe { get(self.0, &raw mut length) };
            let bytes =
                || unsafe { std::slice::from_raw_parts(start.cast::<u8>(), length as usize) };
            Name::from(if start.is_null() { &[][..] } else { bytes() })
        };
        unsafe {
            let line = Some(LLVMGetDebugLocLine(self.0)).filter(|&line| line != 0)?;
            Some(Location {
                file: text(LLVMGetDebugLocFilename),
                folder: text(LLVMGetDebugLocDirectory),
                line,
                column: LLVMGetDebugLocColumn(self.0),
            })
        }
    }
}

impl Global {
    /// The operands of each attachment of this kind; one that is not a string is `None`.
    pub fn metadata(self, kind: &str) -> Vec<Vec<Option<Name>>> {
        let texts = |node: Operand| node.0.into_iter().flat_map(operands).map(text).collect();
        self.attachments(kind).into_iter().map(texts).collect()
    }

    pub fn attachments(self, kind: &str) -> Vec<Operand> {
        let (module, mut count) = (self.module(), 0);
        let entries = unsafe { LLVMGlobalCopyAllMetadata(self.object(), &raw mut count) };
        let found = (0..count as u32)
            .filter(|&index| unsafe {
                let number = LLVMValueMetadataEntriesGetKind(entries, index);
                ffi::devshadow_is_metadata_kind(module.0, number, Bytes::new(kind))
            })
            .map(|index| unsafe {
                let node = LLVMValueMetadataEntriesGetMetadata(entries, index);
                Operand(Some(Value(LLVMMetadataAsValue(module.context(), node))))
            })
            .collect();
        unsafe { LLVMDisposeValueMetadataEntries(entries) };
        found
    }

    pub fn set_metadata(self, kind: &str, words: &[&[u8]]) {
        let module = self.module();
        let words: Vec<_> = words.iter().map(|word| module.metadata_string(word)).collect();
        unsafe {
            LLVMGlobalSetMetadata(
                self.object(),
                module.metadata_kind(kind),
                module.metadata_node(&words),
            )
        }
    }

    pub fn erase_metadata(self, kind: &str) {
        unsafe { LLVMGlobalEraseMetadata(self.object(), self.module().metadata_kind(kind)) }
    }
}

impl Module {
    pub(super) fn metadata_kind(self, kind: &str) -> u32 {
        unsafe { LLVMGetMDKindIDInContext(self.context(), kind.as_ptr().cast(), kind.len() as u32) }
    }

    fn metadata_string(self, text: &[u8]) -> LLVMMetadataRef {
        unsafe { LLVMMDStringInContext2(self.context(), text.as_ptr().cast(), text.len()) }
    }

    pub(super) fn metadata_node(self, operands: &[LLVMMetadataRef]) -> LLVMMetadataRef {
        unsafe {
            LLVMMDNodeInContext2(self.context(), operands.as_ptr().cast_mut(), operands.len())
        }
    }

    pub fn has_flag(self, key: &str) -> bool {
        !unsafe { LLVMGetModuleFlag(self.0, key.as_ptr().cast(), key.len()) }.is_null()
    }

    /// Sets a property such as `managed`, which NVPTX reads from `!nvvm.annotations`.
    pub fn annotate_for_nvptx(self, global: Global, property: &str, value: u32) {
        let wrap = |value: Value| unsafe { LLVMValueAsMetadata(value.0) };
        let operands = [
            wrap(*global),
            self.metadata_string(property.as_bytes()),
            wrap(self.i32(value.into())),
        ];
        let node = unsafe { LLVMMetadataAsValue(self.context(), self.metadata_node(&operands)) };
        unsafe { LLVMAddNamedMetadataOperand(self.0, NVVM_ANNOTATIONS.as_ptr(), node) }
    }

    pub fn annotated_for_nvptx(self, property: &str) -> Vec<Global> {
        self.nvptx_annotations(property).into_iter().map(|(global, _)| global).collect()
    }

    /// What has this property, each with its value.
    pub(super) fn nvptx_annotations(self, property: &str) -> Vec<(Global, Option<u64>)> {
        let count = unsafe { LLVMGetNamedMetadataNumOperands(self.0, NVVM_ANNOTATIONS.as_ptr()) };
        let mut nodes = vec![Value(ptr::null_mut()); count as usize];
        unsafe {
            LLVMGetNamedMetadataOperands(
                self.0,
                NVVM_ANNOTATIONS.as_ptr(),
                nodes.as_mut_ptr().cast(),
            )
        };
        let subject = |node| {
            let operands = operands(node);
            let key =
                operands.iter().position(|&operand| text(operand) == Some(property.into()))?;
            let value = operands.get(key + 1).and_then(|it| (*it)?.as_integer());
            Some((operands[0]?.as_global()?, value))
        };
        nodes.into_iter().filter_map(subject).collect()
    }
}

fn operands(node: Value) -> Vec<Option<Value>> {
    let mut operands = vec![ptr::null_mut(); unsafe { LLVMGetMDNodeNumOperands(node.0) } as usize];
    unsafe { LLVMGetMDNodeOperands(node.0, operands.as_mut_ptr()) };
    operands.into_iter().map(Value::present).collect()
}

fn text(operand: Option<Value>) -> Option<Name> {
    let mut length = 0;
    let text = unsafe { LLVMGetMDString(operand?.0, &raw mut length) }.cast::<u8>();
    (!text.is_null()).then(|| unsafe { std::slice::from_raw_parts(text, length as usize) }.into())
}
