//! Making the frames and objects that a site describes. No Python code runs here.

use std::cell::Cell;

use smallvec::SmallVec;

use super::super::Generator;
use super::super::dispatch::{Handler, TO_NATIVE};
use super::super::handlers::{attributes, branches, calls, items, iteration, operators};
use super::super::op::{Ip, Reg};
use super::super::stack::Fp;
use super::{Activation, FrameOutline, LEFT, Link, Recipe, Source, State, Then, Unit, Word};
use crate::native::SlotFn;
use crate::object::HEADER_SIZE;
use crate::objects::{ClosureCell, Enumerate, ListIterator, Lockstep, RangeIterator, Slice, TupleIterator, Zip};
use crate::{Args, Class, Ref, Slot, Value, Vm};

impl Vm {
    /// The object that a recipe describes, from owned fields.
    #[inline(always)]
    pub(super) fn follow(&self, recipe: Recipe, fields: &[Word]) -> Value {
        let field = |index: usize| fields[index].owned();
        let all = || fields.iter().map(|word| word.owned());
        let position = || Cell::new(fields[1].to_int() as usize);
        // SAFETY: the compiler gives each recipe fields of the types that it names.
        unsafe {
            match recipe {
                Recipe::Tuple => self.tuple_with(fields.len(), all()).into(),
                Recipe::List => self.list_with(all()).into(),
                Recipe::Subtuple(shape) => self
                    .fill_tuple(shape.get(), fields.len(), all())
                    .unwrap_or_else(|| crate::heap::out_of_memory())
                    .into(),
                Recipe::Dict => {
                    let pairs = fields.chunks_exact(2).map(|pair| (Ref::own(pair[0]), pair[1].owned()));
                    self.dict_of_distinct_names(pairs).into()
                }
                Recipe::Range => {
                    let (class, bounds) = (field(0), [field(1), field(2), field(3)]);
                    let Some(SlotFn::Call(new, _)) = fields[0].payload::<Class>().native_slot(Slot::New) else {
                        unreachable!("`range` is native")
                    };
                    new(self, &class, Args::new(&bounds)).expect("the bounds are ints, and the step is not zero")
                }
                Recipe::RangeIterator => {
                    self.alloc(RangeIterator::until(fields[0].to_int(), fields[1].to_int(), fields[2].to_int())).into()
                }
                Recipe::ListIterator => {
                    self.alloc(ListIterator { list: field(0).into_ref().ok().into(), position: position() }).into()
                }
                Recipe::TupleIterator => {
                    self.alloc(TupleIterator { tuple: field(0).into_ref().ok().into(), position: position() }).into()
                }
                Recipe::Enumerate => self.alloc(Enumerate { iterator: field(0), count: field(1).into() }).into(),
                Recipe::Zip => {
                    self.alloc(Zip { sources: Lockstep { iterators: all().collect(), is_strict: false.into() } }).into()
                }
                Recipe::Method => self.bind_method(field(0), field(1)),
                Recipe::Slice => self.alloc(Slice { start: field(0), stop: field(1), step: field(2) }).into(),
                Recipe::Cell => {
                    self.alloc(ClosureCell { contents: (fields[0] != Word::UNBOUND).then(|| field(0)).into() }).into()
                }
                Recipe::Function => {
                    let function = self.function_with_builtins(Ref::own(fields[0]), &Ref::own(fields[1]), field(2));
                    function.defaults.set(field(3).into_ref().ok());
                    function.closure.set(field(4).into_ref().ok());
                    function.into()
                }
                Recipe::Generator(step) => Generator::waiting_after(self, fields, step),
                Recipe::Either => unreachable!("it is no object"),
                Recipe::Instance(shape) => {
                    let (object, shape) = (super::leaves::new_instance(self, shape).header(), shape.get());
                    let (slots, attributes) = fields[1..].split_at(shape.slot_count.into());
                    for (index, &word) in slots.iter().enumerate().filter(|(_, word)| **word != Word::UNBOUND) {
                        object.at::<Word>(HEADER_SIZE).add(index).write(word);
                    }
                    object.at::<Word>(shape.extra_offset as usize + 8).copy_from(attributes.as_ptr(), attributes.len());
                    drop(field(0));
                    object.word().owned()
                }
            }
        }
    }
}

