//! Checks a tree that a program made, so that the compiler can trust it as it trusts the parser's.

use crate::ast::{
    Arguments, Comprehension, Constant, ExceptHandler, Expr, ExprContext, ExprKind, Identifier, Keyword, Mod, Operator,
    Pattern, PatternKind, Stmt, StmtKind, TypeParam, UnaryOp,
};
use crate::visit::{Visit, Visitor};
use crate::{ErrorKind, Span, SyntaxError, check_stack};

type Result = std::result::Result<(), SyntaxError>;

pub fn validate(module: &Mod) -> Result {
    module.visit(&mut Validator)
}

/// Visits an expression as one that is loaded, and a pattern as one that cannot be starred.
struct Validator;

fn invalid(message: impl Into<String>) -> Result {
    Err(SyntaxError::of_kind(ErrorKind::Value, message, None))
}

fn wrong_type(message: &str) -> Result {
    Err(SyntaxError::of_kind(ErrorKind::Type, message, None))
}

fn require(holds: bool, message: &str) -> Result {
    if holds { Ok(()) } else { invalid(message) }
}

fn non_empty<T>(items: &[T], field: &str, owner: &str) -> Result {
    if items.is_empty() { invalid(format!("empty {field} on {owner}")) } else { Ok(()) }
}

fn span(Span { line, column, end_line, end_column }: Span) -> Result {
    if line > end_line {
        invalid(format!("AST node line range ({line}, {end_line}) is not valid"))
    } else if (line < 0 && end_line != line) || (column < 0 && column != end_column) {
        invalid(format!(
            "AST node column range ({column}, {end_column}) for line range ({line}, {end_line}) is not valid"
        ))
    } else if line == end_line && column > end_column {
        invalid(format!("line {line}, column {column}-{end_column} is not a valid range"))
    } else {
        Ok(())
    }
}

pub(crate) fn name(name: &Identifier) -> Result {
    match &**name {
        "None" | "True" | "False" => invalid(format!("identifier field can't represent '{name}' constant")),
        _ => Ok(()),
    }
}

fn capture(target: &Identifier) -> Result {
    require(&**target != "_", "can't capture name '_' in patterns")?;
    name(target)
}

fn load(node: &(impl Visit + ?Sized)) -> Result {
    node.visit(&mut Validator)
}

fn store(target: &Expr) -> Result {
    expression(target, ExprContext::Store)
}

fn block(body: &[Stmt], owner: &str) -> Result {
    non_empty(body, "body", owner)?;
    load(body)
}

fn arguments(args: &Arguments) -> Result {
    args.parameters().try_for_each(|parameter| span(parameter.span).and_then(|()| load(parameter)))?;
    require(
        args.defaults.len() <= args.posonlyargs.len() + args.args.len(),
        "more positional defaults than args on arguments",
    )?;
    require(
        args.kw_defaults.len() == args.kwonlyargs.len(),
        "length of kwonlyargs is not the same as kw_defaults on arguments",
    )?;
    load(&args.defaults[..])?;
    load(&args.kw_defaults[..])
}

fn call_arguments(positional: &[Expr], keywords: &[Keyword]) -> Result {
    load(positional)?;
    load(keywords)
}

fn loops(clauses: &[Comprehension]) -> Result {
    require(!clauses.is_empty(), "comprehension with no generators")?;
    clauses.iter().try_for_each(|clause| {
        store(&clause.target)?;
        load(&clause.iter)?;
        load(&clause.ifs[..])
    })
}

