//! What the arguments of particular instructions mean.

/// Defines an enum whose variants are numbered from zero, each with the text that `dis` shows for it.
macro_rules! argument {
    ($(#[$meta:meta])* $name:ident { $($variant:ident $text:literal,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u8)]
        pub enum $name {
            $($variant,)*
        }

        impl $name {
            /// Every variant, in numerical order.
            pub const ALL: &[$name] = &[$($name::$variant,)*];

            #[inline]
            pub fn from_arg(arg: u32) -> Option<Self> {
                Self::ALL.get(arg as usize).copied()
            }

            /// The text that `dis` shows.
            pub const fn text(self) -> &'static str {
                match self {
                    $($name::$variant => $text,)*
                }
            }
        }

        impl From<$name> for u32 {
            fn from(argument: $name) -> u32 {
                argument as u32
            }
        }
    };
}

argument! {
    /// The argument of `BINARY_OP`.
    BinaryOp {
        Add "+",
        And "&",
        FloorDivide "//",
        Lshift "<<",
        MatrixMultiply "@",
        Multiply "*",
        Remainder "%",
        Or "|",
        Power "**",
        Rshift ">>",
        Subtract "-",
        TrueDivide "/",
        Xor "^",
        InplaceAdd "+=",
        InplaceAnd "&=",
        InplaceFloorDivide "//=",
        InplaceLshift "<<=",
        InplaceMatrixMultiply "@=",
        InplaceMultiply "*=",
        InplaceRemainder "%=",
        InplaceOr "|=",
        InplacePower "**=",
        InplaceRshift ">>=",
        InplaceSubtract "-=",
        InplaceTrueDivide "/=",
        InplaceXor "^=",
        Subscr "[]",
    }
}

impl BinaryOp {
    const INPLACE_OFFSET: usize = Self::InplaceAdd as usize;

    #[inline]
    pub const fn is_inplace(self) -> bool {
        self as usize >= Self::INPLACE_OFFSET && !matches!(self, Self::Subscr)
    }

    /// `+` for both `+` and `+=`.
    #[inline]
    pub const fn plain(self) -> Self {
        if self.is_inplace() { Self::ALL[self as usize - Self::INPLACE_OFFSET] } else { self }
    }

    /// `+=` for both `+` and `+=`. A subscript has no other form.
    pub const fn inplace(self) -> Self {
        if (self as usize) < Self::INPLACE_OFFSET { Self::ALL[self as usize + Self::INPLACE_OFFSET] } else { self }
    }
}

argument! {
    /// A rich comparison. `COMPARE_OP` packs more into its argument: see [`CompareOp::unpack`].
    CompareOp {
        Lt "<",
        Le "<=",
        Eq "==",
        Ne "!=",
        Gt ">",
        Ge ">=",
    }
}

impl CompareOp {
    /// Set in `COMPARE_OP`'s argument when the result is converted to `bool`.
    pub const TO_BOOL: u32 = 1 << 4;

    /// The comparison in `COMPARE_OP`'s argument, and whether its result is converted to `bool`.
    pub fn unpack(arg: u32) -> Option<(Self, bool)> {
        Some((Self::from_arg(arg >> 5)?, arg & Self::TO_BOOL != 0))
    }

    /// `COMPARE_OP`'s argument. Its low bits list the orderings for which the comparison holds.
    pub const fn pack(self) -> u32 {
        let (unordered, less, greater, equal) = (1, 2, 4, 8);
        let holds_for = match self {
            Self::Lt => less,
            Self::Le => less | equal,
            Self::Eq => equal,
            Self::Ne => unordered | less | greater,
            Self::Gt => greater,
            Self::Ge => greater | equal,
        };
        (self as u32) << 5 | holds_for
    }
}

argument! {
    /// The argument of `CALL_INTRINSIC_1`.
    Intrinsic1 {
        Invalid "INTRINSIC_1_INVALID",
        Print "INTRINSIC_PRINT",
        ImportStar "INTRINSIC_IMPORT_STAR",
        StopIterationError "INTRINSIC_STOPITERATION_ERROR",
        AsyncGenWrap "INTRINSIC_ASYNC_GEN_WRAP",
        UnaryPositive "INTRINSIC_UNARY_POSITIVE",
        ListToTuple "INTRINSIC_LIST_TO_TUPLE",
        TypeVar "INTRINSIC_TYPEVAR",
        ParamSpec "INTRINSIC_PARAMSPEC",
        TypeVarTuple "INTRINSIC_TYPEVARTUPLE",
        SubscriptGeneric "INTRINSIC_SUBSCRIPT_GENERIC",
        TypeAlias "INTRINSIC_TYPEALIAS",
    }
}

argument! {
    /// The argument of `CALL_INTRINSIC_2`.
    Intrinsic2 {
        Invalid "INTRINSIC_2_INVALID",
        PrepReraiseStar "INTRINSIC_PREP_RERAISE_STAR",
        TypeVarWithBound "INTRINSIC_TYPEVAR_WITH_BOUND",
        TypeVarWithConstraints "INTRINSIC_TYPEVAR_WITH_CONSTRAINTS",
        SetFunctionTypeParams "INTRINSIC_SET_FUNCTION_TYPE_PARAMS",
        SetTypeParamDefault "INTRINSIC_SET_TYPEPARAM_DEFAULT",
    }
}

argument! {
    /// The argument of `LOAD_SPECIAL`.
    SpecialMethod {
        Enter "__enter__",
        Exit "__exit__",
        Aenter "__aenter__",
        Aexit "__aexit__",
    }
}

argument! {
    /// The argument of `LOAD_COMMON_CONSTANT`: a built-in that no program can shadow.
    CommonConstant {
        AssertionError "AssertionError",
        NotImplementedError "NotImplementedError",
        Tuple "tuple",
        All "all",
        Any "any",
    }
}

argument! {
    /// The argument of `CONVERT_VALUE`, and of `BUILD_INTERPOLATION` above its two low bits.
    Conversion {
        None "",
        Str "str",
        Repr "repr",
        Ascii "ascii",
    }
}

argument! {
    /// The low two bits of `RESUME`'s argument.
    ResumePoint {
        Start "start",
        AfterYield "yield",
        AfterYieldFrom "yield from",
        AfterAwait "await",
    }
}

impl ResumePoint {
    pub const MASK: u32 = 3;
    /// Set after a `yield` that no handler of the program covers, so that closing the generator need not run it.
    pub const OUTSIDE_TRY: u32 = 4;
}

/// The argument of `SET_FUNCTION_ATTRIBUTE`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum FunctionAttribute {
    Defaults = 1,
    KeywordDefaults = 2,
    Annotations = 4,
    Closure = 8,
    Annotate = 16,
}

impl FunctionAttribute {
    pub fn from_arg(arg: u32) -> Option<Self> {
        let all = [Self::Defaults, Self::KeywordDefaults, Self::Annotations, Self::Closure, Self::Annotate];
        all.into_iter().find(|&attribute| attribute as u32 == arg)
    }
}

impl From<FunctionAttribute> for u32 {
    fn from(attribute: FunctionAttribute) -> u32 {
        attribute as u32
    }
}
