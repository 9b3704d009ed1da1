//! The syntax tree: the nodes, fields and positions of Python's `ast` module.
//!
//! The table below is the only list of the nodes. The types, their [walk](crate::visit) and their
//! [reflection](crate::reflect) derive from it.

use std::rc::Rc;

pub use keelback_bytecode::Constant;

/// A name in the source, NFKC-normalised.
pub type Identifier = Rc<str>;

/// Where a node is. Lines count from 1 and columns are UTF-8 offsets from 0.
///
/// The numbers are signed because a tree that a program made may hold any.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub line: i32,
    pub column: i32,
    pub end_line: i32,
    pub end_column: i32,
}

impl Span {
    /// From the start of `self` to the end of `last`.
    pub fn to(self, last: Span) -> Span {
        Span { end_line: last.end_line, end_column: last.end_column, ..self }
    }
}

crate::derive::tree! {
    choice Mod as mod {
        Module { body: Vec<Stmt>, type_ignores: Vec<TypeIgnore> },
        Interactive { body: Vec<Stmt> },
        Expression { body: Box<Expr> },
        FunctionType { argtypes: Vec<Expr>, returns: Box<Expr> },
    }

    located Stmt(StmtKind) as stmt {
        FunctionDef {
            name: Identifier, args: Box<Arguments>, body: Vec<Stmt>, decorator_list: Vec<Expr>,
            returns: Option<Box<Expr>>, type_comment: Option<String>, type_params: Vec<TypeParam>
        },
        AsyncFunctionDef {
            name: Identifier, args: Box<Arguments>, body: Vec<Stmt>, decorator_list: Vec<Expr>,
            returns: Option<Box<Expr>>, type_comment: Option<String>, type_params: Vec<TypeParam>
        },
        ClassDef {
            name: Identifier, bases: Vec<Expr>, keywords: Vec<Keyword>, body: Vec<Stmt>,
            decorator_list: Vec<Expr>, type_params: Vec<TypeParam>
        },
        Return { value: Option<Box<Expr>> },
        Delete { targets: Vec<Expr> },
        Assign { targets: Vec<Expr>, value: Box<Expr>, type_comment: Option<String> },
        TypeAlias { name: Box<Expr>, type_params: Vec<TypeParam>, value: Box<Expr> },
        AugAssign { target: Box<Expr>, op: Operator, value: Box<Expr> },
        AnnAssign { target: Box<Expr>, annotation: Box<Expr>, value: Option<Box<Expr>>, simple: bool },
        For { target: Box<Expr>, iter: Box<Expr>, body: Vec<Stmt>, orelse: Vec<Stmt>, type_comment: Option<String> },
        AsyncFor {
            target: Box<Expr>, iter: Box<Expr>, body: Vec<Stmt>, orelse: Vec<Stmt>, type_comment: Option<String>
        },
        While { test: Box<Expr>, body: Vec<Stmt>, orelse: Vec<Stmt> },
        If { test: Box<Expr>, body: Vec<Stmt>, orelse: Vec<Stmt> },
        With { items: Vec<WithItem>, body: Vec<Stmt>, type_comment: Option<String> },
        AsyncWith { items: Vec<WithItem>, body: Vec<Stmt>, type_comment: Option<String> },
        Match { subject: Box<Expr>, cases: Vec<MatchCase> },
        Raise { exc: Option<Box<Expr>>, cause: Option<Box<Expr>> },
        Try { body: Vec<Stmt>, handlers: Vec<ExceptHandler>, orelse: Vec<Stmt>, finalbody: Vec<Stmt> },
        TryStar { body: Vec<Stmt>, handlers: Vec<ExceptHandler>, orelse: Vec<Stmt>, finalbody: Vec<Stmt> },
        Assert { test: Box<Expr>, msg: Option<Box<Expr>> },
        Import { names: Vec<Alias> },
        ImportFrom { module: Option<Identifier>, names: Vec<Alias>, level: Option<i32> },
        Global { names: Vec<Identifier> },
        Nonlocal { names: Vec<Identifier> },
        Expr { value: Box<Expr> },
        Pass,
        Break,
        Continue,
    }

    located Expr(ExprKind) as expr {
        BoolOp { op: BoolOp, values: Vec<Expr> },
        NamedExpr { target: Box<Expr>, value: Box<Expr> },
        BinOp { left: Box<Expr>, op: Operator, right: Box<Expr> },
        UnaryOp { op: UnaryOp, operand: Box<Expr> },
        Lambda { args: Box<Arguments>, body: Box<Expr> },
        IfExp { test: Box<Expr>, body: Box<Expr>, orelse: Box<Expr> },
        Dict { keys: Vec<Option<Expr>>, values: Vec<Expr> },
        Set { elts: Vec<Expr> },
        ListComp { elt: Box<Expr>, generators: Vec<Comprehension> },
        SetComp { elt: Box<Expr>, generators: Vec<Comprehension> },
        DictComp { key: Box<Expr>, value: Box<Expr>, generators: Vec<Comprehension> },
        GeneratorExp { elt: Box<Expr>, generators: Vec<Comprehension> },
        Await { value: Box<Expr> },
        Yield { value: Option<Box<Expr>> },
        YieldFrom { value: Box<Expr> },
        Compare { left: Box<Expr>, ops: Vec<CmpOp>, comparators: Vec<Expr> },
        Call { func: Box<Expr>, args: Vec<Expr>, keywords: Vec<Keyword> },
        FormattedValue { value: Box<Expr>, conversion: i32, format_spec: Option<Box<Expr>> },
        Interpolation { value: Box<Expr>, str: Constant, conversion: i32, format_spec: Option<Box<Expr>> },
        JoinedStr { values: Vec<Expr> },
        TemplateStr { values: Vec<Expr> },
        Constant { value: Constant, kind: Option<String> },
        Attribute { value: Box<Expr>, attr: Identifier, ctx: ExprContext },
        Subscript { value: Box<Expr>, slice: Box<Expr>, ctx: ExprContext },
        Starred { value: Box<Expr>, ctx: ExprContext },
        Name { id: Identifier, ctx: ExprContext },
        List { elts: Vec<Expr>, ctx: ExprContext },
        Tuple { elts: Vec<Expr>, ctx: ExprContext },
        Slice { lower: Option<Box<Expr>>, upper: Option<Box<Expr>>, step: Option<Box<Expr>> },
    }

    simple ExprContext as expr_context { Load, Store, Del }
    simple BoolOp as boolop { And, Or }
    simple Operator as operator {
        Add, Sub, Mult, MatMult, Div, Mod, Pow, LShift, RShift, BitOr, BitXor, BitAnd, FloorDiv
    }
    simple UnaryOp as unaryop { Invert, Not, UAdd, USub }
    simple CmpOp as cmpop { Eq, NotEq, Lt, LtE, Gt, GtE, Is, IsNot, In, NotIn }

    record Comprehension as comprehension { target: Expr, iter: Expr, ifs: Vec<Expr>, is_async: bool }
    variant ExceptHandler(span) as excepthandler {
        r#type: Option<Box<Expr>>, name: Option<Identifier>, body: Vec<Stmt>
    }
    record Arguments as arguments {
        posonlyargs: Vec<Arg>, args: Vec<Arg>, vararg: Option<Arg>, kwonlyargs: Vec<Arg>,
        kw_defaults: Vec<Option<Expr>>, kwarg: Option<Arg>, defaults: Vec<Expr>
    }
    record Arg(span) as arg { arg: Identifier, annotation: Option<Box<Expr>>, type_comment: Option<String> }
    record Keyword(span) as keyword { arg: Option<Identifier>, value: Expr }
    record Alias(span) as alias { name: Identifier, asname: Option<Identifier> }
    record WithItem as withitem { context_expr: Expr, optional_vars: Option<Box<Expr>> }
    record MatchCase as match_case { pattern: Pattern, guard: Option<Box<Expr>>, body: Vec<Stmt> }

    located Pattern(PatternKind) as pattern {
        MatchValue { value: Box<Expr> },
        MatchSingleton { value: Constant },
        MatchSequence { patterns: Vec<Pattern> },
        MatchMapping { keys: Vec<Expr>, patterns: Vec<Pattern>, rest: Option<Identifier> },
        MatchClass { cls: Box<Expr>, patterns: Vec<Pattern>, kwd_attrs: Vec<Identifier>, kwd_patterns: Vec<Pattern> },
        MatchStar { name: Option<Identifier> },
        MatchAs { pattern: Option<Box<Pattern>>, name: Option<Identifier> },
        MatchOr { patterns: Vec<Pattern> },
    }

    variant TypeIgnore as type_ignore { lineno: i32, tag: String }

    located TypeParam(TypeParamKind) as type_param {
        TypeVar { name: Identifier, bound: Option<Box<Expr>>, default_value: Option<Box<Expr>> },
        ParamSpec { name: Identifier, default_value: Option<Box<Expr>> },
        TypeVarTuple { name: Identifier, default_value: Option<Box<Expr>> },
    }
}

