//! The functions of `devshadow.h`, which says what each requires of its pointers.

use std::cell::UnsafeCell;
use std::ffi::{CStr, c_char, c_int};
use std::mem::MaybeUninit;
use std::{ptr, slice};

use devshadow_formats::dump::stream::Moment;
use devshadow_formats::manifest::Kind;

use super::forward::forward;
use crate::events::{callbacks, dormant, hidden, last_read};
use crate::lifecycle::Scope;
use crate::reach::range::{Operation, Range};
use crate::reach::route;
use crate::reach::snapshot::Snapshot;
use crate::state::{self, Located};
use crate::sys::callback::{
    Callback, Checkpoint, Described, LastRead, OnLaunch, OnRecords, UnitLoaded,
};
use crate::sys::error::{Error, Result, Status};
use crate::sys::gpu::Stream;
use crate::sys::{Address, contained};

const MESSAGE_SIZE: usize = 512;

thread_local! {
    static MESSAGE: UnsafeCell<[u8; MESSAGE_SIZE]> = const { UnsafeCell::new([0; MESSAGE_SIZE]) };
}

/// `devshadow_field`.
#[repr(C)]
struct Field {
    offset: usize,
    scalar: c_int,
}

fn report(work: impl FnOnce() -> Result) -> Status {
    let bug = || Err(Error::new(Status::Internal, "a bug in devshadow"));
    let work = || {
        dormant::read_all();
        work()
    };
    let Err(error) = contained(work).unwrap_or_else(bug) else { return Status::Ok };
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

/// # Safety
/// As for [`items`].
unsafe fn constant_items<'a, T>(start: *const T, count: usize, name: &str) -> Result<&'a [T]> {
    given((count == 0 || !start.is_null()).then_some(()), name)?;
    // SAFETY: the caller's promise.
    Ok(if count == 0 { &[] } else { unsafe { slice::from_raw_parts(start, count) } })
}

fn describe(found: &[Located], out: &mut [MaybeUninit<Described>], count: &mut MaybeUninit<usize>) {
    count.write(found.len());
    found.iter().zip(out).for_each(|(located, out)| _ = out.write(located.describe()));
}

#[unsafe(no_mangle)]
extern "C" fn devshadow_error_message() -> *const c_char {
    forward!(devshadow_error_message());
    MESSAGE.with(|message| message.get().cast_const().cast())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn devshadow_list(
    out: *mut MaybeUninit<Described>,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> Status {
    forward!(devshadow_list(out, capacity, count));
    report(|| {
        // SAFETY: the header's contract.
        let out = unsafe { items(out, capacity, "out") }?;
        describe(&state::variables(), out, given(count, "count")?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn devshadow_find(
    name: *const c_char,
    out: *mut MaybeUninit<Described>,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> Status {
    forward!(devshadow_find(name, out, capacity, count));
    report(|| {
        given((!name.is_null()).then_some(()), "name")?;
        // SAFETY: the header's contract.
        let (name, out) = unsafe { (CStr::from_ptr(name), items(out, capacity, "out")?) };
        let wanted = name.to_bytes().into();
        let found: Vec<_> = state::units().iter().flat_map(|unit| unit.find(&wanted)).collect();
        describe(&found, out, given(count, "count")?);
        if found.is_empty() {
            let why = format!("no loaded unit exposes `{}`", name.to_string_lossy());
            return Err(Error::new(Status::NotFound, why));
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn devshadow_fields(
    handle: u64,
    element_size: Option<&mut MaybeUninit<usize>>,
    out: *mut MaybeUninit<Field>,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> Status {
    forward!(devshadow_fields(handle, element_size, out, capacity, count));
    report(|| {
        // SAFETY: the header's contract.
        let (located, out) = (state::locate(handle)?, unsafe { items(out, capacity, "out") }?);
        let (element, fields) = (&located.variable().element, located.variable().element.fields());
        given(element_size, "element_size")?.write(element.size() as usize);
        given(count, "count")?.write(fields.len());
        for (field, out) in fields.iter().zip(out) {
            out.write(Field { offset: field.offset as usize, scalar: field.scalar as c_int });
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn devshadow_pinned_address(
    handle: u64,
    out: Option<&mut MaybeUninit<Address>>,
) -> Status {
    forward!(devshadow_pinned_address(handle, out));
    report(|| {
        let (located, out) = (state::locate(handle)?, given(out, "out")?);
        if located.variable().kind != Kind::Pinned {
            let why = format!("`{}` is not pinned", located.variable().name);
            return Err(Error::new(Status::Argument, why));
        }
        let Located { unit, index } = located;
        route::lease(&unit, || Ok(unit.pinned_storage(index).address())).map(|it| _ = out.write(it))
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
    forward!(devshadow_read(handle, offset, size, out, device, stream));
    report(|| {
        // SAFETY: the header's contract.
        let (range, out) = (Range::new(handle, offset, size)?, unsafe { items(out, size, "out") }?);
        range.apply(Operation::Read(out), |route| route.context(device), stream)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn devshadow_write(
    handle: u64,
    offset: usize,
    size: usize,
    bytes: *const u8,
    device: c_int,
    stream: Stream,
) -> Status {
    forward!(devshadow_write(handle, offset, size, bytes, device, stream));
    report(|| {
        // SAFETY: the header's contract.
        let (range, bytes) =
            (Range::new(handle, offset, size)?, unsafe { constant_items(bytes, size, "in") }?);
        range.apply(Operation::Write(bytes), |route| route.context(device), stream)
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
    forward!(devshadow_zero(handle, offset, size, device, stream));
    report(|| {
        Range::new(handle, offset, size)?.apply(Operation::Zero, |it| it.context(device), stream)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn devshadow_snapshot_create(
    handles: *const u64,
    count: usize,
    device: c_int,
    out: Option<&mut MaybeUninit<Option<Box<Snapshot>>>>,
) -> Status {
    forward!(devshadow_snapshot_create(handles, count, device, out));
    report(|| {
        let out = given(out, "out")?.write(None);
        let variables = if handles.is_null() {
            state::variables()
        } else {
            // SAFETY: the header's contract.
            let handles = unsafe { constant_items(handles, count, "variables") }?;
            handles.iter().map(|&handle| state::locate(handle)).collect::<Result<_>>()?
        };
        *out = Some(Box::new(Snapshot::new(variables, |route| route.context(device))?));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn devshadow_snapshot_take(snapshot: Option<&mut Snapshot>, stream: Stream) -> Status {
    forward!(devshadow_snapshot_take(snapshot, stream));
    report(|| given(snapshot, "snapshot")?.take(stream))
}

#[unsafe(no_mangle)]
extern "C" fn devshadow_snapshot_count(snapshot: Option<&Snapshot>) -> usize {
    forward!(devshadow_snapshot_count(snapshot));
    snapshot.map_or(0, Snapshot::len)
}

#[unsafe(no_mangle)]
extern "C" fn devshadow_snapshot_value(snapshot: Option<&Snapshot>, index: usize) -> *const u8 {
    forward!(devshadow_snapshot_value(snapshot, index));
    snapshot.and_then(|snapshot| snapshot.value(index)).map_or(ptr::null(), <[u8]>::as_ptr)
}

#[unsafe(no_mangle)]
extern "C" fn devshadow_snapshot_destroy(snapshot: Option<Box<Snapshot>>) {
    forward!(devshadow_snapshot_destroy(snapshot));
    contained(|| drop(snapshot));
}

#[unsafe(no_mangle)]
extern "C" fn devshadow_flush() -> Status {
    forward!(devshadow_flush());
    report(|| {
        hidden::assume();
        last_read::run(Moment::Flush, &Scope::All)
    })
}

macro_rules! define_callbacks {
    ($($add:ident, $remove:ident: $type:ty => $variant:path;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $add(function: Option<$type>, user: usize) -> Status {
            forward!($add(function, user));
            report(|| given(function, "callback").map(|it| callbacks::add($variant(it, user))))
        }

        #[unsafe(no_mangle)]
        extern "C" fn $remove(function: Option<$type>, user: usize) -> Status {
            forward!($remove(function, user));
            report(|| callbacks::remove($variant(given(function, "callback")?, user)))
        }
    )*};
}

define_callbacks! {
    devshadow_add_last_read, devshadow_remove_last_read: LastRead => Callback::LastRead;
    devshadow_add_checkpoint, devshadow_remove_checkpoint: Checkpoint => Callback::Checkpoint;
    devshadow_add_unit_loaded, devshadow_remove_unit_loaded: UnitLoaded => Callback::UnitLoaded;
    devshadow_add_launch, devshadow_remove_launch: OnLaunch => Callback::Launch;
    devshadow_add_records, devshadow_remove_records: OnRecords => Callback::Records;
}
