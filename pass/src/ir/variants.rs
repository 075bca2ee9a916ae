//! Moving a function's code to a *variant*, which the function then calls.

use devshadow_formats::Name;

use crate::llvm::{Global, Linkage};

#[derive(Clone, Copy)]
pub enum Kind {
    /// It is internal, where the function may not be.
    Body,
    /// It takes the origin of each pointer too.
    Bounded,
}

impl Kind {
    fn suffix(self) -> &'static str {
        match self {
            Self::Body => "$body",
            Self::Bounded => "$bounded",
        }
    }
}

/// The variant is internal, and takes `more` integers of 64 bits after the function's own parameters.
/// The function's callers call it instead, unless another unit may replace the function.
pub fn move_code(function: Global, kind: Kind, more: u32) -> Global {
    let variant = function.add_variant(&function.name().with_suffix(kind.suffix()), more);
    function.move_body_to(variant);
    if !matches!(function.linkage(), Linkage::Weak | Linkage::LinkOnce) {
        function.redirect_calls_to(variant);
    }
    function.forward_to(variant);
    variant.set_linkage(Linkage::Internal)
}

/// For a function of another unit. If that unit exports no such variant, this one calls the function.
pub fn stand_in(function: Global, kind: Kind, more: u32) -> Global {
    let variant = function.add_variant(&function.name().with_suffix(kind.suffix()), more);
    function.redirect_calls_to(variant);
    variant.forward_to(function);
    variant.set_linkage(Linkage::Weak)
}

/// The name that a function's code has in the plain build.
pub fn original_name(name: &Name) -> Name {
    let suffixes = [Kind::Body, Kind::Bounded].map(|it| it.suffix().as_bytes());
    suffixes.iter().fold(name.as_bytes(), |name, it| name.strip_suffix(*it).unwrap_or(name)).into()
}
