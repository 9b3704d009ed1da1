//! From a graph to Cranelift's IR and on to machine code. This runs on the compiler's thread, and touches no object.

mod nodes;
mod toolchain;

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{self as clif, BlockArg, InstBuilder, MemFlagsData, types};
use cranelift_codegen::isa::CallConv;
use keelback_core::interpreter::tier::{self, Layout, Site};
pub use toolchain::Toolchain;

use crate::ir::{End, Graph, Homes, Liveness, Op, Repr, SiteId, V};

/// All that making a unit's machine code needs.
pub struct Plan {
    pub graph: Graph,
    pub homes: Homes,
    pub layout: Layout,
    /// In words from the root frame's header.
    pub activation: i32,
    /// How many frames the unit may add, inlined or called.
    pub deepest: i32,
    /// The address of the unit's first site, and the index among them of each of the graph's.
    pub first_site: usize,
    pub site_indices: Vec<u32>,
}

const MEMORY: MemFlagsData = MemFlagsData::trusted();

struct Emitter<'a> {
    plan: &'a Plan,
    toolchain: &'a Toolchain,
    /// The helper that frees an object.
    release: usize,
    cursor: FuncCursor<'a>,
    values: Vec<Option<clif::Value>>,
    blocks: Vec<clif::Block>,
    signatures: Vec<(clif::Signature, clif::SigRef)>,
    /// The root frame's header.
    frame: clif::Value,
    /// The exit for each site that has one so far, and the one for a site that is in the activation already.
    exits: Vec<Option<clif::Block>>,
    leave: clif::Block,
    /// What to fill in once the blocks that define the values are all there.
    unwritten_exits: Vec<(SiteId, clif::Block)>,
}

fn machine_type(repr: Repr) -> clif::Type {
    match repr {
        Repr::Float => types::F64,
        Repr::Flag => types::I8,
        _ => types::I64,
    }
}

fn translate(plan: &Plan, toolchain: &Toolchain, function: &mut clif::Function) {
    function.signature = toolchain::signature(toolchain.convention(), &[types::I64], Some(types::I64));
    let blocks: Vec<_> = plan.graph.blocks.iter().map(|_| function.dfg.make_block()).collect();
    let (frame, leave) = (function.dfg.append_block_param(blocks[0], types::I64), function.dfg.make_block());
    let mut values = vec![None; plan.graph.nodes.len()];
    for (block, &ours) in plan.graph.blocks.iter().zip(&blocks) {
        for &parameter in block.parameters.iter().filter(|it| plan.homes.liveness[it.0 as usize] == Liveness::Used) {
            values[parameter.0 as usize] =
                Some(function.dfg.append_block_param(ours, machine_type(plan.graph[parameter].repr)));
        }
    }
    let (cursor, exits) = (FuncCursor::new(function), vec![None; plan.graph.sites.len()]);
    Emitter {
        plan,
        toolchain,
        release: toolchain.release(&plan.graph),
        cursor,
        values,
        blocks,
        signatures: Vec::new(),
        frame,
        exits,
        leave,
        unwritten_exits: Vec::new(),
    }
    .run();
}

