//! What the linker can do for us that Rust has no words for.

/// The address that the linker gives a symbol: null if it is `weak` and nothing defines it.
///
/// Rust has no weak references, and would call its own exports directly.
macro_rules! linked {
    ($binding:ident $($symbol:literal),+ as $type:ty) => {{
        mod cell {
            std::arch::global_asm!(
                concat!(".pushsection .data.rel.ro.cell_", $($symbol),+, ",\"aw\""),
                ".balign 8",
                concat!(".", stringify!($binding), " ", $($symbol),+),
                concat!(".globl __devshadow_cell_", $($symbol),+),
                concat!(".hidden __devshadow_cell_", $($symbol),+),
                concat!("__devshadow_cell_", $($symbol),+, ": .8byte ", $($symbol),+),
                ".popsection",
            );
        }
        unsafe extern "C" {
            #[link_name = concat!("__devshadow_cell_", $($symbol),+)]
            safe static CELL: Option<$type>;
        }
        CELL
    }};
}

/// Makes `$function` the wrapper of `$name`, unless the project has one of its own.
macro_rules! as_wrapper {
    ($name:literal, $function:ident) => {
        std::arch::global_asm!(
            concat!(".weak __wrap_", $name),
            concat!(".hidden __wrap_", $name),
            concat!(".set __wrap_", $name, ", {}"),
            sym $function,
        );
    };
}

pub(crate) use {as_wrapper, linked};
