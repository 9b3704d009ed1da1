//! `--listing`: a file's bytecode as an older Python spells it.

use keelback_compiler::Mode;
use keelback_core::prelude::*;
use keelback_listings::{Section, Version};

use crate::compile::{compile_script, parse_options, source_text};
use crate::report::Reporter;

/// Prints the listing. What that version's form does not cover is shown by the library's `dis`.
pub fn print_listing(vm: &Vm, source: &[u8], filename: &Ref<Str>, version: Version) -> PyResult<()> {
    let mut modern = Vec::new();
    collect_code(&compile_script(vm, source, filename)?, &mut modern);
    let (reporter, source) = (Reporter { vm, filename, source: None }, source.into_value(vm));
    let text = source_text(reporter, &source, "compile", "bytes")?;
    // Compiling has given the warnings already.
    let tree = reporter.check(keelback_syntax::parse(&text, &parse_options(vm, Mode::Exec), &mut Vec::new()))?;
    let stdout = vm.import_attr("sys", "stdout")?;
    let write = |text: &str| vm.call_method(&stdout, name!(vm, "write"), &[text.into_value(vm)]).map(drop);

    let sections = reporter.check(keelback_listings::list(&tree, &filename.to_string(), version))?;
    for (index, Section { name, first_line, heading, listing }) in sections.into_iter().enumerate() {
        let is_same =
            |code: &Ref<Code>| index == 0 || (code.first_line == first_line && code.name.as_str() == Some(&name));
        let code = modern.iter().position(is_same).map(|at| modern.remove(at));
        write(&heading)?;
        match listing {
            Ok(instructions) => write(&instructions)?,
            Err(reason) => {
                write(&(reason + "\n"))?;
                // There is none for a definition that can never run.
                code.map(|code| vm.call(&vm.import_attr("dis", "disassemble")?, &[code.into()])).transpose()?;
            }
        }
    }
    Ok(())
}

/// Gathers a code object and those inside it, in the order in which `dis` shows them.
fn collect_code(value: &Value, found: &mut Vec<Ref<Code>>) {
    if let Some(code) = value.downcast::<Code>() {
        found.push(code.clone());
        code.constants.items().iter().for_each(|constant| collect_code(constant, found));
    }
}
