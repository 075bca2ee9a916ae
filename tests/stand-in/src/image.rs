//! A device image, and its twin in each context.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::ffi::{CStr, CString, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, slice};

use devshadow_formats::image::{self, Contents, Symbol};
use devshadow_formats::{Name, container};

use crate::context::Values;

pub struct Image {
    pub kernels: Vec<Name>,
    pub variables: HashMap<Name, Symbol>,
    /// The kernels that have been loaded into each context.
    pub launched: HashSet<(usize, Name)>,
    twins: HashMap<usize, Twin>,
}

pub struct Twin {
    library: usize,
    /// A launch must not wait for the dynamic loader, as the real ones do not.
    found: RefCell<HashMap<Name, usize>>,
    /// Each variable's address, and its bytes as they were at first.
    first_values: Values,
}

type Launcher = unsafe extern "C" fn(*mut *mut c_void);
type Runner = unsafe extern "C" fn(Launcher, *mut *mut c_void, u32, u32) -> i32;

impl Image {
    pub fn at(address: usize) -> Self {
        let bytes = unsafe {
            slice::from_raw_parts(address as *const u8, end_of_mapping(address) - address)
        };
        Self::of(bytes)
    }

    pub fn in_file(path: *const c_char) -> Self {
        Self::of(&fs::read(unsafe { CStr::from_ptr(path) }.to_str().unwrap()).unwrap())
    }

    fn of(bytes: &[u8]) -> Self {
        let contents = if container::is_container(bytes) {
            let entries = container::without_redundant_ptx(container::read_first(bytes).unwrap());
            let wanted = env::var("STAND_IN_ARCH").ok();
            let entry =
                entries.iter().find(|it| wanted.as_ref().is_none_or(|arch| *arch == it.arch));
            image::read(&entry.unwrap().bytes().unwrap())
        } else if image::is_elf(bytes) {
            image::read(bytes)
        } else {
            image::read(bytes.split(|&byte| byte == 0).next().unwrap())
        };
        let Contents { kernels, variables, .. } = contents.unwrap();
        let variables = variables.into_iter().map(|symbol| (symbol.name.clone(), symbol)).collect();
        Self { kernels, variables, launched: HashSet::new(), twins: HashMap::new() }
    }

    pub fn is_in(&self, context: usize) -> bool {
        self.twins.contains_key(&context)
    }

    pub fn on(&mut self, context: usize) -> &Twin {
        let variables = &self.variables;
        self.twins.entry(context).or_insert_with(|| Twin::load(variables))
    }

    pub fn holds(&self, context: usize, start: usize, size: usize) -> bool {
        let mut variables =
            self.twins.get(&context).into_iter().flat_map(|twin| &twin.first_values);
        variables.any(|(address, bytes)| *address <= start && start + size <= address + bytes.len())
    }

    /// Managed variables keep their values, as they do on NVIDIA's runtime.
    pub fn reset(&self, context: usize) {
        let Some(twin) = self.twins.get(&context) else { return };
        let managed = self.variables.values().filter(|symbol| symbol.managed);
        let managed: Vec<_> = managed.filter_map(|symbol| twin.address(&symbol.name)).collect();
        for (address, bytes) in
            twin.first_values.iter().filter(|(address, _)| !managed.contains(address))
        {
            unsafe { (*address as *mut u8).copy_from(bytes.as_ptr(), bytes.len()) };
        }
    }
}

impl Twin {
    fn load(variables: &HashMap<Name, Symbol>) -> Self {
        let mut units: Vec<_> =
            variables.keys().filter(|name| name.starts_with("__devshadow_twin_")).collect();
        units.sort();
        assert!(!units.is_empty(), "this image was compiled without its twin");
        // The dynamic linker loads a file once, and each context needs its own variables.
        let copy = tempfile::NamedTempFile::new_in(folder()).unwrap().into_temp_path();
        fs::copy(linked(&units), &copy).unwrap();
        let path = CString::new(copy.as_os_str().as_bytes()).unwrap();
        let library = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW) } as usize;
        assert!(library != 0, "{:?}", unsafe { std::ffi::CStr::from_ptr(libc::dlerror()) });

        let mut twin = Self { library, found: RefCell::default(), first_values: Vec::new() };
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        for symbol in variables.values() {
            let Some(address) = twin.address(&symbol.name) else { continue };
            let size = symbol.size as usize;
            if symbol.constant {
                let writable = libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC;
                unsafe {
                    libc::mprotect((address / page * page) as _, address % page + size, writable)
                };
            }
            twin.first_values.push((
                address,
                unsafe { slice::from_raw_parts(address as *const u8, size) }.to_vec(),
            ));
        }
        twin
    }

    pub fn values(&self) -> Values {
        let now = |(address, first): &(usize, Vec<u8>)| {
            (
                *address,
                unsafe { slice::from_raw_parts(*address as *const u8, first.len()) }.to_vec(),
            )
        };
        self.first_values.iter().map(now).collect()
    }

    pub fn address(&self, name: &Name) -> Option<usize> {
        let address = *self.found.borrow_mut().entry(name.clone()).or_insert_with(|| {
            let name = CString::new(name.as_bytes()).unwrap();
            unsafe { libc::dlsym(self.library as _, name.as_ptr()) as usize }
        });
        (address != 0).then_some(address)
    }

    /// Returns false if a thread trapped.
    pub fn run(
        &self,
        kernel: &Name,
        arguments: *mut *mut c_void,
        blocks: u32,
        threads: u32,
    ) -> bool {
        let launcher = self.address(&kernel.with_prefix("__twin_launch_")).unwrap();
        let runner = self.address(&"twin_run".into()).unwrap();
        unsafe {
            let (runner, launcher) = (
                std::mem::transmute::<usize, Runner>(runner),
                std::mem::transmute::<usize, Launcher>(launcher),
            );
            runner(launcher, arguments, blocks, threads) != 0
        }
    }
}

impl Drop for Twin {
    fn drop(&mut self) {
        unsafe { libc::dlclose(self.library as _) };
    }
}

fn folder() -> PathBuf {
    env::var_os("TWIN_DIR").expect("TWIN_DIR is set").into()
}

fn linked(units: &[&Name]) -> PathBuf {
    let library = folder().join(format!("{}-of-{}.so", units[0], units.len()));
    if !library.exists() {
        let runner = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/twin_runner.c");
        let status = Command::new(env::var_os("TWIN_CLANG").expect("TWIN_CLANG is set"))
            .args(["-shared", "-fPIC", "-w", "-Wl,-Bsymbolic", "-o"])
            .args([&library, &runner])
            .args(units.iter().map(|unit| folder().join(format!("{unit}.bc"))))
            .status();
        assert!(status.unwrap().success());
    }
    library
}

fn end_of_mapping(address: usize) -> usize {
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let ends = maps
        .lines()
        .filter_map(|line| usize::from_str_radix(line.split(['-', ' ']).nth(1)?, 16).ok());
    ends.filter(|&end| end > address).min().unwrap()
}
