//! Binds a call's arguments to a native's parameters, with CPython's errors.

use super::{Args, Owner};
use crate::ops::closest_name;
use crate::{Dict, PyResult, Raised, Ref, Str, Value, Vm};

pub struct Signature {
    /// Empty for `__new__`, `__init__` and `__call__`, which go by their class's name.
    pub name: &'static str,
    pub owner: Owner,
    pub parameters: &'static [&'static str],
    pub positional_only: usize,
    /// How many parameters can be given by position.
    pub positional: usize,
    /// A bit for each parameter that has no default.
    pub required: u32,
    pub var_positional: bool,
    pub var_keyword: bool,
}

fn plural(count: usize) -> &'static str {
    if count == 1 { "" } else { "s" }
}

impl Signature {
    #[inline(always)]
    pub fn bind<'a, const N: usize>(&self, vm: &Vm, args: Args<'a>) -> PyResult<[Option<&'a Value>; N]> {
        let passes_keywords_on = self.var_keyword && self.positional_only == self.parameters.len();
        let (values, mut bound) = (if passes_keywords_on { args.positional() } else { args.values() }, [None; N]);
        let enough = values.len().min(self.positional) >= (u32::BITS - self.required.leading_zeros()) as usize;
        if (passes_keywords_on || !args.has_keywords())
            && enough
            && (values.len() <= self.positional || self.var_positional)
        {
            let mut index = 0;
            while index < self.positional.min(N) {
                bound[index] = values.get(index);
                index += 1;
            }
        } else {
            // An array of its own, so that the fast path's stays in registers.
            let mut by_name = [None; N];
            self.bind_by_name(vm, args, &mut by_name)?;
            bound = by_name;
        }
        Ok(bound)
    }

    /// Binds a call that is plainly right, and leaves the rest to `bind_slowly`.
    #[inline(never)]
    fn bind_by_name<'a>(&self, vm: &Vm, args: Args<'a>, bound: &mut [Option<&'a Value>]) -> PyResult<()> {
        let given = args.positional();
        bound.iter_mut().zip(given).for_each(|(slot, value)| *slot = Some(value));
        let mut filled = (1u64 << given.len().min(self.positional)) - 1;
        let mut is_right = given.len() <= self.positional;
        for (name, value) in args.keywords() {
            match self.keyword_position(name) {
                Some(index) => {
                    is_right &= bound[index].replace(value).is_none();
                    filled |= 1 << index;
                }
                None => is_right &= self.var_keyword,
            }
        }
        if is_right && u64::from(self.required) & !filled == 0 {
            return Ok(());
        }
        bound.fill(None);
        self.bind_slowly(vm, args, bound)
    }

    #[inline(never)]
    fn bind_slowly<'a>(&self, vm: &Vm, args: Args<'a>, bound: &mut [Option<&'a Value>]) -> PyResult<()> {
        let given = args.positional();
        if self.positional_only == self.parameters.len() {
            let fits =
                given.len() >= self.least_positional() && (given.len() <= self.positional || self.var_positional);
            if !self.var_keyword || !fits {
                return Err(vm.type_error(self.positional_complaint(args)));
            }
        }
        // So CPython words it for a constructor like `int(x, /, base)`, which counts its own arguments.
        let is_plain_construction = self.name.is_empty() && self.positional_only > 0 && !args.has_keywords();
        if is_plain_construction && given.len() > self.positional && !self.var_positional {
            return Err(vm.type_error(self.positional_complaint(args)));
        }
        if let Some(complaint) = self.count_complaint(args) {
            return Err(vm.type_error(complaint));
        }
        bound.iter_mut().zip(given).take(self.positional).for_each(|(slot, value)| *slot = Some(value));
        let (mut repeated, mut unknown) = (None, None);
        for (name, value) in args.keywords() {
            match self.keyword_position(name) {
                Some(index) if bound[index].replace(value).is_some() => repeated = repeated.or(Some(index)),
                None if !self.var_keyword => unknown = unknown.or(Some(name)),
                _ => {}
            }
        }
        let missing = (0..bound.len()).find(|&index| bound[index].is_none() && self.required >> index & 1 == 1);
        let (function, names) = (|| self.short_name(), self.parameters);
        Err(vm.type_error(match (missing, repeated, unknown) {
            (None, None, None) => return Ok(()),
            (Some(at), ..) => format!("{}() missing required argument '{}' (pos {})", function(), names[at], at + 1),
            (_, Some(at), _) => {
                format!("argument for {}() given by name ('{}') and position ({})", function(), names[at], at + 1)
            }
            (.., Some(name)) => {
                let hint =
                    closest_name(name.as_bytes(), names[self.positional_only..].iter().map(|name| name.as_bytes()));
                let hint = hint.map(|at| format!(". Did you mean '{}'?", names[self.positional_only + at]));
                format!("{}() got an unexpected keyword argument '{name}'{}", function(), hint.unwrap_or_default())
            }
        }))
    }

    #[inline]
    fn keyword_position(&self, name: &Str) -> Option<usize> {
        (self.positional_only..self.parameters.len())
            .find(|&index| keelback_text::scan::same_bytes(self.parameters[index].as_bytes(), name.as_bytes()))
    }

    fn least_positional(&self) -> usize {
        (self.required.trailing_ones() as usize).min(self.positional)
    }

    /// What is wrong with a call of a native that takes no keywords.
    fn positional_complaint(&self, args: Args) -> String {
        let (given, least, most) = (args.positional().len(), self.least_positional(), self.positional);
        let is_fixed = least == most && !self.var_positional;
        if args.has_keywords() && !self.var_keyword {
            format!("{}() takes no keyword arguments", self.qualified_name())
        } else if is_fixed && most < 2 && !self.name.is_empty() && !self.var_keyword {
            let wanted = if most == 0 { "no arguments" } else { "exactly one argument" };
            format!("{}() takes {wanted} ({given} given)", self.qualified_name())
        } else {
            let (bound, count) = if given < least { ("at least ", least) } else { ("at most ", most) };
            let bound = if is_fixed { "" } else { bound };
            format!("{} expected {bound}{count} argument{}, got {given}", self.short_name(), plural(count))
        }
    }

    fn count_complaint(&self, args: Args) -> Option<String> {
        let (given, total, most) = (args.positional().len(), args.values().len(), self.parameters.len());
        let least = self.least_positional().min(self.positional_only);
        let positional = |bound: &str, count: usize| {
            format!(
                "{}() takes {bound} {count} positional argument{} ({given} given)",
                self.short_name(),
                plural(count)
            )
        };
        Some(if total > most && !self.var_positional && !self.var_keyword {
            let kind = if given == 0 { "keyword " } else { "" };
            format!("{}() takes at most {most} {kind}argument{} ({total} given)", self.short_name(), plural(most))
        } else if given > self.positional && !self.var_positional {
            match self.positional {
                0 => format!("{}() takes no positional arguments", self.short_name()),
                count => positional(if self.least_positional() < count { "at most" } else { "exactly" }, count),
            }
        } else if given < least {
            positional(if least < self.positional || self.var_positional { "at least" } else { "exactly" }, least)
        } else {
            return None;
        })
    }

    fn short_name(&self) -> &'static str {
        match self.owner {
            Owner::Class(class) if self.name.is_empty() => class().short_name(),
            _ => self.name,
        }
    }

    fn qualified_name(&self) -> String {
        match self.owner {
            Owner::Class(class) if !self.name.is_empty() => format!("{}.{}", class().short_name(), self.name),
            Owner::Module(module) if module != "builtins" => format!("{module}.{}", self.name),
            _ => self.short_name().into(),
        }
    }

    #[inline(always)]
    pub fn other_keywords<'a>(&'static self, args: Args<'a>) -> Keywords<'a> {
        Keywords { signature: self, args }
    }
}

