//! `re.Pattern`.

use std::cell::{Cell, RefCell};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;

use keelback_builtins::classes::{generic_alias, mapping_proxy};
use keelback_builtins::locale::Locale;
use keelback_core::prelude::*;
use keelback_regex::{Alphabet, Matcher, Mode, Regex};

use super::found::Match;
use super::scanner::{Matches, Scanner, Search};
use super::subject::{Output, Subject};
use super::template::Template;
use super::tuple_of_groups;

const UNICODE: i32 = 32;
const FLAG_NAMES: [(i32, &str); 8] = [
    (2, "IGNORECASE"),
    (4, "LOCALE"),
    (8, "MULTILINE"),
    (16, "DOTALL"),
    (UNICODE, "UNICODE"),
    (64, "VERBOSE"),
    (128, "DEBUG"),
    (256, "ASCII"),
];

/// A compiled regular expression.
#[class("re.Pattern", weakrefs, methods = [methods])]
#[derive(Trace)]
pub(super) struct Pattern {
    /// A string, bytes, or `None` for a pattern that takes either.
    source: Value,
    flags: i32,
    code: Box<[u32]>,
    pub groups: usize,
    /// From a group's name to its number.
    pub numbers: Ref<Dict>,
    /// Each group's name, or `None`.
    pub names: Ref<Tuple>,
    #[trace(skip)]
    for_text: Option<Rc<Regex>>,
    #[trace(skip)]
    for_bytes: Option<Rc<Regex>>,
    /// Under `re.LOCALE`, the pattern as compiled for the locale that it last ran in.
    #[trace(skip)]
    localised: RefCell<Option<(Rc<Locale>, Rc<Regex>)>>,
    #[trace(skip)]
    pub spare_matcher: Cell<Option<Box<Matcher>>>,
}

impl Pattern {
    pub fn new(
        vm: &Vm,
        source: Value,
        flags: i32,
        code: Box<[u32]>,
        groups: usize,
        numbers: Ref<Dict>,
        names: Ref<Tuple>,
    ) -> PyResult<Ref<Self>> {
        let is_text = source.some().map(|source| Subject::new(vm, source)).transpose()?.map(|it| it.text.is_some());
        let compile = |wanted: bool, alphabet| {
            let regex = wanted.then(|| Regex::new(&code, groups, alphabet).map(Rc::new));
            regex.transpose().map_err(|_| vm.runtime_error("invalid SRE code"))
        };
        let for_text = compile(is_text != Some(false), Alphabet::Text)?;
        let for_bytes = compile(is_text != Some(true), Alphabet::Bytes(None))?;
        let (localised, spare_matcher) = Default::default();
        Ok(vm.alloc(Self {
            source,
            flags,
            code,
            groups,
            numbers,
            names,
            for_text,
            for_bytes,
            localised,
            spare_matcher,
        }))
    }

    #[inline]
    pub fn regex_for(&self, vm: &Vm, subject: &Subject) -> PyResult<Rc<Regex>> {
        let (regex, complaint) = match subject.text {
            Some(_) => (&self.for_text, "cannot use a bytes pattern on a string-like object"),
            None => (&self.for_bytes, "cannot use a string pattern on a bytes-like object"),
        };
        let regex = regex.clone().ok_or_else(|| vm.type_error(complaint))?;
        Ok(if regex.uses_locale() && subject.text.is_none() {
            self.in_current_locale(vm).unwrap_or(regex)
        } else {
            regex
        })
    }

    #[cold]
    fn in_current_locale(&self, vm: &Vm) -> Option<Rc<Regex>> {
        let (locale, mut localised) = (Locale::current(vm)?, self.localised.borrow_mut());
        if localised.as_ref().is_none_or(|(known, _)| !Rc::ptr_eq(known, &locale)) {
            let Locale { lower, upper, alphanumeric, .. } = *locale;
            let alphabet = Alphabet::Bytes(Some(Box::new(keelback_regex::Locale { lower, upper, alphanumeric })));
            *localised = Some((locale, Rc::new(Regex::new(&self.code, self.groups, alphabet).ok()?)));
        }
        localised.as_ref().map(|(_, regex)| regex.clone())
    }

    fn describe_flags(&self) -> Vec<String> {
        // Text is Unicode unless the flags say otherwise.
        let mut rest = if self.for_bytes.is_none() { self.flags & !UNICODE } else { self.flags };
        let mut names = Vec::new();
        for (flag, name) in FLAG_NAMES {
            names.extend((rest & flag != 0).then(|| format!("re.{name}")));
            rest &= !flag;
        }
        names.extend((rest != 0).then(|| format!("{rest:#x}")));
        names
    }
}

