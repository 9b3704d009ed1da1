//! Binds a call's arguments to a Python function's parameters, with CPython's errors. No Python code runs here.

use std::ops::Range;

use super::stack::Window;
use crate::ops::closest_name;
use crate::value::Word;
use crate::{Args, Code, CodeFlags, Dict, Function, PyResult, Raised, Ref, Str, Value, Vm};

/// Fills `locals` with new references for the parameters, and tells how many there are. On failure it holds none.
#[inline(always)]
pub(super) fn bind(
    vm: &Vm,
    function: &Function,
    code: &Code,
    receiver: Option<&Value>,
    args: Args,
    locals: Window,
) -> PyResult<usize> {
    let (values, first) = (args.values(), usize::from(receiver.is_some()));
    if args.has_keywords() || !code.executable.takes_exactly(first + values.len()) {
        return Binder { vm, function, code, locals }.bind_arguments(receiver, args);
    }
    receiver.inspect(|receiver| locals.set(0, receiver.word().retained()));
    values.iter().enumerate().for_each(|(index, value)| locals.set(first + index, value.word().retained()));
    Ok(first + values.len())
}

/// `bind`, for keywords that are in a dict, whose keys are exact strings. A dict that nothing else has may become `**kwargs`.
pub(super) fn bind_unpacked(
    vm: &Vm,
    function: &Function,
    code: &Code,
    receiver: Option<&Value>,
    (positional, keywords): (&[Value], &Ref<Dict>),
    locals: Window,
) -> PyResult<usize> {
    let spare = Some(keywords).filter(|dict| dict.as_value().reference_count() == Some(1));
    // SAFETY: binding changes only a dict that it has made.
    let pairs = unsafe { keywords.peek_pairs() }.filter_map(|(name, value)| Some((name.downcast()?, value)));
    Binder { vm, function, code, locals }.bind(receiver, positional, pairs, spare)
}

/// The default of a positional parameter, borrowed.
#[inline(always)]
fn default_of(function: &Function, code: &Code, index: usize) -> Option<Word> {
    // SAFETY: nothing here writes to the field.
    let defaults = unsafe { function.defaults.peek() }.as_ref()?.items();
    defaults.get((index + defaults.len()).checked_sub(code.arg_count as usize)?).map(Value::word)
}

/// The default of a keyword-only parameter, borrowed.
#[inline(always)]
fn keyword_default(function: &Function, code: &Code, index: usize) -> Option<Word> {
    let parameter = &code.local_names.items()[index];
    // SAFETY: nothing here writes to the field, or to the dict that keeps the value alive.
    unsafe {
        let defaults = function.keyword_defaults.peek().as_ref()?;
        // They are mostly those of the last parameters, in order.
        let position = (index + defaults.len()).wrapping_sub((code.arg_count + code.keyword_only_count) as usize);
        let place = match defaults.place_if_key_is(position, parameter.word()) {
            Some(place) => place,
            None => defaults.locate_str(parameter.downcast()?)?,
        };
        Some(place.as_ref().word())
    }
}

/// `arrange`, for `given` positional arguments and no keywords. Handlers can use it.
#[inline(always)]
pub(super) fn append_defaults(function: &Function, code: &Code, locals: Window, given: usize) -> bool {
    let wanted = code.arg_count as usize;
    let is_enough = given == wanted || given < wanted && default_of(function, code, given).is_some();
    if is_enough {
        for index in given..wanted {
            locals.set(index, default_of(function, code, index).unwrap_or(Word::NONE).retained());
        }
    }
    is_enough
}

/// Binds arguments that already lie in `locals` by moving them, for a function with no `*args` or `**kwargs`. When it
/// cannot, it changes nothing and leaves the call to `bind`.
#[inline(always)]
pub(super) fn arrange(function: &Function, code: &Code, locals: Window, args: Args) -> bool {
    const MOST_BY_NAME: usize = 12;
    let (given, positional) = (args.positional().len(), code.arg_count as usize);
    let (wanted, names) =
        (positional + code.keyword_only_count as usize, args.names().map_or(&[][..], |names| names.items()));
    if names.is_empty() && wanted == positional {
        return append_defaults(function, code, locals, given);
    }
    let default = |index: usize| match index < positional {
        true => default_of(function, code, index),
        false => keyword_default(function, code, index),
    };
    if !(code.positional_only_count as usize..=positional).contains(&given) || wanted.wrapping_sub(given) > MOST_BY_NAME
    {
        return false;
    }
    let (mut chosen, mut is_default, mut matched) = ([Word::NONE; MOST_BY_NAME], 0u32, 0);
    for (at, parameter) in code.local_names.items()[given..wanted].iter().enumerate() {
        let keyword = names.iter().position(|name| name.is(parameter));
        let Some(word) = keyword.map(|index| locals.get(given + index)).or_else(|| default(given + at)) else {
            return false;
        };
        chosen[at] = word;
        is_default |= u32::from(keyword.is_none()) << at;
        matched += usize::from(keyword.is_some());
    }
    if matched == names.len() {
        for (at, &word) in chosen[..wanted - given].iter().enumerate() {
            locals.set(given + at, if is_default >> at & 1 == 1 { word.retained() } else { word });
        }
    }
    matched == names.len()
}

