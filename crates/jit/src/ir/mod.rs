//! The SSA form. It is close to the machine, and knows of Python only tags, counts and the sites where code may leave.

mod homes;
mod text;
mod verify;

pub use homes::{Homes, Liveness};
use keelback_core::interpreter::tier::{Kinds, Operation};
use smallvec::SmallVec;

/// A node, and the value that it gives.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct V(pub u32);

#[derive(Clone, Copy, PartialEq, Debug)]
pub struct BlockId(pub u32);

#[derive(Clone, Copy, PartialEq, Debug)]
pub struct SiteId(pub u32);

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Repr {
    /// A tagged value, or with no kinds a bare number or address.
    Word,
    Float,
    Flag,
    /// An object that is not allocated. Only sites mention it.
    Removed,
    Nothing,
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Alu {
    Add,
    Subtract,
    Multiply,
    /// Truncates, and is never given zero.
    Divide,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Condition {
    Less,
    LessOrEqual,
    Equal,
    NotEqual,
    Greater,
    GreaterOrEqual,
    /// For words without sign.
    Below,
}

/// An address of code, with a name for listings.
#[derive(Clone, Copy, PartialEq)]
pub struct Callee(pub &'static str, pub usize);

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Op {
    // These belong to no block.
    Constant(u64),
    /// A word of the root frame, which nothing writes while the unit runs.
    Register(i32),
    /// The address of the activation's second result.
    SecondResult,
    Removed,

    Parameter,
    /// The same bits under another name: one more reference, or a float that is another object.
    Copy,
    Load(i32),
    /// The address and the word.
    Store(i32),
    /// An int of so many bytes, with or without a sign.
    LoadNarrow(u8, bool),
    StoreNarrow(u8),
    /// A load that gives rubbish for a value that is no object.
    LoadIfObject(i32),
    /// On words, floats or flags.
    Alu(Alu),
    /// Leaves if it overflows.
    Checked(Alu),
    Compare(Condition),
    Not,
    Select,
    /// Whether a word is of the first kinds, given that it is of the second. Objects are all or none of them.
    Test(Kinds, Kinds),
    /// The float in an immediate, and the reverse, which leaves if there is none.
    Unpack,
    Pack,
    ToFloat,
    /// Truncates a float that fits.
    ToInt,
    Negate,
    Absolute,
    SquareRoot,
    Floor,
    /// A function of floats with no effects.
    Math(Callee),
    /// Leaves unless the flag is this.
    Guard(bool),

    /// With whether it must notice the count wrapping, as a reference from the heap must.
    Retain(bool),
    Release,
    /// With whether it checks that the unit has room too.
    Poll(bool),
    /// Takes the interpreter, the arguments, and so many last ones as an address and a count. With a site, it leaves
    /// if the result is zero.
    Leaf(Callee, u16),
    /// Takes one argument and a flag. Unless that is set it calls the leaf, and leaves if the result is zero.
    LeafUnless(Callee),
    CallOut(Operation),
    CallOwning,
    /// The function and its parameters, for a frame with so many locals. The address holds the target.
    CallDirect {
        target: usize,
        locals: u16,
        inlined: u16,
    },
    /// Writes pairs of a constant offset and a word to the root frame.
    WriteBack,
}

impl Op {
    pub fn is_floating(self) -> bool {
        matches!(self, Self::Constant(_) | Self::Register(_) | Self::SecondResult | Self::Removed)
    }

    /// Whether it must stay even if nothing uses its value.
    pub fn has_effect(self) -> bool {
        use Op::{CallDirect, CallOut, CallOwning, Guard, Leaf, Poll, Release, Retain, Store, WriteBack};
        matches!(
            self,
            Store(_)
                | Self::StoreNarrow(_)
                | Guard(_)
                | Retain(_)
                | Release
                | Self::LeafUnless(_)
                | Poll(_)
                | Leaf(..)
                | CallOut(_)
                | CallOwning
                | CallDirect { .. }
                | WriteBack
        )
    }
}

pub type Arguments = SmallVec<[V; 4]>;

pub struct Node {
    pub op: Op,
    pub arguments: Arguments,
    pub repr: Repr,
    pub kinds: Kinds,
    /// Some path knows more of its kinds.
    pub is_narrowed: bool,
    /// A call that gives zero if it raises, where others leave.
    pub is_caught: bool,
    pub site: Option<SiteId>,
}

#[derive(Default)]
pub enum End {
    #[default]
    Open,
    Jump(BlockId, Vec<V>),
    Branch(V, BlockId, BlockId),
    Exit(SiteId),
    /// With whether the root frame has ended, as opposed to being left to the interpreter.
    Return(V, bool),
}

/// A block comes after those that dominate it.
#[derive(Default)]
pub struct Block {
    pub parameters: Vec<V>,
    pub nodes: Vec<V>,
    pub end: End,
    pub is_cold: bool,
}

#[derive(Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub blocks: Vec<Block>,
    /// The values that each site mentions.
    pub sites: Vec<Vec<V>>,
}

impl std::ops::Index<V> for Graph {
    type Output = Node;

    fn index(&self, value: V) -> &Node {
        &self.nodes[value.0 as usize]
    }
}

impl Graph {
    pub fn add(&mut self, op: Op, arguments: &[V], repr: Repr, kinds: Kinds) -> V {
        self.nodes.push(Node {
            op,
            arguments: arguments.into(),
            repr,
            kinds,
            is_narrowed: false,
            is_caught: false,
            site: None,
        });
        V(self.nodes.len() as u32 - 1)
    }

    pub fn add_block(&mut self, is_cold: bool) -> BlockId {
        self.blocks.push(Block { is_cold, ..Block::default() });
        BlockId(self.blocks.len() as u32 - 1)
    }

    pub fn block(&mut self, block: BlockId) -> &mut Block {
        &mut self.blocks[block.0 as usize]
    }
}

impl End {
    pub fn successors(&self) -> impl Iterator<Item = BlockId> {
        let (first, second) = match *self {
            Self::Jump(target, _) => (Some(target), None),
            Self::Branch(_, yes, no) => (Some(yes), Some(no)),
            _ => (None, None),
        };
        first.into_iter().chain(second)
    }
}
