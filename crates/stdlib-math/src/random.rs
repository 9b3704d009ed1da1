//! `_random`.

use std::cell::RefCell;

use keelback_core::objects::Integer;
use keelback_core::prelude::*;
use keelback_numeric::twister::{Twister, WORDS};
use keelback_numeric::{UBig, int};

/// Random() -> a Mersenne Twister with its own state.
#[class("_random.Random", subclassable, methods = [methods])]
#[derive(Trace)]
struct Random(#[trace(skip)] Box<RefCell<Twister>>);

fn key_from_entropy(vm: &Vm) -> PyResult<Vec<u32>> {
    let mut bytes = [[0; 4]; WORDS];
    getrandom::fill(bytes.as_flattened_mut()).map_err(|error| vm.raise::<exc::OSError>(error.to_string()))?;
    Ok(bytes.map(u32::from_ne_bytes).into())
}

/// The magnitude's 32-bit words, least significant first.
fn key_from_number(number: &IBig) -> Vec<u32> {
    let halves = number.as_sign_words().1.iter().flat_map(|&word| [word as u32, (word >> 32) as u32]);
    halves.chain([0]).take(int::bit_length(number).div_ceil(32).max(1)).collect()
}

/// A word of a state tuple, whose surplus bits are ignored.
fn state_word(vm: &Vm, value: &Value) -> PyResult<u32> {
    let number = value.as_int().ok_or_else(|| vm.type_error("an integer is required"))?;
    match u64::try_from(&*number.as_big()) {
        Ok(word) => Ok(word as u32),
        Err(_) if number.saturated() < 0 => Err(vm.overflow_error("can't convert negative value to unsigned int")),
        Err(_) => Err(vm.overflow_error("Python int too large to convert to C unsigned long")),
    }
}

#[methods(Random)]
mod methods {
    #[new]
    fn new(vm: &Vm, class: &Ref<Class>, _args: Args) -> PyResult<Ref<Random>> {
        vm.alloc_as(class, Random(Box::new(RefCell::new(Twister { state: [0; WORDS], index: 0 }))))
    }

    /// Restarts from an integer or the hash of another object, or with None from the system's randomness.
    #[init("n=None, /")]
    #[method("n=None, /")]
    fn seed(vm: &Vm, this: &Random, n: Option<&Value>) -> PyResult<()> {
        n.map_or(Ok(()), |n| vm.ensure_copies(3, n))?;
        let key = match n {
            None => key_from_entropy(vm)?,
            Some(n) if let Some(number) = n.as_int() => key_from_number(&number.as_big()),
            Some(n) => key_from_number(&(vm.hash(n)? as u64).into()),
        };
        this.0.replace(Twister::new(&key));
        Ok(())
    }

    /// A float from 0 up to but not including 1.
    #[method]
    fn random(this: &Random) -> f64 {
        this.0.borrow_mut().next_float()
    }

    /// An integer of k random bits.
    #[method]
    fn getrandbits(vm: &Vm, this: &Random, k: &Value) -> PyResult {
        let count = match vm.index(k)?.as_int().map_or(0, Integer::saturated) {
            ..0 => return Err(vm.value_error("Cannot convert negative int")),
            0 => return Ok(Value::small(0)),
            count @ 1..=32 => return Ok(this.0.borrow_mut().next_bits(count as u32).into_value(vm)),
            i64::MAX => return Err(vm.overflow_error("Python int too large for C uint64_t")),
            count => count as usize,
        };
        let mut twister = this.0.borrow_mut();
        let mut half =
            |done: usize| if done < count { twister.next_bits((count - done).min(32) as u32).into() } else { 0u64 };
        let mut word = |done| half(done) | half(done + 32) << 32;
        if count <= 64 {
            return Ok(word(0).into_value(vm));
        }
        // The words are copied into the result.
        vm.ensure_room(count / 4)?;
        let words: Vec<u64> = (0..count).step_by(64).map(word).collect();
        Ok(vm.big(UBig::from_words(&words).into()))
    }

    /// The generator's state, for setstate().
    #[method]
    fn getstate(vm: &Vm, this: &Random) -> Ref<Tuple> {
        let twister = this.0.borrow();
        vm.tuple_from(twister.state.iter().chain(&[twister.index as u32]).map(|word| word.into_value(vm)).collect())
    }

    /// Goes back to a state from getstate().
    #[method]
    fn setstate(vm: &Vm, this: &Random, state: &Value) -> PyResult<()> {
        let state = state.downcast::<Tuple>().ok_or_else(|| vm.type_error("state vector must be a tuple"))?;
        let Some((index, words)) = state.items().split_last().filter(|(_, words)| words.len() == WORDS) else {
            return Err(vm.value_error("state vector is the wrong size"));
        };
        let mut state = [0; WORDS];
        for (word, value) in state.iter_mut().zip(words) {
            *word = state_word(vm, value)?;
        }
        let index = usize::try_from(vm.to_i64(index, "long")?).ok().filter(|&index| index <= WORDS);
        this.0.replace(Twister { state, index: index.ok_or_else(|| vm.value_error("invalid state"))? });
        Ok(())
    }
}

/// The generator behind the random module.
#[module("_random", classes = [Random])]
pub mod module {}
