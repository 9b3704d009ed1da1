//! `_datetime` and `_zoneinfo`.
//!
//! `calendar` and `iso` know no objects. A moment is counted in microseconds from the start of ordinal 0.

mod calendar;
mod date;
mod datetime;
mod delta;
mod iso;
mod local;
mod text;
mod time;
mod zone;
mod zoneinfo;

use keelback_core::native::ModuleDef;
use keelback_core::prelude::*;

use crate::date::Date;
use crate::datetime::DateTime;
use crate::delta::Delta;
use crate::time::Time;
use crate::zone::{FixedZone, TzInfo};

pub static MODULES: &[&ModuleDef] = &[&module::MODULE, &zoneinfo::module::MODULE];

/// Dates, times and spans of time.
#[module("_datetime", classes = [Date, DateTime, Time, Delta, TzInfo, FixedZone])]
mod module {
    #[setup]
    fn constants(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        dict.define(vm, "MINYEAR", *calendar::YEARS.start());
        dict.define(vm, "MAXYEAR", *calendar::YEARS.end());
        dict.define(vm, "UTC", zone::utc(vm));
        // Instances can be made only once their classes are complete.
        date::define_limits(vm);
        datetime::define_limits(vm)?;
        delta::define_limits(vm);
        time::define_limits(vm);
        zone::define_limits(vm);
        Ok(())
    }
}

fn define_on<T: NativeType>(vm: &Vm, constants: [(&str, Value); 3]) {
    constants.into_iter().for_each(|(name, value)| vm.class::<T>().dict().define(vm, name, value));
}

/// The bytes of a pickled date or time, if a constructor's first argument is that. Python 2's come as Latin-1 text.
fn pickled_state<const N: usize>(
    vm: &Vm,
    first: &Value,
    is_plausible: fn(&[u8; N]) -> bool,
) -> PyResult<Option<[u8; N]>> {
    if let Some(bytes) = first.downcast::<Bytes>() {
        return Ok(bytes.as_slice().try_into().ok().filter(is_plausible));
    }
    let Some(text) = first.downcast::<Str>().filter(|text| text.len() == N) else { return Ok(None) };
    let (mut state, mut is_latin1) = ([0; N], true);
    for (byte, code_point) in state.iter_mut().zip(text.as_wtf8().code_points()) {
        is_latin1 &= code_point.to_u32() <= 0xff;
        *byte = code_point.to_u32() as u8;
    }
    if is_plausible(&state) && !is_latin1 {
        return Err(vm.value_error(
            "Failed to encode latin1 string when unpickling a datetime object. pickle.load(data, encoding='latin1') is \
             assumed.",
        ));
    }
    Ok(Some(state).filter(is_plausible))
}

/// Calls a subclass with the fields of a time, passing `fold` only when it is set.
fn call_with_fold(vm: &Vm, class: &Ref<Class>, mut fields: Vec<Value>, fold: bool) -> PyResult {
    let names = fold.then(|| vm.tuple([name!(vm, "fold").to_value()]));
    fields.extend(fold.then_some(Value::small(1)));
    vm.call_with(class.as_value(), Args::with_names(&fields, names.as_ref()))
}

fn hash_of(vm: &Vm, microseconds: i64) -> i64 {
    vm.hash_bytes(&microseconds.to_le_bytes())
}
