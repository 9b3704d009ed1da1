//! Successive matches in one subject.

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;

use keelback_builtins::text::buffer::BytesLike;
use keelback_core::prelude::*;
use keelback_regex::{Matcher, Mode, Query, Regex, Stop};

use super::found::Match;
use super::pattern::Pattern;
use super::subject::Subject;

/// Where the next match may begin.
#[derive(Clone, Copy)]
struct Progress {
    start: usize,
    after_empty_match: bool,
}

/// A pattern at work on a subject. It borrows the pattern's spare matcher, if that is free.
pub(super) struct Search<'a> {
    pattern: &'a Ref<Pattern>,
    regex: Rc<Regex>,
    subject: &'a Subject<'a>,
    bounds: Range<usize>,
    progress: Progress,
    matcher: Option<Box<Matcher>>,
}

impl<'a> Search<'a> {
    #[inline]
    pub fn new(vm: &Vm, pattern: &'a Ref<Pattern>, subject: &'a Subject<'a>, bounds: Range<usize>) -> PyResult<Self> {
        let progress = Progress { start: bounds.start, after_empty_match: false };
        let regex = pattern.regex_for(vm, subject)?;
        Ok(Self { pattern, regex, subject, bounds, progress, matcher: pattern.spare_matcher.take() })
    }

    /// Finds the next match, and gives its span.
    #[inline]
    pub fn next(&mut self, vm: &Vm, mode: Mode) -> PyResult<Option<Range<usize>>> {
        vm.check_limits()?;
        let (bytes, Progress { start, after_empty_match }) = (self.subject.bytes(), self.progress);
        let subject = &bytes[..self.bounds.end.min(bytes.len())];
        let (query, mut polled) = (Query { subject, start, mode, must_advance: after_empty_match }, Ok(()));
        let outcome = self.matcher.get_or_insert_default().run(&self.regex, query, &mut |bytes| {
            polled = vm.poll().and_then(|()| vm.ensure_room(bytes / 2));
            polled.is_ok()
        });
        polled?;
        let found = outcome.map_err(|_: Stop| vm.memory_error())?;
        let span = if found { self.span(0) } else { None };
        if let Some(span) = &span {
            self.progress = Progress { start: span.end, after_empty_match: span.is_empty() };
        }
        Ok(span)
    }

    /// Where a group of the last match lies.
    #[inline]
    pub fn span(&self, group: usize) -> Option<Range<usize>> {
        self.matcher.as_ref()?.span(group)
    }

    /// The last match, which covers `whole`, as an object.
    #[inline]
    pub fn to_match(&self, vm: &Vm, whole: Range<usize>) -> Ref<Match> {
        vm.alloc(Match {
            pattern: self.pattern.clone(),
            string: self.subject.value.clone(),
            bounds: self.bounds.clone(),
            whole,
            groups: (0..self.pattern.groups).map(|index| self.span(index + 1)).collect(),
            last_group: self.matcher.as_ref().and_then(|matcher| matcher.last_group()),
        })
    }
}

impl Drop for Search<'_> {
    #[inline]
    fn drop(&mut self) {
        self.pattern.spare_matcher.set(self.matcher.take());
    }
}

#[class("_sre.SRE_Scanner", methods = [methods])]
#[derive(Trace)]
pub(super) struct Scanner {
    pattern: Ref<Pattern>,
    string: Value,
    /// Keeps a mutable subject from being resized.
    export: Option<BytesLike>,
    bounds: (usize, usize),
    /// `None` once a match has failed.
    progress: Cell<Option<Progress>>,
}

impl Scanner {
    pub fn new(vm: &Vm, pattern: &Ref<Pattern>, string: &Value, pos: isize, endpos: isize) -> PyResult<Self> {
        let subject = Subject::new(vm, string)?;
        pattern.regex_for(vm, &subject)?;
        let export = subject.text.is_none().then(|| BytesLike::new(vm, string)).transpose()?;
        let bounds = (subject.offset(pos), subject.offset(endpos));
        let progress = Cell::new(Some(Progress { start: bounds.0, after_empty_match: false }));
        Ok(Self { pattern: pattern.clone(), string: string.clone(), export, bounds, progress })
    }

    fn advance(&self, vm: &Vm, mode: Mode) -> PyResult<Option<Ref<Match>>> {
        let Some(progress) = self.progress.get() else { return Ok(None) };
        let subject = Subject::new(vm, &self.string)?;
        let mut search = Search::new(vm, &self.pattern, &subject, self.bounds.0..self.bounds.1)?;
        search.progress = progress;
        let found = search.next(vm, mode)?.map(|whole| search.to_match(vm, whole));
        self.progress.set(found.is_some().then_some(search.progress));
        Ok(found)
    }
}

#[methods(Scanner)]
mod methods {
    /// The match that begins where the last one ended, or None.
    #[method]
    fn r#match(vm: &Vm, this: &Scanner) -> PyResult<Option<Ref<Match>>> {
        this.advance(vm, Mode::Match)
    }

    /// The first match after the last one, or None.
    #[method]
    fn search(vm: &Vm, this: &Scanner) -> PyResult<Option<Ref<Match>>> {
        this.advance(vm, Mode::Search)
    }

    #[getter]
    fn pattern(this: &Scanner) -> &Ref<Pattern> {
        &this.pattern
    }
}

/// What finditer() gives. It lets go of the subject when it is exhausted.
#[class("_sre.SRE_Iterator", methods = [matches])]
#[derive(Trace)]
pub(super) struct Matches(pub Field<Option<Ref<Scanner>>>);

#[methods(Matches)]
mod matches {
    #[slot(iter)]
    fn iter(this: &Value) -> &Value {
        this
    }

    #[slot(next)]
    fn next(vm: &Vm, this: &Matches) -> PyResult<Option<Value>> {
        let Some(scanner) = this.0.get() else { return Ok(None) };
        let found = scanner.advance(vm, Mode::Search)?;
        if found.is_none() {
            this.0.set(None);
        }
        Ok(found.map(Into::into))
    }
}
