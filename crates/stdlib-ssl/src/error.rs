//! `SSLError` and its kin, from OpenSSL's queue of errors.

use std::io;

use keelback_builtins::runtime::os_error;
use keelback_core::prelude::*;
use openssl::error::{Error, ErrorStack};
use openssl::x509::X509VerifyResult;
use openssl_sys as sys;

/// OpenSSL has no number for these two.
pub const EOF: i32 = 8;
pub const INVALID_CODE: i32 = 10;

const SSL_LIBRARY: i32 = 20;
const LIBRARIES: [(i32, &str); 21] = [
    (2, "SYS"),
    (3, "BN"),
    (4, "RSA"),
    (5, "DH"),
    (6, "EVP"),
    (7, "BUF"),
    (8, "OBJ"),
    (9, "PEM"),
    (10, "DSA"),
    (11, "X509"),
    (13, "ASN1"),
    (14, "CONF"),
    (15, "CRYPTO"),
    (16, "EC"),
    (SSL_LIBRARY, "SSL"),
    (32, "BIO"),
    (34, "X509V3"),
    (35, "PKCS12"),
    (36, "RAND"),
    (57, "PROV"),
    (60, "OSSL_DECODER"),
];

/// An error in TLS.
#[class("ssl.SSLError", base = exc::OSError, subclassable, methods = [methods])]
pub struct SslError;

#[methods(SslError)]
mod methods {
    #[slot(str)]
    fn str(vm: &Vm, this: &Ref<Exception>) -> PyResult<Ref<Str>> {
        let description = vm.get_attr(this.as_value(), name!(vm, "strerror"))?;
        vm.to_str(&if description.is_a::<Str>() { description } else { this.args.get().into() })
    }
}

/// A certificate could not be verified.
#[class("ssl.SSLCertVerificationError", base = [SslError, exc::ValueError], subclassable, weakrefs)]
pub struct VerificationError;

/// The peer has closed the connection properly.
#[class("ssl.SSLZeroReturnError", base = SslError, subclassable, weakrefs)]
pub struct ZeroReturnError;

/// The operation needs more data from the peer.
#[class("ssl.SSLWantReadError", base = SslError, subclassable, weakrefs)]
pub struct WantReadError;

/// The operation needs to send more data first.
#[class("ssl.SSLWantWriteError", base = SslError, subclassable, weakrefs)]
pub struct WantWriteError;

/// A system call failed in the middle of an operation.
#[class("ssl.SSLSyscallError", base = SslError, subclassable, weakrefs)]
pub struct SyscallError;

/// The connection ended abruptly.
#[class("ssl.SSLEOFError", base = SslError, subclassable, weakrefs)]
pub struct EofError;

pub fn from_io(vm: &Vm, error: &io::Error, path: Option<&Value>) -> Raised {
    os_error(vm, error.raw_os_error().unwrap_or(libc::EINVAL), path, None)
}

/// The name of OpenSSL's constant, which spells its text.
fn reason_name(error: &Error) -> Option<String> {
    const COMMON_TO_ALL_LIBRARIES: i32 = 2 << sys::ERR_RFLAGS_OFFSET;
    let text = error.reason().filter(|_| error.reason_code() & COMMON_TO_ALL_LIBRARIES == 0)?;
    // Programs know these alerts by the names that they had before OpenSSL 4.
    Some(text.replace("tls alert", "sslv3 alert").to_uppercase().replace(' ', "_"))
}

struct Report<'a> {
    class: &'a Ref<Class>,
    number: i32,
    text: Option<&'a str>,
    cause: Option<&'a Error>,
    verdict: Option<(i32, String)>,
}

impl Report<'_> {
    fn raise(self, vm: &Vm) -> Raised {
        let code = self.cause.map(Error::library_code);
        let library = LIBRARIES.iter().find(|&&(number, _)| Some(number) == code).map(|&(_, name)| name);
        let reason = self.cause.and_then(reason_name);
        let mut message = match (library, &reason) {
            (Some(library), Some(reason)) => format!("[{library}: {reason}] "),
            (Some(library), None) => format!("[{library}] "),
            (None, _) => String::new(),
        };
        message += self.text.or_else(|| self.cause?.reason()).unwrap_or("unknown error");
        let mut details = vec![("library", library.into_value(vm)), ("reason", reason.into_value(vm))];
        if let Some((code, explanation)) = self.verdict {
            message += &format!(": {explanation}");
            details.extend([("verify_code", Value::small(code)), ("verify_message", explanation.into_value(vm))]);
        }
        match vm.instantiate_exception(self.class.as_value(), &[Value::small(self.number), message.into_value(vm)]) {
            Ok(exception) => {
                for (name, value) in details {
                    vm.set_own_attribute(exception.as_value(), &vm.intern(name), value);
                }
                vm.raise_exception(exception)
            }
            Err(raised) => raised,
        }
    }
}

