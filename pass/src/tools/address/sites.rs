//! How a report names an access and its object.

use devshadow_common::options::Globs;
use devshadow_formats::Name;
use devshadow_formats::bounds::{self, TOOL};
use devshadow_formats::finding::Site;

use super::accesses::Access;
use crate::device::report;
use crate::ir::target::{CONSTANT_SPACE, SHARED_SPACE};
use crate::job::{Context, Files};
use crate::llvm::Value;

pub struct Sites {
    /// All but the toolchain's headers.
    own_files: Files,
}

impl Sites {
    pub fn new(cx: &Context) -> Self {
        Self { own_files: Files::new(cx, &Globs::default()) }
    }

    pub fn of(&mut self, access: &Access, variable: Option<Value>) -> Site {
        let described = bounds::Access {
            verb: access.verb.into(),
            variable: variable.map(describe).unwrap_or_default(),
        };
        Site {
            tool: TOOL.into(),
            check: TOOL.into(),
            halts: true,
            details: described.details(),
            ..report::site_of(access.instruction, &mut self.own_files)
        }
    }

    pub fn place(&mut self, instruction: Value) -> String {
        report::site_of(instruction, &mut self.own_files).place()
    }
}

fn describe(variable: Value) -> Name {
    let Some(global) = variable.as_global() else {
        return if variable.is_instruction() { "a local variable" } else { "a parameter" }.into();
    };
    let kind = match global.address_space() {
        SHARED_SPACE if global.is_declaration() => "dynamic shared array",
        SHARED_SPACE => "shared variable",
        CONSTANT_SPACE => "constant",
        _ => "device variable",
    };
    // A function's own variable is named after it, with all its parameters.
    let name = global.name().without_cuid().readable();
    format!("the {kind} `{}`", name.rsplit_once(")::").map_or(&*name, |it| it.1)).into()
}