struct Maker<'a> {
    unit: &'a Unit,
    root: Fp,
    state: &'a State,
    /// What has been made so far, so that one value is one object.
    made: Vec<(Source, Value)>,
}

impl Maker<'_> {
    /// The bits of a value that is in memory.
    #[inline(always)]
    fn bits(&self, offset: i32) -> u64 {
        // SAFETY: compiled code has stored what its site mentions.
        unsafe { self.root.window(Reg(0)).0.offset(offset as isize).read().0 }
    }

    /// A source that is a word.
    #[inline(always)]
    fn word(&self, source: Source) -> Word {
        match source {
            Source::Word(offset) => Word(self.bits(offset)),
            Source::Constant(index) => self.unit.constants[index as usize],
            _ => Word::NONE,
        }
    }

    /// A new reference.
    #[inline(always)]
    fn make(&mut self, source: Source) -> Word {
        match source {
            Source::Word(_) | Source::Constant(_) => self.word(source).retained(),
            _ => self.make_anew(source),
        }
    }

    fn make_anew(&mut self, source: Source) -> Word {
        let vm = self.unit.vm();
        if let Some((_, known)) = self.made.iter().find(|(made, _)| *made == source) {
            return known.word().retained();
        }
        let value = match source {
            Source::Word(_) | Source::Constant(_) => return self.make(source),
            Source::Flag(offset) => return Word::bool(self.bits(offset) as u8 != 0),
            Source::Float(offset) => vm.float(f64::from_bits(self.bits(offset))),
            Source::Removed(index) => {
                let removed = &self.state.removed[index as usize];
                match (removed.recipe, &*removed.fields) {
                    // The other field may be mere filler.
                    (Recipe::Either, &[first, second]) => {
                        let selector = self.word(first);
                        let is_object = matches!(second, Source::Removed(_));
                        let is_second = if is_object { selector == Word::OTHER } else { selector.is_float() };
                        return self.make(if is_second { second } else { first });
                    }
                    (recipe, fields) => {
                        let fields: SmallVec<[_; 8]> = fields.iter().map(|&field| self.make(field)).collect();
                        vm.follow(recipe, &fields)
                    }
                }
            }
        };
        if value.word().is_object() {
            self.made.push((source, value.clone()));
        }
        value.into_word()
    }
}

fn continuation(link: Link, ip: Ip) -> Handler {
    match link {
        Link::Call => calls::after_call(ip),
        Link::Init => calls::after_init(ip),
        Link::Fold => calls::op_after_folding,
        Link::New => calls::op_after_new,
        Link::Next => iteration::op_after_next,
        Link::ReflectedOperator => operators::op_after_reflected_method,
        Link::Getter | Link::Fallback => attributes::op_after_getter,
        Link::Setter => attributes::op_after_setter,
        Link::GetItem => items::op_after_get_item,
        Link::SetItem => items::op_after_set_item,
        Link::Operator => operators::op_after_plain_method,
        Link::InplaceOperator => operators::op_after_inplace_method,
        Link::Comparison => branches::op_after_comparison,
        Link::Unary => operators::op_after_unary,
        Link::Contains => branches::op_after_contains,
        Link::Truth => branches::op_after_truth,
        Link::TruthByLength => branches::op_after_truth_by_length,
        Link::Length => calls::op_after_length,
        Link::Step => iteration::op_after_step::<0>,
    }
}

impl Activation {
    /// Compiled code that calls a function writes only part of its header, with no continuation.
    pub(super) fn is_called_directly(&self) -> bool {
        // SAFETY: a continuation is one word, which is written in either case.
        let continuation = unsafe { self.root().header().continuation.as_ptr().cast::<usize>().read() };
        continuation == 0 || self.has_left() && self.sink.get() == 0
    }

