//! The functions of `devshadow.h`, which says what each requires of its pointers.

use std::cell::UnsafeCell;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{ptr, slice};

use devshadow_formats::dump::Point;
use devshadow_formats::manifest::Kind;

use super::Stream;
use crate::access::{self, Operation};
use crate::error::{Error, Result, Status};
use crate::last_read;
use crate::registry::{self, Located};
use crate::snapshot::Snapshot;

const MESSAGE_SIZE: usize = 512;

thread_local! {
    static MESSAGE: UnsafeCell<[u8; MESSAGE_SIZE]> = const { UnsafeCell::new([0; MESSAGE_SIZE]) };
}

#[repr(C)]
struct Variable {
    handle: u64,
    name: *const c_char,
    symbol: *const c_char,
    unit: *const c_char,
    size: usize,
    kind: c_int,
}

type LastRead = unsafe extern "C" fn(c_int, c_int, *mut c_void);

#[derive(Clone, Copy)]
pub struct Callback {
    function: LastRead,
    user: usize,
}

impl Callback {
    pub fn call(self, point: Point, device: i32) {
        let point = match point {
            Point::Exit => 0,
            Point::Reset => 1,
            Point::Unload => 2,
        };
        // SAFETY: the program gave us both, and has not taken them back.
        unsafe { (self.function)(point, device, self.user as *mut c_void) }
    }
}

impl PartialEq for Callback {
    fn eq(&self, other: &Self) -> bool {
        ptr::fn_addr_eq(self.function, other.function) && self.user == other.user
    }
}

fn report(work: impl FnOnce() -> Result) -> Status {
    let outcome = catch_unwind(AssertUnwindSafe(work));
    let Err(error) =
        outcome.unwrap_or_else(|_| Err(Error::new(Status::Internal, "a bug in devshadow")))
    else {
        return Status::Ok;
    };
    let mut text = [0; MESSAGE_SIZE];
    let length = error.message.floor_char_boundary(MESSAGE_SIZE - 1);
    text[..length].copy_from_slice(&error.message.as_bytes()[..length]);
    // SAFETY: only this thread has the buffer.
    MESSAGE.with(|message| unsafe { *message.get() = text });
    error.status
}

fn given<T>(argument: Option<T>, name: &str) -> Result<T> {
    argument.ok_or_else(|| Error::new(Status::Argument, format!("`{name}` is null")))
}

/// # Safety
/// Unless it is null, `start` must point at `count` items.
unsafe fn items<'a, T>(start: *mut T, count: usize, name: &str) -> Result<&'a mut [T]> {
    if count == 0 {
        return Ok(&mut []);
    }
    let start = given(ptr::NonNull::new(start), name)?;
    // SAFETY: the caller's promise.
    Ok(unsafe { slice::from_raw_parts_mut(start.as_ptr(), count) })
}

fn describe(found: &[Located], out: &mut [MaybeUninit<Variable>], count: &mut MaybeUninit<usize>) {
    count.write(found.len());
    for (located, out) in found.iter().zip(out) {
        let [name, symbol, unit] = located.c_names().map(CStr::as_ptr);
        let variable = located.variable();
        let kind = match variable.kind {
            Kind::Device => 0,
            Kind::Managed => 1,
            Kind::Pinned => 2,
        };
        out.write(Variable {
            handle: located.handle(),
            name,
            symbol,
            unit,
            size: variable.size as usize,
            kind,
        });
    }
}

#[unsafe(no_mangle)]
extern "C" fn devshadow_error_message() -> *const c_char {
    MESSAGE.with(|message| message.get().cast_const().cast())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn devshadow_list(
    out: *mut MaybeUninit<Variable>,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> Status {
    report(|| {
        // SAFETY: the header's contract.
        describe(
            &registry::variables(),
            unsafe { items(out, capacity, "out") }?,
            given(count, "count")?,
        );
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn devshadow_find(
    name: Option<&c_char>,
    out: *mut MaybeUninit<Variable>,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> Status {
    report(|| {
        // SAFETY: the header's contract.
        let (name, out) =
            unsafe { (CStr::from_ptr(given(name, "name")?), items(out, capacity, "out")?) };
        let found = registry::find(&name.to_bytes().into());
        describe(&found, out, given(count, "count")?);
        if found.is_empty() {
            return Err(Error::new(
                Status::NotFound,
                format!("no loaded unit exposes `{}`", name.to_string_lossy()),
            ));
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn devshadow_read(
    handle: u64,
    offset: usize,
    size: usize,
    out: *mut u8,
    device: c_int,
    stream: Stream,
) -> Status {
    report(|| {
        let range = access::range(handle, offset, size)?;
        // SAFETY: the header's contract.
        range.apply(Operation::Read(unsafe { items(out, size, "out") }?), device, stream)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn devshadow_write(
    handle: u64,
    offset: usize,
    size: usize,
    bytes: *mut u8,
    device: c_int,
    stream: Stream,
) -> Status {
    report(|| {
        let range = access::range(handle, offset, size)?;
        // SAFETY: the header's contract. The bytes are only read.
        range.apply(Operation::Write(unsafe { items(bytes, size, "in") }?), device, stream)
    })
}

#[unsafe(no_mangle)]
extern "C" fn devshadow_zero(
    handle: u64,
    offset: usize,
    size: usize,
    device: c_int,
    stream: Stream,
) -> Status {
    report(|| access::range(handle, offset, size)?.apply(Operation::Zero, device, stream))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn devshadow_snapshot_create(
    handles: *mut u64,
    count: usize,
    device: c_int,
    out: Option<&mut MaybeUninit<Option<Box<Snapshot>>>>,
) -> Status {
    report(|| {
        let out = given(out, "out")?.write(None);
        let variables = if handles.is_null() {
            registry::variables()
        } else {
            // SAFETY: the header's contract. The handles are only read.
            unsafe { items(handles, count, "variables") }?
                .iter()
                .map(|&handle| registry::locate(handle))
                .collect::<Result<_>>()?
        };
        *out = Some(Box::new(Snapshot::new(variables, device)?));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn devshadow_snapshot_take(snapshot: Option<&mut Snapshot>, stream: Stream) -> Status {
    report(|| given(snapshot, "snapshot")?.take(stream))
}

#[unsafe(no_mangle)]
extern "C" fn devshadow_snapshot_count(snapshot: Option<&Snapshot>) -> usize {
    snapshot.map_or(0, Snapshot::len)
}

#[unsafe(no_mangle)]
extern "C" fn devshadow_snapshot_value(snapshot: Option<&Snapshot>, index: usize) -> *const u8 {
    snapshot.and_then(|snapshot| snapshot.value(index)).map_or(ptr::null(), <[u8]>::as_ptr)
}

#[unsafe(no_mangle)]
extern "C" fn devshadow_snapshot_destroy(snapshot: Option<Box<Snapshot>>) {
    super::contained(|| drop(snapshot));
}

#[unsafe(no_mangle)]
extern "C" fn devshadow_add_last_read(function: Option<LastRead>, user: usize) -> Status {
    report(|| {
        given(function, "callback")
            .map(|function| last_read::add_callback(Callback { function, user }))
    })
}

#[unsafe(no_mangle)]
extern "C" fn devshadow_remove_last_read(function: Option<LastRead>, user: usize) -> Status {
    report(|| last_read::remove_callback(Callback { function: given(function, "callback")?, user }))
}
