//! The kernel with which a snapshot reads many variables in one copy.
//!
//! It takes addresses that the host found at run time. A table of them in the
//! image would cost ptxas a second for 10,000 variables.

use devshadow_formats::abi::GATHER_BLOCK;
use devshadow_formats::manifest::{Language, Manifest};

use crate::ir::special_arrays;
use crate::ir::target::make_visible;
use crate::ir::template::Template;
use crate::llvm::{Linkage, Module};

/// Fewer variables are read about as fast one by one, and their image stays as clang would make it.
const FEWEST_VARIABLES: usize = 4;

/// The pass that finds this out has run by now. Left unsaid, the runtime would set each up for the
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

pub fn add_if_worthwhile(module: Module, manifest: &mut Manifest) {
    let ours = manifest.variables.iter().filter(|variable| !variable.maybe_source);
    if manifest.gather.is_some() || ours.count() < FEWEST_VARIABLES {
        return;
    }
    let name = format!("__devshadow_gather_{}", manifest.cuid);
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
        ("convention", convention),
        ("block", block),
        ("thread", thread),
        ("attributes", attributes),
    ];
    let kernel = Template(include_str!("gather.ll"))
        .instantiate(module, &blanks)
        .set_linkage(Linkage::External);
    make_visible(kernel, manifest.language);
    special_arrays::keep_alive(module, &[kernel]);
    manifest.gather = Some(name);
}
