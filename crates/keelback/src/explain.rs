//! `--explain` and `--class`: where the story of a program's classes goes.

use std::fs::{File, OpenOptions};
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use keelback_core::Vm;
use keelback_explain::story::Report;
use keelback_explain::{record, render};

use crate::options::{Options, Program};

/// What the command line asks for.
#[derive(Default)]
pub struct Request {
    /// Standard error, if there is none.
    pub path: Option<PathBuf>,
    pub patterns: Vec<String>,
}

type Format = fn(&Report) -> String;

fn format_for(path: &Path) -> Result<Format, String> {
    match path.extension().map(|extension| extension.to_ascii_lowercase()) {
        Some(extension) if extension == "html" || extension == "htm" => Ok(render::page),
        Some(extension) if extension == "json" => Ok(Report::to_json),
        _ => Err(format!("--explain writes a .html or a .json file, and '{}' is neither", path.display())),
    }
}

fn cannot_write(path: &Path, error: &io::Error) -> String {
    format!("cannot write '{}': {error}", path.display())
}

/// A walkthrough whose destination is known to be writable.
pub struct Walkthrough<'a> {
    request: &'a Request,
    program: String,
    /// Absolute, since the program may change its folder. It may close descriptors too, so none is kept.
    file: Option<(PathBuf, Format)>,
    /// A forked child leaves the telling to its parent.
    process: u32,
}

impl<'a> Walkthrough<'a> {
    pub fn prepare(request: &'a Request, options: &Options) -> Result<Self, String> {
        let check = |path: &PathBuf| {
            let format = format_for(path)?;
            let opened = OpenOptions::new().append(true).create(true).open(path);
            opened
                .and_then(|_| std::path::absolute(path))
                .map(|path| (path, format))
                .map_err(|error| cannot_write(path, &error))
        };
        let program = match &options.program {
            Program::Path(path) => path.display().to_string(),
            Program::Module(module) => format!("-m {}", module.display()),
            Program::Command(_) => "-c".into(),
            Program::StandardInput => "-".into(),
        };
        Ok(Self { request, program, file: request.path.as_ref().map(check).transpose()?, process: std::process::id() })
    }

    pub fn start(&self, vm: &Vm) {
        record::start(vm, &self.request.patterns);
    }

    /// Stops recording. The interpreter is still whole, so that sources can be read.
    pub fn finish(&self, vm: &Vm) -> Option<Report> {
        (self.process == std::process::id()).then(|| record::finish(vm, self.program.clone()))
    }

    /// Comes after all of the program's own output. A failure is reported, and leaves the exit status alone.
    pub fn tell(&self, report: &Report) {
        let text = match &self.file {
            Some((path, format)) => match File::create(path).and_then(|mut it| it.write_all(format(report).as_bytes()))
            {
                Ok(()) => return,
                Err(error) => format!("keelback: {}\n", cannot_write(path, &error)),
            },
            None => {
                let is_plain = std::env::var_os("NO_COLOR").is_some_and(|setting| !setting.is_empty());
                render::terminal(report, io::stderr().is_terminal() && !is_plain)
            }
        };
        let _ = io::stderr().write_all(text.as_bytes());
    }
}
