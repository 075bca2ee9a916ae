//! Device functions of our own, each written once for both vendors on top of `cuda.ll` and `hip.ll`.

pub mod launches;

use devshadow_formats::manifest::Language;

use super::target::sm_number;
use super::template::Template;
use super::warp_sync;
use crate::llvm::Global;

/// NVPTX looks at all calls of a function to compile each one, so no function may have more than this.
pub const CALLS_OF_A_COPY: usize = 1024;

/// Adds a new function for the processor that `caller` is for. `text` calls it `{name}`, and its
/// helpers `{name}.…`. It may come after the last optimisation.
pub fn define(
    stem: &str,
    text: &str,
    mut blanks: Vec<(&str, String)>,
    language: Language,
    caller: Global,
) -> Global {
    let module = caller.module();
    let inherited = ["target-cpu", "target-features"]
        .into_iter()
        .filter_map(|key| Some(format!(r#""{key}"="{}""#, caller.string_attribute(key)?)));
    let (sleep, fence) = match sm_number(caller) {
        70.. => ("nanosleep.u32 500;", "fence.acq_rel.sys;"),
        _ => ("", "membar.sys;"),
    };
    let (primitives, scope) = match language {
        Language::Cuda if warp_sync::is_barred(caller) => {
            (concat!(include_str!("cuda.ll"), include_str!("cuda_thread.ll")), "")
        }
        Language::Cuda => (concat!(include_str!("cuda.ll"), include_str!("cuda_warp.ll")), ""),
        Language::Hip => (include_str!("hip.ll"), r#"syncscope("agent")"#),
    };
    let name = (0..).map(|it| format!("{stem}_{it}")).find(|it| module.get(it).is_none());
    let name = name.expect("the range is endless");
    blanks.extend([
        ("name", name.clone()),
        ("target", Vec::from_iter(inherited).join(" ")),
        ("scope", scope.into()),
        ("sleep", sleep.into()),
        ("fence", fence.into()),
    ]);
    let blanks = Vec::from_iter(blanks.iter().map(|(key, value)| (*key, value.as_str())));
    let function = Template(&[primitives, text].concat()).instantiate(module, &blanks);

    let (helper_prefix, functions) = (format!("{name}."), module.functions());
    if language == Language::Hip {
        // The pass that promises these may have run already, and the new function breaks the promises.
        let ids = ["workgroup", "workitem"]
            .map(|of| ["x", "y", "z"].map(|axis| format!("{of}-id-{axis}")));
        for input in ids.as_flattened().iter().map(String::as_str).chain(["dispatch-ptr"]) {
            let promise = format!("amdgpu-no-{input}");
            functions.iter().for_each(|it| it.remove_string_attribute(&promise));
        }
    }
    for helper in functions.into_iter().filter(|it| it.name().starts_with(&helper_prefix)) {
        helper.calls().into_iter().for_each(|call| call.inline());
        helper.erase();
    }
    function
}

/// Puts `variable` in the place of a text's `@__devshadow.ROLE`. The linker would not join a
/// declaration to a variable that a library has made internal.
pub fn bind(role: &str, variable: Global) {
    let declaration = variable.module().variable(format!("__devshadow.{role}"));
    declaration.inspect(|it| it.replace_with(*variable));
}