struct Binder<'a> {
    vm: &'a Vm,
    function: &'a Function,
    code: &'a Code,
    locals: Window,
}

fn plural(count: usize) -> &'static str {
    if count == 1 { "" } else { "s" }
}

trait Keywords<'a>: Iterator<Item = (&'a Ref<Str>, &'a Value)> + Clone {}

impl<'a, T: Iterator<Item = (&'a Ref<Str>, &'a Value)> + Clone> Keywords<'a> for T {}

impl Binder<'_> {
    #[inline(never)]
    fn bind_arguments(&self, receiver: Option<&Value>, args: Args) -> PyResult<usize> {
        if args.has_keywords() {
            self.bind(receiver, args.positional(), args.keywords(), None)
        } else {
            self.bind(receiver, args.values(), std::iter::empty(), None)
        }
    }

    /// `spare` is a dict of just these keywords.
    #[inline(always)]
    fn bind<'k>(
        &self,
        receiver: Option<&Value>,
        positional: &[Value],
        keywords: impl Keywords<'k>,
        spare: Option<&Ref<Dict>>,
    ) -> PyResult<usize> {
        let (count, given) = (self.code.parameter_count(), usize::from(receiver.is_some()) + positional.len());
        let taken = given.min(self.positional_count());
        (taken..count).for_each(|index| self.locals.set(index, Word::UNBOUND));
        self.place_positional(receiver, positional, taken);
        let complete = |()| match given > taken && !self.code.flags.contains(CodeFlags::VARARGS) {
            true => Err(self.too_many(given)),
            false if taken == self.named_count() => Ok(()),
            false => self.apply_defaults(taken),
        };
        self.place_keywords(keywords, spare)
            .and_then(complete)
            .map(|()| count)
            .inspect_err(|_| self.locals.release(count))
    }

    fn positional_count(&self) -> usize {
        self.code.arg_count as usize
    }

    /// The parameters that have names of their own, which come before `*args` and `**kwargs`.
    fn named_count(&self) -> usize {
        self.positional_count() + self.code.keyword_only_count as usize
    }

    fn is_missing(&self, index: usize) -> bool {
        self.locals.get(index) == Word::UNBOUND
    }

    /// The first `taken` go to parameters of their own.
    #[inline(always)]
    fn place_positional(&self, mut receiver: Option<&Value>, positional: &[Value], taken: usize) {
        let Self { vm, code, locals, .. } = *self;
        let first = receiver.take_if(|_| taken > 0).inspect(|first| locals.set(0, first.word().retained()));
        let first = usize::from(first.is_some());
        let (named, rest) = positional.split_at(taken - first);
        named.iter().enumerate().for_each(|(index, value)| locals.set(first + index, value.word().retained()));
        if code.flags.contains(CodeFlags::VARARGS) {
            let rest = match receiver {
                Some(receiver) => vm.tuple_with(1 + rest.len(), [receiver].into_iter().chain(rest).cloned()),
                None => vm.tuple_with(rest.len(), rest.iter().cloned()),
            };
            locals.set(self.named_count(), Value::from(rest).into_word());
        }
    }

    #[inline(always)]
    fn place_keywords<'k>(&self, keywords: impl Keywords<'k>, spare: Option<&Ref<Dict>>) -> PyResult<()> {
        let Self { vm, code, locals, .. } = *self;
        let mut others = None;
        if code.flags.contains(CodeFlags::VARKEYWORDS) {
            let spare = spare.filter(|_| keywords.clone().all(|(name, _)| self.position_of(name).is_none()));
            let dict = Value::from(spare.map_or_else(|| vm.new_dict(), Ref::clone)).into_word();
            locals.set(code.parameter_count() - 1, dict);
            if spare.is_some() {
                return Ok(());
            }
            others = Some(dict.payload::<Dict>());
        }
        for (name, value) in keywords.clone() {
            match (self.position_of(name), others) {
                (Some(index), _) if self.is_missing(index) => locals.set(index, value.word().retained()),
                (Some(_), _) => return Err(self.repeated(name)),
                (None, Some(others)) => others.set_str(name, value.clone()),
                (None, None) => {
                    return Err(self.unknown_keyword(name, &keywords.map(|(name, _)| name).collect::<Vec<_>>()));
                }
            }
        }
        Ok(())
    }

    fn names(&self) -> impl Iterator<Item = &Ref<Str>> + Clone {
        self.code.local_names.items()[..self.named_count()].iter().filter_map(Value::downcast)
    }

    #[inline(always)]
    fn position_of(&self, name: &Ref<Str>) -> Option<usize> {
        let first = self.code.positional_only_count as usize;
        let found = if name.is_interned() {
            self.code.local_names.items()[first..self.named_count()].iter().position(|known| known.is(name.as_value()))
        } else {
            self.names().skip(first).position(|known| **known == **name)
        };
        found.map(|index| first + index)
    }

    fn apply_defaults(&self, taken: usize) -> PyResult<()> {
        let (positional, named) = (self.positional_count(), self.named_count());
        self.fill_in(taken..positional, "positional", |index| default_of(self.function, self.code, index))?;
        self.fill_in(positional..named, "keyword-only", |index| keyword_default(self.function, self.code, index))
    }

    #[inline(always)]
    fn fill_in(&self, range: Range<usize>, kind: &str, default: impl Fn(usize) -> Option<Word>) -> PyResult<()> {
        let mut is_complete = true;
        for index in range.clone().filter(|&index| self.is_missing(index)) {
            is_complete &= default(index).inspect(|default| self.locals.set(index, default.retained())).is_some();
        }
        if is_complete { Ok(()) } else { Err(self.missing(range, kind)) }
    }

    #[cold]
    fn repeated(&self, name: &Ref<Str>) -> Raised {
        self.complain(format!("got multiple values for argument '{name}'"))
    }

    #[cold]
    fn complain(&self, complaint: String) -> Raised {
        self.vm.type_error(format!("{}() {complaint}", self.function.qualname.get()))
    }

    #[cold]
    fn missing(&self, range: Range<usize>, kind: &str) -> Raised {
        let absent = self.names().enumerate().filter(|(index, _)| range.contains(index) && self.is_missing(*index));
        let names: Vec<_> = absent.map(|(_, name)| keelback_text::repr::quote_str(name.as_wtf8())).collect();
        let list = match &names[..] {
            [most @ .., last] if most.len() > 1 => format!("{}, and {last}", most.join(", ")),
            few => few.join(" and "),
        };
        self.complain(format!("missing {} required {kind} argument{}: {list}", names.len(), plural(names.len())))
    }

    #[cold]
    fn too_many(&self, given: usize) -> Raised {
        let most = self.positional_count();
        let wanted = match self.function.defaults.get().map_or(0, |defaults| defaults.len()) {
            0 => format!("{most} positional argument{}", plural(most)),
            defaults => format!("from {} to {most} positional arguments", most as isize - defaults as isize),
        };
        let got = match (most..self.named_count()).filter(|&index| !self.is_missing(index)).count() {
            0 => format!("{given} {}", if given == 1 { "was" } else { "were" }),
            named => format!(
                "{given} positional argument{} (and {named} keyword-only argument{}) were",
                plural(given),
                plural(named)
            ),
        };
        self.complain(format!("takes {wanted} but {got} given"))
    }

    #[cold]
    fn unknown_keyword(&self, name: &Ref<Str>, given: &[&Ref<Str>]) -> Raised {
        let first = self.code.positional_only_count as usize;
        let misused = self.names().take(first).filter(|only| given.iter().any(|name| ***name == ***only));
        let misused: Vec<_> = misused.map(ToString::to_string).collect();
        if !misused.is_empty() {
            return self.complain(format!(
                "got some positional-only arguments passed as keyword arguments: '{}'",
                misused.join(", ")
            ));
        }
        let nearest = closest_name(name.as_bytes(), self.names().skip(first).map(|known| known.as_bytes()));
        let hint =
            nearest.and_then(|index| self.names().nth(first + index)).map(|known| format!(". Did you mean '{known}'?"));
        self.complain(format!("got an unexpected keyword argument '{name}'{}", hint.unwrap_or_default()))
    }
}
