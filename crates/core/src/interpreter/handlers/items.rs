//! Subscripts, and building and unpacking sequences.

use super::prelude::*;
use crate::native::Index;
use crate::objects::set::Set;
use crate::objects::{Slice, SliceIndices};
use crate::{Dict, List, Tuple, exc};

/// A constant key.
pub const WORDS: usize = 1;

#[inline(always)]
fn position(index: Word, len: usize) -> Option<usize> {
    Index(index.to_int() as isize).within(len)
}

/// The items of an exact list or tuple, for use before anything else can run.
#[inline(always)]
pub fn items<'a>(vm: &Vm, sequence: Word) -> Option<&'a [Value]> {
    match sequence.exact::<List>(vm) {
        // SAFETY: nothing changes the list meanwhile.
        Some(list) => Some(list.with(|items| unsafe { std::slice::from_raw_parts(items.as_ptr(), items.len()) })),
        None => sequence.exact(vm).map(Tuple::items),
    }
}

/// `a[b]`.
pub fn get_item(mode: u8) -> Handler {
    const L: u8 = TO_LOCAL;
    pick!(mode & !B_TEMP, M in [0, A_TEMP, B_CONST, A_TEMP | B_CONST, L, L | A_TEMP, L | B_CONST, L | A_TEMP | B_CONST] => op_get_item::<M>)
}

fn op_get_item<const M: u8>(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    let (container, index) = (fp.get(ip.a()), ip.right(fp, M));
    if index.is_int()
        && let Some(items) = items(vm, container)
        && let Some(position) = position(index, items.len())
    {
        return produce::<M>(
            vm,
            ip,
            fp,
            items[position].word().retained(),
            consumed(container, M & A_TEMP),
            ip.after(WORDS),
        );
    }
    slowly(op_get_item_slowly, vm, ip, fp)
}

/// `a[b] = dst`, where `TO_LOCAL` says that `dst` is borrowed.
pub fn set_item(mode: u8) -> Handler {
    const L: u8 = TO_LOCAL;
    pick!(mode & !B_TEMP, M in [0, A_TEMP, B_CONST, A_TEMP | B_CONST, L, L | A_TEMP, L | B_CONST, L | A_TEMP | B_CONST] => op_set_item::<M>)
}

fn op_set_item<const M: u8>(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    let (container, index) = (fp.get(ip.a()), ip.right(fp, M));
    if index.is_int()
        && let Some(list) = container.exact::<List>(vm)
        && let Some(position) = position(index, list.len())
    {
        let value = take(fp.get(ip.dst()), !M & TO_LOCAL);
        // SAFETY: the position is within the list.
        let old = list.with(|items| unsafe { items.as_mut_ptr().add(position).cast::<Word>().replace(value) });
        return release_then(vm, ip, fp, old, consumed(container, M & A_TEMP), ip.after(WORDS));
    }
    slowly(op_set_item_slowly, vm, ip, fp)
}

/// Pushes a reference onto a list that has room for it.
#[inline(always)]
pub fn push_if_room(list: &List, item: impl FnOnce() -> Word) -> bool {
    list.with(|items| {
        let (len, has_room) = (items.len(), items.len() != items.capacity());
        if has_room {
            // SAFETY: there is room, and the word is an owned value.
            unsafe {
                items.as_mut_ptr().add(len).cast::<Word>().write(item());
                items.set_len(len + 1);
            }
        }
        has_room
    })
}

/// Appends `b` to the comprehension's list `a`.
pub fn append(mode: u8) -> Handler {
    pick!(mode & B_TEMP, M in [0, B_TEMP] => op_append::<M>)
}

fn op_append<const M: u8>(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    if fp.get(ip.a()).exact(vm).is_some_and(|list| push_if_room(list, || take(fp.get(ip.b()), M & B_TEMP))) {
        return next(vm, ip.after(0), fp);
    }
    slowly(op_append_slowly, vm, ip, fp)
}

/// Unpacks `a` into `b` temporaries from `dst` on, the last item lowest.
pub fn unpack(mode: u8) -> Handler {
    pick!(mode, M in [0, A_TEMP] => op_unpack::<M>)
}

fn op_unpack<const M: u8>(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    let source = fp.get(ip.a());
    let Some(items) = items(vm, source).filter(|items| items.len() == ip.b().0 as usize) else {
        return slowly(op_unpack_slowly, vm, ip, fp);
    };
    items.iter().rev().enumerate().for_each(|(index, item)| fp.window(ip.dst()).set(index, item.word().retained()));
    release_then(vm, ip, fp, consumed(source, M & A_TEMP), Word::NONE, ip.after(0))
}

