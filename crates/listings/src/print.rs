//! Lays instructions out as that version's `dis` does.

use crate::unit::{Instruction, Unit};

impl Unit<'_> {
    pub fn print(&self) -> String {
        let rows: Vec<Instruction> =
            self.instructions.iter().flat_map(|instruction| self.encoded(instruction)).collect();
        let size = |row: &Instruction| if self.is_27() { 1 + 2 * usize::from(row.argument.is_some()) } else { 2 };
        // Only 3.9 widens its columns.
        let width =
            |largest: usize, least: usize| if self.is_27() { least } else { largest.to_string().len().max(least) };
        let line_width = width(rows.iter().map(|row| row.line as usize).max().unwrap_or(0), 3);
        let offset_width = width(rows.len().saturating_sub(1) * 2, 4);

        let (mut out, mut offset, mut last_line) = (String::new(), 0, None);
        for row in &rows {
            let starts_line = last_line.replace(row.line) != Some(row.line);
            let line = if starts_line { row.line.to_string() } else { String::new() };
            let argument = row.argument.map(|argument| argument.to_string()).unwrap_or_default();
            let note = if row.note.is_empty() { String::new() } else { format!("({})", row.note) };
            let text =
                format!("{line:>line_width$}        {offset:>offset_width$} {:<20} {argument:>5} {note}", row.name);
            out.extend([if starts_line && offset > 0 { "\n" } else { "" }, text.trim_end(), "\n"]);
            offset += size(row);
        }
        out
    }

    /// An instruction with its note, after the prefixes that a large argument needs.
    fn encoded(&self, instruction: &Instruction) -> Vec<Instruction> {
        let (argument, bits) = (instruction.argument.unwrap_or(0), if self.is_27() { 16 } else { 8 });
        let high_parts = (1..32 / bits).rev().map(|part| argument >> (part * bits)).filter(|&high| high > 0);
        let prefix = |high| Instruction {
            name: "EXTENDED_ARG".into(),
            argument: Some(high),
            note: String::new(),
            line: instruction.line,
        };
        let note = if instruction.name == "LOAD_CONST" { self.spell_entry(argument) } else { instruction.note.clone() };
        high_parts.map(prefix).chain([Instruction { note, ..instruction.clone() }]).collect()
    }
}
