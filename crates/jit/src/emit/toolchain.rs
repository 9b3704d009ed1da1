//! Cranelift's set-up for this machine, and the two helpers that all units share.

use cranelift_codegen::binemit::Reloc;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{self as clif, AbiParam, InstBuilder, types};
use cranelift_codegen::isa::{CallConv, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_codegen::{Context, FinalizedMachReloc, FinalizedRelocTarget};
use keelback_core::interpreter::tier;

use super::Plan;
use crate::ir::Graph;
use crate::memory::{Call, Executable, Neighbourhood};

pub struct Toolchain {
    isa: OwnedTargetIsa,
    /// These save every register, so that the rare calls of them cost the code around nothing.
    release: usize,
    pub(super) poll: usize,
    helpers: Vec<Executable>,
    /// Under stress there is none, so that calls which are out of reach get tested.
    neighbourhood: Option<Neighbourhood>,
}

pub(super) fn signature(
    convention: CallConv,
    parameters: &[clif::Type],
    result: Option<clif::Type>,
) -> clif::Signature {
    let (params, returns) =
        (parameters.iter().copied().map(AbiParam::new).collect(), result.into_iter().map(AbiParam::new).collect());
    clif::Signature { params, returns, call_conv: convention }
}

/// A function for direct calls. Its name is its address.
pub(super) fn import(function: &mut clif::Function, address: usize, signature: clif::SigRef) -> clif::FuncRef {
    let name = clif::UserExternalName::new((address as u64 >> u32::BITS) as u32, address as u32);
    let name = clif::ExternalName::User(function.declare_imported_user_function(name));
    function.import_function(clif::ExtFuncData { name, signature, colocated: true, patchable: false })
}

fn as_call(function: &clif::Function, reloc: &FinalizedMachReloc) -> Option<Call> {
    let FinalizedRelocTarget::ExternalName(clif::ExternalName::User(name)) = reloc.target else { return None };
    let name = &function.params.user_named_funcs()[name];
    let target = (u64::from(name.namespace) << u32::BITS | u64::from(name.index)) as usize;
    (reloc.kind == Reloc::X86CallPCRel4)
        .then(|| Call { end: (i64::from(reloc.offset) - reloc.addend) as usize, target })
}

/// `release`, for code with no floats. It saves only the registers that hold words, which takes a third as long.
#[cfg(all(target_arch = "x86_64", unix))]
#[unsafe(naked)]
unsafe extern "C" fn release_keeping_words() {
    // Nine words and the return address keep the stack aligned.
    std::arch::naked_asm!(
        "push rax; push rcx; push rdx; push rsi; push rdi; push r8; push r9; push r10; push r11",
        "call {release}",
        "pop r11; pop r10; pop r9; pop r8; pop rdi; pop rsi; pop rdx; pop rcx; pop rax",
        "ret",
        release = sym tier::release,
    )
}

impl Toolchain {
    pub(super) fn convention(&self) -> CallConv {
        self.isa.default_call_conv()
    }

    #[cfg_attr(not(all(target_arch = "x86_64", unix)), expect(unused_variables))]
    pub(super) fn release(&self, graph: &Graph) -> usize {
        #[cfg(all(target_arch = "x86_64", unix))]
        if graph.nodes.iter().all(|node| node.repr != crate::ir::Repr::Float) {
            return release_keeping_words as *const () as usize;
        }
        self.release
    }

    fn assemble(&self, mut context: Context) -> Result<Executable, String> {
        context.compile(&*self.isa, &mut ControlPlane::default()).map_err(|error| format!("{:?}", error.inner))?;
        let code = context.compiled_code().expect("it has just been compiled");
        let calls = code.buffer.relocs().iter().map(|reloc| as_call(&context.func, reloc));
        let calls: Vec<_> = calls.collect::<Option<_>>().ok_or("this processor needs library calls")?;
        Executable::holding(code.code_buffer(), &calls, self.neighbourhood.as_ref()).map_err(|error| error.to_string())
    }

    fn preserving(&mut self, helper: usize) -> Result<usize, String> {
        let mut context = Context::new();
        let function = &mut context.func;
        function.signature = signature(CallConv::PreserveAll, &[types::I64; 4], None);
        let (block, inner) = (
            function.dfg.make_block(),
            function.import_signature(signature(self.convention(), &[types::I64; 4], None)),
        );
        let arguments = [(); 4].map(|()| function.dfg.append_block_param(block, types::I64));
        let mut cursor = FuncCursor::new(function);
        cursor.insert_block(block);
        let helper = cursor.ins().iconst(types::I64, helper as i64);
        cursor.ins().call_indirect(inner, helper, &arguments);
        cursor.ins().return_(&[]);
        self.helpers.push(self.assemble(context)?);
        Ok(self.helpers[self.helpers.len() - 1].address())
    }

    /// Fails where Cranelift has no back end, or executable memory is refused.
    pub fn new(verifies: bool) -> Result<Self, String> {
        let mut flags = settings::builder();
        let choices = [
            // Our own passes have done that work, and Cranelift's only make the code later.
            ("opt_level", "none"),
            ("preserve_frame_pointers", "true"),
            ("unwind_info", "false"),
            ("enable_alias_analysis", "false"),
        ];
        for (name, choice) in choices.into_iter().chain([("enable_verifier", if verifies { "true" } else { "false" })])
        {
            flags.set(name, choice).map_err(|error| error.to_string())?;
        }
        let isa =
            cranelift_native::builder()?.finish(settings::Flags::new(flags)).map_err(|error| error.to_string())?;
        let neighbourhood = (!verifies).then(Neighbourhood::new);
        let mut toolchain = Self { isa, release: 0, poll: 0, helpers: Vec::new(), neighbourhood };
        toolchain.release = toolchain.preserving(tier::release as *const () as usize)?;
        toolchain.poll = toolchain.preserving(tier::poll as *const () as usize)?;
        Ok(toolchain)
    }

    /// Keeps none of Cranelift's working memory, which the program can use meanwhile.
    pub fn compile(&self, plan: &Plan) -> Result<Executable, String> {
        let mut context = Context::new();
        super::translate(plan, self, &mut context.func);
        self.assemble(context)
    }
}