impl Emitter<'_> {
    fn run(mut self) {
        let Plan { graph, homes, layout, .. } = self.plan;
        for (index, block) in graph.blocks.iter().enumerate() {
            self.start(self.blocks[index], block.is_cold);
            if index == 0 {
                let (list, activation) = (self.number(layout.innermost_activation), self.activation(0));
                let previous = self.cursor.ins().load(types::I64, MEMORY, list, 0);
                self.store_in_activation(previous, Layout::PREVIOUS);
                self.cursor.ins().store(MEMORY, activation, list, 0);
            }
            block.parameters.iter().for_each(|&parameter| self.keep_if_eager(parameter));
            for &node in block.nodes.iter().filter(|&&node| homes.is_live(node)) {
                self.values[node.0 as usize] = self.node(node, block.is_cold);
                self.keep_if_eager(node);
            }
            self.end(&block.end);
        }
        for (site, block) in std::mem::take(&mut self.unwritten_exits) {
            self.start(block, true);
            self.exit(site);
        }
        self.start(self.leave, true);
        let (activation, site) = (self.activation(0), self.load_from_activation(Layout::SITE));
        let site = self.cursor.ins().band_imm_s(site, !7);
        let vm = self.number(layout.vm);
        let result = self.call(tier::leave as *const () as usize, &[vm, activation, site], types::I64);
        self.cursor.ins().return_(&[result]);
    }

    fn start(&mut self, block: clif::Block, is_cold: bool) {
        self.cursor.func.layout.append_block(block);
        if is_cold {
            self.cursor.func.layout.set_cold(block);
        }
        self.cursor.goto_bottom(block);
    }

    fn end(&mut self, end: &End) {
        match end {
            End::Open => unreachable!("the graph is finished"),
            End::Exit(site) => self.exit(*site),
            End::Branch(flag, yes, no) => {
                let flag = self.value(*flag);
                self.cursor.ins().brif(flag, self.blocks[yes.0 as usize], &[], self.blocks[no.0 as usize], &[]);
            }
            End::Jump(target, arguments) => {
                let (mut passed, mut stored) = (Vec::new(), Vec::new());
                for (&parameter, &argument) in
                    self.plan.graph.blocks[target.0 as usize].parameters.iter().zip(arguments)
                {
                    match self.plan.homes.liveness[parameter.0 as usize] {
                        Liveness::Used => passed.push(BlockArg::Value(self.value(argument))),
                        Liveness::Mentioned if parameter != argument => stored.push((parameter, self.value(argument))),
                        _ => {}
                    }
                }
                stored.into_iter().for_each(|(parameter, value)| self.keep(parameter, value));
                self.cursor.ins().jump(self.blocks[target.0 as usize], &passed);
            }
            End::Return(result, has_ended) => {
                let (result, previous) = (self.value(*result), self.load_from_activation(Layout::PREVIOUS));
                let list = self.number(self.plan.layout.innermost_activation);
                self.cursor.ins().store(MEMORY, previous, list, 0);
                self.count_frames(-i32::from(*has_ended));
                self.cursor.ins().return_(&[result]);
            }
        }
    }

    fn number(&mut self, number: usize) -> clif::Value {
        self.cursor.ins().iconst(types::I64, number as i64)
    }

    fn value(&mut self, value: V) -> clif::Value {
        let node = &self.plan.graph[value];
        match (node.op, self.values[value.0 as usize]) {
            (_, Some(known)) => known,
            (Op::Constant(bits), _) if node.repr == Repr::Float => self.cursor.ins().f64const(f64::from_bits(bits)),
            (Op::Constant(bits), _) => self.cursor.ins().iconst(machine_type(node.repr), bits as i64),
            (Op::Register(offset), _) => self.cursor.ins().load(types::I64, MEMORY, self.frame, 8 * offset),
            (Op::SecondResult, _) => self.activation(Layout::SECOND),
            _ => self.cursor.ins().load(
                machine_type(node.repr),
                MEMORY,
                self.frame,
                8 * self.plan.homes.offsets[value.0 as usize],
            ),
        }
    }

    fn keep(&mut self, value: V, machine: clif::Value) {
        self.cursor.ins().store(MEMORY, machine, self.frame, 8 * self.plan.homes.offsets[value.0 as usize]);
    }

    fn keep_if_eager(&mut self, value: V) {
        if let Some(machine) = self.values[value.0 as usize].filter(|_| self.plan.homes.is_eager[value.0 as usize]) {
            self.keep(value, machine);
        }
    }

    /// An address at some bytes from the activation.
    fn activation(&mut self, offset: i32) -> clif::Value {
        self.cursor.ins().iadd_imm_s(self.frame, i64::from(8 * self.plan.activation + offset))
    }

    fn load_from_activation(&mut self, offset: i32) -> clif::Value {
        self.cursor.ins().load(types::I64, MEMORY, self.frame, 8 * self.plan.activation + offset)
    }

    fn store_in_activation(&mut self, value: clif::Value, offset: i32) {
        self.cursor.ins().store(MEMORY, value, self.frame, 8 * self.plan.activation + offset);
    }

    fn site_address(&self, site: SiteId) -> usize {
        self.plan.first_site + self.plan.site_indices[site.0 as usize] as usize * size_of::<Site>()
    }

    fn count_frames(&mut self, more: i32) {
        if more != 0 {
            let address = self.number(self.plan.layout.frames_left);
            let left = self.cursor.ins().load(types::I32, MEMORY, address, 0);
            let left = self.cursor.ins().iadd_imm_s(left, i64::from(-more));
            self.cursor.ins().store(MEMORY, left, address, 0);
        }
    }

    fn exit(&mut self, site: SiteId) {
        for &value in &self.plan.graph.sites[site.0 as usize] {
            let is_lazy = self.plan.homes.offsets[value.0 as usize] != 0 && !self.plan.homes.is_eager[value.0 as usize];
            if let Some(machine) = self.values[value.0 as usize].filter(|_| is_lazy) {
                self.keep(value, machine);
            }
        }
        let address = self.number(self.site_address(site));
        self.store_in_activation(address, Layout::SITE);
        self.cursor.ins().jump(self.leave, &[]);
    }

    fn exit_block(&mut self, site: SiteId) -> clif::Block {
        *self.exits[site.0 as usize].get_or_insert_with(|| {
            let block = self.cursor.func.dfg.make_block();
            self.unwritten_exits.push((site, block));
            block
        })
    }

    /// Goes to `aside` if the condition is `when`, and gives the block that follows otherwise, not yet started.
    fn branch_aside(&mut self, condition: clif::Value, when: bool, aside: clif::Block) -> clif::Block {
        let next = self.cursor.func.dfg.make_block();
        let (yes, no) = if when { (aside, next) } else { (next, aside) };
        self.cursor.ins().brif(condition, yes, &[], no, &[]);
        next
    }

    fn signature(
        &mut self,
        convention: CallConv,
        arguments: &[clif::Value],
        result: Option<clif::Type>,
    ) -> clif::SigRef {
        let parameters: smallvec::SmallVec<[_; 6]> =
            arguments.iter().map(|&it| self.cursor.func.dfg.value_type(it)).collect();
        let wanted = toolchain::signature(convention, &parameters, result);
        let known = self.signatures.iter().find(|(signature, _)| *signature == wanted).map(|&(_, reference)| reference);
        known.unwrap_or_else(|| {
            let reference = self.cursor.func.import_signature(wanted.clone());
            self.signatures.push((wanted, reference));
            reference
        })
    }

    fn call_as(
        &mut self,
        convention: CallConv,
        address: usize,
        arguments: &[clif::Value],
        result: Option<clif::Type>,
    ) -> clif::Inst {
        let signature = self.signature(convention, arguments, result);
        if cfg!(target_arch = "x86_64") {
            let callee = toolchain::import(self.cursor.func, address, signature);
            self.cursor.ins().call(callee, arguments)
        } else {
            let callee = self.number(address);
            self.cursor.ins().call_indirect(signature, callee, arguments)
        }
    }

    fn call(&mut self, address: usize, arguments: &[clif::Value], result: clif::Type) -> clif::Value {
        let call = self.call_as(self.toolchain.convention(), address, arguments, Some(result));
        self.cursor.func.dfg.first_result(call)
    }
}