#[inline]
fn find(vm: &Vm, pattern: &Ref<Pattern>, string: &Value, pos: isize, endpos: isize, mode: Mode) -> PyResult {
    let subject = Subject::new(vm, string)?;
    let mut search = Search::new(vm, pattern, &subject, subject.offset(pos)..subject.offset(endpos))?;
    Ok(search.next(vm, mode)?.map(|whole| search.to_match(vm, whole)).into_value(vm))
}

/// `count` or `maxsplit`, where zero means no limit.
fn limit(count: isize) -> usize {
    if count == 0 { usize::MAX } else { count.max(0).unsigned_abs() }
}

enum Replacement<'a> {
    Literal(&'a Value),
    Template(Ref<Template>),
    Function(&'a Value),
}

impl<'a> Replacement<'a> {
    fn new(vm: &Vm, pattern: &Ref<Pattern>, repl: &'a Value) -> PyResult<Self> {
        if vm.is_callable(repl) {
            return Ok(Self::Function(repl));
        }
        match vm.catch::<exc::TypeError, _>(Subject::new(vm, repl))? {
            Some(text) if !text.bytes().contains(&b'\\') => Ok(Self::Literal(repl)),
            _ => Template::compile(vm, pattern, repl).map(Self::Template),
        }
    }
}

#[methods(Pattern)]
mod methods {
    /// The match that begins at the start of the string, or None.
    #[method("string, pos=0, endpos=sys.maxsize")]
    fn r#match(vm: &Vm, this: &Ref<Pattern>, string: &Value, pos: Option<isize>, endpos: Option<isize>) -> PyResult {
        find(vm, this, string, pos.unwrap_or(0), endpos.unwrap_or(isize::MAX), Mode::Match)
    }

    /// The match that covers the whole string, or None.
    #[method("string, pos=0, endpos=sys.maxsize")]
    fn fullmatch(vm: &Vm, this: &Ref<Pattern>, string: &Value, pos: Option<isize>, endpos: Option<isize>) -> PyResult {
        find(vm, this, string, pos.unwrap_or(0), endpos.unwrap_or(isize::MAX), Mode::FullMatch)
    }

    /// The first match anywhere in the string, or None.
    #[method("string, pos=0, endpos=sys.maxsize")]
    fn search(vm: &Vm, this: &Ref<Pattern>, string: &Value, pos: Option<isize>, endpos: Option<isize>) -> PyResult {
        find(vm, this, string, pos.unwrap_or(0), endpos.unwrap_or(isize::MAX), Mode::Search)
    }

    /// A list with the text of each match, or of its group if there is one, or a tuple if there are several.
    #[method("string, pos=0, endpos=sys.maxsize")]
    fn findall(vm: &Vm, this: &Ref<Pattern>, string: &Value, pos: isize, endpos: isize) -> PyResult<Ref<List>> {
        let (subject, list) = (Subject::new(vm, string)?, vm.list(Vec::new()));
        let mut search = Search::new(vm, this, &subject, subject.offset(pos)..subject.offset(endpos))?;
        while search.next(vm, Mode::Search)?.is_some() {
            let text = |group| subject.slice(vm, search.span(group).unwrap_or_default());
            let item = match this.groups {
                only @ (0 | 1) => text(only),
                groups => tuple_of_groups(vm, groups, text).into(),
            };
            list.append(vm, item)?;
        }
        Ok(list)
    }

    /// An iterator over the matches that do not overlap.
    #[method("string, pos=0, endpos=sys.maxsize")]
    fn finditer(vm: &Vm, this: &Ref<Pattern>, string: &Value, pos: isize, endpos: isize) -> PyResult<Ref<Matches>> {
        Ok(vm.alloc(Matches(Some(scanner(vm, this, string, pos, endpos)?).into())))
    }

    /// An object whose match() and search() go on from where the last match ended.
    #[method("string, pos=0, endpos=sys.maxsize")]
    fn scanner(vm: &Vm, this: &Ref<Pattern>, string: &Value, pos: isize, endpos: isize) -> PyResult<Ref<Scanner>> {
        Ok(vm.alloc(Scanner::new(vm, this, string, pos, endpos)?))
    }

    /// The pieces of the string between matches, with the text of any groups among them.
    #[method("string, maxsplit=0")]
    fn split(vm: &Vm, this: &Ref<Pattern>, string: &Value, maxsplit: isize) -> PyResult<Ref<List>> {
        let (subject, list, mut done) = (Subject::new(vm, string)?, vm.list(Vec::new()), 0);
        let end = subject.bytes().len();
        let mut search = Search::new(vm, this, &subject, 0..end)?;
        for _ in 0..limit(maxsplit) {
            let Some(whole) = search.next(vm, Mode::Search)? else { break };
            list.append(vm, subject.slice(vm, done..whole.start))?;
            for group in 1..=this.groups {
                list.append(vm, search.span(group).map(|span| subject.slice(vm, span)).into_value(vm))?;
            }
            done = whole.end;
        }
        list.append(vm, subject.slice(vm, done..end))?;
        Ok(list)
    }

    /// The string with its matches, or the first `count`, replaced by `repl`: a template, or a function of the match.
    #[method("repl, string, count=0")]
    fn sub(vm: &Vm, this: &Ref<Pattern>, repl: &Value, string: &Value, count: isize) -> PyResult {
        Ok(subn(vm, this, repl, string, count)?.0)
    }

    /// What sub() gives, and the number of replacements.
    #[method("repl, string, count=0")]
    fn subn(vm: &Vm, this: &Ref<Pattern>, repl: &Value, string: &Value, count: isize) -> PyResult<(Value, usize)> {
        let (replacement, subject) = (Replacement::new(vm, this, repl)?, Subject::new(vm, string)?);
        let (end, mut done, mut replaced) = (subject.bytes().len(), 0, 0);
        let (mut search, mut out) = (Search::new(vm, this, &subject, 0..end)?, Output::new(&subject));
        while replaced < limit(count)
            && let Some(whole) = search.next(vm, Mode::Search)?
        {
            out.push_span(vm, done..whole.start)?;
            (done, replaced) = (whole.end, replaced + 1);
            match &replacement {
                Replacement::Literal(text) => out.push(vm, text)?,
                Replacement::Template(template) => template.expand(vm, &mut out, this.groups, |n| search.span(n))?,
                Replacement::Function(function) => {
                    let found: Ref<Match> = search.to_match(vm, whole);
                    vm.call(function, &[found.into()])?.some().map_or(Ok(()), |text| out.push(vm, text))?;
                }
            }
        }
        if replaced == 0 {
            return Ok((subject.slice(vm, 0..end), 0));
        }
        out.push_span(vm, done..end)?;
        Ok((out.finish(vm), replaced))
    }

    /// The string that the pattern was compiled from.
    #[getter]
    fn pattern(this: &Pattern) -> &Value {
        &this.source
    }

    /// The flags, both those given and those in the pattern.
    #[getter]
    fn flags(this: &Pattern) -> i32 {
        this.flags
    }

    /// The number of capturing groups.
    #[getter]
    fn groups(this: &Pattern) -> usize {
        this.groups
    }

    /// A mapping from the names of groups to their numbers.
    #[getter]
    fn groupindex(vm: &Vm, this: &Pattern) -> Value {
        if this.numbers.is_empty() { vm.new_dict().into() } else { mapping_proxy(vm, this.numbers.to_value()) }
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &Pattern) -> PyResult<String> {
        let (source, flags) = (vm.repr(&this.source)?, this.describe_flags().join("|"));
        Ok(format!("re.compile({source:.200}{}{flags})", if flags.is_empty() { "" } else { ", " }))
    }

    #[slot(hash)]
    fn hash(vm: &Vm, this: &Pattern) -> PyResult<i64> {
        let mut hasher = DefaultHasher::new();
        (vm.hash(&this.source)?, this.flags).hash(&mut hasher);
        Ok((hasher.finish() >> 1) as i64)
    }

    #[slot(compare)]
    fn compare(vm: &Vm, this: &Pattern, other: &Value, op: CompareOp) -> PyResult {
        let (Some(other), CompareOp::Eq | CompareOp::Ne) = (other.downcast::<Pattern>(), op) else {
            return Ok(Value::NOT_IMPLEMENTED);
        };
        let alike =
            (this.flags, this.for_text.is_some(), &this.code) == (other.flags, other.for_text.is_some(), &other.code);
        Ok(((alike && vm.equal(&this.source, &other.source)?) == (op == CompareOp::Eq)).into())
    }

    #[method]
    fn __copy__(this: &Value) -> &Value {
        this
    }

    #[method]
    fn __deepcopy__(this: Value, _memo: &Value) -> Value {
        this
    }

    #[classmethod]
    fn __class_getitem__(vm: &Vm, class: &Ref<Class>, item: &Value) -> PyResult {
        generic_alias(vm, class, item)
    }
}
