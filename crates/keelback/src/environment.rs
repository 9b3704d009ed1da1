//! Completes the options from `-X`, the environment and where the executable lies.

use std::ffi::{OsStr, OsString};
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::{env, fs};

use keelback_stdlib_os::{adopt_environment_locale, coerce_locale, locale_encoding};
use keelback_stdlib_runtime::{LEAST_MAX_STR_DIGITS, Settings, VERSION};

use crate::options::Options;

/// The two places that most settings can come from.
struct Sources {
    x_options: Vec<OsString>,
    heeds_variables: bool,
}

impl Sources {
    fn variable(&self, name: &str) -> Option<OsString> {
        env::var_os(name).filter(|value| self.heeds_variables && !value.is_empty())
    }

    fn text(&self, name: &str) -> Option<String> {
        self.variable(name).map(|value| value.to_string_lossy().into_owned())
    }

    /// A variable that stands for a repeatable flag. Anything but a number counts as 1.
    fn count(&self, name: &str) -> u32 {
        self.text(name).map_or(0, |value| value.parse().unwrap_or(1))
    }

    /// The value of `-X option`, empty if it has none, or else of the variable; and which of the two it was.
    fn setting(&self, option: &str, variable: &str) -> Option<(String, String)> {
        let given = self.x_options.iter().find_map(|given| {
            let given = given.to_string_lossy();
            let (name, value) = given.split_once('=').unwrap_or((&given, ""));
            (name == option).then(|| (value.to_owned(), format!("-X {option}")))
        });
        given.or_else(|| Some((self.text(variable)?, variable.to_owned())))
    }

    fn parsed<T>(
        &self,
        option: &str,
        variable: &str,
        wanted: &str,
        parse: fn(&str) -> Option<T>,
    ) -> Result<Option<T>, String> {
        let setting = self.setting(option, variable);
        setting.map(|(value, source)| parse(&value).ok_or_else(|| format!("{source}: {wanted}"))).transpose()
    }

    fn switch(&self, option: &str, variable: &str) -> Result<Option<bool>, String> {
        self.parsed(option, variable, "invalid value; must be 0 or 1", |value| match value {
            "" | "1" => Some(true),
            "0" => Some(false),
            _ => None,
        })
    }
}

pub fn apply(mut options: Options) -> Result<Options, String> {
    let settings = &mut options.settings;
    let sources =
        Sources { x_options: settings.x_options.clone(), heeds_variables: !settings.flags.ignore_environment };
    let mut locale = adopt_environment_locale();
    let is_c_locale = locale == "C" || locale == "POSIX";
    if is_c_locale && coerces_locale(&sources) {
        locale = coerce_locale().unwrap_or(locale);
    }
    read_flags(settings, &sources, is_c_locale)?;
    refuse_missing_features(&sources)?;
    order_warning_options(settings, &sources);
    locate(settings, &sources);

    let seed = sources.text("PYTHONHASHSEED").filter(|seed| seed != "random" && !settings.flags.hash_randomization);
    let seed = seed.map(|seed| seed.parse()).transpose();
    let seed = seed.map_err(|_| "PYTHONHASHSEED must be \"random\" or an integer in range [0; 4294967295]")?;
    settings.flags.hash_randomization = seed != Some(0);
    options.hash_key = hash_key(seed);

    let streams = sources.text("PYTHONIOENCODING").unwrap_or_default();
    let (encoding, errors) = streams.split_once(':').unwrap_or((&streams, ""));
    let is_lenient = encoding.is_empty() && (settings.flags.utf8_mode || locale == "C" || locale.starts_with("C."));
    let or = |chosen: &str, default: &str| if chosen.is_empty() { default } else { chosen }.to_owned();
    let usual = if settings.flags.utf8_mode { "utf-8".into() } else { locale_encoding().to_lowercase() };
    options.stream_encoding = or(encoding, &usual);
    options.stream_errors = or(errors, if is_lenient { "surrogateescape" } else { "strict" });
    options.is_unbuffered |= sources.count("PYTHONUNBUFFERED") > 0;
    options.omits_columns = sources.setting("no_debug_ranges", "PYTHONNODEBUGRANGES").is_some();
    options.jit = jit_settings(&sources)?;
    options.reports_faults = settings.flags.dev_mode || sources.setting("faulthandler", "PYTHONFAULTHANDLER").is_some();
    options.needs_site = site_has_work(settings);
    Ok(options)
}

/// Whether a C locale should give way to one with UTF-8, for this process and its children (PEP 538).
fn coerces_locale(sources: &Sources) -> bool {
    env::var_os("LC_ALL").is_none_or(|all| all.is_empty())
        && sources.text("PYTHONCOERCECLOCALE").as_deref() != Some("0")
}