/// One of the locals that `op_unpack_to_locals` fills. Their registers are packed four to a word.
#[inline(always)]
pub fn target(ip: Ip, index: usize) -> Reg {
    // SAFETY: lowering stored `b` registers there, and callers ask for no more.
    unsafe { ip.after(0).0.cast::<Reg>().add(index).read() }
}

/// Unpacks `a` straight into `b` locals. It is never copied, since loops recognise it by its address.
#[inline(never)]
pub fn op_unpack_to_locals(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    let (source, count) = (fp.get(ip.a()), ip.b().0 as usize);
    let Some(items) = items(vm, source).filter(|items| items.len() == count) else {
        return slowly(op_unpack_to_locals_slowly, vm, ip, fp);
    };
    // A target may be the source's only owner. Freeing runs no Python code, so the items stay put.
    let source = take(source, ip.mode() & A_TEMP);
    let mut has_freed = false;
    for (index, item) in items.iter().enumerate() {
        let old = fp.replace(target(ip, index), item.word().retained());
        if old.dies() {
            // SAFETY: that was the last reference.
            unsafe { crate::heap::free(old) };
            has_freed = true;
        }
    }
    if has_freed {
        return go(op_after_unpacking, vm, ip, fp, Extra::of(source), Extra::NOTHING);
    }
    release_then(vm, ip, fp, source, Word::NONE, ip.after(count.div_ceil(4)))
}

#[inline(never)]
fn op_after_unpacking(vm: &Vm, ip: Ip, fp: Fp, source: Extra, _: Extra) -> Out {
    fp.publish(vm, ip);
    drop(source.word().owned());
    vm.run_deferred();
    next(vm, ip.after((ip.b().0 as usize).div_ceil(4)), fp)
}

shims! {
    op_get_item_slowly = get_item_slowly;
    op_set_item_slowly = set_item_slowly;
    op_append_slowly = append_slowly;
    op_unpack_slowly = unpack_slowly;
    op_unpack_to_locals_slowly = unpack_to_locals;
    pub op_unpack_starred = unpack_starred;
    pub op_build_tuple = build_tuple;
    pub op_build_list = build_list;
}

continuations! {
    pub op_after_get_item = after_get_item;
    pub op_after_set_item = after_set_item;
}

/// The subscripts of built-in containers that need no slot.
#[inline(always)]
pub fn get_plainly(vm: &Vm, container: &Value, key: &Value) -> Option<PyResult> {
    if let Some(dict) = container.word().exact::<Dict>(vm) {
        return Some(dict.get(vm, key).and_then(|found| found.ok_or_else(|| vm.key_error(key))));
    }
    if let Some(text) = container.word().exact::<Str>(vm).filter(|_| key.word().is_int()) {
        let found = text.code_point_at(position(key.word(), text.len())?);
        return Some(Ok(if let &[byte] = found.as_bytes() {
            vm.latin1(byte).to_value()
        } else {
            vm.str(found).into()
        }));
    }
    let Slice { start, stop, step } = key.word().exact(vm)?;
    slice_plainly(vm, container, plain_bounds(start, stop, step)?).map(Ok)
}

#[inline(always)]
pub fn set_plainly(vm: &Vm, container: &Value, key: &Value, value: &Value) -> Option<PyResult<()>> {
    if let Some(dict) = container.word().exact::<Dict>(vm) {
        return Some(dict.set(vm, key, value.clone()));
    }
    let Slice { start, stop, step } = key.word().exact(vm)?;
    assign_plainly(vm, container, plain_bounds(start, stop, step)?, value)
}

#[inline(always)]
pub fn contains(vm: &Vm, container: &Value, item: &Value) -> PyResult<bool> {
    match (container.word().exact::<Dict>(vm), container.downcast::<Set>()) {
        (Some(dict), _) => dict.contains(vm, item),
        (_, Some(set)) if !vm.shape_of(container).owns_class() && !item.is_a::<Set>() => set.contains(vm, item),
        _ => vm.contains(container, item),
    }
}

#[inline(never)]
fn get_item_slowly(vm: &Vm, ip: Ip, fp: Fp) -> Resume {
    let (container, key) = ip.operands(fp);
    let result = if let Some(result) = get_plainly(vm, &container, &key) {
        result
    } else if let Some(method) = vm.shape_of(&container).class().packed(Slot::GetItem).function() {
        return call_for_instruction(vm, fp, method, &[container.word(), key.word()], op_after_get_item);
    } else {
        vm.get_item(&container, &key)
    };
    finish(vm, ip, fp, WORDS, result)
}

