//! Writes what the compiler makes, with no interpreter at hand.

use std::collections::HashMap;

use keelback_bytecode::{CodeData, Constant, LocalKind};

use crate::{Output, REMEMBER, VERSION, tag};

/// The file name is left empty, for the reader to supply.
pub fn dump_code(code: &CodeData) -> Vec<u8> {
    let mut writer = Writer { output: Output::new(VERSION), numbers: HashMap::new() };
    writer.code(code);
    writer.output.bytes
}

struct Writer {
    output: Output,
    /// The number of each remembered item, by its encoding.
    numbers: HashMap<Vec<u8>, usize>,
}

impl Writer {
    /// Writes an item that holds no others, or refers to an earlier one like it.
    fn shared(&mut self, write: impl FnOnce(&mut Output)) {
        let start = self.output.bytes.len();
        write(&mut self.output);
        if let Some(&number) = self.numbers.get(&self.output.bytes[start..]) {
            self.output.bytes.truncate(start);
            self.output.counted(tag::REFERENCE, number);
        } else {
            self.numbers.insert(self.output.bytes[start..].to_vec(), self.numbers.len());
            self.output.bytes[start] |= REMEMBER;
        }
    }

    fn bytes(&mut self, bytes: &[u8]) {
        self.shared(|output| output.block(tag::BYTES, bytes));
    }

    fn name(&mut self, name: &str) {
        self.shared(|output| output.text(name.as_bytes(), true));
    }

    fn names(&mut self, names: &[String]) {
        self.output.begin_tuple(names.len());
        names.iter().for_each(|name| self.name(name));
    }

    fn constants(&mut self, constants: &[Constant]) {
        constants.iter().for_each(|constant| self.constant(constant));
    }

    fn constant(&mut self, constant: &Constant) {
        match constant {
            Constant::None => self.output.tag(tag::NONE),
            Constant::Ellipsis => self.output.tag(tag::ELLIPSIS),
            Constant::Bool(flag) => self.output.tag(if *flag { tag::TRUE } else { tag::FALSE }),
            Constant::Int(number) => self.output.int(number),
            Constant::Float(number) => self.output.doubles(tag::FLOAT, &[*number]),
            Constant::Complex(real, imaginary) => self.output.doubles(tag::COMPLEX, &[*real, *imaginary]),
            Constant::Str(text) => {
                let is_name = text.as_bytes().iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_');
                self.shared(|output| output.text(text.as_bytes(), is_name));
            }
            Constant::Bytes(bytes) => self.bytes(bytes),
            Constant::Tuple(items) => {
                self.output.begin_tuple(items.len());
                self.constants(items);
            }
            Constant::FrozenSet(items) => {
                self.output.counted(tag::FROZENSET, items.len());
                self.constants(items);
            }
            Constant::Slice(bounds) => {
                self.output.tag(tag::SLICE);
                self.constants(&**bounds);
            }
            Constant::Code(code) => self.code(code),
        }
    }

    fn code(&mut self, code: &CodeData) {
        self.output.tag(tag::CODE);
        let counts = [code.arg_count, code.positional_only_count, code.keyword_only_count, code.stack_size];
        counts.into_iter().chain([code.flags.bits()]).for_each(|word| self.output.word(word as i32));
        self.bytes(&code.code);
        self.output.begin_tuple(code.constants.len());
        self.constants(&code.constants);
        self.names(&code.names);
        self.names(&code.locals_plus_names);
        self.bytes(&code.locals_plus_kinds.iter().map(LocalKind::bits).collect::<Vec<_>>());
        ["", &code.name, &code.qualname].into_iter().for_each(|name| self.name(name));
        self.output.word(code.first_line);
        self.bytes(&code.line_table);
        self.bytes(&code.exception_table);
    }
}
