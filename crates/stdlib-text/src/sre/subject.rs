//! The string that a pattern is matched against, and results built from pieces of it.

use std::ops::Range;

use keelback_builtins::text::buffer::{Data, has_buffer};
use keelback_core::objects::TextBuilder;
use keelback_core::prelude::*;
use keelback_core::refusably;

pub(super) struct Subject<'a> {
    pub value: &'a Value,
    pub text: Option<&'a Str>,
    data: Data<'a>,
}

impl<'a> Subject<'a> {
    #[inline(always)]
    pub fn new(vm: &Vm, value: &'a Value) -> PyResult<Self> {
        match value.downcast::<Str>() {
            Some(text) => Ok(Self { value, text: Some(text), data: Data::Borrowed(text.as_bytes()) }),
            None => Ok(Self { value, text: None, data: Self::data_of(vm, value)? }),
        }
    }

    fn data_of(vm: &Vm, value: &'a Value) -> PyResult<Data<'a>> {
        Data::of(vm, value).map_err(|_| {
            vm.take_exception();
            vm.type_error(format!("expected string or bytes-like object, got '{}'", vm.type_name(value)))
        })
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.data
    }

    /// The offset of a `pos` or `endpos` argument.
    #[inline]
    pub fn offset(&self, index: isize) -> usize {
        let index = index.max(0).unsigned_abs();
        self.text.map_or_else(|| index.min(self.data.len()), |text| text.byte_offset(index))
    }

    /// A mutable subject may have shrunk since `span` was found.
    fn clipped(&self, span: Range<usize>) -> &[u8] {
        &self.data[span.start.min(self.data.len())..span.end.min(self.data.len())]
    }

    #[inline]
    pub fn slice(&self, vm: &Vm, span: Range<usize>) -> Value {
        if span == (0..self.data.len()) && (self.value.is_exactly::<Str>() || self.value.is_exactly::<Bytes>()) {
            return self.value.clone();
        }
        match self.text {
            Some(text) => vm.part_of(text, &text.as_wtf8()[span]).into(),
            None => self.clipped(span).into_value(vm),
        }
    }
}

/// Pieces joined into a string of the subject's kind.
pub(super) struct Output<'a> {
    subject: &'a Subject<'a>,
    text: TextBuilder,
    bytes: Vec<u8>,
    pieces: usize,
}

impl<'a> Output<'a> {
    pub fn new(subject: &'a Subject<'a>) -> Self {
        Self { subject, text: TextBuilder::default(), bytes: Vec::new(), pieces: 0 }
    }

    #[inline]
    fn push_text(&mut self, vm: &Vm, text: &Wtf8) -> PyResult<()> {
        self.pieces += usize::from(!text.is_empty());
        self.text.push(vm, text)
    }

    fn push_bytes(&mut self, vm: &Vm, bytes: &[u8]) -> PyResult<()> {
        self.pieces += usize::from(!bytes.is_empty());
        refusably(|| self.bytes.try_reserve(bytes.len())).or_raise(vm).map(|()| self.bytes.extend_from_slice(bytes))
    }

    #[inline]
    pub fn push_span(&mut self, vm: &Vm, span: Range<usize>) -> PyResult<()> {
        match self.subject.text {
            Some(text) => self.push_text(vm, &text.as_wtf8()[span]),
            None => self.push_bytes(vm, self.subject.clipped(span)),
        }
    }

    #[inline]
    pub fn push(&mut self, vm: &Vm, piece: &Value) -> PyResult<()> {
        let wanted = match (self.subject.text, piece.downcast::<Str>()) {
            (Some(_), Some(piece)) => return self.push_text(vm, piece.as_wtf8()),
            (None, _) if has_buffer(vm, piece) => return self.push_bytes(vm, &Data::of(vm, piece)?),
            (Some(_), None) => "str instance",
            (None, _) => "a bytes-like object",
        };
        Err(vm.type_error(format!("sequence item {}: expected {wanted}, {} found", self.pieces, vm.type_name(piece))))
    }

    pub fn finish(self, vm: &Vm) -> Value {
        if self.subject.text.is_some() { self.text.into_value(vm) } else { self.bytes.into_value(vm) }
    }
}
