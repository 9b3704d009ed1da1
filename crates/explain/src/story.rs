//! What a run tells about its classes, as plain data. Serialised, this is `--explain=EVENTS.json`.
//!
//! Every string may hold any text of the program, control characters included: a renderer escapes them all.
//! In a step's `text`, code and values stand between backticks.

use serde::Serialize;

#[derive(Serialize, Clone, Debug, Default)]
pub struct Report {
    /// The script's path, `-m MODULE` or `-c`.
    pub program: String,
    /// In the order in which the classes were begun.
    pub stories: Vec<Story>,
    /// How many more classes were made after the report was full.
    pub classes_left_out: usize,
}

impl Report {
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a report has no keys but strings") + "\n"
    }
}

/// How one class came to be.
#[derive(Serialize, Clone, Debug, Default)]
pub struct Story {
    pub name: String,
    pub origin: Origin,
    pub file: String,
    pub line: Option<i32>,
    /// The statement's lines, decorators included. Empty when the source cannot be read.
    pub source: Vec<SourceLine>,
    /// The statement's bytecode, then the body's. A call of `type` has neither.
    pub listings: Vec<Listing>,
    /// In the order in which they happened, so their stages can alternate.
    pub steps: Vec<Step>,
    /// How many more steps there were after the story was full.
    pub steps_left_out: usize,
    /// The class, its first instance, and everything above them up to `type` and `object`.
    pub diagram: Vec<Node>,
    /// The exception that ended the statement, as `TypeError: message`.
    pub failure: Option<String>,
}

#[derive(Serialize, Clone, Copy, Debug, Default, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    #[default]
    Statement,
    /// `type(name, bases, namespace)`, or the same call of a metaclass.
    Call,
}

#[derive(Serialize, Clone, Debug)]
pub struct SourceLine {
    pub number: i32,
    pub text: String,
}

#[derive(Serialize, Clone, Debug)]
pub struct Listing {
    /// "the statement" or "the body".
    pub title: &'static str,
    pub instructions: Vec<Instruction>,
}

/// One row of `dis`.
#[derive(Serialize, Clone, Debug)]
pub struct Instruction {
    /// In bytes.
    pub offset: u32,
    pub line: Option<i32>,
    pub opcode: &'static str,
    pub arg: Option<u32>,
    /// The name or constant that `arg` stands for, or nothing.
    pub meaning: String,
}

#[derive(Serialize, Clone, Debug)]
pub struct Step {
    pub stage: Stage,
    pub kind: Kind,
    /// A plain sentence or two, with the program's real values.
    pub text: String,
    /// The source line under way.
    pub line: Option<i32>,
    /// Set for the steps that are an instruction.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<Cursor>,
    /// Replaying these from the first step gives each mapping as it was at any step.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<Change>,
    /// Details that read best in columns: a round of C3, the slots, the layout.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table: Option<Table>,
    /// The nodes of the diagram that the step is about, by index.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<usize>,
}

/// The part of the mechanism that a step belongs to.
#[derive(Serialize, Clone, Copy, Debug, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Statement,
    Preparation,
    Body,
    Metaclass,
    Construction,
    Memory,
    Completion,
    Instance,
}

impl Stage {
    pub fn title(self) -> &'static str {
        match self {
            Self::Statement => "The statement runs",
            Self::Preparation => "Bases, metaclass and namespace",
            Self::Body => "The body runs",
            Self::Metaclass => "The metaclass is called",
            Self::Construction => "type.__new__ builds the class",
            Self::Memory => "The class in memory",
            Self::Completion => "Hooks, decorators and the name",
            Self::Instance => "The first instance",
        }
    }
}

#[derive(Serialize, Clone, Copy, Debug, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// An instruction that does none of the things below. A short rendering can leave these to the listing.
    Instruction,
    BuildClass,
    MroEntries,
    Bases,
    Metaclass,
    Prepare,
    /// The body reads a name.
    Load,
    /// A name is stored in the namespace, or deleted from it.
    Store,
    MetaclassCall,
    MetaclassNew,
    MetaclassInit,
    Layout,
    Allocation,
    /// A metaclass's own `mro` is called.
    MroCall,
    MergeRound,
    Mro,
    ClassDict,
    Slots,
    References,
    SetName,
    InitSubclass,
    Decorator,
    Binding,
    InstanceCall,
    InstanceNew,
    InstanceAllocation,
    InstanceInit,
    Failure,
}

/// An instruction that ran.
#[derive(Serialize, Clone, Debug)]
pub struct Cursor {
    /// Indices into the story's `listings`, and into that listing's `instructions`.
    pub listing: usize,
    pub instruction: usize,
    /// The value stack that the instruction found, deepest first.
    pub stack: Vec<String>,
}

#[derive(Serialize, Clone, Debug)]
pub struct Change {
    pub mapping: Mapping,
    pub name: String,
    /// `None` when the name is removed.
    pub value: Option<String>,
}

#[derive(Serialize, Clone, Copy, Debug, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Mapping {
    /// What the body runs in.
    Namespace,
    /// The class's `__dict__`.
    ClassDict,
    /// The scope that the statement is in.
    Enclosing,
    /// The first instance's attributes.
    Instance,
}

#[derive(Serialize, Clone, Debug)]
pub struct Table {
    pub columns: Vec<&'static str>,
    pub rows: Vec<Vec<String>>,
}

/// A class or an instance. Its edges are indices into the story's `diagram`.
#[derive(Serialize, Clone, Debug)]
pub struct Node {
    pub name: String,
    pub role: Role,
    pub instance_of: usize,
    pub bases: Vec<usize>,
    /// The index of the step at which it comes to exist. Zero for the classes that were there before.
    pub since: usize,
}

#[derive(Serialize, Clone, Copy, Debug, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// The class that the story is about.
    Subject,
    Instance,
    /// `type` or a subclass of it.
    Metaclass,
    Class,
}
