//! A unit: the variables of one source file, from a host object or a device image alone.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::CString;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use devshadow_formats::Name;
use devshadow_formats::abi::Api;
use devshadow_formats::finding::MAILBOX_ROLE;
use devshadow_formats::manifest::{Kind, Language, Manifest, Variable};

use crate::gpu::Context;
use crate::lifecycle::UnitId;
use crate::sys::callback::Described;
use crate::sys::gpu::Image;
use crate::sys::host_table::HostTable;
use crate::sys::loader::File;
use crate::sys::lock::Lazy;
use crate::sys::memory::{Allocation, HostMemory};
use crate::sys::process::Dso;

pub struct Unit {
    pub id: UnitId,
    pub manifest: Manifest,
    pub origin: Origin,
    /// The program or library that holds its host code or its image.
    pub file: Option<File>,
    /// The variables that no earlier unit of its image has listed.
    pub listed: Vec<usize>,
    /// The same for the control variables of streams, which are not among those.
    pub streams: Vec<usize>,
    /// The same for the variables that have a [role](Variable::role).
    pub roles: Vec<usize>,
    pub names: Names,
}

pub enum Origin {
    Host {
        table: HostTable,
        dso: Dso,
        /// What the CUDA runtime has loaded for it, where `devshadow run` can see that; else zero.
        library: AtomicUsize,
    },
    Image {
        image: Image,
        /// A module's context.
        home: Option<Context>,
        /// Nothing for CUDA, whose driver API is used.
        hip: Option<Box<Api>>,
        /// By the variable's index.
        pinned: BTreeMap<usize, Allocation>,
    },
}

/// Each part is worked out when it is first needed. Demangling is slow.
#[derive(Default)]
pub struct Names {
    /// Indices by name and by demangled name.
    indices: Lazy<BTreeSet<(Name, usize)>>,
    source: Lazy<CString>,
    /// The name and the symbol.
    of_variables: Lazy<Vec<[CString; 2]>>,
}

/// One copy of a variable.
#[derive(Clone)]
pub struct Located {
    pub unit: Arc<Unit>,
    pub index: usize,
}

impl Origin {
    pub fn host(table: HostTable, library: Option<usize>) -> Self {
        Self::Host { table, dso: table.dso(), library: library.unwrap_or(0).into() }
    }

    pub fn home(&self) -> Option<Context> {
        match *self {
            Self::Host { .. } => None,
            Self::Image { home, .. } => home,
        }
    }
}

impl Unit {
    pub fn language(&self) -> Language {
        self.manifest.language
    }

    pub fn table(&self) -> Option<&HostTable> {
        match &self.origin {
            Origin::Host { table, .. } => Some(table),
            Origin::Image { .. } => None,
        }
    }

    /// The program or library whose unloading ends the unit. For an image, that is the one with this code.
    pub fn dso(&self) -> Dso {
        match self.origin {
            Origin::Host { dso, .. } => dso,
            Origin::Image { .. } => Dso::own(),
        }
    }

    pub fn image(&self) -> Option<Image> {
        match &self.origin {
            Origin::Host { library, .. } => {
                Some(library.load(Ordering::Acquire)).filter(|&it| it != 0).map(Image::Library)
            }
            Origin::Image { image, .. } => Some(*image),
        }
    }

    /// Tells a host unit which library the CUDA runtime has loaded for it, or that it has none.
    pub fn bind(&self, handle: Option<usize>) {
        if let Origin::Host { library, .. } = &self.origin {
            library.store(handle.unwrap_or(0), Ordering::Release);
        }
    }

    pub fn home(&self) -> Option<Context> {
        self.origin.home()
    }

    /// The index of its variable with this role.
    pub fn with_role(&self, role: &str) -> Option<usize> {
        self.roles.iter().copied().find(|&index| self.manifest.variables[index].has_role(role))
    }

    /// The index of the variable that tells its kernels where to report.
    pub fn mailbox(&self) -> Option<usize> {
        self.with_role(MAILBOX_ROLE)
    }

    /// Whether the user has marked one of its variables as a counter.
    pub fn has_counter(&self) -> bool {
        self.listed.iter().any(|&index| self.manifest.variables[index].counter)
    }

    pub fn pinned(&self) -> impl Iterator<Item = (usize, &Variable)> {
        self.manifest.variables.iter().enumerate().filter(|(_, it)| it.kind == Kind::Pinned)
    }

    pub fn pinned_storage(&self, index: usize) -> HostMemory {
        match &self.origin {
            Origin::Host { table, .. } => table.pinned_storage(index),
            Origin::Image { pinned, .. } => pinned[&index].memory(),
        }
    }

    pub fn variables(self: &Arc<Self>) -> Vec<Located> {
        self.listed.iter().map(|&index| Located { unit: self.clone(), index }).collect()
    }

    pub fn find(self: &Arc<Self>, name: &Name) -> Vec<Located> {
        let spellings = |(index, variable): (usize, &Variable)| {
            let demangled = variable.name.demangled().map(Name::from);
            demangled.into_iter().chain([variable.name.clone()]).map(move |name| (name, index))
        };
        let all = || self.manifest.variables.iter().enumerate().flat_map(spellings).collect();
        let matches = self
            .names
            .indices
            .get_or_init(all)
            .range((name.clone(), 0)..=(name.clone(), usize::MAX));
        let listed = matches.filter(|(_, index)| self.listed.binary_search(index).is_ok());
        listed.map(|&(_, index)| Located { unit: self.clone(), index }).collect()
    }
}

impl Located {
    pub fn variable(&self) -> &Variable {
        &self.unit.manifest.variables[self.index]
    }

    pub fn describe(&self) -> Described {
        let Unit { manifest, names, .. } = &*self.unit;
        let c_text = |text: &[u8]| CString::new(text).unwrap_or_default();
        let both = |it: &Variable| [it.name.as_bytes(), it.symbol.as_bytes()].map(c_text);
        let all = names.of_variables.get_or_init(|| manifest.variables.iter().map(both).collect());
        let [name, symbol] = &all[self.index];
        Described {
            handle: u64::from(self.unit.id) << 32 | self.index as u64,
            name: name.as_ptr(),
            symbol: symbol.as_ptr(),
            unit: names.source.get_or_init(|| c_text(manifest.source.as_bytes())).as_ptr(),
            size: self.variable().size as usize,
            kind: match self.variable().kind {
                Kind::Device => 0,
                Kind::Managed => 1,
                Kind::Pinned => 2,
            },
        }
    }
}
