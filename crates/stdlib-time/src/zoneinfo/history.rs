//! What a zone's clocks have shown and will show. Times are in seconds since 1970.

use keelback_core::prelude::*;

use super::rule::{self, Season};
use crate::calendar::SECOND;
use crate::delta::Delta;

/// One way of keeping time, with the objects that `tzinfo`'s methods give for it.
#[derive(Clone, Trace)]
pub struct Period {
    pub seconds_ahead: i64,
    pub offset: Value,
    pub saving: Value,
    pub name: Value,
}

impl Period {
    fn new(vm: &Vm, name: Value, seconds_ahead: i64, saving: i64) -> Self {
        let [offset, saving] = [seconds_ahead, saving].map(|seconds| Delta::small(seconds * SECOND).into_value(vm));
        Self { seconds_ahead, offset, saving, name }
    }
}

struct Transition {
    utc: i64,
    /// By the clock, for each fold.
    local: [i64; 2],
    period: usize,
}

#[derive(Trace)]
pub struct History {
    periods: Vec<Period>,
    #[trace(skip)]
    transitions: Vec<Transition>,
    /// The period before the first transition.
    first: usize,
    /// After the last: standard time, and perhaps a season of daylight saving each year.
    standard: Period,
    summer: Option<Period>,
    #[trace(skip)]
    season: Option<Season>,
    /// The offset has never changed.
    is_fixed: bool,
}

/// A file says only which periods have daylight saving. How much is judged from a standard period beside each.
fn savings(order: &[usize], offsets: &[i64], is_summer: &[bool]) -> Vec<i64> {
    let mut savings = vec![0; offsets.len()];
    for (position, &period) in order.iter().enumerate().skip(1).filter(|&(_, &period)| is_summer[period]) {
        let after = order.get(position + 1).filter(|_| period + 1 < offsets.len());
        for &neighbour in [&order[position - 1]].into_iter().chain(after) {
            if savings[period] == 0 && !is_summer[neighbour] {
                savings[period] = offsets[period] - offsets[neighbour];
            }
        }
    }
    savings
        .iter()
        .zip(is_summer)
        .map(|(&saving, &is_summer)| if is_summer && saving == 0 { 3600 } else { saving })
        .collect()
}

fn each<T>(vm: &Vm, items: &Value, convert: impl Fn(&Value) -> PyResult<T>) -> PyResult<Vec<T>> {
    vm.collect(items)?.iter().map(convert).collect()
}

impl History {
    /// Reads a TZif file, which the library's own Python takes apart.
    pub fn read(vm: &Vm, file: &Value) -> PyResult<Self> {
        let data = vm.call(&vm.import_attr("zoneinfo._common", "load_data")?, std::slice::from_ref(file))?;
        let Some([order, times, offsets, is_summer, names, rule]) = data.downcast::<Tuple>().map(|data| data.items())
        else {
            return Err(vm.value_error(format!("Invalid data result type: {}", vm.repr(&data)?)));
        };
        let offsets = each(vm, offsets, |offset| vm.to_i32(offset).map(i64::from))?;
        let (is_summer, names) = (each(vm, is_summer, |flag| vm.is_true(flag))?, vm.collect(names)?);
        let count = offsets.len().min(is_summer.len()).min(names.len());
        let order = each(vm, order, |index| match vm.to_usize(index)? {
            index if index < count => Ok(index),
            index => Err(vm.value_error(format!("Invalid transition index found while reading TZif: {index}"))),
        })?;
        let savings = savings(&order, &offsets[..count], &is_summer);
        let periods: Vec<_> =
            (0..count).map(|index| Period::new(vm, names[index].clone(), offsets[index], savings[index])).collect();
        let mut previous = 0;
        let transition = |(&period, utc): (&usize, i64)| {
            let (before, after) = (offsets[std::mem::replace(&mut previous, period)], offsets[period]);
            Transition {
                utc,
                local: [before.max(after), before.min(after)].map(|ahead| utc.saturating_add(ahead)),
                period,
            }
        };
        let transitions =
            order.iter().zip(each(vm, times, |time| vm.to_i64(time, "long long"))?).map(transition).collect();
        let (standard, summer, season) = match rule.downcast::<Bytes>().filter(|text| !text.as_slice().is_empty()) {
            Some(text) => Self::future(vm, text)?,
            None => {
                let last = order.last().map_or(periods.last(), |&last| periods.get(last));
                (last.cloned().ok_or_else(|| vm.value_error("No time zone information found."))?, None, None)
            }
        };
        let is_fixed = match &periods[..] {
            _ if season.is_some() => false,
            [] => true,
            [only] => {
                only.seconds_ahead == standard.seconds_ahead
                    && vm.equal(&only.saving, &standard.saving)?
                    && vm.equal(&only.name, &standard.name)?
            }
            _ => false,
        };
        let first = is_summer[..count].iter().position(|is_summer| !is_summer).unwrap_or(0);
        Ok(Self { periods, transitions, first, standard, summer, season, is_fixed })
    }

    fn future(vm: &Vm, rule: &Ref<Bytes>) -> PyResult<(Period, Option<Period>, Option<Season>)> {
        let text = String::from_utf8_lossy(rule.as_slice());
        let ((name, standard), summer) = match rule::parse(&text) {
            Ok(parsed) => parsed,
            Err(fault) => return Err(vm.value_error(format!("{fault} {}", vm.repr(rule.as_value())?))),
        };
        let period = |(name, ahead): rule::Named| Period::new(vm, name.into_value(vm), ahead, ahead - standard);
        let (summer, season) = summer.unzip();
        Ok((period((name, standard)), summer.map(period), season))
    }

    pub fn only_period(&self) -> Option<&Period> {
        self.is_fixed.then_some(&self.standard)
    }

    fn after(&self, transitions: usize) -> &Period {
        &self.periods[transitions.checked_sub(1).map_or(self.first, |last| self.transitions[last].period)]
    }

    fn by_rule(&self, is_summer: bool) -> &Period {
        self.summer.as_ref().filter(|_| is_summer).unwrap_or(&self.standard)
    }

    pub fn at_local(&self, time: i64, year: i32, fold: bool) -> &Period {
        let local = |transition: &Transition| transition.local[usize::from(fold)];
        if self.transitions.last().is_none_or(|last| time > local(last)) {
            return self.by_rule(self.season.as_ref().is_some_and(|season| season.holds_locally(time, year, fold)));
        }
        self.after(self.transitions.partition_point(|transition| local(transition) <= time))
    }

    /// The period, and the fold of the time that clocks then show.
    pub fn at_utc(&self, time: i64, year: i32) -> (&Period, bool) {
        let (passed, period, fold) = if self.transitions.last().is_none_or(|last| time > last.utc) {
            let (is_summer, fold) = self.season.as_ref().map_or((false, false), |season| season.holds_at(time, year));
            (self.transitions.len(), self.by_rule(is_summer), fold)
        } else {
            let passed = self.transitions.partition_point(|transition| transition.utc <= time);
            (passed, self.after(passed), false)
        };
        let repeats = |last| {
            self.after(last).seconds_ahead - period.seconds_ahead > time.saturating_sub(self.transitions[last].utc)
        };
        (period, fold || passed.checked_sub(1).is_some_and(repeats))
    }
}
