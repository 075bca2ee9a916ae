//! The options that nvcc 12 and 13 document, each with what it means for a compile by clang.

use self::Meaning::*;
use self::Takes::{List, Nothing, One};

pub struct Spec {
    /// Written after `--`.
    pub long: &'static str,
    /// Written after `-`.
    pub short: &'static str,
    pub takes: Takes,
    pub meaning: Meaning,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Takes {
    Nothing,
    One,
    /// Values with commas between them.
    List,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Meaning {
    /// Clang's flags, once for each value, which takes the place of `{}`.
    Clang(&'static [&'static str]),
    /// Clang's flags for `true` and for `false`. The last such option holds.
    Switch(&'static [&'static str], &'static [&'static str]),
    /// It changes only messages, speed or size, or lifts a restriction that clang does not have.
    Harmless,
    /// It is for the link, which the real nvcc makes.
    OfLink,
    /// Clang has nothing like it, so the real nvcc builds the file.
    OnlyNvcc,
    /// It chooses what is made.
    Makes(Phase),
    /// `-c`, with device code that is relocatable or not.
    Compiles {
        is_relocatable: bool,
    },
    Relocatable,
    FastMath,
    DefaultStream,
    HostCompiler,
    HostFlags,
    ForwardsUnknown,
    Architecture,
    Code,
    GenerateCode,
    Language,
    Output,
    OutputFolder,
    OptionsFile,
    /// It asks for a dependency file beside the compile.
    Dependencies,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phase {
    Object,
    Ptx,
    Cubin,
    Fatbin,
    /// A program, a library or a device link.
    Link,
    /// Device code in a form that only NVIDIA's compiler can write.
    OwnIr,
    /// No code: an answer, preprocessed text or dependencies.
    Text,
}

impl Meaning {
    pub fn is_architecture(self) -> bool {
        matches!(self, Architecture | Code | GenerateCode)
    }
}

const fn spec(long: &'static str, short: &'static str, takes: Takes, meaning: Meaning) -> Spec {
    Spec { long, short, takes, meaning }
}

const LINE_TABLES: &str = "-gline-tables-only";

