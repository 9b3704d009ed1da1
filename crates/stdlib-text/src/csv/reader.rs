//! From lines to rows.

use std::cell::Cell;

use keelback_core::CodePoint;
use keelback_core::prelude::*;

use super::dialect::{Dialect, Quoting, is_newline};
use super::{Error, Settings};

/// An iterator over the rows of CSV.
#[class("_csv.reader", subclassable, methods = [methods])]
#[derive(Trace)]
pub(super) struct Reader {
    lines: Value,
    dialect: Ref<Dialect>,
    lines_read: Cell<u64>,
}

impl Reader {
    pub fn new(lines: Value, dialect: Ref<Dialect>) -> Self {
        Self { lines, dialect, lines_read: Cell::new(0) }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    BeforeRow,
    BeforeField,
    Bare,
    BareEscape,
    /// As `Bare`, except that the field goes on in the next line.
    Continued,
    Quoted,
    QuotedEscape,
    /// A quote has either closed the field or is the first of a pair.
    AfterQuote,
    AfterRow,
}

/// One row in the making.
struct Row<'a> {
    vm: &'a Vm,
    dialect: &'a Dialect,
    limit: isize,
    state: State,
    fields: Vec<Value>,
    field: Wtf8Buf,
    /// In characters.
    length: isize,
    quoted: bool,
}

impl Row<'_> {
    #[inline]
    fn append(&mut self, text: &Wtf8) -> PyResult<()> {
        self.length += keelback_text::Text::count_units(text) as isize;
        if self.length > self.limit.max(0) {
            return Err(self.vm.raise::<Error>(format!("field larger than field limit ({})", self.limit)));
        }
        self.field.make_room(self.vm, text.len()).map(|()| self.field.push_wtf8(text))
    }

    fn keep(&mut self, character: CodePoint, next: State) -> PyResult<State> {
        self.append(character.encode_wtf8(&mut [0; 4])).map(|()| next)
    }

    fn end_field(&mut self, next: State) -> PyResult<State> {
        let (vm, quoting) = (self.vm, self.dialect.quoting);
        self.fields.make_room(vm, 1).and_then(|()| vm.ensure_room(self.field.len()))?;
        let text = vm.str(&*self.field).into();
        self.fields.push(match (self.quoted, self.field.is_empty()) {
            (false, true) if quoting.has_nulls() => Value::NONE,
            (false, false) if matches!(quoting, Quoting::NonNumeric | Quoting::Strings) => {
                vm.call(vm.class::<Float>().as_value(), &[text])?
            }
            _ => text,
        });
        self.field.clear();
        (self.length, self.quoted) = (0, false);
        Ok(next)
    }

    fn read_line(&mut self, mut line: &Wtf8) -> PyResult<()> {
        while let Some(character) = line.code_points().next() {
            self.state = self.after(character)?;
            line = &line[character.len_wtf8()..];
            if matches!(self.state, State::Bare | State::Quoted) {
                let (plain, rest) = self.dialect.split_plain(line);
                self.append(plain)?;
                line = rest;
            }
        }
        self.state = match self.state {
            State::BeforeRow | State::AfterRow => State::BeforeRow,
            State::BeforeField | State::Bare | State::AfterQuote => self.end_field(State::BeforeRow)?,
            State::BareEscape => self.keep('\n'.into(), State::Bare)?,
            State::QuotedEscape => self.keep('\n'.into(), State::Quoted)?,
            unfinished @ (State::Continued | State::Quoted) => unfinished,
        };
        Ok(())
    }

    #[inline]
    fn after(&mut self, character: CodePoint) -> PyResult<State> {
        use State::{AfterQuote, AfterRow, Bare, BareEscape, BeforeField, BeforeRow, Continued, Quoted, QuotedEscape};
        let dialect = self.dialect;
        let is_quote = Some(character) == dialect.quote && dialect.quoting != Quoting::Never;
        let is_escape = Some(character) == dialect.escape;
        match self.state {
            Quoted if is_escape => Ok(QuotedEscape),
            Quoted if is_quote => Ok(if dialect.doubles_quotes { AfterQuote } else { Bare }),
            Quoted | QuotedEscape => self.keep(character, Quoted),
            BareEscape => self.keep(character, if is_newline(character) { Continued } else { Bare }),
            BeforeRow | AfterRow if is_newline(character) => Ok(AfterRow),
            AfterRow => Err(self.vm.raise::<Error>(
                "new-line character seen in unquoted field - do you need to open the file with newline=''?",
            )),
            _ if is_newline(character) => self.end_field(AfterRow),
            BeforeRow | BeforeField if is_quote => {
                self.quoted = true;
                Ok(Quoted)
            }
            BeforeRow | BeforeField if character == ' ' && dialect.skips_spaces => Ok(BeforeField),
            _ if character == dialect.delimiter => self.end_field(BeforeField),
            AfterQuote if is_quote => self.keep(character, Quoted),
            AfterQuote if dialect.strict => {
                let [delimiter, quote] =
                    [Some(dialect.delimiter), dialect.quote].map(|mark| mark.map_or('?', CodePoint::to_char_lossy));
                Err(self.vm.raise::<Error>(format!("'{delimiter}' expected after '{quote}'")))
            }
            AfterQuote => self.keep(character, Bare),
            _ if is_escape => Ok(BareEscape),
            Continued => self.keep(character, Continued),
            BeforeRow | BeforeField | Bare => self.keep(character, Bare),
        }
    }
}

#[methods(Reader)]
mod methods {
    #[slot(iter)]
    fn iter(this: &Value) -> &Value {
        this
    }

    #[slot(next)]
    fn next(vm: &Vm, this: &Reader) -> PyResult<Option<Value>> {
        let (dialect, limit) = (&*this.dialect, vm.state::<Settings>().field_limit.get());
        let (state, fields, field) = (State::BeforeRow, Vec::new(), Wtf8Buf::with_capacity(64));
        let mut row = Row { vm, dialect, limit, state, fields, field, length: 0, quoted: false };
        let mut lines_read = this.lines_read.get();
        while let Some(line) = vm.next(&this.lines)? {
            let line = line.downcast::<Str>().ok_or_else(|| {
                let kind = vm.type_name(&line);
                vm.raise::<Error>(format!(
                    "iterator should return strings, not {kind} (the file should be opened in text mode)"
                ))
            })?;
            if this.lines_read.replace(lines_read + 1) != lines_read {
                return Err(vm.raise::<Error>("iterator has already advanced the reader"));
            }
            lines_read += 1;
            row.read_line(line.as_wtf8())?;
            if row.state == State::BeforeRow {
                return Ok(Some(row.fields.into_value(vm)));
            }
            vm.poll()?;
        }
        if row.field.is_empty() && row.state != State::Quoted {
            return Ok(None);
        } else if dialect.strict {
            return Err(vm.raise::<Error>("unexpected end of data"));
        }
        row.end_field(State::BeforeRow)?;
        Ok(Some(row.fields.into_value(vm)))
    }

    #[member]
    fn dialect(this: &Reader) -> &Ref<Dialect> {
        &this.dialect
    }

    /// How many lines have been read, which may be more than the rows.
    #[member]
    fn line_num(this: &Reader) -> u64 {
        this.lines_read.get()
    }
}
