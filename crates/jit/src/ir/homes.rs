//! Which nodes are needed, and which values must be kept in memory for the sites' sake.

use super::{End, Graph, Op, SiteId, V};

#[derive(Clone, Copy, PartialEq, PartialOrd, Debug)]
pub enum Liveness {
    Dead,
    /// Only sites mention it, so a block parameter need never be in a register.
    Mentioned,
    Used,
}

pub struct Homes {
    pub liveness: Vec<Liveness>,
    pub live_sites: Vec<bool>,
    /// In words from the root frame's header, or zero.
    pub offsets: Vec<i32>,
    /// The value is stored as soon as it is made. Otherwise each exit that mentions it stores it.
    pub is_eager: Vec<bool>,
    /// The offset after the last home.
    pub end: i32,
}

/// Storing in the exits of more guards than this would cost more to compile than it saves.
const MOST_LAZY_GUARDS: u8 = 2;

impl Homes {
    pub fn assign(graph: &Graph, first: i32) -> Self {
        let count = graph.nodes.len();
        let mut homes = Self {
            liveness: vec![Liveness::Dead; count],
            live_sites: vec![false; graph.sites.len()],
            offsets: vec![0; count],
            is_eager: vec![false; count],
            end: first,
        };
        homes.mark(graph);
        let mut guards = vec![0u8; count];
        let mut counted = vec![false; graph.sites.len()];
        for (index, node) in graph.nodes.iter().enumerate() {
            let Some(SiteId(site)) = node.site.filter(|_| homes.liveness[index] != Liveness::Dead) else { continue };
            let only_leaves =
                matches!(node.op, Op::Guard(_) | Op::Checked(_) | Op::Pack | Op::LeafUnless(_) | Op::Leaf(..));
            if !std::mem::replace(&mut counted[site as usize], true) {
                for &V(value) in &graph.sites[site as usize] {
                    guards[value as usize] =
                        guards[value as usize].saturating_add(if only_leaves { 1 } else { u8::MAX });
                }
            }
        }
        let mentioned = graph.sites.iter().zip(homes.live_sites.clone()).filter(|(_, is_live)| *is_live);
        for &value in mentioned.flat_map(|(values, _)| values) {
            homes.house(graph, value, guards[value.0 as usize] > MOST_LAZY_GUARDS);
        }
        for &parameter in graph.blocks.iter().flat_map(|block| &block.parameters) {
            if homes.liveness[parameter.0 as usize] == Liveness::Mentioned {
                homes.house(graph, parameter, true);
            }
        }
        homes
    }

    fn house(&mut self, graph: &Graph, value: V, is_eager: bool) {
        let index = value.0 as usize;
        if !graph[value].op.is_floating() {
            self.is_eager[index] |= is_eager;
            if self.offsets[index] == 0 {
                self.offsets[index] = self.end;
                self.end += 1;
            }
        }
    }

    fn mark(&mut self, graph: &Graph) {
        let mut inputs = vec![Vec::new(); graph.nodes.len()];
        let (mut work, mut sites) = (Vec::new(), Vec::new());
        for block in &graph.blocks {
            work.extend(
                block.nodes.iter().filter(|&&node| graph[node].op.has_effect()).map(|&node| (node, Liveness::Used)),
            );
            match &block.end {
                End::Jump(target, arguments) => {
                    let parameters = &graph.blocks[target.0 as usize].parameters;
                    parameters
                        .iter()
                        .zip(arguments)
                        .for_each(|(parameter, &input)| inputs[parameter.0 as usize].push(input));
                }
                End::Branch(value, ..) | End::Return(value, _) => work.push((*value, Liveness::Used)),
                End::Exit(site) => sites.push(*site),
                End::Open => {}
            }
        }
        loop {
            for SiteId(site) in sites.drain(..) {
                if !std::mem::replace(&mut self.live_sites[site as usize], true) {
                    work.extend(graph.sites[site as usize].iter().map(|&value| (value, Liveness::Mentioned)));
                }
            }
            let Some((value, need)) = work.pop() else { return };
            let (index, node) = (value.0 as usize, &graph[value]);
            let need = if node.op == Op::Parameter { need } else { Liveness::Used };
            if self.liveness[index] < need {
                self.liveness[index] = need;
                work.extend(node.arguments.iter().chain(&inputs[index]).map(|&input| (input, need)));
                sites.extend(node.site);
            }
        }
    }

    pub fn is_live(&self, value: V) -> bool {
        self.liveness[value.0 as usize] != Liveness::Dead
    }
}
