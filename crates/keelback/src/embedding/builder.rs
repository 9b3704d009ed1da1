//! What a host decides before an interpreter starts, and the start itself.

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufRead, Write};
use std::path::PathBuf;
use std::time::Duration;

use keelback_core::{PyResult, Vm};
use keelback_meter::Account;
use keelback_stdlib_runtime::{Flags, Settings};

use super::events::{self, Listener};
use super::grants::Grants;
use super::interpreter::Main;
use super::shared::{Inside, Shared};
use super::streams::{Input, Output};
use crate::life::{self, Importing};
use crate::{ClassEvent, Error, Grant, Interpreter, IntoPython, Result};

const NOWHERE: &str = "<keelback>";

/// The settings of an [`Interpreter`] that is yet to start.
///
/// ```
/// use std::time::Duration;
/// use keelback::{Error, Interpreter, Limit};
///
/// let python = Interpreter::builder().time_limit(Duration::from_millis(200)).recursion_limit(100).build()?;
/// assert!(matches!(python.exec("while True: pass"), Err(Error::Limit(Limit::Time))));
/// assert!(matches!(python.exec("def f(): f()\nf()"), Err(Error::Limit(Limit::Recursion))));
/// # Ok::<(), Error>(())
/// ```
#[derive(Default)]
#[must_use]
pub struct Builder {
    grants: Grants,
    memory_limit: Option<usize>,
    time_limit: Option<Duration>,
    recursion_limit: Option<u32>,
    arguments: Vec<String>,
    search_path: Vec<PathBuf>,
    stdin: Option<Box<dyn BufRead + Send>>,
    stdout: Option<Box<dyn Write + Send>>,
    stderr: Option<Box<dyn Write + Send>>,
    listener: Option<Listener>,
    #[cfg(feature = "jit")]
    only_interprets: bool,
}

impl Builder {
    /// Lets the interpreter reach something outside itself.
    pub fn grant(self, grant: Grant) -> Self {
        Self { grants: self.grants.with(grant), ..self }
    }

    /// Ends a run that would take the interpreter past this many bytes. The global allocator must be an
    /// [`Allocator`](crate::Allocator).
    ///
    /// It counts all that is allocated during runs and not yet freed, by host functions too, but not the results that
    /// the host takes away. A fresh interpreter needs about 2 MB.
    pub fn memory_limit(self, bytes: usize) -> Self {
        Self { memory_limit: Some(bytes), ..self }
    }

    /// Ends a run that takes longer than this by the clock. Each call from the host has the whole time afresh.
    pub fn time_limit(self, limit: Duration) -> Self {
        Self { time_limit: Some(limit), ..self }
    }

    /// Ends a run that nests more Python calls than this. Without it, Python's own `RecursionError` applies.
    pub fn recursion_limit(self, depth: u32) -> Self {
        Self { recursion_limit: Some(depth), ..self }
    }

    /// Whether hot code is compiled to machine code, on a short-lived thread. By default it is.
    #[cfg(feature = "jit")]
    pub fn jit(self, is_enabled: bool) -> Self {
        Self { only_interprets: !is_enabled, ..self }
    }

    /// Sets `sys.argv`, which is otherwise `['']`.
    pub fn arguments(self, arguments: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { arguments: arguments.into_iter().map(Into::into).collect(), ..self }
    }

    /// Adds a folder to `sys.path`. Importing from it needs [`Grant::Files`].
    pub fn search_path(mut self, folder: impl Into<PathBuf>) -> Self {
        self.search_path.push(folder.into());
        self
    }

    /// Gives `sys.stdin` something to read, as UTF-8. It is otherwise empty.
    ///
    /// ```
    /// let python = keelback::Interpreter::builder().stdin("6\n7\n".as_bytes()).stdout(std::io::sink()).build()?;
    /// assert_eq!(python.eval::<i64>("int(input()) * int(input('again: '))")?, 42);
    /// # Ok::<(), keelback::Error>(())
    /// ```
    pub fn stdin(self, source: impl BufRead + Send + 'static) -> Self {
        Self { stdin: Some(Box::new(source)), ..self }
    }

