//! The source lines of a story, as a traceback would find them.

use keelback_builtins::runtime::namespace;
use keelback_core::prelude::*;

use super::draft::Draft;
use crate::story::SourceLine;

const MOST_LINES: usize = 400;

/// Where a story's source is, besides its file.
#[derive(Default)]
pub struct Whereabouts {
    pub module: String,
    /// The qualified name and first line of some code in that source. Text that is in no file is registered by these.
    pub code: (String, i32),
    pub first_line: i32,
    pub last_line: i32,
}

impl Whereabouts {
    pub fn new(vm: &Vm, globals: &Dict, code: &Code, (first_line, last_line): (i32, i32)) -> Self {
        let module = globals.get_str(name!(vm, "__name__")).and_then(|name| name.into_ref::<Str>().ok());
        let module = module.map(|name| name.to_string()).unwrap_or_default();
        Self { module, code: (code.qualname.to_string(), code.first_line), first_line, last_line }
    }
}

pub fn module_globals(vm: &Vm, name: &Ref<Str>) -> Option<Ref<Dict>> {
    let module = vm.sys_attr(name!(vm, "modules"))?.downcast::<Dict>()?.get_str(name)?;
    Some(module.downcast::<Module>()?.dict().clone())
}

/// Nothing, if the source cannot be read.
pub fn read(vm: &Vm, draft: &Draft) -> Vec<SourceLine> {
    let Whereabouts { first_line, last_line, .. } = draft.whereabouts;
    let Ok(Some(lines)) = vm.catch::<exc::BaseException, _>(all_lines(vm, draft)) else { return Vec::new() };
    let line = |number: i32| {
        let text = lines.get(usize::try_from(number - 1).ok()?)?.downcast::<Str>()?.to_string();
        Some(SourceLine { number, text: text.trim_end_matches('\n').into() })
    };
    (first_line..=last_line).take(MOST_LINES).map_while(line).collect()
}

fn all_lines(vm: &Vm, draft: &Draft) -> PyResult<Vec<Value>> {
    let (file, Whereabouts { module, code: (qualname, line), .. }) = (&draft.story.file, &draft.whereabouts);
    let lines = if file.starts_with('<') {
        let (file, qualname, line) = (file.into_value(vm), qualname.into_value(vm), Value::small(*line));
        let code = namespace(vm, &[("co_filename", file), ("co_qualname", qualname), ("co_firstlineno", line)]);
        vm.call(&vm.import_attr("linecache", "_getlines_from_code")?, &[code])
    } else {
        let globals = module_globals(vm, &vm.str(module.as_str()));
        vm.call(&vm.import_attr("linecache", "getlines")?, &[file.into_value(vm), globals.into_value(vm)])
    };
    vm.collect(&lines?)
}