    /// The function of the innermost frame, if it has been made and the frame is no inlined generator's.
    pub(super) fn innermost_function(&self) -> Option<Word> {
        let state = &*self.site().state;
        let frame = state.frames.last().filter(|frame| !matches!(frame.link, Link::Step | Link::Fold))?;
        let (source, maker) = (state.slots[state.slots.len() - frame.slots as usize], self.maker());
        matches!(source, Source::Word(_) | Source::Constant(_)).then(|| maker.word(source))
    }

    fn maker(&self) -> Maker<'_> {
        Maker { unit: self.unit(), root: self.root(), state: &self.site().state, made: Vec::new() }
    }

    /// Gives the innermost frame, unless the root has ended.
    #[cold]
    pub(super) fn rebuild(&self) -> Option<Fp> {
        if self.has_left() {
            return self.innermost.get();
        }
        let (site, root, is_direct) = (self.site(), self.root(), self.is_called_directly());
        let mut maker = self.maker();
        let (mut slots, mut owned) = (SmallVec::<[_; 64]>::new(), SmallVec::<[_; 24]>::new());
        site.state.slots.iter().for_each(|&source| slots.push(maker.make(source)));
        let dying = site.dying.iter().map(|&(source, is_owned)| {
            if is_owned { maker.word(source).owned() } else { maker.word(source).retained().owned() }
        });
        self.dying.set((!site.dying.is_empty()).then(|| Box::leak(Box::new(dying.collect::<Vec<_>>())).into()));
        site.owned.iter().for_each(|&source| owned.push(maker.word(source)));
        let (mut innermost, mut rest) = (None::<Fp>, &slots[..]);
        for (index, outline) in site.state.frames.iter().enumerate() {
            let slots = rest.split_off(..outline.slots as usize).expect("a state has its frames' slots");
            // SAFETY: the function in the first slot has this code.
            let code = unsafe { outline.code.as_ref() };
            let fp = innermost.map_or(root, |caller| Fp::after(caller.top(), code.executable.locals()));
            if let Some(caller) = innermost {
                fp.link(innermost, continuation(outline.link, caller.header().ip.get()), slots[0], code);
            } else if is_direct {
                fp.link(root.header().caller.get(), TO_NATIVE, slots[0], code);
            }
            let is_calling = index + 1 < site.state.frames.len() || matches!(site.then, Then::Called { .. });
            fill(fp, outline, slots, is_calling);
            self.keep_promise(self.unit().vm(), index, fp);
            match (innermost, outline.link) {
                (Some(caller), Link::Step | Link::Fold) => {
                    let holder = slots_before(&site.state, index, caller);
                    let generator = holder.downcast::<crate::Tuple>().map_or(holder, |fold| fold.items()[0].word());
                    generator.payload::<Generator>().adopt_running(fp);
                }
                // A generator holds its frame's function.
                (None, _) if fp.generator().is_some() => drop(slots[0].owned()),
                _ => {}
            }
            innermost = Some(fp);
        }
        if innermost.is_none() {
            self.result.set(slots[0]);
        }
        self.innermost.set(innermost);
        self.sink.set((!is_direct).into());
        self.site.set(self.site.get() | LEFT);
        owned.iter().for_each(|word| drop(word.owned()));
        innermost
    }
}

/// The top of the stack of the frame before this one.
fn slots_before(state: &State, index: usize, caller: Fp) -> Word {
    caller.get(Reg::temp(state.frames[index - 1].slots as usize - 2 - caller.code().executable.locals()))
}

fn fill(fp: Fp, outline: &FrameOutline, slots: &[Word], is_calling: bool) {
    let (locals, stack) = slots[1..].split_at(fp.code().executable.locals());
    locals.iter().enumerate().for_each(|(index, &word)| fp.locals().set(index, word));
    stack.iter().enumerate().for_each(|(depth, &word)| fp.set(Reg::temp(depth), word));
    let probed = fp.code().executable.ensure_probed(fp.code());
    fp.header().ip.set(if is_calling { probed.operation_of(outline.step) } else { probed.start_of(outline.step) });
}
