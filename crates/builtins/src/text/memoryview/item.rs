//! Finding, reading and writing the items of a view.

use keelback_core::objects::SliceIndices;
use keelback_core::prelude::*;
use keelback_text::binary::{Kind, Scalar};

use crate::text::buffer::{Axis, View};
use crate::text::scalar::{unpack, wide_index};

/// The formats that a view can be cast to, each with the `@` that is optional.
const FORMATS: &str = "@c@b@B@h@H@i@I@l@L@q@Q@n@N@f@d@e@?@P";

/// A native format of one letter, spelled as given.
pub fn native_format(format: &str) -> Option<(&'static str, Scalar)> {
    let ([code] | [b'@', code]) = *format.as_bytes() else { return None };
    let at = FORMATS.find(format)?;
    Some((&FORMATS[at..at + format.len()], Scalar::native(code)?))
}

impl View {
    #[inline]
    pub(super) fn native_scalar(&self) -> Option<Scalar> {
        // `ctypes` names its byte order, and picks the letters whose standard and native sizes agree.
        let ([code] | [b'@' | b'<', code]) = *self.format.as_bytes() else { return None };
        Scalar::native(code)
    }

    #[inline]
    pub(super) fn scalar(&self, vm: &Vm) -> PyResult<Scalar> {
        let unsupported = || match self.format.trim_start_matches('@') {
            code if code.len() == 1 => format!("memoryview: format {code} not supported"),
            format => format!("memoryview: unsupported format {format}"),
        };
        self.native_scalar()
            .filter(|_| !self.format.starts_with('<'))
            .ok_or_else(|| vm.raise::<exc::NotImplementedError>(unsupported()))
    }

    pub(super) fn has_byte_format(&self) -> bool {
        self.format.ends_with(['B', 'b', 'c'])
    }

    /// The offset of an item, given an index for each axis.
    #[inline]
    pub(super) fn locate(&self, vm: &Vm, indices: &[Value]) -> PyResult<usize> {
        let mut offset = self.offset;
        for (dimension, (axis, index)) in (1..).zip(self.axes().iter().zip(indices)) {
            let index = Index(vm.to_isize::<exc::IndexError>(index)?).within(axis.len);
            let index = index.ok_or_else(|| vm.index_error(format!("index out of bounds on dimension {dimension}")))?;
            offset = offset.wrapping_add_signed(index as isize * axis.stride);
        }
        Ok(offset)
    }

    #[inline]
    pub(super) fn item(&self, vm: &Vm, offset: usize) -> PyResult {
        Ok(unpack(vm, self.scalar(vm)?, &self.read(offset..offset + self.item_size)))
    }

    pub(super) fn nested_list(&self, vm: &Vm, offset: usize, axes: &[Axis]) -> PyResult {
        let Some((axis, inner)) = axes.split_first() else { return self.item(vm, offset) };
        let mut items = Vec::new();
        items.make_exact_room(vm, axis.len)?;
        if inner.is_empty() && axis.stride == self.item_size as isize && axis.len > 0 {
            let (scalar, row) = (self.scalar(vm)?, self.read(offset..offset + axis.len * self.item_size));
            items.extend(row.chunks_exact(self.item_size).map(|item| unpack(vm, scalar, item)));
            return Ok(items.into_value(vm));
        }
        for index in 0..axis.len {
            items.push(self.nested_list(vm, offset.wrapping_add_signed(index as isize * axis.stride), inner)?);
        }
        Ok(items.into_value(vm))
    }

    /// Narrows the first axis.
    #[inline(always)]
    pub(super) fn sliced(mut self, slice: SliceIndices) -> Self {
        let (first, (slice, len)) = (self.axes()[0], slice.adjust(self.axes()[0].len));
        if len > 0 {
            self.offset = self.offset.wrapping_add_signed(slice.start * first.stride);
        }
        let axis = Axis { len, stride: first.stride.wrapping_mul(slice.step) };
        match self.axes() {
            [_] => self.set_axes(&[axis]),
            axes => self.set_axes(&[&[axis], &axes[1..]].concat()),
        }
        self
    }

    /// The bits that stand for `value` in this view's format.
    pub(super) fn pack(&self, vm: &Vm, value: &Value) -> PyResult<u64> {
        let scalar = self.scalar(vm)?;
        let complaint = |what| format!("memoryview: invalid {what} for format '{}'", char::from(scalar.code));
        let bits = match scalar.kind {
            Kind::Bool => return vm.is_true(value).map(u64::from),
            Kind::Char => {
                value.downcast::<Bytes>().ok_or_else(|| vm.type_error(())).map(|bytes| match bytes.as_slice() {
                    &[byte] => Some(byte.into()),
                    _ => None,
                })
            }
            Kind::Float => vm
                .to_f64(value)
                .map(|number| scalar.float_bits(number))
                .map(|(bits, overflowed)| (!overflowed || scalar.code != b'e').then_some(bits)),
            _ => wide_index(vm, value).map(|number| scalar.range().contains(&number).then_some(number as u64)),
        };
        match bits {
            Ok(Some(bits)) => Ok(bits),
            Err(_) if vm.is_raising::<exc::TypeError>() => Err(vm.type_error(complaint("type"))),
            Err(raised) if !vm.is_raising::<exc::OverflowError>() && !vm.is_raising::<exc::ValueError>() => Err(raised),
            _ => Err(vm.value_error(complaint("value"))),
        }
    }

    /// Copies the items of a view of the same structure.
    pub(super) fn assign(&self, vm: &Vm, source: &Self) -> PyResult<()> {
        let format = |view: &Self| view.format.trim_start_matches('@');
        if format(self) != format(source) || !self.has_shape_of(source) {
            return Err(vm.value_error("memoryview assignment: lvalue and rvalue have different structures"));
        }
        let copy = |bytes: &[u8]| {
            self.write(|memory| {
                if self.is_c_contiguous() {
                    return memory[self.span()].copy_from_slice(bytes);
                }
                for (at, item) in self.offsets().zip(bytes.chunks(self.item_size)) {
                    memory[at..at + item.len()].copy_from_slice(item);
                }
            });
        };
        if source.is_c_contiguous() && !self.shares_store(source) {
            copy(&source.read(source.span()));
        } else {
            copy(&source.to_vec());
        }
        Ok(())
    }

    fn has_shape_of(&self, other: &Self) -> bool {
        self.axes().iter().map(|axis| axis.len).eq(other.axes().iter().map(|axis| axis.len))
    }

    /// Compares by value. Items of an unknown format equal nothing.
    pub(super) fn equals(&self, vm: &Vm, other: &Self) -> PyResult<bool> {
        let (Some(ours), Some(theirs)) = (self.native_scalar(), other.native_scalar()) else { return Ok(false) };
        if !self.has_shape_of(other) {
            return Ok(false);
        }
        let by_bytes = ours == theirs && !matches!(ours.kind, Kind::Float | Kind::Bool);
        if by_bytes && self.is_c_contiguous() && other.is_c_contiguous() {
            return Ok(*self.read(self.span()) == *other.read(other.span()));
        }
        for (left, right) in self.offsets().zip(other.offsets()) {
            if !vm.equal(&self.item(vm, left)?, &other.item(vm, right)?)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
