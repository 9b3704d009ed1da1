//! `syslog`: messages to the system's log.

use std::ffi::CString;
use std::sync::{Mutex, MutexGuard, PoisonError};

use keelback_core::prelude::*;

use crate::arguments::audit;
use crate::sys::constants;

/// The open log's name for this program, if it has one. The C library keeps the pointer, and has one log per process.
static OPEN_LOG: Mutex<Option<Option<CString>>> = Mutex::new(None);

fn open_log() -> MutexGuard<'static, Option<Option<CString>>> {
    OPEN_LOG.lock().unwrap_or_else(PoisonError::into_inner)
}

fn c_string(vm: &Vm, text: &Str) -> PyResult<CString> {
    CString::new(text.to_utf8(vm)?).map_err(|_| vm.value_error("embedded null character"))
}

/// The last part of `sys.argv[0]`.
fn script_name(vm: &Vm) -> Option<Ref<Str>> {
    let script = vm.sys_attr(name!(vm, "argv"))?.downcast::<List>()?.get(0)?;
    let path = script.downcast::<Str>()?.as_str().filter(|path| !path.is_empty())?;
    Some(vm.str(path.rsplit('/').next()?))
}

/// Messages to the system's log.
#[module("syslog")]
pub mod module {
    #[setup]
    fn constants(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        constants!(vm, dict,
            LOG_EMERG LOG_ALERT LOG_CRIT LOG_ERR LOG_WARNING LOG_NOTICE LOG_INFO LOG_DEBUG LOG_PID LOG_CONS LOG_NDELAY
            LOG_ODELAY LOG_NOWAIT LOG_PERROR LOG_KERN LOG_USER LOG_MAIL LOG_DAEMON LOG_AUTH LOG_LPR LOG_LOCAL0 LOG_LOCAL1
            LOG_LOCAL2 LOG_LOCAL3 LOG_LOCAL4 LOG_LOCAL5 LOG_LOCAL6 LOG_LOCAL7 LOG_SYSLOG LOG_CRON LOG_UUCP LOG_NEWS
            LOG_AUTHPRIV LOG_FTP
        );
        Ok(())
    }

    /// Choose the name, options and facility of later messages. The name is the script's unless one is given.
    #[function("ident=?, logoption=0, facility=8")]
    fn openlog(vm: &Vm, ident: Option<&Ref<Str>>, logoption: i32, facility: i32) -> PyResult<()> {
        let ident = ident.cloned().or_else(|| script_name(vm));
        let name = ident.as_ref().map(|ident| c_string(vm, ident)).transpose()?;
        audit!(vm, "syslog.openlog", ident, logoption, facility)?;
        let mut log = open_log();
        // SAFETY: the C library forgets the old name before that is dropped, and the new one stays in `OPEN_LOG`.
        unsafe {
            libc::closelog();
            libc::openlog(name.as_ref().map_or(std::ptr::null(), |name| name.as_ptr()), logoption, facility);
        }
        *log = Some(name);
        Ok(())
    }

    /// syslog([priority=LOG_INFO,] message)
    ///
    /// Send a message to the log, which is opened first if need be.
    #[function]
    fn syslog(vm: &Vm, arguments: &[Value]) -> PyResult<()> {
        let (priority, message) = match arguments {
            [message] => (libc::LOG_INFO, message),
            [priority, message] => (vm.to_i32(priority)?, message),
            _ => return Err(vm.type_error("syslog.syslog requires 1 to 2 arguments")),
        };
        let text = message.downcast::<Str>().ok_or_else(|| {
            let (position, got) = (arguments.len(), vm.type_name(message));
            vm.type_error(format!("syslog() argument {position} must be str, not {got}"))
        })?;
        let text = c_string(vm, text)?;
        audit!(vm, "syslog.syslog", priority, message)?;
        if open_log().is_none() {
            openlog(vm, None, 0, libc::LOG_USER)?;
        }
        // SAFETY: the format takes one C string.
        vm.blocking(|| unsafe { libc::syslog(priority, c"%s".as_ptr(), text.as_ptr()) });
        Ok(())
    }

    /// Close the log, and forget what `openlog` chose.
    #[function]
    fn closelog(vm: &Vm) -> PyResult<()> {
        audit!(vm, "syslog.closelog")?;
        let mut log = open_log();
        // SAFETY: it takes no arguments, and lets go of the name.
        unsafe { libc::closelog() };
        *log = None;
        Ok(())
    }

    /// Choose the priorities that are logged, unless `maskpri` is 0. Return the old mask.
    #[function]
    fn setlogmask(vm: &Vm, maskpri: i64) -> PyResult<i32> {
        audit!(vm, "syslog.setlogmask", maskpri)?;
        // SAFETY: the argument is a number.
        Ok(unsafe { libc::setlogmask(maskpri as i32) })
    }

    /// Return the mask for one priority.
    #[function(name = "LOG_MASK")]
    fn mask_of(pri: i64) -> i32 {
        1i32.wrapping_shl(pri as u32)
    }

    /// Return the mask for a priority and the more urgent ones.
    #[function(name = "LOG_UPTO")]
    fn mask_up_to(pri: i64) -> i32 {
        mask_of(pri.wrapping_add(1)).wrapping_sub(1)
    }
}
