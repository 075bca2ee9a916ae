//! The kernel with which a snapshot reads many variables in one copy.
//!
//! It takes addresses that the host has found, by asking the runtime or in a unit's [`Table`].

use devshadow_formats::abi::GATHER_BLOCK;
use devshadow_formats::addresses::{self, Table};
use devshadow_formats::manifest::{Language, Manifest};

use crate::ir::special_arrays;
use crate::ir::target::{GLOBAL_SPACE, make_visible};
use crate::ir::template::Template;
use crate::llvm::{Linkage, Module};

/// Fewer variables are read about as fast one by one, and their image stays as clang would make it.
const FEWEST_VARIABLES: usize = 4;

/// AMDGPU's attributor, which infers these, has run by now. Left unsaid, each is set up for the
/// launch, and boards without PCIe atomics refuse a kernel that asks for a hostcall buffer.
const UNUSED_ON_AMD: [&str; 10] = [
    "hostcall-ptr",
    "heap-ptr",
    "implicitarg-ptr",
    "multigrid-sync-arg",
    "default-queue",
    "completion-action",
    "queue-ptr",
    "dispatch-ptr",
    "dispatch-id",
    "lds-kernel-id",
];

pub fn table_name(kernel: &str) -> String {
    format!("{kernel}_table")
}

pub fn add_if_worthwhile(module: Module, manifest: &mut Manifest) {
    let ours = manifest.variables.iter().filter(|it| !it.maybe_source && it.role().is_none());
    if manifest.gather.is_some() || ours.count() < FEWEST_VARIABLES {
        return;
    }
    let table = Table::planned(manifest);
    let name = format!(
        "__devshadow_gather_{}{}",
        manifest.cuid,
        table.as_ref().map_or("", |it| &it.suffix)
    );
    let (start, below) = match table {
        Some(_) => (format!("@{}", table_name(&name)), addresses::BELOW.to_string()),
        None => ("null".into(), "0".into()),
    };
    let declaration = table.as_ref().map(|_| format!("{start} = external addrspace(1) global i8"));
    let threads = GATHER_BLOCK.to_string();
    let unused = UNUSED_ON_AMD.map(|input| format!(r#" "amdgpu-no-{input}""#)).concat();
    let for_amd = format!(r#""amdgpu-flat-work-group-size"="1,{threads}"{unused}"#);
    let [convention, block, thread, attributes] = match manifest.language {
        Language::Cuda => {
            ["ptx_kernel", "llvm.nvvm.read.ptx.sreg.ctaid.x", "llvm.nvvm.read.ptx.sreg.tid.x", ""]
        }
        Language::Hip => {
            ["amdgpu_kernel", "llvm.amdgcn.workgroup.id.x", "llvm.amdgcn.workitem.id.x", &for_amd]
        }
    };
    let blanks = [
        ("name", name.as_str()),
        ("threads", &threads),
        ("declaration", declaration.as_deref().unwrap_or_default()),
        ("table", &start),
        ("below", &below),
        ("convention", convention),
        ("block", block),
        ("thread", thread),
        ("attributes", attributes),
    ];
    let kernel = Template(include_str!("gather.ll"))
        .instantiate(module, &blanks)
        .set_linkage(Linkage::External);
    if let Some(table) = table {
        let pointer = module.ptr_in(GLOBAL_SPACE);
        let address = |&index: &usize| {
            module
                .variable(&manifest.variables[index].symbol)
                .map_or(pointer.zero(), |it| it.cast_to(pointer))
        };
        let addresses = pointer.constant_array(&Vec::from_iter(table.indices.iter().map(address)));
        let blank = module.variable(table_name(&name)).expect("the kernel declares it");
        blank
            .set_alignment(8)
            .rebuild(addresses, GLOBAL_SPACE)
            .set_linkage(Linkage::Internal)
            .exempt_from_sanitizers();
    }
    make_visible(kernel, manifest.language);
    special_arrays::keep_alive(module, &[kernel]);
    manifest.gather = Some(name);
}
