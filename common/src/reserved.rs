//! The names that compilers and device libraries give their own variables.

use devshadow_formats::Name;
use devshadow_formats::manifest::Variable;

/// An image has a symbol of this plus `NAME` for each variable that was left unexposed on purpose.
pub const LEFT_ALONE_PREFIX: &str = "__devshadow_left_";

/// Never a user's, whenever they appear.
const RESERVED_PREFIXES: [&str; 20] = [
    "llvm.",
    "__llvm",
    "__devshadow_",
    "__profc_",
    "__profd_",
    "__profn_",
    "__profvp_",
    "__profbm_",
    "__prof_",
    "__covrec_",
    "__sancov",
    "__asan",
    "___asan",
    "__odr_asan",
    "__cudart_",
    "__ocml_",
    "__ockl_",
    "__oclc_",
    "__hip_cuid_",
    "__clang_gpu_used_external",
];

/// Clang's own, if they are there before the first pass.
const FRONT_END_PREFIXES: [&str; 6] =
    [".compoundliteral", ".str", "__const.", "_ZGV", "_ZGR", "_ZT"];

/// The name of our own for a variable's shadow or storage on the host.
pub fn host_name(role: &str, variable: &Variable) -> String {
    format!("__devshadow_{role}.{}", variable.symbol)
}

pub fn is_reserved(name: &Name) -> bool {
    RESERVED_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// Whether clang, LLVM or a device library would give a variable this name.
pub fn is_compilers_name(name: &Name) -> bool {
    is_reserved(name) || FRONT_END_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}
