//! `list.sort`: stable, adaptive, and safe with any `__lt__`.
//!
//! Keys that are all ints, all floats or all strings, or tuples that begin with those, are first sorted by a machine
//! integer that stands for each. Only the ties that this leaves, and keys of other kinds, are compared as objects.

mod merge;

use keelback_core::prelude::*;
use keelback_text::scan::leading_word;

use super::sequence::is_less;

/// An item's position, and a number that is lower than another item's only if its key is less.
#[derive(Clone, Copy)]
struct Ranked {
    rank: i64,
    position: usize,
}

/// So many items are sorted without allocating.
const FEW: usize = 16;
/// Looking for a common prefix does not poll, so it goes no further than this.
const LONGEST_PREFIX: usize = 256;

/// After an error the items are as they were.
pub fn sort(vm: &Vm, items: &mut Vec<Value>, key: Option<&Value>, reverse: bool) -> PyResult<()> {
    if key.is_none() && (items.len() < 2 || sort_small_ints(vm, items, reverse)) {
        return Ok(());
    }
    let keys = key.map(|key| compute_keys(vm, key, items)).transpose()?;
    if items.len() < 2 {
        return Ok(());
    }
    let unranked = |position| Ranked { rank: 0, position };
    if items.len() <= FEW {
        let order = &mut std::array::from_fn::<_, FEW, _>(unranked)[..items.len()];
        arrange(vm, keys.as_deref().unwrap_or(items), order, reverse)?;
        for index in 0..order.len() {
            // An earlier swap may have sent the item on to where its replacement came from.
            let mut sources = std::iter::successors(Some(order[index].position), |&at| Some(order[at].position));
            items.swap(index, sources.find(|&at| at >= index).unwrap_or(index));
        }
        return Ok(());
    }
    let mut order = Vec::new();
    order.make_exact_room(vm, items.len())?;
    order.extend((0..items.len()).map(unranked));
    arrange(vm, keys.as_deref().unwrap_or(items), &mut order, reverse)?;
    let mut sorted = Vec::new();
    sorted.make_exact_room(vm, items.len())?;
    sorted.extend(order.iter().map(|ranked| std::mem::take(&mut items[ranked.position])));
    *items = sorted;
    Ok(())
}

fn compute_keys(vm: &Vm, key: &Value, items: &[Value]) -> PyResult<Vec<Value>> {
    let mut keys = Vec::new();
    keys.make_exact_room(vm, items.len())?;
    for item in items {
        keys.push(vm.call(key, std::slice::from_ref(item))?);
    }
    Ok(keys)
}

/// Equal small ints cannot be told apart, so these need no stability.
fn sort_small_ints(vm: &Vm, items: &mut [Value], reverse: bool) -> bool {
    let (mut few, mut many) = ([0; FEW], Vec::new());
    let are_small = items.iter().all(|item| item.as_small_int().is_some());
    if !are_small || items.len() > FEW && keelback_core::refusably(|| many.try_reserve_exact(items.len())).is_err() {
        return false;
    }
    let numbers = few.get_mut(..items.len()).unwrap_or_else(|| {
        many.resize(items.len(), 0);
        &mut many
    });
    numbers.iter_mut().zip(&*items).for_each(|(number, item)| *number = item.as_small_int().unwrap_or(0));
    numbers.sort_unstable();
    if reverse {
        numbers.reverse();
    }
    items.iter_mut().zip(numbers).for_each(|(item, number)| *item = vm.int(*number));
    true
}

fn arrange(vm: &Vm, keys: &[Value], order: &mut [Ranked], reverse: bool) -> PyResult<()> {
    let are_tuples = keys.iter().all(|key| first_of_tuple(key).is_some());
    let leading = keys.iter().map(|key| first_of_tuple(key).filter(|_| are_tuples).unwrap_or(key));
    let ties_are_equal = rank(leading, order) && !are_tuples;
    // Reversing before and after keeps equal items in their order.
    if reverse {
        order.reverse();
    }
    vm.ensure_room(size_of_val(order))?;
    order.sort_by_key(|ranked| ranked.rank);
    if !ties_are_equal {
        let less = |a: Ranked, b: Ranked| vm.poll().and_then(|()| is_less(vm, &keys[a.position], &keys[b.position]));
        for ties in order.chunk_by_mut(|a, b| a.rank == b.rank).filter(|ties| ties.len() > 1) {
            merge::sort(ties, &less)?;
        }
    }
    if reverse {
        order.reverse();
    }
    Ok(())
}

#[inline(always)]
fn first_of_tuple(key: &Value) -> Option<&Value> {
    key.downcast_exact::<Tuple>()?.items().first()
}

/// Ranks the keys, if they are of a kind that allows it. Tells whether equal ranks mean equal keys.
fn rank<'a>(keys: impl Iterator<Item = &'a Value> + Clone, order: &mut [Ranked]) -> bool {
    if assign(order, keys.clone().map(|key| key.as_small_int().or_else(|| key.as_bool().map(i64::from))))
        || assign(order, keys.clone().map(rank_of_real))
    {
        return true;
    }
    let texts = keys.map(|key| key.downcast_exact::<Str>().map(|text| text.as_bytes()));
    if let Some(skipped) = common_prefix(texts.clone()) {
        assign(order, texts.map(|text| Some(rank_of_text(&text?[skipped..]))));
    }
    false
}

/// Gives every item its rank, or else none.
fn assign(order: &mut [Ranked], ranks: impl Iterator<Item = Option<i64>>) -> bool {
    let done = order.iter_mut().zip(ranks).map_while(|(ranked, rank)| rank.map(|rank| ranked.rank = rank)).count();
    if done < order.len() {
        order[..done].iter_mut().for_each(|ranked| ranked.rank = 0);
    }
    done == order.len()
}

/// For floats but NaN, and the ints that a float holds exactly.
#[inline]
fn rank_of_real(key: &Value) -> Option<i64> {
    let number = match key.as_small_int() {
        Some(number) => (number.abs() <= 1 << f64::MANTISSA_DIGITS).then_some(number as f64)?,
        None if key.is_a::<Float>() && !key.is_exactly::<Float>() => return None,
        None => key.as_float().filter(|number| !number.is_nan())?,
    };
    let magnitude = number.abs().to_bits() as i64;
    Some(if number < 0.0 { -magnitude } else { magnitude })
}

#[inline]
fn rank_of_text(text: &[u8]) -> i64 {
    leading_word(text).swap_bytes() as i64 ^ i64::MIN
}

/// How many bytes all the texts begin with, if all are texts.
fn common_prefix<'a>(mut texts: impl Iterator<Item = Option<&'a [u8]>>) -> Option<usize> {
    let first = texts.next()??;
    texts.try_fold(first.len().min(LONGEST_PREFIX), |len, text| {
        Some(first[..len].iter().zip(text?).take_while(|(a, b)| a == b).count())
    })
}
