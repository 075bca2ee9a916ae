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

pub fn add_if_worthwhile(module: Module, manifest: &mut Manifest) {
    let ours = manifest.variables.iter().filter(|variable| !variable.maybe_source);
    if manifest.gather.is_some() || ours.count() < FEWEST_VARIABLES {
        return;
    }
    let name = format!("__devshadow_gather_{}", manifest.cuid);
    let threads = GATHER_BLOCK.to_string();
    let group_size = format!(r#""amdgpu-flat-work-group-size"="1,{threads}""#);
    let [convention, block, thread, attributes] = match manifest.language {
        Language::Cuda => {
            ["ptx_kernel", "llvm.nvvm.read.ptx.sreg.ctaid.x", "llvm.nvvm.read.ptx.sreg.tid.x", ""]
        }
        Language::Hip => [
            "amdgpu_kernel",
            "llvm.amdgcn.workgroup.id.x",
            "llvm.amdgcn.workitem.id.x",
            &group_size,
        ],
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
