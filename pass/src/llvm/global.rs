//! The properties of global values, and of variables in particular.

use std::ffi::{CStr, CString};
use std::ops::Deref;

use devshadow_formats::Name;
use llvm_sys::core::*;
use llvm_sys::prelude::LLVMValueRef;
use llvm_sys::{LLVMLinkage, LLVMUnnamedAddr, LLVMVisibility};

use super::{Module, Type, Value, ffi};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Global(pub(super) Value);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    External,
    AvailableExternally,
    LinkOnce,
    LinkOnceOdr,
    Weak,
    WeakOdr,
    Appending,
    Internal,
    Private,
    ExternalWeak,
    Common,
}

const LINKAGES: [(Linkage, LLVMLinkage); 11] = [
    (Linkage::External, LLVMLinkage::LLVMExternalLinkage),
    (Linkage::AvailableExternally, LLVMLinkage::LLVMAvailableExternallyLinkage),
    (Linkage::LinkOnce, LLVMLinkage::LLVMLinkOnceAnyLinkage),
    (Linkage::LinkOnceOdr, LLVMLinkage::LLVMLinkOnceODRLinkage),
    (Linkage::Weak, LLVMLinkage::LLVMWeakAnyLinkage),
    (Linkage::WeakOdr, LLVMLinkage::LLVMWeakODRLinkage),
    (Linkage::Appending, LLVMLinkage::LLVMAppendingLinkage),
    (Linkage::Internal, LLVMLinkage::LLVMInternalLinkage),
    (Linkage::Private, LLVMLinkage::LLVMPrivateLinkage),
    (Linkage::ExternalWeak, LLVMLinkage::LLVMExternalWeakLinkage),
    (Linkage::Common, LLVMLinkage::LLVMCommonLinkage),
];

impl Linkage {
    /// Whether the linker may put another unit's definition in its place.
    pub fn may_merge(self) -> bool {
        matches!(
            self,
            Self::Weak | Self::WeakOdr | Self::LinkOnce | Self::LinkOnceOdr | Self::Common
        )
    }

    pub fn is_local(self) -> bool {
        matches!(self, Self::Internal | Self::Private)
    }

