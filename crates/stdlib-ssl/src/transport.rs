//! How OpenSSL reads and writes a socket. It never waits, even if the socket would: the caller waits, without the lock.

use std::ffi::{c_char, c_int, c_long, c_void};
use std::sync::LazyLock;
use std::{io, ptr};

use foreign_types::ForeignType;
use openssl::error::ErrorStack;
use openssl_sys as sys;

use crate::c::Bio;

/// The flag that says the peer has closed its end.
const IN_EOF: c_int = 0x800;

unsafe extern "C" {
    fn BIO_test_flags(bio: *const sys::BIO, flags: c_int) -> c_int;
}

/// # Safety
/// `bio` is one of ours, whose data is a descriptor.
unsafe fn transfer(bio: *mut sys::BIO, direction: c_int, call: impl FnOnce(c_int) -> isize) -> c_int {
    // SAFETY: the caller's promise.
    unsafe {
        sys::BIO_clear_retry_flags(bio);
        let count = call(sys::BIO_get_data(bio).addr() as c_int);
        if count < 0 && matches!(io::Error::last_os_error().raw_os_error(), Some(libc::EAGAIN | libc::EINTR)) {
            sys::BIO_set_flags(bio, direction | sys::BIO_FLAGS_SHOULD_RETRY);
        } else if count == 0 && direction == sys::BIO_FLAGS_READ {
            sys::BIO_set_flags(bio, IN_EOF);
        }
        count as c_int
    }
}

unsafe extern "C" fn receive(bio: *mut sys::BIO, buffer: *mut c_char, len: c_int) -> c_int {
    // SAFETY: OpenSSL passes one of our objects, and a buffer of that length.
    unsafe { transfer(bio, sys::BIO_FLAGS_READ, |fd| libc::recv(fd, buffer.cast(), len as usize, libc::MSG_DONTWAIT)) }
}

unsafe extern "C" fn send(bio: *mut sys::BIO, data: *const c_char, len: c_int) -> c_int {
    const FLAGS: c_int = libc::MSG_DONTWAIT | libc::MSG_NOSIGNAL;
    // SAFETY: OpenSSL passes one of our objects, and data of that length.
    unsafe { transfer(bio, sys::BIO_FLAGS_WRITE, |fd| libc::send(fd, data.cast(), len as usize, FLAGS)) }
}

unsafe extern "C" fn control(bio: *mut sys::BIO, command: c_int, _: c_long, _: *mut c_void) -> c_long {
    // SAFETY: OpenSSL passes one of our objects.
    (command == sys::BIO_CTRL_FLUSH || command == sys::BIO_CTRL_EOF && unsafe { BIO_test_flags(bio, IN_EOF) } != 0)
        .into()
}

/// The address of a table that is made once and never freed.
static METHOD: LazyLock<usize> = LazyLock::new(|| {
    // SAFETY: the functions have the signatures that OpenSSL expects.
    unsafe {
        let method = sys::BIO_meth_new(sys::BIO_TYPE_NONE, c"Keelback socket".as_ptr());
        assert!(!method.is_null(), "OpenSSL is out of memory");
        sys::BIO_meth_set_read__fixed_rust(method, Some(receive));
        sys::BIO_meth_set_write__fixed_rust(method, Some(send));
        sys::BIO_meth_set_ctrl__fixed_rust(method, Some(control));
        method.expose_provenance()
    }
});

pub struct Transport(pub Bio);

impl Transport {
    pub fn new() -> Result<Self, ErrorStack> {
        // SAFETY: the table is never freed, and its objects need no other setting up.
        unsafe {
            let bio = Bio::with_method(ptr::with_exposed_provenance(*METHOD))?;
            sys::BIO_set_init(bio.as_ptr(), 1);
            Ok(Self(bio))
        }
    }

    /// Precedes each operation, since the socket may have been closed and its number given to another.
    pub fn use_descriptor(&self, descriptor: Option<c_int>) {
        // SAFETY: the data of our objects is a number, and never followed.
        unsafe { sys::BIO_set_data(self.0.as_ptr(), ptr::without_provenance_mut(descriptor.unwrap_or(-1) as usize)) }
    }
}