#[inline(never)]
fn after_get_item(vm: &Vm, ip: Ip, fp: Fp, item: Value) -> Resume {
    finish(vm, ip, fp, WORDS, Ok(item))
}

#[inline(never)]
fn set_item_slowly(vm: &Vm, ip: Ip, fp: Fp) -> Resume {
    let ((container, key), value) = (ip.operands(fp), fp.get(ip.dst()).value());
    let result = if let Some(result) = set_plainly(vm, &container, &key, &value) {
        result
    } else if let Some(method) = vm.shape_of(&container).class().packed(Slot::SetItem).function() {
        return call_for_instruction(vm, fp, method, &[container.word(), key.word(), value.word()], op_after_set_item);
    } else {
        vm.set_item(&container, &key, &value)
    };
    if result.is_err() { unwind(vm, fp) } else { after_set_item(vm, ip, fp, Value::NONE) }
}

#[inline]
fn after_set_item(vm: &Vm, ip: Ip, fp: Fp, ignored: Value) -> Resume {
    drop(ignored);
    release_operands_from_top(ip, fp);
    drop(consumed(fp.get(ip.dst()), !ip.mode() & TO_LOCAL).owned());
    vm.run_deferred();
    Resume(ip.after(WORDS), fp)
}

#[inline(never)]
fn append_slowly(vm: &Vm, ip: Ip, fp: Fp) -> Resume {
    let (list, item) = ip.operands(fp);
    let result = super::super::routines::expect::<List>(vm, &list).and_then(|list| list.append(vm, item.clone()));
    finish(vm, ip, fp, 0, result.map(|()| Value::NONE))
}

/// The `b` temporaries from `a` on.
#[inline(always)]
fn moved_items(ip: Ip, fp: Fp) -> impl ExactSizeIterator<Item = Value> {
    let first = fp.window(ip.a());
    (0..ip.b().0 as usize).map(move |index| first.get(index).owned())
}

#[inline(never)]
fn build_tuple(vm: &Vm, ip: Ip, fp: Fp) -> Resume {
    deliver(vm, ip, fp, vm.tuple_with(ip.b().0 as usize, moved_items(ip, fp)).into(), ip.after(0))
}

#[inline(never)]
fn build_list(vm: &Vm, ip: Ip, fp: Fp) -> Resume {
    deliver(vm, ip, fp, vm.list_with(moved_items(ip, fp)).into(), ip.after(0))
}

/// Exactly `before` items, or with `after` at least as many as both, the surplus in a list between them.
pub fn unpacked(vm: &Vm, source: &Value, before: usize, after: Option<usize>) -> PyResult<Vec<Value>> {
    if let Some(after) = after
        && let Some(all) = items(vm, source.word()).filter(|all| all.len() >= before + after)
        && vm.has_room(size_of_val(all))
    {
        let (mut values, end) = (Vec::with_capacity(before + 1 + after), all.len() - after);
        values.extend_from_slice(&all[..before]);
        values.push(vm.list_with(all[before..end].iter().cloned()).into());
        values.extend_from_slice(&all[end..]);
        return Ok(values);
    }
    if !vm.is_iterable(source) {
        return Err(vm.type_error(format!("cannot unpack non-iterable {} object", vm.type_name(source))));
    }
    let too_few = |got: usize| {
        let expected = after.map_or(before.to_string(), |after| format!("at least {}", before + after));
        vm.value_error(format!("not enough values to unpack (expected {expected}, got {got})"))
    };
    let (iterator, mut values) = (vm.iter(source)?, Vec::with_capacity(before));
    while values.len() < before {
        values.push(vm.next(&iterator)?.ok_or_else(|| too_few(values.len()))?);
    }
    if let Some(after) = after {
        let mut rest = vm.collect(&iterator)?;
        let last = rest.split_off(rest.len().checked_sub(after).ok_or_else(|| too_few(before + rest.len()))?);
        values.push(vm.list(rest).into());
        values.extend(last);
    } else if vm.next(&iterator)?.is_some() {
        let len = items(vm, source.word()).map(<[_]>::len).or_else(|| source.word().exact(vm).map(Dict::len));
        let got = len.filter(|&len| len > before).map(|len| format!(", got {len}")).unwrap_or_default();
        return Err(vm.raise::<exc::ValueError>(format!("too many values to unpack (expected {before}{got})")));
    }
    Ok(values)
}

