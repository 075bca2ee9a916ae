//! The library's list of hooked functions, against the vendors' headers.

use std::collections::BTreeMap;

use harness::{Case, Cuda, Mode, Suite, toolchain};

#[macro_use]
#[allow(unused_macros)]
#[path = "../../runtime/src/exports/calls.rs"]
mod calls;

/// Makes a slice of each function's name and its number of parameters.
macro_rules! list {
    ($([$($name:literal),+] $parameters:tt => $meaning:expr;)*) => {
        &[$($(($name, list!(@count $parameters))),+),*]
    };
    (@count ($($parameter:ident: $type:ty),*)) => { <[&str]>::len(&[$(stringify!($parameter)),*]) };
}

const HOOKED: [&[(&str, usize)]; 3] =
    [cuda_runtime_calls!(list), shared_library_calls!(list), lookup_calls!(list)];

/// A function with one of these in its name starts, records, loads, ends or waits for GPU work, or
/// allocates memory.
const MATTERS: [&str; 23] = [
    "Malloc",
    "MemAlloc",
    "HostAlloc",
    "HostRegister",
    "AddressReserve",
    "Launch",
    "BeginCapture",
    "BeginRecapture",
    "EndCapture",
    "GraphAddNode",
    "GraphAddKernelNode",
    "ModuleLoad",
    "LibraryLoad",
    "Unload",
    "Reset",
    "CtxDestroy",
    "Synchronize",
    "StreamQuery",
    "EventQuery",
    "Memcpy",
    "SetLimit",
    "GetProcAddress",
    "GetDriverEntryPoint",
];

/// Unless it also has one of these.
const DOES_NOT: [&str; 28] = [
    // No pointer leads into it, or it is a graph's own.
    "MallocArray",
    "Malloc3DArray",
    "MipmappedArray",
    "MemAllocNode",
    // It runs host code, or launches nothing.
    "LaunchHostFunc",
    "LaunchConfig",
    "GetLaunch",
    "LoadingMode",
    // It describes a copy, or does not wait for one.
    "Async",
    "MemcpyNode",
    "MemcpyNodeSetParams",
    // It copies nothing to the host, so no test has a result from it.
    "MemcpyTo",
    "HtoD",
    "DtoD",
    "HtoA",
    "AtoA",
    "AtoD",
    "DtoA",
    "Peer",
    "ToArray",
    "ArrayToArray",
    // No variable ends with it. A green context's variables are those of the primary context.
    "ResetPersistingL2Cache",
    "GreenCtxDestroy",
    "ExecutionCtxDestroy",
    "ArrayDestroy",
    "ResetGraph",
    // In ROCm's source, these two leave the device as it is.
    "hipCtxDestroy",
    "hipDevicePrimaryCtxReset",
];

pub fn add(suite: &mut Suite) {
    let each_header = |mode: Mode| mode.is_newest() && mode.is_distinct() && !mode.rdc;
    suite.without_gpu("hooks::headers", each_header, every_function_that_matters_is_hooked);
}

/// The functions of the C API, each with its number of parameters.
fn declared(case: &Case, flags: &str) -> BTreeMap<String, usize> {
    let (headers, folder) = match case.mode.language {
        Cuda => (&["cuda.h", "cuda_runtime_api.h"][..], case.cuda().join("include")),
        _ => (&["hip/hip_runtime_api.h"][..], toolchain().join("rocm/usr/include")),
    };
    case.write("api.c", String::from_iter(headers.iter().map(|it| format!("#include <{it}>\n"))));
    let clang =
        case.llvm("clang").args("-fsyntax-only -w -Xclang -ast-dump=json -D__HIP_PLATFORM_AMD__");
    let tree = clang.args(flags).arg("-I").arg(folder).arg("api.c").succeeds().json();
    let functions =
        tree["inner"].as_array().unwrap().iter().filter(|it| it["kind"] == "FunctionDecl");
    let describe = |function: &serde_json::Value| {
        let parts = function["inner"].as_array().into_iter().flatten();
        let count = parts.filter(|it| it["kind"] == "ParmVarDecl").count();
        (function["name"].as_str().unwrap().to_owned(), count)
    };
    functions.filter(|it| it["storageClass"] != "static").map(describe).collect()
}

fn every_function_that_matters_is_hooked(case: &Case) {
    let hooked = BTreeMap::from_iter(HOOKED.concat());
    let mut all = declared(case, "");
    all.extend(declared(
        case,
        "-DCUDA_API_PER_THREAD_DEFAULT_STREAM -DHIP_API_PER_THREAD_DEFAULT_STREAM",
    ));
    let has_any = |name: &str, parts: &[&str]| parts.iter().any(|part| name.contains(part));
    let matters = |name: &&String| {
        has_any(name, &MATTERS) && !has_any(name, &DOES_NOT) || name.contains("llocAsync")
    };
    assert!(all.keys().filter(matters).count() > 30);
    let missing = all.keys().filter(matters).filter(|name| !hooked.contains_key(name.as_str()));
    assert_eq!(Vec::from_iter(missing), [""; 0]);

    // One name has five parameters in CUDA 12 and six in CUDA 13, and its hook passes six on.
    let differs = |(name, count): &(&String, &usize)| {
        let is_enough =
            |ours: usize| ours == **count || *name == "cudaGraphAddNode" && ours > **count;
        hooked.get(name.as_str()).is_some_and(|&ours| !is_enough(ours))
    };
    assert_eq!(Vec::from_iter(all.iter().filter(differs)), []);
}