#[rustfmt::skip]
pub static OPTIONS: &[Spec] = &[
    spec("compile", "c", Nothing, Makes(Phase::Object)),
    spec("device-c", "dc", Nothing, Compiles { is_relocatable: true }),
    spec("device-w", "dw", Nothing, Compiles { is_relocatable: false }),
    spec("ptx", "ptx", Nothing, Makes(Phase::Ptx)),
    spec("cubin", "cubin", Nothing, Makes(Phase::Cubin)),
    spec("fatbin", "fatbin", Nothing, Makes(Phase::Fatbin)),
    spec("link", "link", Nothing, Makes(Phase::Link)),
    spec("device-link", "dlink", Nothing, Makes(Phase::Link)),
    spec("lib", "lib", Nothing, Makes(Phase::Link)),
    spec("run", "run", Nothing, Makes(Phase::Link)),
    spec("cuda", "cuda", Nothing, Makes(Phase::OwnIr)),
    spec("optix-ir", "optix-ir", Nothing, Makes(Phase::OwnIr)),
    spec("ltoir", "ltoir", Nothing, Makes(Phase::OwnIr)),
    spec("preprocess", "E", Nothing, Makes(Phase::Text)),
    spec("generate-dependencies", "M", Nothing, Makes(Phase::Text)),
    spec("generate-nonsystem-dependencies", "MM", Nothing, Makes(Phase::Text)),
    spec("fdevice-syntax-only", "fdevice-syntax-only", Nothing, Makes(Phase::Text)),
    spec("dryrun", "dryrun", Nothing, Makes(Phase::Text)),
    spec("clean-targets", "clean", Nothing, Makes(Phase::Text)),
    spec("list-gpu-code", "code-ls", Nothing, Makes(Phase::Text)),
    spec("list-gpu-arch", "arch-ls", Nothing, Makes(Phase::Text)),
    spec("help", "h", Nothing, Makes(Phase::Text)),
    spec("version", "V", Nothing, Makes(Phase::Text)),

    spec("output-file", "o", One, Output),
    spec("output-directory", "odir", One, OutputFolder),
    spec("options-file", "optf", List, OptionsFile),
    spec("x", "x", One, Language),
    spec("generate-dependencies-with-compile", "MD", Nothing, Dependencies),
    spec("generate-nonsystem-dependencies-with-compile", "MMD", Nothing, Dependencies),
    spec("dependency-output", "MF", One, Dependencies),
    spec("dependency-target-name", "MT", One, Dependencies),
    spec("generate-dependency-targets", "MP", Nothing, Dependencies),

    spec("pre-include", "include", List, Clang(&["-include", "{}"])),
    spec("define-macro", "D", List, Clang(&["-D{}"])),
    spec("undefine-macro", "U", List, Clang(&["-U{}"])),
    spec("include-path", "I", List, Clang(&["-I{}"])),
    spec("system-include", "isystem", List, Clang(&["-isystem", "{}"])),
    spec("std", "std", One, Clang(&["-std={}"])),
    spec("ftemplate-depth", "ftemplate-depth", One, Clang(&["-ftemplate-depth={}"])),
    spec("no-exceptions", "noeh", Nothing, Clang(&["-fno-exceptions"])),
    spec("optimize", "O", One, Clang(&["-Xarch_host", "-O{}"])),
    spec("profile", "pg", Nothing, Clang(&["-Xarch_host", "-pg"])),
    spec("debug", "g", Nothing, Clang(&["-Xarch_host", "-g"])),
    spec("generate-line-info", "lineinfo", Nothing, Clang(&["-Xarch_device", LINE_TABLES])),
    // Kernels stay optimised: their counts are exact either way, and tests should not take ten times as long.
    spec("device-debug", "G", Nothing, Clang(&["-Xarch_device", LINE_TABLES, "-D__CUDACC_DEBUG__"])),
    spec("expt-relaxed-constexpr", "expt-relaxed-constexpr", Nothing, Clang(&["-D__CUDACC_RELAXED_CONSTEXPR__"])),
    spec("extended-lambda", "extended-lambda", Nothing, Clang(&["-D__DEVSHADOW_EXTENDED_LAMBDA"])),
    spec("expt-extended-lambda", "expt-extended-lambda", Nothing, Clang(&["-D__DEVSHADOW_EXTENDED_LAMBDA"])),
    spec("ptxas-options", "Xptxas", List, Clang(&["-Xcuda-ptxas", "{}"])),
    spec("maxrregcount", "maxrregcount", One, Clang(&["-Xcuda-ptxas", "--maxrregcount={}"])),
    spec("resource-usage", "res-usage", Nothing, Clang(&["-Xcuda-ptxas", "--verbose"])),
    spec("default-stream", "default-stream", One, DefaultStream),
    spec("relocatable-device-code", "rdc", One, Relocatable),

    spec("use_fast_math", "use_fast_math", Nothing, FastMath),
    spec("ftz", "ftz", One, Switch(&["-fgpu-flush-denormals-to-zero"], &[])),
    spec("prec-div", "prec-div", One, Switch(&[], &["-mllvm", "-nvptx-prec-divf32=1"])),
    // Clang's `sqrtf` is the approximate one unless it is told.
    spec("prec-sqrt", "prec-sqrt", One, Switch(&["-D__nv_sqrtf=__nv_fsqrt_rn"], &["-mllvm", "-nvptx-prec-sqrtf32=0"])),
    spec("fmad", "fmad", One, Switch(&[], &["-Xarch_device", "-ffp-contract=off", "-Xcuda-ptxas", "--fmad=false"])),

    spec("gpu-architecture", "arch", One, Architecture),
    spec("gpu-code", "code", One, Code),
    spec("generate-code", "gencode", One, GenerateCode),

    spec("compiler-bindir", "ccbin", One, HostCompiler),
    spec("compiler-options", "Xcompiler", List, HostFlags),
    spec("forward-unknown-to-host-compiler", "forward-unknown-to-host-compiler", Nothing, ForwardsUnknown),
    spec("forward-unknown-opts", "forward-unknown-opts", Nothing, ForwardsUnknown),

    spec("library", "l", List, OfLink),
    spec("library-path", "L", List, OfLink),
    spec("shared", "shared", Nothing, OfLink),
    spec("cudart", "cudart", One, OfLink),
    spec("cudadevrt", "cudadevrt", One, OfLink),
    spec("linker-options", "Xlinker", List, OfLink),
    spec("archive-options", "Xarchive", List, OfLink),
    spec("nvlink-options", "Xnvlink", List, OfLink),
    spec("archiver-binary", "arbin", One, OfLink),
    spec("forward-unknown-to-host-linker", "forward-unknown-to-host-linker", Nothing, OfLink),
    spec("no-device-link", "nodlink", Nothing, OfLink),
    spec("run-args", "run-args", List, OfLink),
    spec("host-linker-script", "hls", One, OfLink),
    spec("augment-host-linker-script", "aug-hls", Nothing, OfLink),
    spec("relocatable-link", "r", Nothing, OfLink),
    spec("host-relocatable-link", "r", Nothing, OfLink),

    spec("dlink-time-opt", "dlto", Nothing, Harmless),
    spec("lto", "lto", Nothing, Harmless),
    spec("machine", "m", One, Harmless),
    spec("m64", "m64", Nothing, Harmless),
    spec("allow-unsupported-compiler", "allow-unsupported-compiler", Nothing, Harmless),
    spec("objdir-as-tempdir", "objtemp", Nothing, Harmless),
    spec("verbose", "v", Nothing, Harmless),
    spec("threads", "t", One, Harmless),
    spec("jobserver", "jobserver", Nothing, Harmless),
    spec("split-compile", "split-compile", One, Harmless),
    spec("split-compile-extended", "split-compile-extended", One, Harmless),
    spec("Ofast-compile", "Ofc", One, Harmless),
    spec("dopt", "dopt", One, Harmless),
    spec("optimization-info", "opt-info", List, Harmless),
    spec("extra-device-vectorization", "extra-device-vectorization", Nothing, Harmless),
    spec("jump-table-density", "jtd", One, Harmless),
    spec("restrict", "restrict", Nothing, Harmless),
    spec("source-in-ptx", "src-in-ptx", Nothing, Harmless),
    spec("no-compress", "no-compress", Nothing, Harmless),
    spec("compress-mode", "compress-mode", One, Harmless),
    spec("fatbin-options", "Xfatbin", List, Harmless),
    spec("frandom-seed", "frandom-seed", One, Harmless),
    spec("static-global-template-stub", "static-global-template-stub", One, Harmless),
    spec("device-entity-has-hidden-visibility", "device-entity-has-hidden-visibility", One, Harmless),
    spec("no-host-device-initializer-list", "nohdinitlist", Nothing, Harmless),
    spec("no-host-device-move-forward", "nohdmoveforward", Nothing, Harmless),
    spec("time", "time", One, Harmless),
    spec("ftemplate-backtrace-limit", "ftemplate-backtrace-limit", One, Harmless),
    spec("disable-warnings", "w", Nothing, Harmless),
    spec("Werror", "Werror", List, Harmless),
    spec("Wreorder", "Wreorder", Nothing, Harmless),
    spec("Wdefault-stream-launch", "Wdefault-stream-launch", Nothing, Harmless),
    spec("Wmissing-launch-bounds", "Wmissing-launch-bounds", Nothing, Harmless),
    spec("Wext-lambda-captures-this", "Wext-lambda-captures-this", Nothing, Harmless),
    spec("Wno-deprecated-declarations", "Wno-deprecated-declarations", Nothing, Harmless),
    spec("Wno-deprecated-gpu-targets", "Wno-deprecated-gpu-targets", Nothing, Harmless),
    spec("display-error-number", "err-no", Nothing, Harmless),
    spec("no-display-error-number", "no-err-no", Nothing, Harmless),
    spec("diag-error", "diag-error", List, Harmless),
    spec("diag-suppress", "diag-suppress", List, Harmless),
    spec("diag-warn", "diag-warn", List, Harmless),
    spec("brief-diagnostics", "brief-diag", One, Harmless),
    // Projects use it for the front end's messages.
    spec("cudafe-options", "Xcudafe", List, Harmless),
    // These are for Windows.
    spec("use-local-env", "use-local-env", Nothing, Harmless),
    spec("force-cl-env-setup", "force-cl-env-setup", Nothing, Harmless),
    spec("input-drive-prefix", "idp", One, Harmless),
    spec("dependency-drive-prefix", "ddp", One, Harmless),
    spec("drive-prefix", "dp", One, Harmless),

    spec("keep", "keep", Nothing, OnlyNvcc),
    spec("keep-dir", "keep-dir", One, OnlyNvcc),
    spec("save-temps", "save-temps", Nothing, OnlyNvcc),
    spec("fdevice-time-trace", "fdevice-time-trace", One, OnlyNvcc),
    spec("gen-opt-lto", "gen-opt-lto", Nothing, OnlyNvcc),
    spec("entries", "e", List, OnlyNvcc),
    spec("keep-device-functions", "keep-device-functions", Nothing, OnlyNvcc),
    spec("extensible-whole-program", "ewp", Nothing, OnlyNvcc),
    spec("relocatable-ptx", "reloc-ptx", Nothing, OnlyNvcc),
    spec("compile-as-tools-patch", "astoolspatch", Nothing, OnlyNvcc),
    spec("device-stack-protector", "device-stack-protector", One, OnlyNvcc),
    spec("sanitize", "sanitize", One, OnlyNvcc),
    spec("no-align-double", "no-align-double", Nothing, OnlyNvcc),
    spec("libdevice-directory", "ldir", One, OnlyNvcc),
    spec("target-directory", "target-dir", One, OnlyNvcc),
    spec("dont-use-profile", "noprof", Nothing, OnlyNvcc),
    spec("qpp-config", "qpp-config", One, OnlyNvcc),
];

pub fn named(long: &str) -> &'static Spec {
    OPTIONS.iter().find(|it| it.long == long).expect("the table has it")
}
