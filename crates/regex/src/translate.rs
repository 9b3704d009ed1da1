//! Checks `re._compiler`'s code and translates it into a [`Program`], in one pass.
//!
//! Constructs must nest properly, which is what lets the matcher trust its stack.

use std::collections::HashMap;
use std::rc::Rc;

use keelback_text::{CodePoint, Wtf8Buf};

use crate::alphabet::Alphabet;
use crate::class::{Class, Members, WORD_CLASSES};
use crate::code::{Fold, InvalidCode, MAX_GROUPS, MAX_REPEAT, Reader, Result, opcode, require, split_fold};
use crate::program::{Anchor, Arm, FenceKind, Greed, Guard, Loop, Op, Pc, Program, Run, UNBOUNDED};

pub(crate) fn translate(code: &[u32], groups: usize, alphabet: Alphabet) -> Result<Program> {
    require(groups <= MAX_GROUPS && code.last() == Some(&opcode::SUCCESS))?;
    let mut translator = Translator {
        code: Reader { code, at: 0 },
        program: Program { ops: Vec::new(), alphabet, groups, loops: 0, least_length: 0, uses_locale: false },
        open: vec![(code.len() - 1, Open::Pattern)],
        classes: HashMap::new(),
    };
    translator.read_info()?;
    while let Some(&(end, _)) = translator.open.last() {
        require(translator.code.at <= end)?;
        if translator.code.at < end {
            translator.instruction()?;
        } else if let Some((_, construct)) = translator.open.pop() {
            translator.close(construct)?;
        }
    }
    Ok(translator.program)
}

/// A construct whose body is being translated. It holds the instructions that wait for a later address.
enum Open {
    Pattern,
    Fence(FenceKind, Pc),
    Branch {
        head: Pc,
        starts: Vec<Pc>,
        jumps: Vec<Pc>,
    },
    /// A repeat of at most one: a branch between the body and nothing.
    Optional {
        head: Pc,
        lazy: bool,
    },
    Loop {
        head: Pc,
    },
    Possessive {
        head: Pc,
    },
    Then {
        test: Pc,
    },
    Else {
        jump: Pc,
    },
}

struct Translator<'a> {
    code: Reader<'a>,
    program: Program,
    /// Innermost last, each with the place in the code where its body ends.
    open: Vec<(usize, Open)>,
    classes: HashMap<&'a [u32], Rc<Class>>,
}

impl<'a> Translator<'a> {
    fn here(&self) -> Pc {
        self.program.ops.len() as Pc
    }

    fn emit(&mut self, op: Op) -> Pc {
        self.program.ops.push(op);
        self.here() - 1
    }

    /// Makes the instruction at `pc` lead to the next one emitted.
    fn land(&mut self, pc: Pc) {
        let here = self.here();
        match &mut self.program.ops[pc as usize] {
            Op::Jump(target) | Op::Fence { after: target, .. } | Op::IfGroup { otherwise: target, .. } => {
                *target = here
            }
            Op::Loop(head) => head.exit = here,
            _ => unreachable!("only these instructions are left open"),
        }
    }

    /// Only the least width is kept, since the prefilter finds better prefixes.
    fn read_info(&mut self) -> Result<()> {
        if self.code.code[0] == opcode::INFO {
            self.code.at = 1;
            let end = self.code.target()?;
            self.program.least_length = self.code.words(3)?[1] as usize;
            require(self.code.at <= end)?;
            self.code.at = end;
        }
        Ok(())
    }

    fn instruction(&mut self) -> Result<()> {
        let start = self.code;
        let (op, fold) = split_fold(self.code.word()?);
        let translated = match op {
            opcode::FAILURE => Op::Fail,
            opcode::LITERAL if fold == Fold::Exact => self.literal()?,
            opcode::MARK => Op::Mark(self.index(2 * self.program.groups)?),
            opcode::AT => self.anchor()?,
            opcode::GROUPREF => {
                self.program.uses_locale |= fold == Fold::Locale;
                Op::SameAs { group: self.index(self.program.groups)?, fold }
            }
            opcode::REPEAT_ONE => self.run(Greed::Greedy)?,
            opcode::MIN_REPEAT_ONE => self.run(Greed::Lazy)?,
            opcode::POSSESSIVE_REPEAT_ONE => self.run(Greed::Possessive)?,
            opcode::REPEAT | opcode::POSSESSIVE_REPEAT => return self.open_repeat(op == opcode::POSSESSIVE_REPEAT),
            opcode::ATOMIC_GROUP => return self.open_fence(FenceKind::Atomic),
            opcode::ASSERT => return self.open_fence(FenceKind::Assert),
            opcode::ASSERT_NOT => return self.open_fence(FenceKind::AssertNot),
            opcode::GROUPREF_EXISTS => return self.open_condition(),
            opcode::BRANCH => {
                let head = self.emit(Op::Fail);
                return self.next_arm(head, Vec::new(), Vec::new());
            }
            opcode::JUMP => return self.open_else(),
            _ => {
                self.code = start;
                Op::One(self.read_class()?)
            }
        };
        self.emit(translated);
        Ok(())
    }