fn handlers(handlers: &[ExceptHandler]) -> Result {
    handlers.iter().try_for_each(|handler| {
        span(handler.span)?;
        load(&handler.r#type)?;
        handler.name.iter().try_for_each(name)?;
        block(&handler.body, "ExceptHandler")
    })
}

fn statement(node: &Stmt) -> Result {
    use StmtKind::*;
    span(node.span)?;
    let owner = node.kind.class().name;
    match &node.kind {
        FunctionDef { name: id, args, body, decorator_list, returns, type_params, .. }
        | AsyncFunctionDef { name: id, args, body, decorator_list, returns, type_params, .. } => {
            name(id)?;
            block(body, owner)?;
            load(&type_params[..])?;
            arguments(args)?;
            load(&decorator_list[..])?;
            load(returns)
        }
        ClassDef { name: id, body, .. } => {
            name(id).and_then(|()| non_empty(body, "body", owner)).and_then(|()| load(&node.kind))
        }
        While { body, .. } | If { body, .. } => {
            non_empty(body, "body", owner)?;
            load(&node.kind)
        }
        Delete { targets } => {
            non_empty(targets, "targets", owner)?;
            targets.iter().try_for_each(|target| expression(target, ExprContext::Del))
        }
        Assign { targets, value, .. } => {
            non_empty(targets, "targets", owner)?;
            targets.iter().try_for_each(store)?;
            load(value)
        }
        AugAssign { target, value, .. } => store(target).and_then(|()| load(value)),
        AnnAssign { target, annotation, value, simple } => {
            if *simple && !matches!(target.kind, ExprKind::Name { .. }) {
                return wrong_type("AnnAssign with simple non-Name target");
            }
            store(target)?;
            load(value)?;
            load(annotation)
        }
        TypeAlias { name, type_params, value } => {
            if !matches!(name.kind, ExprKind::Name { .. }) {
                return wrong_type("TypeAlias with non-Name name");
            }
            store(name)?;
            load(&type_params[..])?;
            load(value)
        }
        For { target, iter, body, orelse, .. } | AsyncFor { target, iter, body, orelse, .. } => {
            store(target)?;
            load(iter)?;
            block(body, owner)?;
            load(&orelse[..])
        }
        With { items, body, .. } | AsyncWith { items, body, .. } => {
            non_empty(items, "items", owner)?;
            for item in items {
                load(&item.context_expr)?;
                item.optional_vars.as_deref().map_or(Ok(()), store)?;
            }
            block(body, owner)
        }
        Match { cases, .. } => {
            non_empty(cases, "cases", owner)?;
            load(&node.kind)?;
            cases.iter().try_for_each(|case| non_empty(&case.body, "body", "match_case"))
        }
        Raise { exc: None, cause: Some(_) } => invalid("Raise with cause but no exception"),
        Try { body, handlers: caught, orelse, finalbody } | TryStar { body, handlers: caught, orelse, finalbody } => {
            block(body, owner)?;
            if caught.is_empty() && finalbody.is_empty() {
                return invalid(format!("{owner} has neither except handlers nor finalbody"));
            } else if caught.is_empty() && !orelse.is_empty() {
                return invalid(format!("{owner} has orelse but no except handlers"));
            }
            handlers(caught)?;
            load(&finalbody[..])?;
            load(&orelse[..])
        }
        ImportFrom { level: Some(..0), .. } => invalid("Negative ImportFrom level"),
        Import { names } | ImportFrom { names, .. } => {
            non_empty(names, "names", owner)?;
            names.iter().flat_map(|alias| [&alias.name].into_iter().chain(&alias.asname)).try_for_each(name)
        }
        Global { names } | Nonlocal { names } => non_empty(names, "names", owner),
        other => load(other),
    }
}

fn context(node: &Expr, wanted: ExprContext) -> Result {
    use ExprKind::*;
    match node.kind {
        Attribute { ctx, .. }
        | Subscript { ctx, .. }
        | Starred { ctx, .. }
        | Name { ctx, .. }
        | List { ctx, .. }
        | Tuple { ctx, .. } => match ctx == wanted {
            true => Ok(()),
            false => invalid(format!("expression must have {wanted:?} context but has {ctx:?} instead")),
        },
        _ if wanted == ExprContext::Load => Ok(()),
        _ => invalid(format!("expression which can't be assigned to in {wanted:?} context")),
    }
}

fn expression(node: &Expr, wanted: ExprContext) -> Result {
    use ExprKind::*;
    check_stack()?;
    span(node.span)?;
    if let Name { id, .. } = &node.kind {
        name(id)?;
    }
    context(node, wanted)?;
    match &node.kind {
        BoolOp { values, .. } if values.len() < 2 => invalid("BoolOp with less than 2 values"),
        Dict { keys, values } if keys.len() != values.len() => {
            invalid("Dict doesn't have the same number of keys as values")
        }
        Compare { comparators, .. } if comparators.is_empty() => invalid("Compare with no comparators"),
        Compare { ops, comparators, .. } if ops.len() != comparators.len() => {
            invalid("Compare has a different number of comparators and operands")
        }
        Lambda { args, body } => arguments(args).and_then(|()| load(body)),
        ListComp { elt, generators } | SetComp { elt, generators } | GeneratorExp { elt, generators } => {
            loops(generators).and_then(|()| load(elt))
        }
        DictComp { key, value, generators } => loops(generators).and_then(|()| load(key)).and_then(|()| load(value)),
        Call { func, args, keywords } => load(func).and_then(|()| call_arguments(args, keywords)),
        NamedExpr { target, value } => match &target.kind {
            Name { .. } => load(value),
            _ => wrong_type("NamedExpr target must be a Name"),
        },
        Starred { value, .. } => expression(value, wanted),
        List { elts, .. } | Tuple { elts, .. } => elts.iter().try_for_each(|item| expression(item, wanted)),
        other => load(other),
    }
}

/// Whether `node` is a number, perhaps negated, of a kind that `allowed` takes.
fn is_number(node: &Expr, signed: bool, allowed: fn(&Constant) -> bool) -> bool {
    match &node.kind {
        ExprKind::Constant { value, .. } => allowed(value),
        ExprKind::UnaryOp { op: UnaryOp::USub, operand } => signed && is_number(operand, false, allowed),
        _ => false,
    }
}

fn pattern_value(node: &Expr) -> Result {
    load(node)?;
    let real = |value: &Constant| matches!(value, Constant::Int(_) | Constant::Float(_));
    let imaginary = |value: &Constant| matches!(value, Constant::Complex(..));
    let is_literal = match &node.kind {
        ExprKind::Constant { value: Constant::Str(_) | Constant::Bytes(_), .. } => true,
        ExprKind::Constant { value, .. } => {
            return require(real(value) || imaginary(value), "unexpected constant inside of a literal pattern");
        }
        ExprKind::UnaryOp { .. } => is_number(node, true, real) || is_number(node, true, imaginary),
        ExprKind::BinOp { left, op: Operator::Add | Operator::Sub, right } => {
            is_number(left, true, real) && is_number(right, false, imaginary)
        }
        // The compiler has its own words for formatted strings.
        ExprKind::Attribute { .. } | ExprKind::JoinedStr { .. } | ExprKind::TemplateStr { .. } => true,
        _ => false,
    };
    require(is_literal, "patterns may only match literals and attribute lookups")
}

fn is_dotted_name(mut node: &Expr) -> bool {
    while let ExprKind::Attribute { value, .. } = &node.kind {
        node = value;
    }
    matches!(node.kind, ExprKind::Name { .. })
}

fn pattern(node: &Pattern, in_sequence: bool) -> Result {
    use PatternKind::*;
    check_stack()?;
    span(node.span)?;
    match &node.kind {
        MatchValue { value } => pattern_value(value),
        MatchSingleton { value } => require(
            matches!(value, Constant::None | Constant::Bool(_)),
            "MatchSingleton can only contain None, True and False",
        ),
        MatchSequence { patterns } => patterns.iter().try_for_each(|item| pattern(item, true)),
        MatchMapping { keys, patterns, rest } => {
            require(keys.len() == patterns.len(), "MatchMapping doesn't have the same number of keys as patterns")?;
            rest.iter().try_for_each(capture)?;
            keys.iter().try_for_each(|key| match key.kind {
                ExprKind::Constant { value: Constant::None | Constant::Bool(_), .. } => Ok(()),
                _ => pattern_value(key),
            })?;
            load(&patterns[..])
        }
        MatchClass { cls, kwd_attrs, kwd_patterns, .. } => {
            require(
                kwd_attrs.len() == kwd_patterns.len(),
                "MatchClass doesn't have the same number of keyword attributes as patterns",
            )?;
            load(cls)?;
            require(is_dotted_name(cls), "MatchClass cls field can only contain Name or Attribute nodes.")?;
            kwd_attrs.iter().try_for_each(name)?;
            load(&node.kind)
        }
        MatchStar { name } => {
            require(in_sequence, "can't use MatchStar here")?;
            name.iter().try_for_each(capture)
        }
        MatchAs { pattern, name } => {
            name.iter().try_for_each(capture)?;
            require(pattern.is_none() || name.is_some(), "MatchAs must specify a target name if a pattern is given")?;
            load(pattern)
        }
        MatchOr { patterns } => {
            require(patterns.len() >= 2, "MatchOr requires at least 2 patterns")?;
            load(&patterns[..])
        }
    }
}

impl Visitor<'_> for Validator {
    fn stmt(&mut self, node: &Stmt) -> Result {
        statement(node)
    }

    fn expr(&mut self, node: &Expr) -> Result {
        expression(node, ExprContext::Load)
    }

    fn pattern(&mut self, node: &Pattern) -> Result {
        pattern(node, false)
    }

    fn type_param(&mut self, node: &TypeParam) -> Result {
        span(node.span)?;
        name(node.name())?;
        load(&node.kind)
    }
}