pub fn from_text(vm: &Vm, text: &str) -> Raised {
    Report { class: vm.class::<SslError>(), number: 0, text: Some(text), cause: None, verdict: None }.raise(vm)
}

pub fn eof(vm: &Vm, cause: Option<&Error>) -> Raised {
    let text = Some("EOF occurred in violation of protocol");
    Report { class: vm.class::<EofError>(), number: EOF, text, cause, verdict: None }.raise(vm)
}

/// An `SSLError` with nothing but a message.
pub fn plain(vm: &Vm, text: &str) -> Raised {
    vm.raise_with::<SslError>(&[text.into_value(vm)])
}

fn system_error(errors: &ErrorStack) -> Option<i32> {
    errors.errors().iter().find(|error| error.library_code() == sys::ERR_LIB_SYS).map(Error::reason_code)
}

pub trait OrSslError<T> {
    fn or_ssl_error(self, vm: &Vm) -> PyResult<T>;
}

impl<T> OrSslError<T> for Result<T, ErrorStack> {
    fn or_ssl_error(self, vm: &Vm) -> PyResult<T> {
        self.map_err(|errors| {
            if let Some(errno) = system_error(&errors) {
                return os_error(vm, errno, None, None);
            }
            let cause = errors.errors().last();
            let number = cause.map_or(0, Error::reason_code);
            Report { class: vm.class::<SslError>(), number, text: None, cause, verdict: None }.raise(vm)
        })
    }
}

/// Why an operation on a connection did not finish.
pub struct Failure {
    /// What `SSL_get_error` said.
    pub code: i32,
    pub errno: i32,
    pub errors: ErrorStack,
}

impl Failure {
    pub fn raise(self, vm: &Vm, verdict: X509VerifyResult, host: Option<&Str>) -> Raised {
        const VERIFY_FAILED: i32 = 134;
        const UNEXPECTED_EOF: i32 = 294;
        let cause = self.errors.errors().last();
        let reason = cause.filter(|cause| cause.library_code() == SSL_LIBRARY).map(Error::reason_code);
        let report = |class, text| Report { class, number: self.code, text, cause, verdict: None };
        let errno = system_error(&self.errors).or(Some(self.errno).filter(|_| self.code == sys::SSL_ERROR_SYSCALL));
        let report = match (self.code, reason) {
            (sys::SSL_ERROR_ZERO_RETURN, _) => {
                report(vm.class::<ZeroReturnError>(), Some("TLS/SSL connection has been closed (EOF)"))
            }
            (sys::SSL_ERROR_WANT_READ, _) => {
                report(vm.class::<WantReadError>(), Some("The operation did not complete (read)"))
            }
            (sys::SSL_ERROR_WANT_WRITE, _) => {
                report(vm.class::<WantWriteError>(), Some("The operation did not complete (write)"))
            }
            (_, Some(UNEXPECTED_EOF)) => return eof(vm, cause),
            (_, Some(VERIFY_FAILED)) => {
                let mismatch = |what| {
                    format!(
                        "{what} mismatch, certificate is not valid for '{}'.",
                        host.map(Str::to_string).unwrap_or_default()
                    )
                };
                let explanation = match verdict.as_raw() {
                    sys::X509_V_ERR_HOSTNAME_MISMATCH => mismatch("Hostname"),
                    sys::X509_V_ERR_IP_ADDRESS_MISMATCH => mismatch("IP address"),
                    _ => verdict.error_string().into(),
                };
                Report {
                    verdict: Some((verdict.as_raw(), explanation)),
                    ..report(vm.class::<VerificationError>(), None)
                }
            }
            _ if let Some(errno @ 1..) = errno => return os_error(vm, errno, None, None),
            (sys::SSL_ERROR_SYSCALL, _) if cause.is_none() => return eof(vm, None),
            (sys::SSL_ERROR_SYSCALL | sys::SSL_ERROR_SSL, _) => {
                report(vm.class::<SslError>(), cause.is_none().then_some("A failure in the SSL library occurred"))
            }
            _ => Report { number: INVALID_CODE, ..report(vm.class::<SslError>(), Some("Invalid error code")) },
        };
        report.raise(vm)
    }
}
