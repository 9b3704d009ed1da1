//! `StringIO`.

use std::cell::{Cell, RefCell};

use keelback_core::prelude::*;
use keelback_core::refusably;

use super::base::{TextIoBase, io_base};
use super::newlines::{Endings, Newline};
use super::{Size, restore_attributes, saved_attributes, saved_position, state_items};

/// WTF-8 text that is addressed by code point. It remembers the last place found, so walking through it is linear.
#[derive(Default)]
struct Contents {
    bytes: Vec<u8>,
    len: usize,
    /// An index, and the offset at which that code point starts.
    landmark: (usize, usize),
}

impl Contents {
    fn starts_code_point(&self, offset: usize) -> bool {
        self.bytes.get(offset).is_none_or(|&byte| byte as i8 >= -0x40)
    }

    /// Where the code point at `index` starts, or the end.
    #[inline]
    fn offset(&mut self, index: usize) -> usize {
        if index >= self.len {
            return self.bytes.len();
        } else if self.len == self.bytes.len() {
            return index;
        }
        let known = [(0, 0), self.landmark, (self.len, self.bytes.len())];
        let (from, offset) = known.into_iter().min_by_key(|(known, _)| known.abs_diff(index)).unwrap_or_default();
        let found = if index >= from {
            (offset..).filter(|&at| self.starts_code_point(at)).nth(index - from)
        } else {
            (0..offset).rev().filter(|&at| self.starts_code_point(at)).nth(from - index - 1)
        };
        self.landmark = (index, found.unwrap_or_default());
        self.landmark.1
    }

    /// Overwrites from `index` on, after filling any gap with null characters.
    fn write(&mut self, vm: &Vm, index: usize, text: &Str) -> PyResult<()> {
        let gap = index.saturating_sub(self.len);
        refusably(|| self.bytes.try_reserve(gap.saturating_add(text.as_bytes().len()))).or_raise(vm)?;
        if index >= self.len {
            self.bytes.resize(self.bytes.len() + gap, 0);
            self.bytes.extend_from_slice(text.as_bytes());
        } else {
            let (start, end) = (self.offset(index), self.offset(index + text.len()));
            self.bytes.splice(start..end, text.as_bytes().iter().copied());
            self.landmark = (index, start);
        }
        self.len = self.len.max(index + text.len());
        Ok(())
    }

    fn truncate(&mut self, len: usize) {
        let end = self.offset(len);
        self.bytes.truncate(end);
        (self.len, self.landmark) = (self.len.min(len), (0, 0));
    }
}

fn to_str(vm: &Vm, bytes: &[u8]) -> PyResult<Ref<Str>> {
    vm.ensure_room(bytes.len())?;
    Ok(vm.str(str::from_utf8(bytes).ok().map(Wtf8::new).or_else(|| Wtf8::from_bytes(bytes)).unwrap_or_default()))
}

/// A text stream in memory. `newline` is as for `open`.
#[class("_io.StringIO", base = TextIoBase, subclassable, methods = [string_io])]
#[derive(Default, Trace)]
pub struct StringIo {
    #[trace(skip)]
    contents: RefCell<Contents>,
    position: Cell<usize>,
    /// Unset until `__init__`.
    newline: Cell<Option<Newline>>,
    endings: Endings,
    is_closed: Cell<bool>,
}

impl StringIo {
    #[inline]
    fn check_ready(&self, vm: &Vm) -> PyResult<Newline> {
        self.newline.get().ok_or_else(|| vm.value_error("I/O operation on uninitialized object"))
    }

    #[inline]
    fn check_open(&self, vm: &Vm) -> PyResult<Newline> {
        let newline = self.check_ready(vm)?;
        if self.is_closed.get() { Err(vm.value_error("I/O operation on closed file")) } else { Ok(newline) }
    }

