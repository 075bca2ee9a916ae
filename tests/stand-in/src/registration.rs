//! The functions that compilers call at start-up.

use std::ffi::{CStr, c_char};

use devshadow_formats::Name;

use crate::driver_api::through_driver;
use crate::image::Image;
use crate::state::{Registered, State, trace, with_state};

#[repr(C)]
struct Wrapper {
    magic: u32,
    version: u32,
    container: usize,
}

unsafe fn registered(handle: usize, name: *const c_char) -> Registered {
    Registered { handle, name: Name::from(unsafe { CStr::from_ptr(name) }.to_bytes()) }
}

fn add_image(state: &mut State, wrapper: &Wrapper) -> usize {
    let handle = state.images.keys().filter(|&&it| it < 0x10000).max().map_or(1, |last| last + 1);
    state
        .images
        .insert(handle, (std::ptr::from_ref(wrapper) as usize, Image::at(wrapper.container)));
    trace(format_args!("image {handle}"));
    handle
}

/// The same image again gets a second copy of its variables.
#[unsafe(no_mangle)]
extern "C" fn __cudaRegisterFatBinary(wrapper: &Wrapper) -> usize {
    assert_eq!(wrapper.magic, 0x4662_43B1);
    with_state(|state| add_image(state, wrapper))
}

/// The same image again gets the same handle.
#[unsafe(no_mangle)]
extern "C" fn __hipRegisterFatBinary(wrapper: &Wrapper) -> usize {
    assert_eq!((wrapper.magic, wrapper.version), (0x4849_5046, 1));
    with_state(|state| {
        let container =
            |at: usize| unsafe { (at as *const Wrapper).as_ref() }.map(|it| it.container);
        let known =
            state.images.iter().find(|(_, (at, _))| container(*at) == Some(wrapper.container));
        known.map(|(&handle, _)| handle).unwrap_or_else(|| add_image(state, wrapper))
    })
}

#[unsafe(no_mangle)]
extern "C" fn __cudaRegisterFatBinaryEnd(_: usize) {}

#[unsafe(no_mangle)]
extern "C" fn __cudaUnregisterFatBinary(handle: usize) {
    if with_state(|state| state.loaded.remove(&handle)) {
        _ = through_driver(c"cuLibraryUnload", &[handle]);
    }
    let image = with_state(|state| {
        state.contexts.values_mut().for_each(|context| context.pending.retain(|it| it.1 != handle));
        state.symbols.retain(|_, symbol| symbol.handle != handle);
        state.managed.retain(|_, (symbol, _)| symbol.handle != handle);
        state.images.remove(&handle)
    });
    drop(image);
}

#[unsafe(no_mangle)]
extern "C" fn __hipUnregisterFatBinary(handle: usize) {
    __cudaUnregisterFatBinary(handle);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __cudaRegisterFunction(
    handle: usize,
    stub: usize,
    name: *const c_char,
) -> i32 {
    with_state(|state| state.symbols.insert(stub, unsafe { registered(handle, name) }));
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __hipRegisterFunction(handle: usize, stub: usize, name: *const c_char) -> i32 {
    unsafe { __cudaRegisterFunction(handle, stub, name) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __cudaRegisterVar(
    handle: usize,
    shadow: usize,
    name: *const c_char,
    again: *const c_char,
    is_extern: i32,
    size: usize,
    constant: i32,
    global: i32,
) {
    let (symbol, again) = unsafe { (registered(handle, name), registered(handle, again).name) };
    assert_eq!(symbol.name, again);
    trace(format_args!(
        "variable {again} image={handle} extern={is_extern} size={size} constant={constant} global={global}"
    ));
    let earlier = with_state(|state| state.symbols.insert(shadow, symbol));
    assert!(
        earlier.is_none_or(|earlier| (earlier.handle, earlier.name) == (handle, again)),
        "one shadow has two variables"
    );
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __hipRegisterVar(
    handle: usize,
    shadow: usize,
    name: *const c_char,
    again: *const c_char,
    is_extern: i32,
    size: usize,
    constant: i32,
    global: i32,
) {
    unsafe { __cudaRegisterVar(handle, shadow, name, again, is_extern, size, constant, global) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __cudaRegisterManagedVar(
    handle: usize,
    slot: usize,
    _: *const c_char,
    name: *const c_char,
    _: i32,
    size: usize,
) {
    let symbol = unsafe { registered(handle, name) };
    trace(format_args!("managed {} image={handle} size={size}", symbol.name));
    with_state(|state| state.managed.insert(slot, (symbol, Vec::new())));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __hipRegisterManagedVar(
    handle: usize,
    slot: &mut *mut u8,
    initial: *const u8,
    name: *const c_char,
    size: usize,
    align: u32,
) {
    let (symbol, initial) =
        unsafe { (registered(handle, name), std::slice::from_raw_parts(initial, size)) };
    trace(format_args!(
        "managed {} image={handle} size={size} align={align} value={initial:?}",
        symbol.name
    ));
    let mut allocation = vec![0; size + align as usize];
    let start = allocation.as_ptr().align_offset(align as usize);
    allocation[start..][..size].copy_from_slice(initial);
    *slot = allocation[start..].as_mut_ptr();
    with_state(|state| {
        state.managed.insert(std::ptr::from_mut(slot) as usize, (symbol, allocation))
    });
}

/// The linker wrapper refers to these, but the tests have no textures.
macro_rules! never_called {
    ($($name:ident),*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() {
            unreachable!()
        }
    )*};
}

never_called!(__hipRegisterSurface, __hipRegisterTexture);
