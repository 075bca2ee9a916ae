//! Turning placeholders into calls of `append.ll`, made only while someone listens.

use std::collections::HashMap;
use std::mem::offset_of;

use devshadow_common::diagnostic::{Result, fail};
use devshadow_formats::channel::{self, Control, Descriptor, Header, State};
use devshadow_formats::manifest::Language;

use super::record::{APPEND, Pieces};
use crate::ir::library::launches::Table;
use crate::ir::target::GLOBAL_SPACE;
use crate::ir::{images, library};
use crate::llvm::{Builder, Global, Module};

const KERNELS: &str = "__devshadow_running_kernels";
const LOOKUP: &str = "__devshadow_running_kernel";

/// `controlled` has each stream with its control variable.
pub fn lower_appends(
    module: Module,
    language: Language,
    controlled: &[(Global, Global)],
) -> Result<()> {
    let calls = APPEND.calls(module);
    if calls.is_empty() {
        APPEND.erase_declarations(module);
        return Ok(());
    }
    let controls: HashMap<_, _> =
        controlled.iter().map(|&(it, control)| (*it, (it, control))).collect();
    let (kernels, mut appends, mut lookup) = (images::kernel_set(module), HashMap::new(), None);
    for call in calls {
        let (function, operands) = (call.block().function(), call.operands());
        let Some(&(stream, control)) = controls
            .get(&operands[0].without_casts())
            .filter(|(it, _)| it.size() == Some(module.size_of(operands[1].ty())))
        else {
            fail!("`{}` appends to what is no longer the same stream", function.name().readable(); "do not replace or resize a stream, or take its marker off, once it has stores");
        };
        let append = *appends.entry(control).or_insert_with(|| define(stream, language, function));
        let at = Builder::before(call);
        let channel = at.invariant_load(module.ptr_in(GLOBAL_SPACE), *control);
        let listening = Builder::rarely_before(call, at.is_nonzero(channel));
        let kernel = match kernels.contains(&function) {
            true => module.i32(channel::kernel_id(function.name()).into()),
            false => listening
                .call(*lookup.get_or_insert_with(|| define_lookup(language, function)), &[]),
        };
        listening.call(append, &[*control, channel, kernel, operands[1]]);
        call.erase_instruction();
    }
    APPEND.erase_declarations(module);
    Ok(())
}

/// Has the kernels that append through another function, a library's too, say who they are.
pub fn identify_kernels(module: Module, language: Language, is_relocatable: bool) {
    if module.variable(KERNELS).is_some() {
        let lookups = module.functions().into_iter().filter(|it| it.name_starts_with(LOOKUP));
        let id = |_: &Builder, kernel: Global| module.i64(channel::kernel_id(kernel.name()).into());
        Table::named(module, KERNELS).fill(lookups.collect(), language, is_relocatable, id);
    }
}

fn define_lookup(language: Language, caller: Global) -> Global {
    let text = include_str!("running_kernel.ll");
    Table::named(caller.module(), KERNELS).define(LOOKUP, text, Vec::new(), language, caller)
}

/// Each stream has a function of its own, since threads that come from different calls may meet in it.
fn define(stream: Global, language: Language, caller: Global) -> Global {
    let size = stream.size().expect("its stores were replaced");
    let pieces = Pieces::of(size);
    let mut blanks = vec![
        ("record", pieces.ty(stream.module()).to_string()),
        ("size", size.to_string()),
        ("width", pieces.width.to_string()),
    ];
    blanks.extend(layout().map(|(key, number)| (key, number.to_string())));
    library::define("__devshadow_append", include_str!("append.ll"), blanks, language, caller)
}

fn layout() -> impl Iterator<Item = (&'static str, u64)> {
    macro_rules! offsets {
        ($($type:ident: $($field:ident),+;)*) => {
            [$($((concat!(stringify!($type), ".", stringify!($field)), offset_of!($type, $field) as u64),)+)*]
        };
    }
    let offsets = offsets! {
        Control: descriptor, lost;
        Header: rings, kernels;
        State: host, host_beat, claimed, head, released, beat, stuck, asking;
    };
    const { assert!(size_of::<Header>() == size_of::<State>() && channel::RUNNING_SLOTS == 8) };
    offsets.into_iter().chain([
        ("STATE_SIZE", size_of::<State>() as u64),
        ("GRAIN", channel::GRAIN),
        ("LEAST_COST", channel::LEAST_COST),
        ("MARGIN", channel::MARGIN),
        ("DESCRIPTORS_AT", channel::DESCRIPTORS_AT),
        ("PLACE_AT", Descriptor::PLACE_AT.into()),
        ("TAG_AT", Descriptor::TAG_AT.into()),
        ("LAP_AT", Descriptor::LAP_AT.into()),
    ])
}
