//! The story as text: the source with its bytecode and value stack, then the numbered steps.

use textwrap::core::display_width;
use textwrap::{Options, WordSplitter};

use super::text::{spans, visible, visible_source};
use crate::story::{Cursor, Instruction, Kind, Listing, Origin, Report, Step, Story, Table};

/// Sentences wrap here whatever the terminal's size, so that a story reads the same everywhere.
const WIDTH: usize = 100;
/// In a listing, a longer operand pushes its own row out of line, and leaves the other rows narrow.
const WIDEST_COLUMN: usize = 44;

/// The story of every class in the report. Without `colour` it holds no escape sequence.
pub fn terminal(report: &Report, colour: bool) -> String {
    let mut printer = Printer { lines: Vec::new(), colour };
    report.stories.iter().for_each(|story| printer.story(story));
    if report.stories.is_empty() {
        printer.line(Ink::Plain, &format!("{} made no class to explain.", report.program));
        printer.line(Ink::Faint, "--class PATTERN picks classes by name, in any module.");
    }
    if report.classes_left_out > 0 {
        printer.gap();
        let count = report.classes_left_out;
        let classes = if count == 1 { "class is" } else { "classes are" };
        printer.line(Ink::Plain, &format!("{count} more {classes} left out. --class PATTERN picks classes by name."));
    }
    printer.lines.join("\n") + "\n"
}

#[derive(Clone, Copy)]
enum Ink {
    Plain,
    Strong,
    Faint,
    Heading,
    Code,
    Failure,
}

struct Printer {
    lines: Vec<String>,
    colour: bool,
}

impl Printer {
    /// All of a program's text passes through here, and so cannot command the terminal.
    fn paint(&self, ink: Ink, text: &str) -> String {
        let code = match ink {
            _ if !self.colour || text.is_empty() => return visible(text),
            Ink::Plain => return visible(text),
            Ink::Strong => "1",
            Ink::Faint => "2",
            Ink::Heading => "1;35",
            Ink::Code => "36",
            Ink::Failure => "1;31",
        };
        format!("\x1b[{code}m{}\x1b[0m", visible(text))
    }

    fn line(&mut self, ink: Ink, text: &str) {
        self.lines.push(self.paint(ink, text));
    }

    fn gap(&mut self) {
        if !self.lines.is_empty() {
            self.lines.push(String::new());
        }
    }

    fn heading(&mut self, text: &str) {
        self.gap();
        self.line(Ink::Heading, text);
    }

    fn story(&mut self, story: &Story) {
        let place = story.line.map_or_else(|| story.file.clone(), |line| format!("{}, line {line}", story.file));
        let how = if story.origin == Origin::Call { ", made by a call" } else { "" };
        let title = visible(&format!("class {}{how} ({place})", story.name));
        self.gap();
        self.line(Ink::Strong, &title);
        self.line(Ink::Faint, &"=".repeat(display_width(&title).min(WIDTH)));
        if story.listings.is_empty() {
            story.source.iter().for_each(|line| self.source_line(story, line.number));
        }
        story.listings.iter().enumerate().for_each(|(index, listing)| self.listing(story, index, listing));
        self.steps(story);
    }

    fn source_line(&mut self, story: &Story, number: i32) {
        let text = story.source.iter().find(|line| line.number == number).map(|line| visible_source(&line.text));
        let (margin, text) = (format!("{number:>5} |"), self.paint(Ink::Strong, &text.unwrap_or_default()));
        self.lines.push(format!("{} {text}", self.paint(Ink::Faint, &margin)).trim_end().into());
    }

    /// Each source line with its instructions under it, and beside each the stack that it found when it first ran.
    fn listing(&mut self, story: &Story, index: usize, listing: &Listing) {
        self.heading(&format!("Bytecode of {}, with the stack that each instruction finds", listing.title));
        let cursors = || story.steps.iter().filter_map(|step| step.at.as_ref()).filter(|at| at.listing == index);
        let row = |(position, instruction): (usize, &Instruction)| {
            let found = cursors().find(|at| at.instruction == position);
            self.instruction_row(instruction, found)
        };
        let rows = align(&listing.instructions.iter().enumerate().map(row).collect::<Vec<_>>(), WIDEST_COLUMN);
        let mut shown = None;
        for (instruction, row) in listing.instructions.iter().zip(rows) {
            if let Some(line) = instruction.line.filter(|&line| line > 0 && shown != Some(line)) {
                self.source_line(story, line);
                shown = Some(line);
            }
            self.lines.push(format!("{}   {row}", self.paint(Ink::Faint, "      |")));
        }
    }

