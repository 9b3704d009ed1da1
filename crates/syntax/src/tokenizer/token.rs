//! The kinds of token.

use crate::Span;

#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub kind: TokenKind,
    /// Where its text is in the source, in bytes.
    pub start: u32,
    pub end: u32,
    /// The columns are -1 for a token with no place of its own: an indent, a dedent or the end.
    pub span: Span,
}

macro_rules! tokens {
    (
        plain { $($plain:ident = $plain_number:literal,)* }
        operators { $($operator:ident $symbol:literal = $operator_number:literal,)* }
        keywords { $($keyword:ident $word:literal,)* }
    ) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum TokenKind { $($plain,)* $($operator,)* $($keyword,)* }

        impl TokenKind {
            /// Its number in Python's `token` module.
            pub fn number(self) -> u8 {
                match self {
                    $(Self::$plain => $plain_number,)*
                    $(Self::$operator => $operator_number,)*
                    $(Self::$keyword)|* => Self::Name.number(),
                }
            }

            pub fn is_operator(self) -> bool {
                matches!(self, $(Self::$operator)|*)
            }

            pub(super) fn operator(text: &[u8]) -> Option<Self> {
                match text {
                    $($symbol => Some(Self::$operator),)*
                    b"<>" => Some(Self::NotEqual),
                    _ => None,
                }
            }

            pub(super) fn word(text: &[u8]) -> Self {
                match text {
                    $($word => Self::$keyword,)*
                    _ => Self::Name,
                }
            }
        }
    };
}

tokens! {
    plain {
        End = 0, Name = 1, Number = 2, Str = 3, Newline = 4, Indent = 5, Dedent = 6, Unknown = 55, TypeIgnore = 56,
        TypeComment = 57, FStringStart = 59, FStringMiddle = 60, FStringEnd = 61, TStringStart = 62,
        TStringMiddle = 63, TStringEnd = 64, Comment = 65, BlankNewline = 66, Error = 67,
    }
    operators {
        LeftParen b"(" = 7, RightParen b")" = 8, LeftBracket b"[" = 9, RightBracket b"]" = 10, Colon b":" = 11,
        Comma b"," = 12, Semicolon b";" = 13, Plus b"+" = 14, Minus b"-" = 15, Star b"*" = 16, Slash b"/" = 17,
        Bar b"|" = 18, Ampersand b"&" = 19, Less b"<" = 20, Greater b">" = 21, Equal b"=" = 22, Dot b"." = 23,
        Percent b"%" = 24, LeftBrace b"{" = 25, RightBrace b"}" = 26, EqualEqual b"==" = 27, NotEqual b"!=" = 28,
        LessEqual b"<=" = 29, GreaterEqual b">=" = 30, Tilde b"~" = 31, Caret b"^" = 32, LeftShift b"<<" = 33,
        RightShift b">>" = 34, DoubleStar b"**" = 35, PlusEqual b"+=" = 36, MinusEqual b"-=" = 37,
        StarEqual b"*=" = 38, SlashEqual b"/=" = 39, PercentEqual b"%=" = 40, AmpersandEqual b"&=" = 41,
        BarEqual b"|=" = 42, CaretEqual b"^=" = 43, LeftShiftEqual b"<<=" = 44, RightShiftEqual b">>=" = 45,
        DoubleStarEqual b"**=" = 46, DoubleSlash b"//" = 47, DoubleSlashEqual b"//=" = 48, At b"@" = 49,
        AtEqual b"@=" = 50, Arrow b"->" = 51, Ellipsis b"..." = 52, ColonEqual b":=" = 53, Exclamation b"!" = 54,
    }
    keywords {
        False b"False", NoneWord b"None", True b"True", And b"and", As b"as", Assert b"assert", Async b"async",
        Await b"await", Break b"break", Class b"class", Continue b"continue", Def b"def", Del b"del", Elif b"elif",
        Else b"else", Except b"except", Finally b"finally", For b"for", From b"from", Global b"global", If b"if",
        Import b"import", In b"in", Is b"is", Lambda b"lambda", Nonlocal b"nonlocal", Not b"not", Or b"or",
        Pass b"pass", Raise b"raise", Return b"return", Try b"try", While b"while", With b"with", Yield b"yield",
    }
}
