//! Binds a call's arguments to a Python function's parameters, with CPython's errors. No Python code runs here.

use super::stack::Window;
use crate::ops::closest_name;
use crate::value::Word;
use crate::{Args, Code, CodeFlags, Function, PyResult, Raised, Ref, Str, Value, Vm};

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
        return Binder { vm, function, code, locals }.bind(receiver, args);
    }
    receiver.inspect(|receiver| locals.set(0, receiver.word().retained()));
    values.iter().enumerate().for_each(|(index, value)| locals.set(first + index, value.word().retained()));
    Ok(first + values.len())
}

/// The default of a positional parameter, borrowed.
#[inline(always)]
fn default_of(function: &Function, code: &Code, index: usize) -> Option<Word> {
    // SAFETY: nothing here writes to the field.
    let defaults = unsafe { function.defaults.peek() }.as_ref()?.items();
    defaults.get((index + defaults.len()).checked_sub(code.arg_count as usize)?).map(Value::word)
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
    let default = |index: usize, parameter: &Value| match index < positional {
        true => default_of(function, code, index),
        // SAFETY: nothing here writes to the field, or to the dict that keeps the value alive.
        false => Some(unsafe { function.keyword_defaults.peek() }.as_ref()?.get_str(parameter.downcast()?)?.word()),
    };
    if !(code.positional_only_count as usize..=positional).contains(&given) || wanted.wrapping_sub(given) > MOST_BY_NAME
    {
        return false;
    }
    let (mut chosen, mut is_default, mut matched) = ([Word::NONE; MOST_BY_NAME], 0u32, 0);
    for (at, parameter) in code.local_names.items()[given..wanted].iter().enumerate() {
        let keyword = names.iter().position(|name| name.is(parameter));
        let Some(word) = keyword.map(|index| locals.get(given + index)).or_else(|| default(given + at, parameter))
        else {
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

impl Binder<'_> {
    #[inline(never)]
    fn bind(&self, receiver: Option<&Value>, args: Args) -> PyResult<usize> {
        let count = self.code.parameter_count();
        (0..count).for_each(|index| self.locals.set(index, Word::UNBOUND));
        self.fill(receiver, args).map(|()| count).inspect_err(|_| self.locals.release(count))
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

    fn fill(&self, receiver: Option<&Value>, args: Args) -> PyResult<()> {
        let Self { vm, code, locals, .. } = *self;
        let given = usize::from(receiver.is_some()) + args.positional().len();
        let mut positional = receiver.into_iter().chain(args.positional());
        let taken = given.min(self.positional_count());
        positional
            .by_ref()
            .take(taken)
            .enumerate()
            .for_each(|(index, value)| locals.set(index, value.word().retained()));
        let has_star = code.flags.contains(CodeFlags::VARARGS);
        if has_star {
            locals.set(self.named_count(), Value::from(vm.tuple_with(given - taken, positional.cloned())).into_word());
        }
        let others = code.flags.contains(CodeFlags::VARKEYWORDS).then(|| vm.new_dict());
        others.as_ref().inspect(|dict| locals.set(code.parameter_count() - 1, dict.to_value().into_word()));
        if args.has_keywords() {
            for (name, value) in args.keywords() {
                match (self.position_of(name), &others) {
                    (Some(index), _) if self.is_missing(index) => locals.set(index, value.word().retained()),
                    (Some(_), _) => return Err(self.complain(format!("got multiple values for argument '{name}'"))),
                    (None, Some(others)) => others.set_str(name, value.clone()),
                    (None, None) => return Err(self.unknown_keyword(name, args)),
                }
            }
        }
        if given > taken && !has_star {
            return Err(self.too_many(given));
        }
        self.apply_defaults(taken)
    }

    fn names(&self) -> impl Iterator<Item = &Ref<Str>> + Clone {
        self.code.local_names.items()[..self.named_count()].iter().filter_map(Value::downcast)
    }

    #[inline]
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
        if taken < positional {
            let defaults = self.function.defaults.get();
            let defaults = defaults.iter().flat_map(|defaults| defaults.items().iter().rev());
            for (index, default) in (taken..positional).rev().zip(defaults).filter(|&(index, _)| self.is_missing(index))
            {
                self.locals.set(index, default.word().retained());
            }
            self.require(taken..positional, "positional")?;
        }
        if named > positional
            && let Some(defaults) = self.function.keyword_defaults.get()
        {
            for (index, name) in self.names().enumerate().skip(positional).filter(|&(index, _)| self.is_missing(index))
            {
                self.locals.set(index, defaults.get_str(name).map_or(Word::UNBOUND, Value::into_word));
            }
        }
        self.require(positional..named, "keyword-only")
    }

    #[inline]
    fn require(&self, range: std::ops::Range<usize>, kind: &str) -> PyResult<()> {
        if range.clone().any(|index| self.is_missing(index)) { Err(self.missing(range, kind)) } else { Ok(()) }
    }

    #[cold]
    fn complain(&self, complaint: String) -> Raised {
        self.vm.type_error(format!("{}() {complaint}", self.function.qualname.get()))
    }

    #[cold]
    fn missing(&self, range: std::ops::Range<usize>, kind: &str) -> Raised {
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
    fn unknown_keyword(&self, name: &Ref<Str>, args: Args) -> Raised {
        let first = self.code.positional_only_count as usize;
        let misused = self.names().take(first).filter(|only| args.keywords().any(|(name, _)| **name == ***only));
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