    fn index(&mut self, count: usize) -> Result<u32> {
        let index = self.code.word()?;
        require((index as usize) < count).map(|()| index)
    }

    /// Joins the literal characters that follow each other.
    fn literal(&mut self) -> Result<Op> {
        let end = self.open.last().map_or(0, |open| open.0);
        let mut characters = vec![self.code.word()?];
        while self.code.at < end && self.code.code[self.code.at] == opcode::LITERAL {
            characters.push(self.code.words(2)?[1]);
        }
        let bytes: Option<Vec<u8>> = if self.program.alphabet.is_text() {
            characters.into_iter().map(CodePoint::from_u32).collect::<Option<Wtf8Buf>>().map(Wtf8Buf::into_bytes)
        } else {
            characters.into_iter().map(|c| u8::try_from(c).ok()).collect()
        };
        Ok(match bytes.as_deref() {
            None => Op::Fail,
            Some(&[byte]) => Op::Byte(byte),
            Some(bytes) => Op::Literal(bytes.into()),
        })
    }

    fn read_class(&mut self) -> Result<Rc<Class>> {
        let (class, length) = self.class(&self.code.code[self.code.at..])?;
        self.code.at += length;
        Ok(class)
    }

    /// The class that `code` begins with, and the number of words that spell it.
    fn class(&mut self, code: &'a [u32]) -> Result<(Rc<Class>, usize)> {
        let mut reader = Reader { code, at: 0 };
        let members = Members::read(&mut reader)?;
        self.program.uses_locale |= members.uses_locale();
        let known = self.classes.entry(&code[..reader.at]);
        Ok((known.or_insert_with(|| Rc::new(Class::new(members, &self.program.alphabet))).clone(), reader.at))
    }

    fn anchor(&mut self) -> Result<Op> {
        let (word, wanted) = match self.code.word()? {
            0 | 2 => return Ok(Op::At(Anchor::Start)),
            1 => return Ok(Op::At(Anchor::LineStart)),
            5 => return Ok(Op::At(Anchor::LastLineEnd)),
            6 => return Ok(Op::At(Anchor::LineEnd)),
            7 => return Ok(Op::At(Anchor::End)),
            at @ (3 | 4) => (&WORD_CLASSES[0], at == 3),
            at @ (8 | 9) => (&WORD_CLASSES[1], at == 8),
            at @ (10 | 11) => (&WORD_CLASSES[2], at == 10),
            _ => return Err(InvalidCode),
        };
        Ok(Op::Boundary { word: self.class(word)?.0, wanted })
    }

    fn bounds(&mut self) -> Result<(usize, usize)> {
        let (min, max) = (self.code.word()?, self.code.word()?);
        require(min <= max)?;
        Ok((min as usize, if max == MAX_REPEAT { UNBOUNDED } else { max as usize }))
    }

    fn run(&mut self, greed: Greed) -> Result<Op> {
        let end = self.code.target()?;
        let (min, max) = self.bounds()?;
        let class = self.read_class()?;
        self.code.expect(opcode::SUCCESS)?;
        require(self.code.at == end)?;
        let greed = if min == max { Greed::Possessive } else { greed };
        Ok(Op::Run(Box::new(Run { class, min, max, greed, follow: Guard::default() })))
    }

    fn fence(&mut self, kind: FenceKind) -> Pc {
        self.emit(Op::Fence { kind, after: 0 })
    }

    fn cut(&mut self, kind: FenceKind, fence: Pc) {
        self.emit(Op::Cut(kind));
        self.land(fence);
    }

    fn open_fence(&mut self, kind: FenceKind) -> Result<()> {
        let end = self.code.target()? - 1;
        let fence = self.fence(kind);
        if kind != FenceKind::Atomic
            && let distance @ 1.. = self.code.word()?
        {
            self.emit(Op::Back(distance));
        }
        self.open.push((end, Open::Fence(kind, fence)));
        Ok(())
    }