    fn write(&self, vm: &Vm, text: &Ref<Str>) -> PyResult<()> {
        let newline = self.check_open(vm)?;
        let text = match newline.for_writing(vm, text) {
            None if newline.is_universal() => self.endings.process(vm, text.clone(), true)?,
            translated => translated.unwrap_or_else(|| text.clone()),
        };
        if self.position.get() + text.len() > isize::MAX as usize {
            return Err(vm.overflow_error("new position too large"));
        } else if !text.is_empty() {
            self.contents.borrow_mut().write(vm, self.position.get(), &text)?;
            self.position.update(|position| position + text.len());
        }
        Ok(())
    }

    /// Consumes as many bytes of the next `limit` code points as `length` says.
    fn take(&self, vm: &Vm, limit: usize, length: impl FnOnce(&[u8]) -> usize) -> PyResult<Ref<Str>> {
        let (mut contents, position) = (self.contents.borrow_mut(), self.position.get());
        let (start, end) = (contents.offset(position), contents.offset(position.saturating_add(limit)));
        let end = start + length(&contents.bytes[start..end]);
        let text = to_str(vm, &contents.bytes[start..end])?;
        if !text.is_empty() {
            self.position.set(position + text.len());
            contents.landmark = (self.position.get(), end);
        }
        Ok(text)
    }
}

#[methods(StringIo)]
mod string_io {
    #[new]
    fn new(vm: &Vm, class: &Ref<Class>, _arguments: Args) -> PyResult<Ref<StringIo>> {
        vm.alloc_as(class, StringIo::default())
    }

    #[init("initial_value='', newline='\\n'")]
    fn init(vm: &Vm, this: &StringIo, initial_value: &Value, newline: &Value) -> PyResult<()> {
        let text_or_none = |value: &Value, name| match value.some().map(|value| value.downcast::<Str>()) {
            Some(None) => Err(vm.type_error(format!("{name} must be str or None, not {}", vm.type_name(value)))),
            text => Ok(text.flatten().cloned()),
        };
        let Some(newline) = Newline::parse(text_or_none(newline, "newline")?.as_ref().map(|text| text.as_bytes()))
        else {
            return Err(vm.value_error(format!("illegal newline value: {}", vm.repr(newline)?)));
        };
        let initial_value = text_or_none(initial_value, "initial_value")?;
        this.contents.take();
        this.position.set(0);
        this.newline.set(Some(newline));
        this.endings.translates.set(newline == Newline::Translated);
        this.endings.reset();
        this.is_closed.set(false);
        initial_value.map_or(Ok(()), |text| this.write(vm, &text)).map(|()| this.position.set(0))
    }

    /// Return all the text, wherever the position is.
    #[method]
    fn getvalue(vm: &Vm, this: &StringIo) -> PyResult<Ref<Str>> {
        this.check_open(vm).and_then(|_| to_str(vm, &this.contents.borrow().bytes))
    }

    /// Read at most `size` characters. A negative size reads everything.
    #[method("size=-1, /")]
    fn read(vm: &Vm, this: &StringIo, size: Size) -> PyResult<Ref<Str>> {
        this.check_open(vm).and_then(|_| this.take(vm, size.limit(), <[u8]>::len))
    }

    /// Read one line, or at most `size` characters of it.
    #[method("size=-1, /")]
    fn readline(vm: &Vm, this: &StringIo, size: Size) -> PyResult<Ref<Str>> {
        let newline = this.check_open(vm)?;
        this.take(vm, size.limit(), |rest| newline.line_length(rest).unwrap_or(rest.len()))
    }

    #[slot(next)]
    fn next(vm: &Vm, this: &Ref<StringIo>) -> PyResult<Option<Value>> {
        if !this.as_value().is_exactly::<StringIo>() {
            return this.check_open(vm).and_then(|_| io_base::next(vm, this.as_value()));
        }
        Ok(Some(readline(vm, this, Size::ALL)?).filter(|line| !line.is_empty()).map(Value::from))
    }

