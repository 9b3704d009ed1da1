//! The command line.

use std::ffi::OsString;

use keelback_stdlib_runtime::Settings;
use keelback_stdlib_syntax::ListingVersion;
use lexopt::Arg::{Long, Short, Value};

use crate::explain;

pub const HELP: &str = include_str!("help.txt");

pub enum Request {
    Help,
    Version { in_full: bool },
    Run(Box<Options>),
}

#[derive(Default)]
pub enum Program {
    Command(OsString),
    Module(OsString),
    Path(OsString),
    #[default]
    StandardInput,
}

#[derive(Default)]
pub struct Options {
    pub settings: Settings,
    pub program: Program,
    /// The program is not run, but listed as this version would compile it.
    pub listing: Option<ListingVersion>,
    pub is_unbuffered: bool,
    pub omits_columns: bool,
    pub reports_faults: bool,
    /// `None` leaves everything to the interpreter.
    pub jit: Option<keelback_jit::Settings>,
    pub skips_first_line: bool,
    pub hash_key: (u64, u64),
    pub stream_encoding: String,
    pub stream_errors: String,
    /// Whether `site` could find anything: an environment, packages or customisation.
    pub needs_site: bool,
    pub explanation: Option<explain::Request>,
}

/// `arguments` begin with the command's own name.
pub fn parse(arguments: Vec<OsString>) -> Result<Request, String> {
    let mut parser = lexopt::Parser::from_iter(&arguments);
    parser.set_short_equals(false);
    let mut options = Options::default();
    let (settings, mut versions) = (&mut options.settings, 0);
    let first_argument = loop {
        let flags = &mut settings.flags;
        let Some(argument) = parser.next().map_err(|error| error.to_string())? else { break OsString::new() };
        match argument {
            Short(letter @ ('c' | 'm' | 'W' | 'X')) => {
                let value = parser.value().map_err(|_| format!("Argument expected for the -{letter} option"))?;
                match letter {
                    'W' => settings.warn_options.push(value),
                    'X' => settings.x_options.push(value),
                    _ => {
                        options.program = if letter == 'c' { Program::Command(value) } else { Program::Module(value) };
                        break format!("-{letter}").into();
                    }
                }
            }
            Value(path) => {
                options.program = if path == "-" { Program::StandardInput } else { Program::Path(path.clone()) };
                break path;
            }
            Short('h' | '?') | Long("help" | "help-all" | "help-env" | "help-xoptions") => return Ok(Request::Help),
            Short('V') | Long("version") => versions += 1,
            Short('b') => flags.bytes_warning += 1,
            Short('B') => flags.dont_write_bytecode = true,
            Short('d') => flags.debug += 1,
            Short('E') => flags.ignore_environment = true,
            Short('i') => (flags.inspect, flags.interactive) = (flags.inspect + 1, flags.interactive + 1),
            Short('I') => {
                (flags.isolated, flags.ignore_environment, flags.safe_path, flags.no_user_site) =
                    (true, true, true, true);
            }
            Short('O') => flags.optimize += 1,
            Short('P') => flags.safe_path = true,
            Short('q') => flags.quiet += 1,
            Short('R') => flags.hash_randomization = true,
            Short('s') => flags.no_user_site = true,
            Short('S') => flags.no_site = true,
            Short('t') => {}
            Short('u') => options.is_unbuffered = true,
            Short('v') => flags.verbose += 1,
            Short('x') => options.skips_first_line = true,
            Long("listing") => {
                let version = parser.value().ok().and_then(|name| ListingVersion::from_name(name.to_str()?));
                options.listing = Some(version.ok_or("--listing must be followed by 3.9 or 2.7")?);
            }
            Long("check-hash-based-pycs") => {
                let choice = parser.value().ok().and_then(|choice| choice.into_string().ok());
                let choice = choice.filter(|choice| ["always", "default", "never"].contains(&choice.as_str()));
                let complaint = "--check-hash-based-pycs must be one of 'default', 'always', or 'never'";
                settings.check_hash_based_pycs = Some(choice.ok_or(complaint)?);
            }
            Long("explain") => {
                options.explanation.get_or_insert_default().path = parser.optional_value().map(Into::into)
            }
            Long("class") => {
                let pattern = parser.value().map_err(|_| "Argument expected for the --class option")?;
                options.explanation.get_or_insert_default().patterns.push(pattern.to_string_lossy().into());
            }
            Short(letter) => return Err(format!("Unknown option: -{letter}")),
            Long(name) => return Err(format!("Unknown option: --{name}")),
        }
    };
    if options.listing.is_some() && !matches!(options.program, Program::Path(_)) {
        return Err("--listing needs a file".into());
    }
    if versions > 0 {
        return Ok(Request::Version { in_full: versions > 1 });
    }
    settings.argv = [first_argument].into_iter().chain(parser.raw_args().map_err(|error| error.to_string())?).collect();
    settings.original_argv = arguments;
    Ok(Request::Run(Box::new(options)))
}