impl Expr {
    /// A constant with no `u` prefix.
    pub fn constant(value: Constant, span: Span) -> Expr {
        Expr { kind: ExprKind::Constant { value, kind: None }, span }
    }
}

impl Arguments {
    /// Every parameter, in the order of the source.
    pub fn parameters(&self) -> impl Iterator<Item = &Arg> {
        self.posonlyargs.iter().chain(&self.args).chain(&self.vararg).chain(&self.kwonlyargs).chain(&self.kwarg)
    }
}

impl TypeParam {
    pub fn name(&self) -> &Identifier {
        use TypeParamKind::*;
        let (TypeVar { name, .. } | ParamSpec { name, .. } | TypeVarTuple { name, .. }) = &self.kind;
        name
    }

    pub fn default_value(&self) -> Option<&Expr> {
        use TypeParamKind::*;
        let (TypeVar { default_value, .. } | ParamSpec { default_value, .. } | TypeVarTuple { default_value, .. }) =
            &self.kind;
        default_value.as_deref()
    }
}

/// The string constant that `body` starts with, if it does.
pub fn docstring(body: &[Stmt]) -> Option<&Expr> {
    let StmtKind::Expr { value } = &body.first()?.kind else { return None };
    matches!(value.kind, ExprKind::Constant { value: Constant::Str(_), .. }).then_some(value)
}