    /// LLVM may delete such a definition when nothing in the module uses it.
    pub fn is_discardable(self) -> bool {
        self.is_local() || matches!(self, Self::LinkOnce | Self::LinkOnceOdr)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Visibility {
    Default,
    Hidden,
    Protected,
}

impl Deref for Global {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}

impl Global {
    pub(super) fn raw(self) -> LLVMValueRef {
        self.0.0
    }

    /// The handle for a call that only a variable allows.
    fn variable(self) -> LLVMValueRef {
        assert!(self.is_variable());
        self.raw()
    }

    pub(super) fn function(self) -> LLVMValueRef {
        assert!(self.is_function());
        self.raw()
    }

    pub(super) fn object(self) -> LLVMValueRef {
        assert!(self.is(LLVMIsAGlobalObject));
        self.raw()
    }

    pub fn module(self) -> Module {
        Module(unsafe { LLVMGetGlobalParent(self.raw()) })
    }

    pub fn is_variable(self) -> bool {
        self.is(LLVMIsAGlobalVariable)
    }

    pub fn is_function(self) -> bool {
        self.is(LLVMIsAFunction)
    }

    /// True also for `available_externally`, which the linker never sees.
    pub fn is_declaration(self) -> bool {
        (unsafe { LLVMIsDeclaration(self.raw()) } != 0)
            || self.linkage() == Linkage::AvailableExternally
    }

    /// LLVM adds a number if the name is taken.
    pub fn set_name(self, name: impl AsRef<[u8]>) {
        let name = name.as_ref();
        unsafe { LLVMSetValueName2(self.raw(), name.as_ptr().cast(), name.len()) }
    }

    pub fn value_type(self) -> Type {
        Type(unsafe { LLVMGlobalGetValueType(self.raw()) })
    }

    /// Nothing for an incomplete type, and `u64::MAX` for one so large that LLVM's sums wrap.
    pub fn size(self) -> Option<u64> {
        let ty = self.value_type();
        ty.is_sized().then(|| self.module().checked_size_of(ty).unwrap_or(u64::MAX))
    }

    pub fn address_space(self) -> u32 {
        unsafe { LLVMGetPointerAddressSpace(self.ty().0) }
    }

    pub fn linkage(self) -> Linkage {
        let raw = unsafe { LLVMGetLinkage(self.raw()) };
        let known = LINKAGES.iter().find(|(_, known)| *known == raw);
        known.expect("LLVM reports no obsolete linkage").0
    }

    pub fn set_linkage(self, linkage: Linkage) -> Self {
        let known = LINKAGES.iter().find(|(known, _)| *known == linkage);
        unsafe { LLVMSetLinkage(self.raw(), known.expect("every linkage is listed").1) };
        self
    }

    pub fn visibility(self) -> Visibility {
        match unsafe { LLVMGetVisibility(self.raw()) } {
            LLVMVisibility::LLVMDefaultVisibility => Visibility::Default,
            LLVMVisibility::LLVMHiddenVisibility => Visibility::Hidden,
            LLVMVisibility::LLVMProtectedVisibility => Visibility::Protected,
        }
    }

    pub fn set_visibility(self, visibility: Visibility) -> Self {
        let raw = match visibility {
            Visibility::Default => LLVMVisibility::LLVMDefaultVisibility,
            Visibility::Hidden => LLVMVisibility::LLVMHiddenVisibility,
            Visibility::Protected => LLVMVisibility::LLVMProtectedVisibility,
        };
        unsafe { LLVMSetVisibility(self.raw(), raw) };
        self
    }

    pub fn is_dso_local(self) -> bool {
        unsafe { ffi::devshadow_is_dso_local(self.raw()) }
    }

    pub fn set_dso_local(self) {
        unsafe { ffi::devshadow_set_dso_local(self.raw()) }
    }

    /// False for `unnamed_addr`.
    pub fn address_matters(self) -> bool {
        unsafe { LLVMGetUnnamedAddress(self.raw()) != LLVMUnnamedAddr::LLVMGlobalUnnamedAddr }
    }

    pub fn make_address_matter(self) {
        unsafe { LLVMSetUnnamedAddress(self.raw(), LLVMUnnamedAddr::LLVMNoUnnamedAddr) }
    }

    pub fn section(self) -> Name {
        let section = unsafe { LLVMGetSection(self.raw()) };
        if section.is_null() {
            return Name::default();
        }
        unsafe { CStr::from_ptr(section) }.to_bytes().into()
    }

    pub fn set_section(self, section: &str) -> Self {
        let section = CString::new(section).expect("section names are ours");
        unsafe { LLVMSetSection(self.object(), section.as_ptr()) };
        self
    }

    /// The alignment that the backend would give it.
    pub fn alignment(self) -> u32 {
        match unsafe { LLVMGetAlignment(self.variable()) } {
            0 => unsafe { ffi::devshadow_preferred_alignment(self.raw()) },
            stated => stated,
        }
    }

    pub fn set_alignment(self, bytes: u32) -> Self {
        unsafe { LLVMSetAlignment(self.variable(), bytes) };
        self
    }

    pub fn comdat(self) -> Option<Name> {
        let name = unsafe { ffi::devshadow_comdat_name(self.object()).or_empty() };
        (!name.is_empty()).then(|| name.into())
    }

    pub fn leave_comdat(self) {
        unsafe { ffi::devshadow_leave_comdat(self.object()) }
    }

    /// Makes this one definition for a whole program or shared library, and for no other.
    pub fn share_within_binary(self) -> Self {
        unsafe { ffi::devshadow_set_own_comdat(self.object()) };
        self.set_linkage(Linkage::WeakOdr).set_visibility(Visibility::Hidden)
    }

    pub fn initializer(self) -> Option<Value> {
        self.is_variable().then(|| Value::present(unsafe { LLVMGetInitializer(self.raw()) }))?
    }

    pub fn set_initializer(self, value: Value) {
        assert!(value.ty() == self.value_type());
        unsafe { LLVMSetInitializer(self.variable(), value.0) }
    }

    pub fn is_constant(self) -> bool {
        unsafe { LLVMIsGlobalConstant(self.variable()) != 0 }
    }

    pub fn set_constant(self, constant: bool) -> Self {
        unsafe { LLVMSetGlobalConstant(self.variable(), constant.into()) };
        self
    }

    pub fn has_debug_info(self) -> bool {
        !self.attachments("dbg").is_empty()
    }

    /// Whether its debug information shows a signed integer of `size` bytes at `offset`. A plain
    /// `char` is not one, since it holds text.
    pub fn is_signed_at(self, offset: u64, size: u64) -> bool {
        unsafe { ffi::devshadow_is_signed_at(self.variable(), offset, size) }
    }

    pub fn is_thread_local(self) -> bool {
        unsafe { LLVMIsThreadLocal(self.variable()) != 0 }
    }

    pub fn is_externally_initialized(self) -> bool {
        unsafe { LLVMIsExternallyInitialized(self.variable()) != 0 }
    }

    pub fn set_externally_initialized(self, set: bool) -> Self {
        unsafe { LLVMSetExternallyInitialized(self.variable(), set.into()) };
        self
    }

    /// Keeps AddressSanitizer from padding it to another size.
    pub fn exempt_from_sanitizers(self) {
        unsafe { ffi::devshadow_exempt_from_sanitizers(self.variable()) }
    }

    /// Replaces a variable by one that differs in its contents or its address space.
    pub fn rebuild(self, initializer: Value, address_space: u32) -> Self {
        let new = self.module().declare_variable("", initializer.ty(), address_space);
        unsafe { ffi::devshadow_take_identity(new.raw(), self.variable()) };
        // The linker refuses to join appending arrays unless all state the same alignment, which is none.
        if self.linkage() != Linkage::Appending {
            new.set_alignment(self.alignment());
        }
        new.set_initializer(initializer);
        self.replace_with(*new);
        new
    }

    /// Redirects every use to a constant, then erases this.
    pub fn replace_with(self, address: Value) {
        self.replace_uses_with(address.cast_to(self.ty()));
        self.erase();
    }

    /// Its users, without the constants that nothing refers to any more.
    pub fn live_users(self) -> Vec<Value> {
        unsafe { ffi::devshadow_drop_dead_users(self.raw()) };
        self.users()
    }

    pub fn erase(self) {
        assert!(self.live_users().is_empty(), "`{}` is still used", self.name());
        if self.is_function() {
            unsafe { LLVMDeleteFunction(self.raw()) }
        } else {
            unsafe { LLVMDeleteGlobal(self.variable()) }
        }
    }
}
