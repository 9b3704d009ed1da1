//! Native modules for files, processes, time and threads, on Linux.

mod accounts;
mod arguments;
mod clock;
mod errno;
mod faulthandler;
mod fcntl;
mod io;
mod locale;
mod mmap;
mod multiprocessing;
mod posix;
mod queue;
mod resource;
mod select;
mod signal;
mod socket;
mod stat;
mod sys;
mod syslog;
mod termios;
mod thread;
mod time;
mod uuid;

use keelback_core::native::ModuleDef;

pub use crate::arguments::OsText;
pub use crate::clock::Deadline;
pub use crate::io::{open_code, standard_stream};
pub use crate::locale::{adopt_environment_locale, coerce_locale, locale_encoding};
pub use crate::signal::delivery::signals;
pub use crate::signal::{exit_by_interrupt, install_signal_handlers};
pub use crate::socket::Socket;
pub use crate::sys::Text;
pub use crate::sys::embedded::mount_library;
pub use crate::thread::begin_finalization;

pub static MODULES: &[&ModuleDef] = &[
    &accounts::grp::MODULE,
    &accounts::pwd::MODULE,
    &errno::module::MODULE,
    &faulthandler::module::MODULE,
    &fcntl::module::MODULE,
    &io::module::MODULE,
    &locale::module::MODULE,
    &mmap::module::MODULE,
    &multiprocessing::semaphores::MODULE,
    &multiprocessing::shared_memory::MODULE,
    &posix::module::MODULE,
    &posix::subprocess::module::MODULE,
    &queue::module::MODULE,
    &resource::module::MODULE,
    &select::module::MODULE,
    &signal::module::MODULE,
    &socket::module::MODULE,
    &stat::module::MODULE,
    &syslog::module::MODULE,
    &termios::module::MODULE,
    &thread::module::MODULE,
    &time::module::MODULE,
    &uuid::module::MODULE,
];
