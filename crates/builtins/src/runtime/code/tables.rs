//! A code object's tables, as rows of numbers.

use std::cell::RefCell;

use keelback_bytecode::{Instruction, Opcode, decode, locations};
use keelback_core::prelude::*;

/// Defines an iterator over tuples of a fixed number of integers, any of which may be `None`.
macro_rules! rows {
    ($($class:ident $name:literal $module:ident $width:literal;)*) => {$(
        #[class($name, subclassable, methods = [$module])]
        #[derive(Trace)]
        struct $class(#[trace(skip)] RefCell<std::vec::IntoIter<[Option<i64>; $width]>>);

        impl $class {
            fn over(vm: &Vm, rows: impl Iterator<Item = [Option<i64>; $width]>) -> Value {
                vm.alloc(Self(rows.collect::<Vec<_>>().into_iter().into())).into()
            }
        }

        #[methods($class)]
        mod $module {
            #[slot(iter)]
            fn iter(this: &Value) -> &Value {
                this
            }

            #[slot(next)]
            fn next(vm: &Vm, this: &$class) -> Option<Value> {
                this.0.borrow_mut().next().map(|row| vm.tuple(row.map(|number| number.into_value(vm))).into())
            }
        }
    )*};
}

rows! {
    Positions "positions_iterator" positions_iterator 4;
    Triples "line_iterator" line_iterator 3;
}

fn in_bytes(offset: impl Into<i64>) -> Option<i64> {
    Some(offset.into() * 2)
}

pub fn positions(vm: &Vm, code: &Code) -> Value {
    let rows = locations::positions(code.line_table.as_slice(), code.first_line).map(|at| {
        [at.line.map(i64::from), at.end_line.map(i64::from), at.column.map(i64::from), at.end_column.map(i64::from)]
    });
    Positions::over(vm, rows)
}

pub fn lines(vm: &Vm, code: &Code) -> Value {
    let lines = locations::lines(code.line_table.as_slice(), code.first_line);
    Triples::over(vm, lines.map(|(range, line)| [in_bytes(range.start), in_bytes(range.end), line.map(i64::from)]))
}

pub fn branches(vm: &Vm, code: &Code) -> Value {
    let branch = |Instruction { offset, next, opcode, arg, .. }| {
        let [offset, next, arg] = [offset, next, arg].map(i64::from);
        // Each way is named by its first instruction after the markers and the clean-up that begin it.
        let ways = match opcode {
            Opcode::ForIter => [offset, next, next + arg + 2],
            Opcode::PopJumpIfFalse | Opcode::PopJumpIfTrue | Opcode::PopJumpIfNone | Opcode::PopJumpIfNotNone => {
                [offset, next + 1, next + arg]
            }
            Opcode::EndAsyncFor => [next - arg, next - arg + 2, next],
            _ => return None,
        };
        Some(ways.map(in_bytes))
    };
    Triples::over(vm, decode(code.bytecode.as_slice()).map_while(Result::ok).filter_map(branch))
}

/// `co_lnotab`: pairs of bytes that move the offset and the line.
pub fn line_steps(code: &Code) -> Vec<u8> {
    let (mut table, mut offset, mut line) = (Vec::new(), 0, i64::from(code.first_line));
    for (range, next) in locations::lines(code.line_table.as_slice(), code.first_line) {
        let Some(next) = next.map(i64::from).filter(|&next| next != line) else { continue };
        let start = u64::from(range.start) * 2;
        while start - offset > 255 {
            table.extend([255, 0]);
            offset += 255;
        }
        while line != next {
            let step = (next - line).clamp(-128, 127);
            table.extend([(start - offset) as u8, step as u8]);
            (offset, line) = (start, line + step);
        }
    }
    table
}
