//! A stream's place in the image: a control variable, through which the host connects it.

use devshadow_common::diagnostic::{Result, fail};
use devshadow_formats::annotation::Stream;
use devshadow_formats::channel::{CONTROL_PREFIX, Control};
use devshadow_formats::manifest::Language;

use super::annotate;
use super::sign::Signs;
use crate::device::append;
use crate::ir::markers::Marker;
use crate::ir::target::GLOBAL_SPACE;
use crate::ir::{names, special_arrays};
use crate::job::Context;
use crate::llvm::{Global, Linkage};
use crate::variables::select::choose::{Choice, declared_streams};
use crate::variables::select::origin::Origin;

/// Puts each stream's control variable in its place among `choices`, and describes it there.
pub fn lower(
    cx: &mut Context,
    language: Language,
    choices: &mut Vec<Choice>,
    signs: &Signs,
) -> Result<Vec<(usize, Stream)>> {
    let (mut described, mut controlled, mut unwanted) = (Vec::new(), Vec::new(), Vec::new());
    for variable in declared_streams(cx.module, cx.options)? {
        append::replace_stores(variable)?;
        controlled.push((variable, control(variable, language)?));
        unwanted.push(variable);
    }
    let (count, mut for_other_units) = (choices.len(), Vec::new());
    for (index, choice) in choices.iter_mut().enumerate().filter(|(_, it)| it.is_stream) {
        let variable = choice.variable;
        append::replace_stores(variable)?;
        let stream = annotate::stream(variable, variable.name().without_cuid(), signs)?;
        choice.variable = control(variable, language)?;
        let has_labels = stream.fields.iter().any(|member| !member.labels.is_empty());
        if has_labels
            && choice.variable.linkage().may_merge()
            && cx.job.is_relocatable() != Some(false)
        {
            // Each unit that defines it may have other labels, so its records must be told apart.
            let shared = std::mem::replace(&mut choice.variable, own_control(variable, language));
            described.push((count + for_other_units.len(), stream.clone()));
            for_other_units.push(Choice::plain(shared));
        }
        described.push((index, stream));
        controlled.push((variable, choice.variable));
        // Clang may register a source variable, so that stays, with nothing to say.
        match std::mem::replace(&mut choice.origin, Origin::Pass) {
            Origin::Pass => unwanted.push(variable),
            _ => Marker::set_ignore(variable),
        }
    }
    choices.extend(for_other_units);
    append::lower_appends(cx.module, language, &controlled)?;
    append::identify_kernels(cx.module, language, cx.job.is_relocatable() != Some(false));
    if !unwanted.is_empty() {
        special_arrays::release(cx.module, &unwanted);
        unwanted.into_iter().filter(|it| it.live_users().is_empty()).for_each(Global::erase);
    }
    Ok(described)
}

fn own_control(stream: Global, language: Language) -> Global {
    let (module, name) = (stream.module(), stream.name().with_prefix(CONTROL_PREFIX));
    let zeros = module.int(64).array(size_of::<Control>() as u64 / 8).zero();
    let name = names::legal(&name.with_suffix("$unit"), language);
    module
        .define_variable(name, zeros, GLOBAL_SPACE)
        .set_alignment(8)
        .set_linkage(Linkage::Internal)
}

/// It is shared between units just as the stream is.
fn control(stream: Global, language: Language) -> Result<Global> {
    let (module, own) = (stream.module(), stream.name());
    let name = names::legal(&own.without_cuid().with_prefix(CONTROL_PREFIX), language);
    if module.get(&name).is_some() {
        fail!("stream `{}` needs the name `{name}`, which is taken", own.readable(); "define a stream once, and before devshadow first runs on the module");
    }
    let words = module.int(64).array(size_of::<Control>() as u64 / 8);
    let control = module.declare_variable(name, words, GLOBAL_SPACE).set_alignment(8);
    if stream.is_declaration() {
        return Ok(control);
    }
    control.set_initializer(words.zero());
    Ok(control.set_linkage(match stream.linkage() {
        // Clang has made a static external, under a name for this unit alone.
        _ if own.split_cuid().is_some() => Linkage::Internal,
        Linkage::LinkOnceOdr | Linkage::LinkOnce => Linkage::WeakOdr,
        linkage => linkage,
    }))
}