fn jit_settings(sources: &Sources) -> Result<Option<keelback_jit::Settings>, String> {
    let writes_perf_map = sources.setting("perf", "PYTHONPERFSUPPORT").is_some_and(|(value, _)| value != "0");
    let mut settings = keelback_jit::Settings { writes_perf_map, ..Default::default() };
    let (words, source) = sources.setting("jit", "KEELBACK_JIT").unwrap_or_default();
    for word in words.split_terminator(',') {
        match word {
            "off" => return Ok(None),
            "on" => {}
            "stress" => settings.mode = keelback_jit::Mode::Stress,
            "exits" => settings.mode = keelback_jit::Mode::Exits,
            "stats" => settings.keeps_record = true,
            "graphs" => settings.keeps_listings = true,
            _ => return Err(format!("{source}: expected on, off, stress, exits, stats or graphs, not '{word}'")),
        }
    }
    Ok(Some(settings))
}

fn refuse_missing_features(sources: &Sources) -> Result<(), String> {
    if sources.switch("gil", "PYTHON_GIL")? == Some(false) {
        return Err("Disabling the GIL is not supported by this build".into());
    }
    match sources.setting("tracemalloc", "PYTHONTRACEMALLOC") {
        Some((frames, source)) if frames != "0" => Err(format!("{source}: Keelback cannot trace memory allocations")),
        _ => Ok(()),
    }
}

fn read_flags(settings: &mut Settings, sources: &Sources, is_c_locale: bool) -> Result<(), String> {
    let flags = &mut settings.flags;
    flags.debug = flags.debug.max(sources.count("PYTHONDEBUG")).min(1);
    flags.inspect = flags.inspect.max(sources.count("PYTHONINSPECT")).min(1);
    flags.optimize = flags.optimize.max(sources.count("PYTHONOPTIMIZE"));
    flags.verbose = flags.verbose.max(sources.count("PYTHONVERBOSE"));
    flags.dont_write_bytecode |= sources.count("PYTHONDONTWRITEBYTECODE") > 0;
    flags.no_user_site |= sources.count("PYTHONNOUSERSITE") > 0;
    flags.safe_path |= sources.variable("PYTHONSAFEPATH").is_some();
    flags.dev_mode = sources.setting("dev", "PYTHONDEVMODE").is_some();
    flags.warn_default_encoding = sources.setting("warn_default_encoding", "PYTHONWARNDEFAULTENCODING").is_some();
    flags.utf8_mode = sources.switch("utf8", "PYTHONUTF8")?.unwrap_or(is_c_locale);
    flags.thread_inherit_context =
        sources.switch("thread_inherit_context", "PYTHON_THREAD_INHERIT_CONTEXT")? == Some(true);
    flags.context_aware_warnings =
        sources.switch("context_aware_warnings", "PYTHON_CONTEXT_AWARE_WARNINGS")? == Some(true);
    let wanted = format!("invalid limit; must be >= {LEAST_MAX_STR_DIGITS} or 0 for unlimited.");
    flags.int_max_str_digits = sources.parsed("int_max_str_digits", "PYTHONINTMAXSTRDIGITS", &wanted, |limit| {
        limit.parse().ok().filter(|&limit| limit == 0 || (LEAST_MAX_STR_DIGITS..=i32::MAX as usize).contains(&limit))
    })?;
    let level = sources.parsed("importtime", "PYTHONPROFILEIMPORTTIME", "must be 0, 1 or 2", |level| {
        u8::try_from(level.parse().unwrap_or(1)).ok().filter(|&level| level <= 2)
    });
    settings.import_time = level?.unwrap_or_default();
    let count = sources.parsed("cpu_count", "PYTHON_CPU_COUNT", "n must be greater than 0", |count| match count {
        "default" => Some(None),
        _ => count.parse().ok().filter(|&count| count > 0).map(Some),
    });
    settings.cpu_count = count?.flatten();
    let wanted = "bad value (expected \"on\" or \"off\")";
    let thaws = sources.parsed("frozen_modules", "PYTHON_FROZEN_MODULES", wanted, |choice| match choice {
        "" | "on" => Some(false),
        "off" => Some(true),
        _ => None,
    });
    settings.thaws_modules = thaws? == Some(true);
    settings.platform_library = sources.variable("PYTHONPLATLIBDIR");
    let prefix = sources.setting("pycache_prefix", "PYTHONPYCACHEPREFIX").filter(|(prefix, _)| !prefix.is_empty());
    settings.pycache_prefix = prefix.map(|(prefix, _)| prefix.into());
    Ok(())
}

/// Later filters win.
fn order_warning_options(settings: &mut Settings, sources: &Sources) {
    let from_variable = sources.text("PYTHONWARNINGS").unwrap_or_default();
    let for_bytes = [None, Some("default::BytesWarning"), Some("error::BytesWarning")];
    let all = (settings.flags.dev_mode.then_some("default").into_iter())
        .chain(from_variable.split(',').filter(|filter| !filter.is_empty()))
        .map(OsString::from)
        .chain(std::mem::take(&mut settings.warn_options))
        .chain(for_bytes[settings.flags.bytes_warning.min(2) as usize].map(OsString::from));
    settings.warn_options = distinct(all);
}

