//! Each of UBSan's checks that means something on a GPU.

pub struct Properties {
    /// In `-fsanitize=`.
    pub name: &'static str,
    /// In a suppression file, as in compiler-rt's `ubsan_checks.inc`.
    pub suppression: &'static str,
    /// Clang's groups that hold it.
    pub groups: &'static [&'static str],
    /// The functions of UBSan's runtime that report it, less their prefix. One can serve several checks.
    pub handlers: &'static [&'static str],
    /// What GCC calls it, if GCC has it.
    pub in_gcc: Option<&'static str>,
}

macro_rules! checks {
    ($($variant:ident $name:literal $(as $suppression:literal)? in [$($group:literal),*] by $handlers:expr, $in_gcc:expr;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Check {
            $($variant,)*
        }

        impl Check {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn properties(self) -> Properties {
                match self {
                    $(Self::$variant => Properties {
                        name: $name,
                        suppression: [$($suppression,)? $name][0],
                        groups: &[$($group),*],
                        handlers: $handlers,
                        in_gcc: $in_gcc.name($name),
                    },)*
                }
            }
        }
    };
}

enum Gcc {
    Has,
    Lacks,
    Calls(&'static str),
}

impl Gcc {
    fn name(self, clangs: &'static str) -> Option<&'static str> {
        match self {
            Self::Has => Some(clangs),
            Self::Lacks => None,
            Self::Calls(name) => Some(name),
        }
    }
}

const ARITHMETIC: &[&str] =
    &["add_overflow", "sub_overflow", "mul_overflow", "negate_overflow", "divrem_overflow"];
const CONVERSION: &[&str] = &["implicit_conversion"];
const SHIFT: &[&str] = &["shift_out_of_bounds"];
const TYPE: &[&str] = &["type_mismatch_v1"];

checks! {
    Alignment "alignment" in ["undefined"] by &["type_mismatch_v1", "alignment_assumption"], Gcc::Has;
    ArrayBounds "array-bounds" as "bounds" in ["undefined", "bounds"] by &["out_of_bounds"], Gcc::Calls("bounds");
    Bool "bool" in ["undefined"] by &["load_invalid_value"], Gcc::Has;
    Builtin "builtin" as "invalid-builtin-use" in ["undefined"] by &["invalid_builtin"], Gcc::Has;
    Enum "enum" in ["undefined"] by &["load_invalid_value"], Gcc::Has;
    FloatCast "float-cast-overflow" in ["undefined"] by &["float_cast_overflow"], Gcc::Has;
    FloatDivision "float-divide-by-zero" in [] by &["divrem_overflow"], Gcc::Has;
    BitfieldConversion "implicit-bitfield-conversion" in ["implicit-conversion"] by CONVERSION, Gcc::Lacks;
    SignChange "implicit-integer-sign-change"
        in ["integer", "implicit-conversion", "implicit-integer-conversion", "implicit-integer-arithmetic-value-change"]
        by CONVERSION, Gcc::Lacks;
    SignedTruncation "implicit-signed-integer-truncation"
        in ["integer", "implicit-conversion", "implicit-integer-conversion", "implicit-integer-truncation", "implicit-integer-arithmetic-value-change"]
        by CONVERSION, Gcc::Lacks;
    UnsignedTruncation "implicit-unsigned-integer-truncation"
        in ["integer", "implicit-conversion", "implicit-integer-conversion", "implicit-integer-truncation"]
        by CONVERSION, Gcc::Lacks;
    IntegerDivision "integer-divide-by-zero" in ["undefined", "integer"] by &["divrem_overflow"], Gcc::Has;
    NonnullArgument "nonnull-attribute" in ["undefined"] by &["nonnull_arg"], Gcc::Has;
    Null "null" in ["undefined"] by TYPE, Gcc::Has;
    NullabilityArgument "nullability-arg" in ["nullability"] by &["nullability_arg"], Gcc::Lacks;
    NullabilityAssignment "nullability-assign" in ["nullability"] by TYPE, Gcc::Lacks;
    NullabilityReturn "nullability-return" in ["nullability"] by &["nullability_return_v1"], Gcc::Lacks;
    ObjectSize "object-size" in ["undefined"] by TYPE, Gcc::Has;
    PointerOverflow "pointer-overflow" in ["undefined"] by &["pointer_overflow"], Gcc::Has;
    Return "return" in ["undefined"] by &["missing_return"], Gcc::Has;
    NonnullReturn "returns-nonnull-attribute" in ["undefined"] by &["nonnull_return_v1"], Gcc::Has;
    ShiftBase "shift-base" in ["undefined", "integer", "shift"] by SHIFT, Gcc::Has;
    ShiftExponent "shift-exponent" in ["undefined", "integer", "shift"] by SHIFT, Gcc::Has;
    SignedOverflow "signed-integer-overflow" in ["undefined", "integer"] by ARITHMETIC, Gcc::Has;
    Unreachable "unreachable" in ["undefined"] by &["builtin_unreachable"], Gcc::Has;
    UnsignedOverflow "unsigned-integer-overflow" in ["integer"] by ARITHMETIC, Gcc::Lacks;
    UnsignedShiftBase "unsigned-shift-base" as "shift-base" in ["integer"] by SHIFT, Gcc::Lacks;
    VlaBound "vla-bound" in ["undefined"] by &["vla_bound_not_positive"], Gcc::Has;
}

impl Check {
    /// The checks that a name of clang's stands for.
    pub fn named(name: &str) -> impl Iterator<Item = Self> {
        let is_meant = move |it: Properties| it.name == name || it.groups.contains(&name);
        Self::ALL.iter().copied().filter(move |check| is_meant(check.properties()))
    }

    /// The first that has this handler.
    pub fn of_handler(handler: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|check| check.properties().handlers.contains(&handler))
    }

    /// The code after it cannot go on.
    pub fn is_always_fatal(self) -> bool {
        matches!(self, Self::Return | Self::Unreachable)
    }
}

/// Some come more than once.
pub fn handlers() -> impl Iterator<Item = &'static str> {
    Check::ALL.iter().flat_map(|check| check.properties().handlers).copied()
}

pub fn never_returns(handler: &str) -> bool {
    Check::of_handler(handler).is_some_and(Check::is_always_fatal)
}