/// A native's `**kwargs`: the keywords that name none of its parameters.
#[derive(Clone, Copy)]
pub struct Keywords<'a> {
    signature: &'static Signature,
    args: Args<'a>,
}

impl<'a> Keywords<'a> {
    pub fn iter(self) -> impl Iterator<Item = (&'a Ref<Str>, &'a Value)> {
        self.args.keywords().filter(move |(name, _)| self.signature.keyword_position(name).is_none())
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        !self.args.has_keywords() || self.iter().next().is_none()
    }

    pub fn to_dict(self, vm: &Vm) -> Ref<Dict> {
        let dict = vm.new_dict();
        self.iter().for_each(|(name, value)| dict.set_str(name, value.clone()));
        dict
    }
}

/// Names an argument in errors.
#[derive(Clone, Copy)]
pub struct Parameter(Option<&'static Signature>, usize);

impl Parameter {
    /// A receiver, or a value that is converted outside any call.
    pub const UNNAMED: Self = Self(None, 0);

    #[inline(always)]
    pub fn new(signature: &'static Signature, index: usize) -> Self {
        Self(Some(signature), index)
    }

    /// The names of the function and of the parameter.
    pub fn names(self) -> Option<(&'static str, &'static str)> {
        self.0.map(|signature| (signature.short_name(), signature.parameters[self.1]))
    }

    /// "f() argument 1 must be `expected`, not int".
    #[cold]
    pub fn mismatch(self, vm: &Vm, expected: &str, got: &Value) -> Raised {
        let Self(Some(signature), index) = self else {
            return vm.type_error(format!("expected {expected}, not {}", vm.type_name(got)));
        };
        let which = if index >= signature.positional_only {
            format!(" '{}'", signature.parameters[index])
        } else if signature.parameters.len() == 1 && signature.required == 1 && !signature.name.is_empty() {
            String::new()
        } else {
            format!(" {}", index + 1)
        };
        let got = if got.is_none() { "None".into() } else { vm.type_name(got) };
        vm.type_error(format!("{}() argument{which} must be {expected}, not {got}", signature.short_name()))
    }
}
