//! Calls.

use keelback_syntax::ast::{Constant, Expr, ExprKind, Keyword};

use crate::unit::{Result, Unit};

pub fn starred(node: &Expr) -> Option<&Expr> {
    if let ExprKind::Starred { value, .. } = &node.kind { Some(value) } else { None }
}

fn names(keywords: &[Keyword]) -> Constant {
    Constant::Tuple(keywords.iter().filter_map(|keyword| keyword.arg.as_deref()).map(Constant::from).collect())
}

impl<'a> Unit<'a> {
    pub fn call(&mut self, callee: &'a Expr, positional: &'a [Expr], keywords: &'a [Keyword]) -> Result {
        let is_plain = keywords.is_empty() && positional.iter().all(|argument| starred(argument).is_none());
        match &callee.kind {
            ExprKind::Attribute { value, attr, .. } if is_plain && !self.is_27() => {
                self.expression(value)?;
                self.named("LOAD_METHOD", attr);
                self.expressions(positional)?;
                self.arg("CALL_METHOD", positional.len());
                Ok(())
            }
            _ if self.is_27() => self.expression(callee).and_then(|()| self.arguments_27(positional, keywords)),
            _ => self.expression(callee).and_then(|()| self.arguments(0, positional, keywords)),
        }
    }

    fn keyword_values(&mut self, keywords: &'a [Keyword]) -> Result {
        keywords.iter().try_for_each(|keyword| self.expression(&keyword.value))
    }

    /// Pushes each name and then its value.
    fn keyword_pairs(&mut self, keywords: &'a [Keyword]) -> Result {
        keywords.iter().try_for_each(|keyword| {
            self.text(keyword.arg.as_deref().unwrap_or_default());
            self.expression(&keyword.value)
        })
    }

    fn arguments_27(&mut self, positional: &'a [Expr], keywords: &'a [Keyword]) -> Result {
        let rest = positional.last().and_then(starred);
        let mapping = keywords.last().filter(|last| last.arg.is_none()).map(|last| &last.value);
        let positional = &positional[..positional.len() - usize::from(rest.is_some())];
        let keywords = &keywords[..keywords.len() - usize::from(mapping.is_some())];
        if keywords.iter().any(|keyword| keyword.arg.is_none()) {
            return self.outside("unpacking before the last argument");
        }
        self.expressions(positional)?;
        self.keyword_pairs(keywords)?;
        rest.into_iter().chain(mapping).try_for_each(|value| self.expression(value))?;
        let name = format!("CALL_FUNCTION{}{}", rest.map_or("", |_| "_VAR"), mapping.map_or("", |_| "_KW"));
        self.arg(&name, positional.len() | keywords.len() << 8);
        Ok(())
    }

    /// 3.9's call, of which `pushed` arguments are on the stack already.
    pub fn arguments(&mut self, pushed: usize, positional: &'a [Expr], keywords: &'a [Keyword]) -> Result {
        if positional.iter().any(|node| starred(node).is_some()) || keywords.iter().any(|keyword| keyword.arg.is_none())
        {
            return self.unpacked_arguments(pushed, positional, keywords);
        }
        self.expressions(positional)?;
        self.keyword_values(keywords)?;
        if !keywords.is_empty() {
            self.constant(names(keywords));
        }
        let name = if keywords.is_empty() { "CALL_FUNCTION" } else { "CALL_FUNCTION_KW" };
        self.arg(name, pushed + positional.len() + keywords.len());
        Ok(())
    }

    fn unpacked_arguments(&mut self, pushed: usize, positional: &'a [Expr], keywords: &'a [Keyword]) -> Result {
        match positional.first().and_then(starred) {
            Some(only) if pushed + positional.len() == 1 => self.expression(only)?,
            _ => self.sequence("TUPLE", pushed, positional)?,
        }
        for (index, run) in keywords.chunk_by(|left, right| left.arg.is_some() && right.arg.is_some()).enumerate() {
            match run {
                [Keyword { arg: None, value, .. }] => {
                    if index == 0 {
                        self.arg("BUILD_MAP", 0);
                    }
                    self.expression(value)?;
                }
                [_] => self.keyword_pairs(run).map(|()| self.arg("BUILD_MAP", 1))?,
                _ => {
                    self.keyword_values(run)?;
                    self.constant(names(run));
                    self.arg("BUILD_CONST_KEY_MAP", run.len());
                }
            }
            if index > 0 || run[0].arg.is_none() {
                self.arg("DICT_MERGE", 1);
            }
        }
        self.arg("CALL_FUNCTION_EX", usize::from(!keywords.is_empty()));
        Ok(())
    }
}
