//! The steps from device IR to a container, which clang's driver would otherwise run.

use crate::{Case, Cuda};

impl Case {
    /// Compiles `ir` to the cubin or code object `code`.
    pub fn assemble(&self, ir: &str, code: &str) {
        let llc = self.llvm("llc").arg(format!("-mcpu={}", self.mode.arch())).arg(ir);
        if self.mode.language == Cuda {
            self.build(llc.args("-mattr=+ptx78 -o device.ptx"));
            self.build(self.cmd("ptxas").args("-arch=sm_90 device.ptx -o").arg(code));
        } else {
            self.build(llc.args("-filetype=obj -o device.o"));
            self.build(self.llvm("ld.lld").args("-shared device.o -o").arg(code));
        }
    }

    /// Packs `code` into the fat binary or offload bundle `image`.
    pub fn pack(&self, code: &str, image: &str) {
        if self.mode.language != Cuda {
            return self.bundle("/dev/null", code, image);
        }
        let words = format!("-64 --create {image} --image3=kind=elf,sm=90,file={code}");
        self.build(self.cmd("fatbinary").args(&words));
    }

    /// Puts HIP's `code` beside a host object.
    pub fn bundle(&self, host: &str, code: &str, output: &str) {
        let kind = if self.mode.rdc { "hip" } else { "hipv4" };
        let triple = self.llvm("clang").arg("-dumpmachine").succeeds().stdout.trim().to_owned();
        let targets = format!("host-{triple},{kind}-amdgcn-amd-amdhsa--gfx90a");
        let words = format!("-targets={targets} -input={host} -input={code} -output={output}");
        self.build(self.llvm("clang-offload-bundler").arg("-type=o").args(&words));
    }

    /// Packs relocatable `code` as the new driver does.
    pub fn pack_for_linker_wrapper(&self, code: &str, image: &str) {
        let target = match self.mode.language {
            Cuda => "kind=cuda,triple=nvptx64-nvidia-cuda",
            _ => "kind=hip,triple=amdgcn-amd-amdhsa",
        };
        let words = format!("--image=file={code},{target},arch={} -o {image}", self.mode.arch());
        self.build(self.llvm("clang-offload-packager").args(&words));
    }
}
