//! Listings of a graph. They show no addresses, so they are the same from run to run.

use std::fmt::{self, Write};

use keelback_core::interpreter::tier::{Kinds, Word};

use super::{Callee, End, Graph, Homes, Op, Repr, V};

impl fmt::Display for V {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "v{}", self.0)
    }
}

impl fmt::Debug for Callee {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.0)
    }
}

/// Smaller bare constants are numbers.
const LOWEST_ADDRESS: i64 = 1 << 24;

impl Graph {
    fn operand(&self, value: V, numbers: &mut Vec<V>) -> String {
        let node = &self[value];
        match (node.op, node.repr) {
            (Op::Constant(bits), Repr::Float) => format!("{:?}f", f64::from_bits(bits)),
            (Op::Constant(bits), Repr::Flag) => (bits != 0).to_string(),
            (Op::Constant(bits), _) => match node.kinds {
                Kinds::INT => Word(bits).to_int().to_string(),
                Kinds::FLOAT => format!("{:?}", Word(bits).to_float()),
                kinds if kinds.is_empty() && (bits as i64) < LOWEST_ADDRESS => format!("#{}", bits as i64),
                kinds => kinds.iter_names().next().map_or("address", |(name, _)| name).to_lowercase(),
            },
            (Op::Register(offset), _) => format!("frame[{offset}]"),
            (Op::SecondResult, _) => "second".into(),
            _ => {
                numbers.extend(Some(value).filter(|value| !numbers.contains(value)));
                format!("v{}", numbers.iter().take_while(|&&known| known != value).count())
            }
        }
    }

    /// The live nodes, numbered in the order in which they appear.
    pub fn listing(&self, homes: &Homes) -> String {
        let (mut text, mut numbers) = (String::new(), Vec::new());
        let mut list =
            |values: &[V]| values.iter().map(|&value| self.operand(value, &mut numbers)).collect::<Vec<_>>().join(", ");
        let live = |values: &[V], parameters: &[V]| {
            values
                .iter()
                .zip(parameters)
                .filter(|(_, parameter)| homes.is_live(**parameter))
                .map(|(value, _)| *value)
                .collect::<Vec<_>>()
        };
        for (index, block) in self.blocks.iter().enumerate() {
            let _ = writeln!(
                text,
                "b{index}({}){}",
                list(&live(&block.parameters, &block.parameters)),
                if block.is_cold { " cold" } else { "" }
            );
            for &value in block.nodes.iter().filter(|&&value| homes.is_live(value)) {
                let node = &self[value];
                let op = match node.op {
                    Op::Test(kinds, _) => format!(
                        "Test({})",
                        kinds.iter_names().map(|(name, _)| name).take(4).collect::<Vec<_>>().join("|")
                    ),
                    Op::CallDirect { .. } => "CallDirect".into(),
                    op => format!("{op:?}"),
                };
                let result = if node.repr == Repr::Nothing { String::new() } else { list(&[value]) + " = " };
                let _ = writeln!(text, "{}", format!("  {result}{op} {}", list(&node.arguments)).trim_end());
            }
            let _ = match &block.end {
                End::Open => writeln!(text, "  ?"),
                End::Jump(target, arguments) => {
                    writeln!(
                        text,
                        "  Jump b{}({})",
                        target.0,
                        list(&live(arguments, &self.blocks[target.0 as usize].parameters))
                    )
                }
                End::Branch(flag, yes, no) => writeln!(text, "  Branch {}, b{}, b{}", list(&[*flag]), yes.0, no.0),
                End::Exit(_) => writeln!(text, "  Exit"),
                End::Return(value, has_ended) => {
                    writeln!(text, "  {} {}", if *has_ended { "Return" } else { "Yield" }, list(&[*value]))
                }
            };
        }
        text
    }
}
