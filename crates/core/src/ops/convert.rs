//! From any object to a machine number, through `__index__` and `__float__`.

use keelback_numeric::int;

use crate::objects::Integer;
use crate::{Float, Int, NativeType, OrRaise, PyResult, Slot, Value, Vm, exc};

impl Vm {
    /// `operator.index`: an exact `int`.
    #[inline]
    pub fn index(&self, value: &Value) -> PyResult {
        if value.word().is_int() { Ok(value.clone()) } else { self.index_by_slot(value) }
    }

    fn index_by_slot(&self, value: &Value) -> PyResult {
        if value.is_exactly::<Int>() {
            return Ok(value.clone());
        }
        if let Some(number) = value.as_int() {
            return self.ensure_copies(1, value).map(|()| self.big(number.to_big()));
        }
        let result = self.try_unary_slot(Slot::Index, value).unwrap_or_else(|| {
            Err(self.type_error(format!("'{}' object cannot be interpreted as an integer", self.type_name(value))))
        })?;
        if result.as_int().is_none() {
            return Err(self.type_error(format!("__index__ returned non-int (type {})", self.type_name(&result))));
        }
        self.warn_of_subclass::<Int>("__index__", &result)?;
        self.index(&result)
    }

    /// Warns when a conversion method gives an instance of a subclass of `T`.
    pub fn warn_of_subclass<T: NativeType>(&self, method: &str, result: &Value) -> PyResult<()> {
        if self.is_exactly::<T>(result) {
            return Ok(());
        }
        let (wanted, got) = (T::def().name, self.type_name(result));
        let message = format!(
            "{method} returned non-{wanted} (type {got}).  The ability to return an instance of a strict subclass of \
             {wanted} is deprecated, and may be removed in a future version of Python."
        );
        self.warn::<exc::DeprecationWarning>(&message, 1)
    }

    /// `None` when the index does not fit.
    #[inline(always)]
    fn machine_index(&self, value: &Value) -> PyResult<Option<i64>> {
        match value.as_small_int() {
            Some(number) => Ok(Some(number)),
            None => Ok(self.index_by_slot(value)?.as_int().and_then(Integer::small)),
        }
    }

    /// `c_type` is the C type that CPython's `OverflowError` names.
    #[inline]
    pub fn to_i64(&self, value: &Value, c_type: &str) -> PyResult<i64> {
        self.machine_index(value)?.ok_or_else(|| self.too_large_for(c_type))
    }

    #[cold]
    fn too_large_for(&self, c_type: &str) -> crate::Raised {
        self.overflow_error(format!("Python int too large to convert to C {c_type}"))
    }

    #[inline]
    pub fn to_i32(&self, value: &Value) -> PyResult<i32> {
        i32::try_from(self.to_i64(value, "int")?).map_err(|_| self.too_large_for("int"))
    }

    #[inline]
    pub fn to_usize(&self, value: &Value) -> PyResult<usize> {
        usize::try_from(self.to_i64(value, "ssize_t")?).map_err(|_| self.value_error("Cannot convert negative int"))
    }

    /// Raises `E`, which is `IndexError` for subscripts and `OverflowError` for counts, when the number is huge.
    #[inline]
    pub fn to_isize<E: NativeType>(&self, value: &Value) -> PyResult<isize> {
        let complaint = || format!("cannot fit '{}' into an index-sized integer", self.type_name(value));
        Ok(self.machine_index(value)?.ok_or_else(|| self.raise::<E>(complaint()))? as isize)
    }

    /// Huge numbers saturate.
    #[inline]
    pub fn to_saturated(&self, value: &Value) -> PyResult<isize> {
        Ok(self.index(value)?.as_int().map_or(0, Integer::saturated) as isize)
    }

    #[inline]
    pub fn to_slice_bound(&self, value: &Value) -> PyResult<isize> {
        match value.as_small_int() {
            Some(number) => Ok(number as isize),
            None if self.has_slot(value, Slot::Index) => self.to_saturated(value),
            None => Err(self.type_error("slice indices must be integers or None or have an __index__ method")),
        }
    }

    /// A real number as a float. Strings are not parsed.
    #[inline(always)]
    pub fn to_f64(&self, value: &Value) -> PyResult<f64> {
        match (value.as_float(), value.as_small_int()) {
            (Some(number), _) => Ok(number),
            (_, Some(number)) => Ok(number as f64),
            _ => self.try_to_f64(value).unwrap_or_else(|| Err(self.not_real(value))),
        }
    }

    #[cold]
    fn not_real(&self, value: &Value) -> crate::Raised {
        self.type_error(format!("must be real number, not {}", self.type_name(value)))
    }

    /// Through `__float__` or `__index__`, if the class has either.
    pub fn try_to_f64(&self, value: &Value) -> Option<PyResult<f64>> {
        let checked = |result: Value| {
            let method = || format!("{}.__float__", self.qualified_type_name(value));
            let Some(number) = result.as_float() else {
                return Err(self.type_error(format!(
                    "{} returned non-float (type {})",
                    method(),
                    self.type_name(&result)
                )));
            };
            if !self.is_exactly::<Float>(&result) {
                self.warn_of_subclass::<Float>(&method(), &result)?;
            }
            Ok(number)
        };
        let from_index = || int::to_float(&self.copy_of_int(&self.index(value)?)?).or_raise(self);
        match self.try_unary_slot(Slot::Float, value) {
            Some(result) => Some(result.and_then(checked)),
            None => self.has_slot(value, Slot::Index).then(from_index),
        }
    }
}