fn distinct<T: PartialEq>(items: impl Iterator<Item = T>) -> Vec<T> {
    items.fold(Vec::new(), |mut kept, item| {
        kept.extend((!kept.contains(&item)).then_some(item));
        kept
    })
}

/// A seed gives the key that it gives in CPython, so that sets are in the same order.
fn hash_key(seed: Option<u32>) -> (u64, u64) {
    let Some(mut state) = seed else {
        let random = RandomState::new();
        return (random.hash_one(0), random.hash_one(1));
    };
    let mut half = || {
        u64::from_le_bytes(std::array::from_fn(|_| {
            state = state.wrapping_mul(214_013).wrapping_add(2_531_011);
            (state >> 16) as u8
        }))
    };
    if seed == Some(0) { (0, 0) } else { (half(), half()) }
}

pub fn absolute(path: &Path) -> PathBuf {
    let path = if path.as_os_str().is_empty() { Path::new(".") } else { path };
    std::path::absolute(path).unwrap_or_else(|_| path.to_owned())
}

/// The executable under the name that it was started by, which may be a virtual environment's link to it.
fn invoked_as(name: &OsStr) -> Option<PathBuf> {
    if name.as_encoded_bytes().contains(&b'/') {
        return Some(absolute(name.as_ref())).filter(|path| path.is_file());
    }
    env::split_paths(&env::var_os("PATH")?).map(|folder| absolute(&folder.join(name))).find(|path| path.is_file())
}

fn prefix_of(executable: &Path) -> PathBuf {
    executable.ancestors().nth(2).unwrap_or(Path::new("/")).to_owned()
}

fn packages_folder(prefix: &Path, library: impl AsRef<Path>) -> PathBuf {
    prefix.join(library).join(format!("python{}.{}/site-packages", VERSION[0], VERSION[1]))
}

/// The virtual environment that a shell has activated, if it is one for this version of Python.
fn activated_environment(sources: &Sources) -> Option<PathBuf> {
    let prefix = absolute(sources.variable("VIRTUAL_ENV")?.as_ref()).components().collect::<PathBuf>();
    (prefix.join("pyvenv.cfg").is_file() && packages_folder(&prefix, "lib").is_dir()).then_some(prefix)
}

/// The executable that an environment's own is a copy of.
fn copied_from(configuration: &Path) -> Option<PathBuf> {
    let text = fs::read_to_string(configuration).ok()?;
    let setting = |key| text.lines().filter_map(|line| line.split_once('=')).find(|(name, _)| name.trim() == key);
    let name = Path::new(setting("executable")?.1.trim()).file_name()?;
    Some(Path::new(setting("home")?.1.trim()).join(name))
}

fn locate(settings: &mut Settings, sources: &Sources) {
    let invoked = settings.original_argv.first().and_then(|name| invoked_as(name));
    let real = env::current_exe().ok().or_else(|| invoked.clone()).unwrap_or_default();
    settings.executable = invoked.unwrap_or_else(|| real.clone());
    let folders = settings.executable.ancestors().skip(1).take(2);
    let configuration = folders.map(|folder| folder.join("pyvenv.cfg")).find(|path| path.is_file());
    let own_environment = configuration.is_some().then(|| prefix_of(&settings.executable));
    let is_copy = |environment: &PathBuf| fs::canonicalize(environment).is_ok_and(|folder| real.starts_with(folder));
    let original = configuration.filter(|_| own_environment.iter().any(is_copy)).and_then(|path| copied_from(&path));
    let home = sources.variable("PYTHONHOME").and_then(|home| env::split_paths(&home).next());
    settings.base_prefix = home.unwrap_or_else(|| prefix_of(original.as_ref().unwrap_or(&real)));
    settings.base_executable = original.filter(|original| original.is_file()).unwrap_or(real);
    let environment = own_environment.or_else(|| activated_environment(sources));
    settings.prefix = environment.unwrap_or_else(|| settings.base_prefix.clone());
    let folders = sources.variable("PYTHONPATH");
    settings.search_path =
        distinct(folders.iter().flat_map(env::split_paths).map(|folder| absolute(&folder).components().collect()));
}

fn site_has_work(settings: &Settings) -> bool {
    let user_base = || {
        let chosen = env::var_os("PYTHONUSERBASE").filter(|base| !base.is_empty());
        chosen.map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".local")))
    };
    let customises = |entry: &PathBuf| {
        let names = ["sitecustomize.py", "sitecustomize", "usercustomize.py", "usercustomize"];
        entry.is_file() || names.iter().any(|name| entry.join(name).exists())
    };
    settings.prefix != settings.base_prefix
        || settings.platform_library.is_some()
        || packages_folder(&settings.prefix, "lib").is_dir()
        || !settings.flags.no_user_site && user_base().is_some_and(|base| packages_folder(&base, "lib").is_dir())
        || settings.search_path.iter().any(customises)
}
