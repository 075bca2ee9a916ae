//! Finding functions and files among those that the program has loaded.

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::marker::PhantomData;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, fs, mem, slice};

use super::Address;

pub type Dlsym = unsafe extern "C" fn(*mut c_void, *const c_char) -> *mut c_void;

/// The `dlsym` that the program would use without `devshadow run`, which stands in front of it.
pub fn next_dlsym() -> Dlsym {
    static NEXT: Late<Dlsym> = Late::new(c"dlsym");
    NEXT.get().unwrap_or_else(|| {
        // SAFETY: these are the C library's versions of `dlsym`, by age and architecture.
        unsafe {
            let found = [c"GLIBC_2.34", c"GLIBC_2.2.5", c"GLIBC_2.17"].iter().find_map(|version| {
                let address = libc::dlvsym(libc::RTLD_NEXT, NEXT.name.as_ptr(), version.as_ptr());
                mem::transmute::<*mut c_void, Option<Dlsym>>(address)
            });
            let next = found.map(|dlsym| dlsym(libc::RTLD_NEXT, NEXT.name.as_ptr()) as Address);
            NEXT.set(next.unwrap_or(0));
        }
        NEXT.get().unwrap_or(libc::dlsym)
    })
}

/// A handle for `dlsym`. The library stays loaded from then on.
#[derive(Clone, Copy)]
pub struct Library(*mut c_void);

impl Library {
    pub const ANY: Self = Self(libc::RTLD_DEFAULT);
    pub const NEXT: Self = Self(libc::RTLD_NEXT);

    /// Nothing unless the program has loaded it.
    pub fn loaded(name: &CStr) -> Option<Self> {
        // SAFETY: this loads nothing, so it runs no code.
        let handle = unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
        found(handle).map(|_| Self(handle))
    }

    pub fn holding(address: Address) -> Option<Self> {
        let name = find_file(|file| holds(file, address).then(|| name_of(file)))?;
        Self::loaded(&name)
    }

    /// Runs `work` with the library that holds `address`, which can still be unloaded afterwards.
    pub fn while_holding<T>(address: Address, work: impl FnOnce(Self) -> T) -> Option<T> {
        let library = Self::holding(address)?;
        let outcome = work(library);
        // SAFETY: it was opened just above.
        unsafe { libc::dlclose(library.0) };
        Some(outcome)
    }

    pub fn symbol(self, name: &CStr) -> Option<Address> {
        // SAFETY: the handle is open.
        found(unsafe { next_dlsym()(self.0, name.as_ptr()) })
    }
}

/// A failure of ours must not be the program's next `dlerror`.
fn found(result: *mut c_void) -> Option<Address> {
    if result.is_null() {
        // SAFETY: it has no precondition.
        unsafe { libc::dlerror() };
    }
    Some(result as Address).filter(|&address| address != 0)
}

/// The first definition of `name` but `ours` in any library, even one that was loaded locally.
pub fn other_definition(name: &CStr, ours: Address) -> Option<Address> {
    let mut files = Vec::new();
    find_file(|file| {
        files.push(name_of(file));
        None::<()>
    });
    files.iter().find_map(|file| {
        let library = Library::loaded(file)?;
        let address = library.symbol(name).filter(|&address| address != ours);
        // Only the library that defines it must stay.
        address.and_then(Library::holding);
        // SAFETY: it was opened just above.
        unsafe { libc::dlclose(library.0) };
        address
    })
}

/// A loaded program or library, by the address of its program headers.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct File(Address);

impl File {
    pub fn address(self) -> Address {
        self.0
    }
}

pub fn main_program() -> File {
    // SAFETY: it has no precondition.
    File(unsafe { libc::getauxval(libc::AT_PHDR) } as Address)
}

/// Allocates nothing, and does not wait for a `dlopen` or `dlclose` to end.
pub fn file_at(address: Address) -> Option<File> {
    find_file(|file| holds(file, address).then_some(File(file.dlpi_phdr as Address)))
}

/// The full paths of the loaded files that are wanted.
pub fn paths(is_wanted: impl Fn(File) -> bool) -> Vec<PathBuf> {
    let mut names = Vec::new();
    find_file(|file| {
        names.extend(is_wanted(File(file.dlpi_phdr as Address)).then(|| name_of(file)));
        None::<()>
    });
    let path = |name: &CString| match name.to_bytes() {
        b"" => env::current_exe(),
        name => fs::canonicalize(OsStr::from_bytes(name)),
    };
    names.iter().flat_map(path).collect()
}

fn name_of(file: &libc::dl_phdr_info) -> CString {
    // SAFETY: the loader gives every file a name, if only an empty one.
    unsafe { CStr::from_ptr(file.dlpi_name) }.to_owned()
}

fn holds(file: &libc::dl_phdr_info, address: Address) -> bool {
    // SAFETY: the loader filled both fields in.
    let segments = unsafe { slice::from_raw_parts(file.dlpi_phdr, file.dlpi_phnum.into()) };
    let offset = (address as u64).wrapping_sub(file.dlpi_addr);
    let mut loaded = segments.iter().filter(|segment| segment.p_type == libc::PT_LOAD);
    loaded.any(|segment| offset.wrapping_sub(segment.p_vaddr) < segment.p_memsz)
}

fn find_file<T>(mut pick: impl FnMut(&libc::dl_phdr_info) -> Option<T>) -> Option<T> {
    type Visit<'a> = &'a mut dyn FnMut(&libc::dl_phdr_info) -> bool;
    unsafe extern "C" fn step(
        file: *mut libc::dl_phdr_info,
        _: usize,
        visit: *mut c_void,
    ) -> c_int {
        // SAFETY: `visit` is the closure below, and `file` is the loader's.
        unsafe { (*visit.cast::<Visit>())(&*file).into() }
    }
    let mut picked = None;
    let mut visit: Visit = &mut |file| {
        picked = pick(file);
        picked.is_some()
    };
    // SAFETY: `step` takes what it is given.
    unsafe { libc::dl_iterate_phdr(Some(step), (&raw mut visit).cast()) };
    picked
}

/// A function of type `F` that is found at run time. Threads may race to find it, and none waits.
pub struct Late<F> {
    pub name: &'static CStr,
    address: AtomicUsize,
    signature: PhantomData<F>,
}

impl<F: Copy> Late<F> {
    pub const fn new(name: &'static CStr) -> Self {
        Self { name, address: AtomicUsize::new(0), signature: PhantomData }
    }

    pub fn get(&self) -> Option<F> {
        const { assert!(size_of::<F>() == size_of::<Address>()) };
        let address = self.address.load(Ordering::Acquire);
        // SAFETY: `set` was given an `F`.
        (address != 0).then(|| unsafe { mem::transmute_copy(&address) })
    }

    /// # Safety
    /// `address` must be zero or an `F`.
    pub unsafe fn set(&self, address: Address) {
        self.address.store(address, Ordering::Release);
    }
}

/// Declares functions, which return a status unless they say otherwise, and `bind`, which finds them all in a library.
macro_rules! late_functions {
    (@result) => { i32 };
    (@result $result:ty) => { $result };
    ($($item:ident = $name:literal($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        $(static $item: Late<unsafe extern "C" fn($($parameter),*) -> late_functions!(@result $($result)?)> = Late::new($name);)*

        fn bind(library: Library) {
            // SAFETY: each signature is the one in the vendor's header.
            $(unsafe { $item.set(library.symbol($name).unwrap_or(0)) };)*
        }
    };
}

pub(super) use late_functions;