    fn open_repeat(&mut self, possessive: bool) -> Result<()> {
        let end = self.code.target()?;
        let (min, max) = self.bounds()?;
        let lazy = match self.code.code.get(end).copied() {
            Some(opcode::SUCCESS) if possessive => false,
            Some(until @ (opcode::MAX_UNTIL | opcode::MIN_UNTIL)) if !possessive => until == opcode::MIN_UNTIL,
            _ => return Err(InvalidCode),
        };
        let construct = if possessive {
            // The whole repeat is atomic, and so is each turn of it.
            self.fence(FenceKind::Atomic);
            let head = self.loop_head(min, max, false);
            self.fence(FenceKind::Atomic);
            Open::Possessive { head }
        } else if (min, max) == (0, 1) {
            Open::Optional { head: self.emit(Op::Fail), lazy }
        } else {
            Open::Loop { head: self.loop_head(min, max, lazy) }
        };
        self.open.push((end, construct));
        Ok(())
    }

    fn loop_head(&mut self, min: usize, max: usize, lazy: bool) -> Pc {
        let (index, guard) = (self.program.loops as u32, Guard::default());
        self.program.loops += 1;
        self.emit(Op::EnterLoop(index));
        self.emit(Op::Loop(Box::new(Loop { index, min, max, lazy, exit: 0, body_guard: guard, exit_guard: guard })))
    }

    fn close_loop(&mut self, head: Pc) {
        self.emit(Op::Jump(head));
        self.land(head);
    }

    /// Opens a branch's next alternative, or ends the branch if there is none.
    fn next_arm(&mut self, head: Pc, mut starts: Vec<Pc>, jumps: Vec<Pc>) -> Result<()> {
        if self.code.code.get(self.code.at) == Some(&opcode::FAILURE) {
            self.code.at += 1;
            jumps.into_iter().for_each(|jump| self.land(jump));
            self.set_arms(head, &starts);
        } else {
            let end = self.code.target()?.checked_sub(2).ok_or(InvalidCode)?;
            starts.push(self.here());
            self.open.push((end, Open::Branch { head, starts, jumps }));
        }
        Ok(())
    }

    fn set_arms(&mut self, head: Pc, starts: &[Pc]) {
        let arms = starts.iter().map(|&start| Arm { guard: Guard::default(), start });
        self.program.ops[head as usize] = Op::Branch(arms.collect());
    }

    fn open_condition(&mut self) -> Result<()> {
        let group = self.index(self.program.groups)?;
        let end = self.code.target()? - 1;
        let test = self.emit(Op::IfGroup { group, otherwise: 0 });
        self.open.push((end, Open::Then { test }));
        Ok(())
    }

    /// A jump stands alone only at the end of a condition's first part.
    fn open_else(&mut self) -> Result<()> {
        let end = self.code.target()?;
        let Some((then_end, Open::Then { test })) = self.open.pop() else { return Err(InvalidCode) };
        require(self.code.at == then_end)?;
        let jump = self.emit(Op::Jump(0));
        self.land(test);
        self.open.push((end, Open::Else { jump }));
        Ok(())
    }

    fn close(&mut self, construct: Open) -> Result<()> {
        match construct {
            Open::Pattern => _ = self.emit(Op::Accept),
            Open::Fence(kind, fence) => {
                self.code.expect(opcode::SUCCESS)?;
                self.cut(kind, fence);
            }
            Open::Branch { head, starts, mut jumps } => {
                self.code.expect(opcode::JUMP)?;
                self.code.target()?;
                jumps.push(self.emit(Op::Jump(0)));
                self.next_arm(head, starts, jumps)?;
            }
            Open::Optional { head, lazy } => {
                self.code.word()?;
                let (body, exit) = (head + 1, self.here());
                self.set_arms(head, &if lazy { [exit, body] } else { [body, exit] });
            }
            Open::Loop { head } => {
                self.code.word()?;
                self.close_loop(head);
            }
            Open::Possessive { head } => {
                self.code.word()?;
                self.cut(FenceKind::Atomic, head + 1);
                self.close_loop(head);
                self.cut(FenceKind::Atomic, head - 2);
            }
            Open::Then { test: pc } | Open::Else { jump: pc } => self.land(pc),
        }
        Ok(())
    }
}
