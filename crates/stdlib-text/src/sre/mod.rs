//! `_sre`: the objects around `keelback-regex`. Positions are byte offsets until Python asks for one.

mod found;
mod pattern;
mod scanner;
mod subject;
mod template;

use keelback_core::prelude::*;
use keelback_regex::{CODE_SIZE, MAGIC, MAX_GROUPS, MAX_REPEAT};
use keelback_text::unicode::{simple_lower, simple_upper};

use self::pattern::Pattern;
use self::template::Template;

/// A tuple with an item for each group from 1 to `groups`.
#[inline]
fn tuple_of_groups(vm: &Vm, groups: usize, item: impl Fn(usize) -> Value) -> Ref<Tuple> {
    match groups {
        1 => vm.tuple([item(1)]),
        2 => vm.tuple([item(1), item(2)]),
        3 => vm.tuple([item(1), item(2), item(3)]),
        _ => vm.tuple_from((1..groups + 1).map(item).collect()),
    }
}

fn code_word(vm: &Vm, word: &Value) -> PyResult<u32> {
    let word = word.as_int().ok_or_else(|| vm.type_error("an integer is required"))?;
    u32::try_from(word.saturated()).map_err(|_| vm.overflow_error("regular expression code size limit exceeded"))
}

/// The matching engine behind the re module.
#[module("_sre")]
pub mod module {
    #[setup]
    fn constants(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        dict.define(vm, "MAGIC", MAGIC);
        dict.define(vm, "CODESIZE", CODE_SIZE);
        dict.define(vm, "MAXREPEAT", MAX_REPEAT);
        dict.define(vm, "MAXGROUPS", MAX_GROUPS);
        Ok(())
    }

    #[function("pattern, flags, code, groups, groupindex, indexgroup")]
    fn compile(
        vm: &Vm,
        pattern: Value,
        flags: i32,
        code: &List,
        groups: usize,
        groupindex: &Ref<Dict>,
        indexgroup: &Ref<Tuple>,
    ) -> PyResult<Ref<Pattern>> {
        let code = code.iter().map(|word| code_word(vm, &word)).collect::<PyResult<_>>()?;
        Pattern::new(vm, pattern, flags, code, groups, groupindex.clone(), indexgroup.clone())
    }

    /// A replacement, from a list in which literal text alternates with group numbers.
    #[function]
    fn template(vm: &Vm, _pattern: &Value, template: &List) -> PyResult<Ref<Template>> {
        vm.ensure_room(4 * size_of::<Value>() * template.len())?;
        Ok(vm.alloc(Template::new(vm, &template.to_vec())?))
    }

    #[function]
    fn getcodesize() -> usize {
        CODE_SIZE
    }

    #[function]
    fn ascii_iscased(character: i32) -> bool {
        u8::try_from(character).is_ok_and(|byte| byte.is_ascii_alphabetic())
    }

    #[function]
    fn unicode_iscased(character: i32) -> bool {
        char::from_u32(character as u32).map(u32::from).is_some_and(|c| simple_lower(c) != c || simple_upper(c) != c)
    }

    #[function]
    fn ascii_tolower(character: i32) -> i32 {
        u8::try_from(character).map_or(character, |byte| byte.to_ascii_lowercase().into())
    }

    #[function]
    fn unicode_tolower(character: i32) -> i32 {
        char::from_u32(character as u32).map_or(character, |c| simple_lower(c.into()) as i32)
    }
}
