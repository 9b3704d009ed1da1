//! From rows to lines.

use keelback_core::objects::Complex;
use keelback_core::prelude::*;

use super::Error;
use super::dialect::{Dialect, Quoting, is_newline};

/// Writes rows as CSV.
#[class("_csv.writer", subclassable, methods = [methods])]
#[derive(Trace)]
pub(super) struct Writer {
    pub write: Value,
    pub dialect: Ref<Dialect>,
}

fn is_number(vm: &Vm, value: &Value) -> bool {
    value.is_a::<Complex>() || [Slot::Index, Slot::Int, Slot::Float].into_iter().any(|slot| vm.has_slot(value, slot))
}

/// Copies `text` with its quotes doubled and its escapes added, and says whether it needs quotes around it.
fn escape(vm: &Vm, dialect: &Dialect, mut text: &Wtf8, out: &mut Wtf8Buf) -> PyResult<bool> {
    let mut needs_quotes = false;
    loop {
        let (plain, rest) = dialect.split_plain(text);
        out.push_wtf8(plain);
        let Some(character) = rest.code_points().next() else { return Ok(needs_quotes) };
        let (is_quote, is_escape) = (Some(character) == dialect.quote, Some(character) == dialect.escape);
        let separates = character == dialect.delimiter || is_newline(character) || dialect.ends_lines_with(character);
        let quotes_serve = dialect.quoting != Quoting::Never && (separates || is_quote && dialect.doubles_quotes);
        if quotes_serve {
            needs_quotes = true;
            out.extend(is_quote.then_some(character));
        } else if separates || is_quote || is_escape {
            out.push(dialect.escape.ok_or_else(|| vm.raise::<Error>("need to escape, but no escapechar set"))?);
        }
        out.push(character);
        text = &rest[character.len_wtf8()..];
    }
}

/// An empty field that would otherwise vanish can be quoted, unless that would change its meaning.
fn require_quotable(vm: &Vm, dialect: &Dialect, is_null: bool, complaint: &str) -> PyResult<()> {
    if dialect.quoting == Quoting::Never || is_null && dialect.quoting.has_nulls() {
        Err(vm.raise::<Error>(complaint))
    } else {
        Ok(())
    }
}

fn write_field(vm: &Vm, dialect: &Dialect, field: &Value, line: &mut Wtf8Buf, scratch: &mut Wtf8Buf) -> PyResult<()> {
    let text = match field.downcast::<Str>() {
        Some(text) => text.clone(),
        None if field.is_none() => vm.empty_str().clone(),
        None => vm.to_str(field)?,
    };
    let mut quoted = match dialect.quoting {
        Quoting::Minimal | Quoting::Never => false,
        Quoting::All => true,
        Quoting::NonNumeric => !is_number(vm, field),
        Quoting::Strings => field.is_a::<Str>(),
        Quoting::NotNull => !field.is_none(),
    };
    if text.is_empty() && dialect.delimiter == ' ' && dialect.skips_spaces {
        let complaint = "empty field must be quoted if delimiter is a space and skipinitialspace is true";
        require_quotable(vm, dialect, field.is_none(), complaint)?;
        quoted = true;
    }
    scratch.clear();
    scratch.make_room(vm, 2 * text.as_bytes().len())?;
    quoted |= escape(vm, dialect, text.as_wtf8(), scratch)?;
    let quote = dialect.quote.filter(|_| quoted);
    line.make_room(vm, scratch.len() + dialect.terminator.as_bytes().len() + 12)?;
    line.extend(quote);
    line.push_wtf8(scratch);
    line.extend(quote);
    Ok(())
}

#[methods(Writer)]
mod methods {
    /// Writes an iterable of fields as one row, and gives what the file's write() gave.
    #[method]
    fn writerow(vm: &Vm, this: &Writer, row: &Value) -> PyResult {
        let Some(mut fields) = vm.catch::<exc::TypeError, _>(vm.iterate(row))? else {
            return Err(vm.raise::<Error>(format!("iterable expected, not {}", vm.type_name(row))));
        };
        let (dialect, mut line, mut scratch) =
            (&*this.dialect, Wtf8Buf::with_capacity(128), Wtf8Buf::with_capacity(64));
        let mut last_was_null = None;
        while let Some(field) = fields.next(vm)? {
            if last_was_null.replace(field.is_none()).is_some() {
                line.push(dialect.delimiter);
            }
            write_field(vm, dialect, &field, &mut line, &mut scratch)?;
        }
        if let Some(is_null) = last_was_null.filter(|_| line.is_empty()) {
            require_quotable(vm, dialect, is_null, "single empty field record must be quoted")?;
            line.extend([dialect.quote; 2].into_iter().flatten());
        }
        line.push_wtf8(dialect.terminator.as_wtf8());
        vm.call(&this.write, &[line.into_value(vm)])
    }

    /// Writes each of an iterable of rows.
    #[method]
    fn writerows(vm: &Vm, this: &Writer, rows: &Value) -> PyResult<()> {
        vm.for_each(rows, |row| writerow(vm, this, &row).map(drop))
    }

    #[member]
    fn dialect(this: &Writer) -> &Ref<Dialect> {
        &this.dialect
    }
}
