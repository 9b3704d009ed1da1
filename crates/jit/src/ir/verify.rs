//! Checks what emission takes for granted.

use super::{End, Graph, Op, Repr, SiteId, V};

impl Graph {
    /// Each block's immediate dominator. Only a jump to a loop's header goes to a block that dominates its source.
    fn dominators(&self) -> Vec<Option<usize>> {
        let mut parents = vec![None; self.blocks.len()];
        parents[0] = Some(0);
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for (source, block) in self.blocks.iter().enumerate() {
                for target in block.end.successors().map(|target| target.0 as usize) {
                    if parents[source].is_none() {
                        continue;
                    }
                    let (mut ours, mut theirs) = (source, parents[target].unwrap_or(source));
                    while ours != theirs {
                        let later = if ours > theirs { &mut ours } else { &mut theirs };
                        *later = parents[*later].unwrap_or(0);
                    }
                    has_changed |= parents[target].replace(ours) != Some(ours);
                }
            }
        }
        parents
    }

    pub fn verify(&self) -> Result<(), String> {
        let parents = self.dominators();
        let mut places = vec![None; self.nodes.len()];
        for (index, block) in self.blocks.iter().enumerate() {
            for (position, value) in block.parameters.iter().chain(&block.nodes).enumerate() {
                places[value.0 as usize] = Some((index, position));
            }
        }
        let dominates = |above: usize, below: usize| {
            std::iter::successors(Some(below), |&block| parents[block].filter(|&parent| parent < block))
                .any(|block| block == above)
        };
        let require = |values: &[V], block: usize, position: usize| {
            let is_ready = |value: &&V| {
                let is_before = |(home, at)| if home == block { at < position } else { dominates(home, block) };
                self[**value].op.is_floating() || places[value.0 as usize].is_some_and(is_before)
            };
            values
                .iter()
                .find(|value| !is_ready(value))
                .map_or(Ok(()), |value| Err(format!("{value} is not ready in b{block}")))
        };
        let mentioned = |site: SiteId| &self.sites[site.0 as usize];
        for (index, block) in self.blocks.iter().enumerate() {
            for (position, &value) in (block.parameters.len()..).zip(&block.nodes) {
                let node = &self[value];
                require(&node.arguments, index, position)?;
                node.site.map_or(Ok(()), |site| require(mentioned(site), index, position))?;
                if !self.takes(value) {
                    let given: Vec<_> = node.arguments.iter().map(|&argument| self[argument].repr).collect();
                    return Err(format!("{:?} in b{index} cannot take {given:?}, or lacks a site", node.op));
                }
            }
            match &block.end {
                End::Open => return Err(format!("b{index} has no end")),
                End::Exit(site) => require(mentioned(*site), index, usize::MAX)?,
                End::Branch(value, ..) | End::Return(value, _) => require(&[*value], index, usize::MAX)?,
                End::Jump(target, arguments) => {
                    require(arguments, index, usize::MAX)?;
                    let reprs = |values: &[V]| values.iter().map(|&value| self[value].repr).collect::<Vec<_>>();
                    if reprs(arguments) != reprs(&self.blocks[target.0 as usize].parameters) {
                        return Err(format!("the jump from b{index} does not fit its target"));
                    }
                }
            }
        }
        Ok(())
    }

    fn takes(&self, value: V) -> bool {
        let node = &self[value];
        let reprs: Vec<_> = node.arguments.iter().map(|&argument| self[argument].repr).collect();
        let all = |wanted| reprs.iter().all(|&repr| repr == wanted);
        match node.op {
            Op::Alu(_) => reprs.len() == 2 && all(node.repr),
            Op::Compare(_) => reprs.len() == 2 && reprs[0] == reprs[1],
            Op::Select => reprs == [Repr::Flag, node.repr, node.repr],
            Op::LeafUnless(_) => reprs == [Repr::Word, Repr::Flag] && node.site.is_some(),
            Op::Copy => all(node.repr),
            Op::Not => all(Repr::Flag),
            Op::Guard(_) => all(Repr::Flag) && node.site.is_some(),
            Op::Pack => all(Repr::Float) && node.site.is_some(),
            Op::ToInt | Op::Negate | Op::Absolute | Op::SquareRoot | Op::Floor | Op::Math(_) => all(Repr::Float),
            Op::Leaf(..) | Op::Store(_) => reprs.iter().all(|repr| matches!(repr, Repr::Word | Repr::Float)),
            Op::Checked(_) | Op::Release | Op::Poll(_) | Op::CallOut(_) | Op::CallOwning | Op::CallDirect { .. } => {
                all(Repr::Word) && node.site.is_some()
            }
            _ => all(Repr::Word),
        }
    }
}