    fn instruction_row(&self, instruction: &Instruction, found: Option<&Cursor>) -> Vec<String> {
        let operand = match instruction.arg {
            Some(arg) if instruction.meaning.is_empty() => arg.to_string(),
            Some(arg) => format!("{arg} ({})", instruction.meaning),
            None => String::new(),
        };
        let stack = found.map(|at| top_of_stack(&at.stack)).unwrap_or_default();
        vec![
            self.paint(Ink::Code, instruction.opcode),
            self.paint(Ink::Plain, &operand),
            self.paint(Ink::Faint, &stack),
        ]
    }

    /// The listings have already told the steps that are no more than an instruction.
    fn steps(&mut self, story: &Story) {
        let mut stage = None;
        for (number, step) in (1..).zip(story.steps.iter().filter(|step| step.kind != Kind::Instruction)) {
            if stage.replace(step.stage) != Some(step.stage) {
                self.heading(step.stage.title());
            }
            self.sentence(number, step);
            step.table.iter().for_each(|table| self.table(table));
        }
        if story.steps_left_out > 0 {
            self.gap();
            let count = story.steps_left_out;
            let steps = if count == 1 { "step is" } else { "steps are" };
            self.line(Ink::Plain, &format!("{count} more {steps} left out of this story."));
        }
    }

    fn sentence(&mut self, number: usize, step: &Step) {
        let code = if step.kind == Kind::Failure { Ink::Failure } else { Ink::Code };
        let paint = |(ink, span): (Ink, &str)| self.paint(ink, span);
        let text: String = match self.colour {
            true => [Ink::Plain, code].into_iter().cycle().zip(spans(&step.text)).map(paint).collect(),
            false => self.paint(Ink::Plain, &step.text),
        };
        let margin = self.paint(Ink::Faint, &format!("{number:>4}. "));
        let options = Options::new(WIDTH).initial_indent(&margin).subsequent_indent("      ");
        self.lines.push(textwrap::fill(&text, options.break_words(false).word_splitter(WordSplitter::NoHyphenation)));
    }

    fn table(&mut self, table: &Table) {
        let head = table.columns.iter().map(|title| self.paint(Ink::Faint, title)).collect();
        let body = table.rows.iter().map(|row| row.iter().map(|cell| self.paint(Ink::Plain, cell)).collect());
        let rows: Vec<_> = std::iter::once(head).chain(body).collect();
        self.lines.extend(align(&rows, WIDTH).iter().map(|row| format!("        {row}")));
    }
}

/// As much of the stack as fits a column. What is deeper was shown when it was pushed.
fn top_of_stack(stack: &[String]) -> String {
    let spell = |hidden: usize| format!("[{}{}]", if hidden > 0 { "..., " } else { "" }, stack[hidden..].join(", "));
    let all_but_top = stack.len().saturating_sub(1);
    (0..all_but_top).map(spell).find(|text| display_width(text) <= WIDEST_COLUMN).unwrap_or_else(|| spell(all_but_top))
}

/// Joins each row's cells so that they stand in columns, by the room that they take on the screen.
fn align(rows: &[Vec<String>], widest: usize) -> Vec<String> {
    let width = |column: usize| {
        let widths = rows.iter().filter_map(|row| row.get(column)).map(|cell| display_width(cell));
        widths.filter(|&width| width <= widest).max().unwrap_or_default()
    };
    let widths: Vec<_> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let pad =
        |(cell, width): (&String, &usize)| cell.clone() + &" ".repeat(width.saturating_sub(display_width(cell)) + 2);
    rows.iter().map(|row| row.iter().zip(&widths).map(pad).collect::<String>().trim_end().into()).collect()
}
