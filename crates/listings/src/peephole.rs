//! The improvements that both versions make to finished instructions. A constant made here is numbered last.

use std::mem;

use keelback_bytecode::BinaryOp;
use keelback_compiler::evaluate;
use keelback_syntax::ast::{Constant, Operator};

use crate::constants::{Entry, operator};
use crate::unit::{Instruction, Unit, index_of};

/// The longest sequence that 2.7 makes by folding an operator.
const LONGEST_FOLDED: usize = 20;

impl Unit<'_> {
    pub fn improve(&mut self) {
        // How many constants have just been loaded. After a fold only its result counts.
        let mut loaded = 0;
        for mut next in mem::take(&mut self.instructions) {
            if let Some((operands, value)) = self.folded(&next, loaded) {
                self.instructions.truncate(self.instructions.len() - operands);
                self.constants.push(Entry::Value(value));
                let argument = Some(self.constants.len() - 1);

                self.instructions.push(Instruction { name: "LOAD_CONST".into(), argument, ..next });
                loaded = 1;
                continue;
            }
            if self.is_27() && next.note == "None" && matches!(&*next.name, "LOAD_NAME" | "LOAD_GLOBAL") {
                next.name = "LOAD_CONST".into();
                next.argument = Some(index_of(&mut self.constants, &Entry::Value(Constant::None)));
            }
            loaded = if next.name == "LOAD_CONST" { loaded + 1 } else { 0 };
            if !self.rotate(&next) {
                self.instructions.push(next);
            }
        }
    }

    /// How many of the last loads `next` can be folded with, and into what.
    fn folded(&self, next: &Instruction, loaded: usize) -> Option<(usize, Constant)> {
        let operands = |count: usize| -> Option<Vec<Constant>> {
            let loads =
                self.instructions.get(self.instructions.len().checked_sub(count)?..).filter(|_| count <= loaded)?;
            let value = |load: &Instruction| match &self.constants[load.argument?] {
                Entry::Value(value) => Some(value.clone()),
                Entry::Code(..) => None,
            };
            loads.iter().map(value).collect()
        };
        match (&*next.name, next.argument) {
            ("BUILD_TUPLE", Some(count)) if count > 0 || self.is_27() => {
                Some((count, Constant::Tuple(operands(count)?)))
            }
            _ if !self.is_27() => None,
            ("UNARY_NEGATIVE", _) => {
                Some((1, evaluate::negative(operands(1)?.first().filter(|value| value.is_true())?)?))
            }
            ("UNARY_INVERT", _) => Some((1, evaluate::invert(&operands(1)?[0])?)),
            (name, _) => {
                let (op, operands) = (binary_operator(name.strip_prefix("BINARY_")?)?, operands(2)?);
                Some((2, fold_binary(&operands[0], op, &operands[1])?))
            }
        }
    }

    /// Replaces a small tuple that is unpacked at once by rotations, and says whether it did.
    fn rotate(&mut self, next: &Instruction) -> bool {
        let rotations: &[&str] = match (&*next.name, next.argument) {
            ("UNPACK_SEQUENCE", Some(1)) => &[],
            ("UNPACK_SEQUENCE", Some(2)) => &["ROT_TWO"],
            ("UNPACK_SEQUENCE", Some(3)) => &["ROT_THREE", "ROT_TWO"],
            _ => return false,
        };
        let builds = |name: &str| {
            name == "BUILD_TUPLE" || (name == "BUILD_LIST" && self.program.version == crate::Version::Python27)
        };
        let Some(built) = self.instructions.pop_if(|last| builds(&last.name) && last.argument == next.argument) else {
            return false;
        };
        let rotation = |&name: &&str| Instruction { name: name.into(), argument: None, ..built.clone() };
        self.instructions.extend(rotations.iter().map(rotation));
        true
    }
}

fn binary_operator(name: &str) -> Option<BinaryOp> {
    use Operator::*;
    let known = [Add, Sub, Mult, Div, Mod, Pow, LShift, RShift, BitOr, BitXor, BitAnd, FloorDiv].map(operator);
    known.into_iter().chain([("SUBSCR", BinaryOp::Subscr)]).find(|&(known, _)| known == name).map(|(_, op)| op)
}

fn fold_binary(left: &Constant, op: BinaryOp, right: &Constant) -> Option<Constant> {
    match (left, op, evaluate::binary(left, op, right)?) {
        (Constant::Bytes(_), BinaryOp::Subscr, Constant::Int(byte)) => {
            Some(Constant::Bytes(vec![byte.try_into().ok()?]))
        }
        (Constant::Str(_), BinaryOp::Subscr, _) => None,
        (_, _, Constant::Bytes(bytes)) if bytes.len() > LONGEST_FOLDED => None,
        (_, _, Constant::Str(text)) if text.code_points().count() > LONGEST_FOLDED => None,
        (_, _, Constant::Tuple(items)) if items.len() > LONGEST_FOLDED => None,
        (_, _, value) => Some(value),
    }
}