fn unpack_to_temps(vm: &Vm, ip: Ip, fp: Fp, after: Option<usize>) -> Resume {
    let Ok(values) = unpacked(vm, &fp.get(ip.a()).value(), ip.b().0 as usize, after) else { return unwind(vm, fp) };
    release_operands(ip, fp);
    values.into_iter().rev().enumerate().for_each(|(index, value)| fp.window(ip.dst()).set(index, value.into_word()));
    vm.run_deferred();
    Resume(ip.after(usize::from(after.is_some())), fp)
}

#[inline(never)]
fn unpack_slowly(vm: &Vm, ip: Ip, fp: Fp) -> Resume {
    unpack_to_temps(vm, ip, fp, None)
}

/// Its word is the number of targets after the star.
#[inline(never)]
fn unpack_starred(vm: &Vm, ip: Ip, fp: Fp) -> Resume {
    unpack_to_temps(vm, ip, fp, Some(ip.read(0)))
}

#[inline(never)]
fn unpack_to_locals(vm: &Vm, ip: Ip, fp: Fp) -> Resume {
    let count = ip.b().0 as usize;
    let Ok(values) = unpacked(vm, &fp.get(ip.a()).value(), count, None) else { return unwind(vm, fp) };
    release_operands(ip, fp);
    for (index, value) in values.into_iter().enumerate() {
        drop(fp.replace(target(ip, index), value.into_word()).owned());
    }
    vm.run_deferred();
    Resume(ip.after(count.div_ceil(4)), fp)
}

/// The bounds of a slice, if they need no conversion.
#[inline(always)]
pub fn plain_bounds(start: &Value, stop: &Value, step: &Value) -> Option<SliceIndices> {
    let bound =
        |value: &Value, default| if value.is_none() { Some(default) } else { value.as_small_int().map(|n| n as isize) };
    let step = bound(step, 1).filter(|&step| step != 0)?;
    let (first, last) = if step < 0 { (isize::MAX, isize::MIN) } else { (0, isize::MAX) };
    Some(SliceIndices { start: bound(start, first)?, stop: bound(stop, last)?, step })
}

/// A slice of an exact list or tuple, or a stretch of a string or of `bytes`.
#[inline(always)]
pub fn slice_plainly(vm: &Vm, container: &Value, bounds: SliceIndices) -> Option<Value> {
    let fits = |len: usize| len <= 1 << 12 || vm.has_room(8 * bounds.adjust(len).1);
    if let Some(list) = container.word().exact::<List>(vm).filter(|list| fits(list.len())) {
        return Some(list.slice(vm, bounds).into());
    }
    if let Some(tuple) = container.word().exact::<Tuple>(vm).filter(|tuple| fits(tuple.len())) {
        let is_whole = bounds.step == 1 && bounds.adjust(tuple.len()).1 == tuple.len();
        return Some(if is_whole { container.clone() } else { vm.tuple_slice(tuple.items(), bounds).into() });
    }
    if bounds.step != 1 {
        return None;
    }
    let Some(text) = container.word().exact::<Str>(vm) else { return slice_of_bytes(vm, container, bounds) };
    let (SliceIndices { start, .. }, count) = bounds.adjust(text.len());
    if count == text.len() {
        return Some(container.clone());
    }
    vm.has_room(text.as_bytes().len().min(4 * count)).then_some(())?;
    Some(vm.substring(text, start as usize..start as usize + count).into())
}

#[inline(never)]
fn slice_of_bytes(vm: &Vm, container: &Value, bounds: SliceIndices) -> Option<Value> {
    let bytes = container.downcast_exact::<crate::Bytes>()?;
    let (SliceIndices { start, .. }, count) = bounds.adjust(bytes.as_slice().len());
    if count == bytes.as_slice().len() {
        return Some(container.clone());
    }
    vm.has_room(count).then(|| vm.part_of_bytes(bytes, &bytes.as_slice()[start as usize..][..count]).into())
}

/// Assigns an exact list or tuple to a slice of another exact list.
#[inline(always)]
pub fn assign_plainly(vm: &Vm, container: &Value, bounds: SliceIndices, new: &Value) -> Option<PyResult<()>> {
    let list = container.word().exact::<List>(vm).filter(|_| !container.is(new))?;
    Some(list.assign_slice(vm, bounds, items(vm, new.word())?))
}