    /// Sends `sys.stdout` somewhere other than the process's own, such as a [`Capture`](crate::Capture).
    pub fn stdout(self, sink: impl Write + Send + 'static) -> Self {
        Self { stdout: Some(Box::new(sink)), ..self }
    }

    /// The same, for `sys.stderr`.
    pub fn stderr(self, sink: impl Write + Send + 'static) -> Self {
        Self { stderr: Some(Box::new(sink)), ..self }
    }

    /// Tells `listener` each step of the class mechanism. See [`ClassEvent`].
    pub fn on_class_event(self, listener: impl FnMut(ClassEvent) + Send + 'static) -> Self {
        Self { listener: Some(Box::new(listener)), ..self }
    }

    /// Starts the interpreter. It imports nothing until a program does.
    pub fn build(mut self) -> Result<Interpreter> {
        let vm = keelback_meter::uncharged(|| self.new_vm())?;
        let inside = Inside::default();
        inside.memory_limit.set(self.memory_limit);
        if let Some(listener) = self.listener.take() {
            inside.listener.replace(Some(listener));
            vm.set_class_observer(Some(events::observe));
        }
        let (python, time_limit) = (Shared::adopt(vm, self.grants, inside), self.time_limit);
        python.shared.run(|vm| {
            vm.unobserved(|| self.start(vm))?;
            Shared::inside(vm).time_limit.set(time_limit);
            Ok(())
        })?;
        Ok(python)
    }

    fn new_vm(&self) -> Result<Box<Vm>> {
        let random = RandomState::new();
        let new = || life::new_vm((random.hash_one(0), random.hash_one(1)));
        let account = self.memory_limit.map(|limit| Account::open(limit).ok_or(Error::NoAllocator)).transpose()?;
        let vm = account.as_ref().map_or_else(new, |account| account.charging(&|| (), new));
        if let Some(account) = account {
            vm.supervision.account.get_or_init(|| account);
        }
        // Frames lie outside the allocator's sight.
        vm.supervision.stack_room.set(self.memory_limit.map(|limit| limit / 16));
        if let Some(depth) = self.recursion_limit.map(|depth| depth.try_into().unwrap_or(i32::MAX)) {
            vm.supervision.depth.set(Some(depth));
            vm.set_recursion_limit(depth);
        }
        Ok(vm)
    }

    fn settings(&self) -> Settings {
        // The library appears to lie inside the executable. Without files, where that is stays the host's secret.
        let executable = self.grants.has(Grant::Files).then(|| std::env::current_exe().ok()).flatten();
        let argv = self.arguments.iter().map(Into::into).chain(self.arguments.is_empty().then(Default::default));
        Settings {
            flags: Flags {
                dont_write_bytecode: true,
                no_user_site: true,
                no_site: true,
                ignore_environment: true,
                hash_randomization: true,
                isolated: true,
                utf8_mode: true,
                safe_path: true,
                ..Flags::default()
            },
            argv: argv.collect(),
            search_path: self.search_path.clone(),
            executable: if executable.is_some() { PathBuf::new() } else { NOWHERE.into() },
            base_executable: executable.unwrap_or_else(|| NOWHERE.into()),
            ..Settings::default()
        }
    }

    fn start(self, vm: &Vm) -> PyResult<()> {
        let settings = self.settings();
        let output = |sink| Output::new(sink).into_value(vm);
        let main = life::start(vm, &settings, Importing::OnDemand, || {
            Ok([
                Input(self.stdin.unwrap_or_else(|| Box::new(io::empty()))).into_value(vm)?,
                output(self.stdout.unwrap_or_else(|| Box::new(io::stdout())))?,
                output(self.stderr.unwrap_or_else(|| Box::new(io::stderr())))?,
            ])
        })?;
        vm.state::<Main>().0.set(main.into());
        #[cfg(feature = "jit")]
        if !self.only_interprets {
            keelback_jit::enable(vm, keelback_jit::Settings::default());
        }
        // A limit too small to start in is reported now.
        vm.poll()
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Builder").finish_non_exhaustive()
    }
}
