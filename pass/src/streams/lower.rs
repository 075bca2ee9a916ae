//! Turning placeholders into calls of `append.ll`, made only while someone listens.

use std::collections::HashMap;
use std::mem::offset_of;

use devshadow_common::diagnostic::{Result, fail};
use devshadow_formats::channel::{self, Control, Descriptor, Header, State};
use devshadow_formats::manifest::Language;

use super::{PLACEHOLDER, Pieces};
use crate::counters::Registers;
use crate::invocation::Job;
use crate::ir::device;
use crate::ir::target::GLOBAL_SPACE;
use crate::llvm::{Builder, Global, Module};

/// `controlled` has each stream with its control variable.
pub fn lower_appends(
    module: Module,
    language: Language,
    job: &Job,
    controlled: &[(Global, Global)],
) -> Result<()> {
    let mut placeholders = module.functions();
    placeholders.retain(|function| function.name_starts_with(PLACEHOLDER));
    if placeholders.is_empty() {
        return Ok(());
    }
    let controls: HashMap<_, _> =
        controlled.iter().map(|&(it, control)| (*it, (it, control))).collect();
    let mut appends = HashMap::new();
    for placeholder in placeholders {
        for call in placeholder.calls() {
            let (function, operands) = (call.block().function(), call.operands());
            let Some(&(stream, control)) = controls
                .get(&operands[0].without_casts())
                .filter(|(it, _)| it.size() == Some(module.size_of(operands[1].ty())))
            else {
                fail!("`{}` appends to what is no longer the same stream", function.name().readable(); "do not replace or resize a stream, or take its marker off, once it has stores");
            };
            let append =
                *appends.entry(control).or_insert_with(|| define(stream, language, function));
            let at = Builder::before(call);
            let channel = at.invariant_load(module.ptr_in(GLOBAL_SPACE), *control);
            let listening = Builder::rarely_before(call, at.is_nonzero(channel));
            listening.call(append, &[*control, channel, operands[1]]);
            call.erase_instruction();
        }
        placeholder.erase();
    }
    Registers::of(module, language, job).bound_kernels(job, appends.into_keys().map(|it| *it));
    Ok(())
}

/// Each stream has a function of its own, since threads that come from different calls may meet in it.
fn define(stream: Global, language: Language, caller: Global) -> Global {
    let size = stream.size().expect("its appends were held");
    let pieces = Pieces::of(size);
    let mut blanks = vec![
        ("record", pieces.spelling()),
        ("size", size.to_string()),
        ("width", pieces.width.to_string()),
    ];
    blanks.extend(layout().map(|(key, number)| (key, number.to_string())));
    device::define("__devshadow_append", include_str!("append.ll"), blanks, language, caller)
}

fn layout() -> impl Iterator<Item = (&'static str, u64)> {
    macro_rules! offsets {
        ($($type:ident: $($field:ident),+;)*) => {
            [$($((concat!(stringify!($type), ".", stringify!($field)), offset_of!($type, $field) as u64),)+)*]
        };
    }
    let offsets = offsets! {
        Control: descriptor, lost;
        Header: rings;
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
