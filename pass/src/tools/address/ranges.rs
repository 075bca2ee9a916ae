//! What limits a thread's indices. Most accesses of shared arrays then need no check.

use crate::llvm::Global;

const WARP_SIZE: u32 = 32;

/// `threads` is a kernel's launch bound. LLVM applies that before inlining, and so to few of the reads.
pub fn promise(function: Global, threads: Option<u32>) {
    for call in function.instructions().filter(|it| it.callee().is_some() && it.ty().bits() == 32) {
        let reads = |name| call.callee().is_some_and(|it| it.name_starts_with(name));
        let end = match call.assembly_text() {
            Some(text) => {
                let text = String::from_utf8_lossy(&text);
                let words = text.split([' ', '\t', '\n', ',', ';']).filter(|it| !it.is_empty());
                words.eq(["mov.u32", "$0", "%laneid"]).then_some(WARP_SIZE)
            }
            None => threads.filter(|_| reads("llvm.nvvm.read.ptx.sreg.tid.")),
        };
        end.inspect(|&end| call.promise_below(end));
    }
}