    /// Write the text, and return its length.
    #[method]
    fn write(vm: &Vm, this: &StringIo, s: &Value) -> PyResult<usize> {
        this.check_ready(vm)?;
        let text = s
            .downcast::<Str>()
            .ok_or_else(|| vm.type_error(format!("string argument expected, got '{}'", vm.type_name(s))))?;
        this.write(vm, text).map(|()| text.len())
    }

    /// Move to `pos`, or with `whence` 1 or 2 and a `pos` of 0, stay or go to the end. Return the new position.
    #[method("pos, whence=0, /")]
    fn seek(vm: &Vm, this: &StringIo, pos: isize, whence: i32) -> PyResult<usize> {
        this.check_open(vm)?;
        this.position.set(match (whence, pos) {
            (0, ..0) => return Err(vm.value_error(format!("Negative seek position {pos}"))),
            (0, _) => pos as usize,
            (1, 0) => this.position.get(),
            (2, 0) => this.contents.borrow().len,
            (1 | 2, _) => return Err(vm.raise::<exc::OSError>("Can't do nonzero cur-relative seeks")),
            _ => return Err(vm.value_error(format!("Invalid whence ({whence}, should be 0, 1 or 2)"))),
        });
        Ok(this.position.get())
    }

    /// Return the current position.
    #[method]
    fn tell(vm: &Vm, this: &StringIo) -> PyResult<usize> {
        this.check_open(vm).map(|_| this.position.get())
    }

    /// Cut the text to `pos` characters, or at the current position, which does not move. Return that size.
    #[method("pos=None, /")]
    fn truncate(vm: &Vm, this: &StringIo, pos: Option<Size>) -> PyResult<usize> {
        this.check_open(vm)?;
        let size = match pos {
            Some(Size(size @ ..0)) => return Err(vm.value_error(format!("Negative size value {size}"))),
            size => size.map_or(this.position.get(), Size::limit),
        };
        this.contents.borrow_mut().truncate(size);
        Ok(size)
    }

    /// Return True.
    #[method(name = "readable")]
    #[method(name = "writable")]
    #[method(name = "seekable")]
    fn is_able(vm: &Vm, this: &StringIo) -> PyResult<bool> {
        this.check_open(vm).map(|_| true)
    }

    /// Discard the contents. The stream is then unusable.
    #[method]
    fn close(this: &StringIo) {
        this.is_closed.set(true);
        this.contents.take();
    }

    #[getter]
    fn closed(vm: &Vm, this: &StringIo) -> PyResult<bool> {
        this.check_ready(vm).map(|_| this.is_closed.get())
    }

    #[getter]
    fn line_buffering(vm: &Vm, this: &StringIo) -> PyResult<bool> {
        this.check_open(vm).map(|_| false)
    }

    #[getter]
    fn newlines(vm: &Vm, this: &StringIo) -> PyResult {
        this.check_open(vm).map(|_| this.endings.seen(vm))
    }

    #[method]
    fn __getstate__(vm: &Vm, this: &Ref<StringIo>) -> PyResult {
        let (text, newline) = (getvalue(vm, this)?, this.check_open(vm)?.argument());
        Ok((text, newline, this.position.get(), saved_attributes(vm, this.as_value())).into_value(vm))
    }

    #[method]
    fn __setstate__(vm: &Vm, this: &Ref<StringIo>, state: &Value) -> PyResult<()> {
        if this.is_closed.get() {
            this.check_open(vm)?;
        }
        let [text, newline, position, attributes] = state_items(vm, this.as_value(), state)?;
        init(vm, this, text, newline)?;
        // The saved text has had its line endings translated already.
        this.contents.take();
        text.downcast::<Str>().map_or(Ok(()), |text| this.contents.borrow_mut().write(vm, 0, text))?;
        this.position.set(saved_position(vm, position, "third item of state must be an integer, got")?);
        restore_attributes(vm, this.as_value(), attributes, "fourth")
    }
}
