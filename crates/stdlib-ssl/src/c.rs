//! The parts of OpenSSL that the `openssl` crate lacks, or offers only while a context is being built.
//!
//! Every call is made under the interpreter's lock and none of them waits, so one thread at a time uses an object. That
//! is why a shared reference is enough to change one.

#![expect(improper_ctypes, reason = "a reference to one of the crate's opaque types is OpenSSL's pointer")]

use std::ffi::{c_char, c_int, c_long, c_uint, c_ulong, c_void};
use std::ptr;

use foreign_types::{ForeignType, ForeignTypeRef, foreign_type};
use keelback_stdlib_os::Text;
use openssl::asn1::{Asn1IntegerRef, Asn1ObjectRef, Asn1StringRef};
use openssl::dh::DhRef;
use openssl::error::ErrorStack;
use openssl::pkey::Params;
use openssl::ssl::{SslCipherRef, SslContextRef, SslRef, SslSessionRef};
use openssl::stack::StackRef;
use openssl::x509::store::X509StoreRef;
use openssl::x509::verify::X509VerifyParamRef;
use openssl::x509::{GeneralNameRef, X509, X509NameEntryRef, X509NameRef, X509ObjectRef, X509Ref};
use openssl_sys as sys;

unsafe extern "C" {
    pub safe fn SSL_CTX_get_options(context: &SslContextRef) -> u64;
    pub safe fn SSL_CTX_set_options(context: &SslContextRef, options: u64) -> u64;
    pub safe fn SSL_CTX_clear_options(context: &SslContextRef, options: u64) -> u64;
    pub safe fn SSL_CTX_set_verify(context: &SslContextRef, mode: c_int, callback: Option<&()>);
    pub safe fn SSL_CTX_set_cipher_list(context: &SslContextRef, list: Text) -> c_int;
    pub safe fn SSL_CTX_get_ciphers(context: &SslContextRef) -> Option<&StackRef<openssl::ssl::SslCipher>>;
    pub safe fn SSL_CTX_set_num_tickets(context: &SslContextRef, count: usize) -> c_int;
    pub safe fn SSL_CTX_get0_param(context: &SslContextRef) -> &X509VerifyParamRef;
    pub safe fn SSL_CTX_use_certificate_chain_file(context: &SslContextRef, path: Text) -> c_int;
    pub safe fn SSL_CTX_use_PrivateKey_file(context: &SslContextRef, path: Text, format: c_int) -> c_int;
    pub safe fn SSL_CTX_check_private_key(context: &SslContextRef) -> c_int;
    pub safe fn SSL_CTX_load_verify_locations(
        context: &SslContextRef,
        file: Option<Text>,
        folder: Option<Text>,
    ) -> c_int;
    pub safe fn SSL_CTX_use_psk_identity_hint(context: &SslContextRef, hint: Option<Text>) -> c_int;

    pub safe fn SSL_do_handshake(connection: &SslRef) -> c_int;
    pub safe fn SSL_shutdown(connection: &SslRef) -> c_int;
    pub safe fn SSL_get_shutdown(connection: &SslRef) -> c_int;
    pub safe fn SSL_set_shutdown(connection: &SslRef, state: c_int);
    pub safe fn SSL_get_error(connection: &SslRef, result: c_int) -> c_int;
    pub safe fn SSL_set_verify(connection: &SslRef, mode: c_int, callback: Option<&()>);
    pub safe fn SSL_set_post_handshake_auth(connection: &SslRef, is_offered: c_int);
    pub safe fn SSL_verify_client_post_handshake(connection: &SslRef) -> c_int;
    pub safe fn SSL_set_SSL_CTX(connection: &SslRef, context: &SslContextRef) -> *mut c_void;
    pub safe fn SSL_set_session(connection: &SslRef, session: &SslSessionRef) -> c_int;
    pub safe fn SSL_get_ciphers(connection: &SslRef) -> Option<&StackRef<openssl::ssl::SslCipher>>;
    pub safe fn SSL_get_client_ciphers(connection: &SslRef) -> Option<&StackRef<openssl::ssl::SslCipher>>;

    pub safe fn SSL_CIPHER_get_id(cipher: &SslCipherRef) -> u32;
    pub safe fn SSL_CIPHER_is_aead(cipher: &SslCipherRef) -> c_int;
    pub safe fn SSL_CIPHER_get_cipher_nid(cipher: &SslCipherRef) -> c_int;
    pub safe fn SSL_CIPHER_get_digest_nid(cipher: &SslCipherRef) -> c_int;
    pub safe fn SSL_CIPHER_get_kx_nid(cipher: &SslCipherRef) -> c_int;
    pub safe fn SSL_CIPHER_get_auth_nid(cipher: &SslCipherRef) -> c_int;
    pub safe fn SSL_SESSION_has_ticket(session: &SslSessionRef) -> c_int;
    pub safe fn SSL_SESSION_get_ticket_lifetime_hint(session: &SslSessionRef) -> c_ulong;

    pub safe fn X509_VERIFY_PARAM_get_flags(parameters: &X509VerifyParamRef) -> c_ulong;
    pub safe fn X509_VERIFY_PARAM_set_flags(parameters: &X509VerifyParamRef, flags: c_ulong) -> c_int;
    pub safe fn X509_VERIFY_PARAM_clear_flags(parameters: &X509VerifyParamRef, flags: c_ulong) -> c_int;
    pub safe fn X509_VERIFY_PARAM_get_hostflags(parameters: &X509VerifyParamRef) -> c_uint;
    pub safe fn X509_VERIFY_PARAM_set_hostflags(parameters: &X509VerifyParamRef, flags: c_uint);
    pub safe fn X509_STORE_add_cert(store: &X509StoreRef, certificate: &X509Ref) -> c_int;
    pub safe fn X509_check_ca(certificate: &X509Ref) -> c_int;
    pub safe fn X509_NAME_ENTRY_set(entry: &X509NameEntryRef) -> c_int;
    safe fn X509_OBJECT_get_type(object: &X509ObjectRef) -> c_int;

    pub safe fn OBJ_sn2nid(name: Text) -> c_int;
    pub safe fn ERR_clear_error();
    pub safe fn RAND_status() -> c_int;

    pub safe fn BIO_ctrl_pending(bio: &BioRef) -> usize;
    safe fn BIO_up_ref(bio: &BioRef) -> c_int;
    safe fn i2a_ASN1_INTEGER(out: &BioRef, number: &Asn1IntegerRef) -> c_int;
    safe fn GENERAL_NAME_print(out: &BioRef, name: &GeneralNameRef) -> c_int;
    safe fn X509_NAME_print_ex(out: &BioRef, name: &X509NameRef, indent: c_int, flags: c_ulong) -> c_int;
    safe fn PEM_write_bio_X509_AUX(out: &BioRef, certificate: &X509Ref) -> c_int;
    safe fn X509_STORE_get1_objects(store: &X509StoreRef) -> *mut sys::stack_st_X509_OBJECT;
}

/// Turns OpenSSL's status into the errors that it has queued.
pub fn check(status: c_int) -> Result<(), ErrorStack> {
    if status > 0 { Ok(()) } else { Err(ErrorStack::get()) }
}

/// The commands of `SSL_CTX_ctrl` that take no pointer.
#[derive(Clone, Copy)]
pub enum Control {
    /// One of the twelve counters of the session cache.
    Statistic(u8),
    SetMinimumVersion,
    SetMaximumVersion,
    MinimumVersion,
    MaximumVersion,
}

pub fn control(context: &SslContextRef, control: Control, number: c_long) -> c_long {
    const FIRST_STATISTIC: c_int = 20;
    let command = match control {
        Control::Statistic(index) => FIRST_STATISTIC + c_int::from(index.min(11)),
        Control::SetMinimumVersion => sys::SSL_CTRL_SET_MIN_PROTO_VERSION,
        Control::SetMaximumVersion => sys::SSL_CTRL_SET_MAX_PROTO_VERSION,
        Control::MinimumVersion => sys::SSL_CTRL_GET_MIN_PROTO_VERSION,
        Control::MaximumVersion => sys::SSL_CTRL_GET_MAX_PROTO_VERSION,
    };
    // SAFETY: these commands ignore the pointer.
    unsafe { sys::SSL_CTX_ctrl(context.as_ptr(), command, number, ptr::null_mut()) }
}

pub fn set_group(context: &SslContextRef, mut nid: c_int) -> Result<(), ErrorStack> {
    const SET_GROUPS: c_int = 91;
    // SAFETY: the command reads a list of one number.
    check(unsafe { sys::SSL_CTX_ctrl(context.as_ptr(), SET_GROUPS, 1, (&raw mut nid).cast()) } as c_int)
}

pub fn set_dh(context: &SslContextRef, parameters: &DhRef<Params>) -> Result<(), ErrorStack> {
    // SAFETY: both are alive, and the context takes a reference of its own.
    check(unsafe { sys::SSL_CTX_set_tmp_dh(context.as_ptr(), parameters.as_ptr()) } as c_int)
}

/// Tells whether the list was well formed.
pub fn offer_protocols(context: &SslContextRef, list: &[u8]) -> bool {
    // SAFETY: the pointer and the length are those of a slice, which is copied.
    c_uint::try_from(list.len())
        .is_ok_and(|len| unsafe { sys::SSL_CTX_set_alpn_protos(context.as_ptr(), list.as_ptr(), len) } == 0)
}

/// Gives the status, and appends what was read to `data`, up to its capacity.
pub fn read(connection: &SslRef, data: &mut Vec<u8>, most: usize) -> c_int {
    let (room, mut count) = (&mut data.spare_capacity_mut()[..most], 0);
    // SAFETY: OpenSSL initialises `count` bytes of the room.
    unsafe {
        let status = sys::SSL_read_ex(connection.as_ptr(), room.as_mut_ptr().cast(), room.len(), &mut count);
        data.set_len(data.len() + count);
        status
    }
}

/// Succeeds once all of `data` is written. Until then it is called again with the same data.
pub fn write(connection: &SslRef, data: &[u8]) -> c_int {
    // SAFETY: the pointer and the length are those of a slice.
    unsafe { sys::SSL_write_ex(connection.as_ptr(), data.as_ptr().cast(), data.len(), &mut 0) }
}

/// The certificates of a store, and how many revocation lists it has.
pub fn store_contents(store: &X509StoreRef) -> (Vec<X509>, usize) {
    const REVOCATION_LIST: c_int = 2;
    let objects = X509_STORE_get1_objects(store);
    if objects.is_null() {
        return (Vec::new(), 0);
    }
    // SAFETY: the stack and its items are copies that we own.
    let objects = unsafe { openssl::stack::Stack::<openssl::x509::X509Object>::from_ptr(objects) };
    let certificates = objects.iter().filter_map(|object| Some(object.x509()?.to_owned())).collect();
    (certificates, objects.iter().filter(|object| X509_OBJECT_get_type(object) == REVOCATION_LIST).count())
}

/// Takes one certificate off the front of `data`.
pub fn take_der(data: &mut &[u8]) -> Result<X509, ErrorStack> {
    let mut cursor = data.as_ptr();
    // SAFETY: OpenSSL moves the cursor within the slice, and gives a certificate that we own or null.
    unsafe {
        let certificate = sys::d2i_X509(ptr::null_mut(), &mut cursor, data.len() as c_long);
        check((!certificate.is_null()).into())?;
        *data = &data[cursor.offset_from_unsigned(data.as_ptr())..];
        Ok(X509::from_ptr(certificate))
    }
}

/// The whole text. The crate's own conversion stops at a null character, which a forged name may hold.
pub fn to_utf8(text: &Asn1StringRef) -> Result<Vec<u8>, ErrorStack> {
    let mut bytes = ptr::null_mut();
    // SAFETY: on success there are `len` bytes, which we free.
    unsafe {
        let len =
            usize::try_from(sys::ASN1_STRING_to_UTF8(&mut bytes, text.as_ptr())).map_err(|_| ErrorStack::get())?;
        let copy = if len == 0 { Vec::new() } else { std::slice::from_raw_parts(bytes, len).to_vec() };
        sys::OPENSSL_free(bytes.cast());
        Ok(copy)
    }
}

/// An object's long name, unless it has none or `is_numeric` asks for its dotted numbers.
pub fn object_text(object: &Asn1ObjectRef, is_numeric: bool) -> String {
    // SAFETY: OpenSSL writes no more than the buffer holds, and tells how much it needs.
    let fill = |buffer: &mut [u8]| unsafe {
        sys::OBJ_obj2txt(
            buffer.as_mut_ptr().cast::<c_char>(),
            buffer.len() as c_int,
            object.as_ptr(),
            is_numeric.into(),
        )
    };
    let len = usize::try_from(fill(&mut [0])).unwrap_or(0);
    let mut buffer = vec![0; len + 1];
    fill(&mut buffer);
    String::from_utf8_lossy(&buffer[..len]).into_owned()
}

pub fn object_numbered(nid: c_int) -> Option<&'static Asn1ObjectRef> {
    // SAFETY: the result is null, or lies in a table that is never freed.
    unsafe { sys::OBJ_nid2obj(nid).as_mut().map(|object| Asn1ObjectRef::from_ptr(object)) }
}

/// Zero if there is no such object.
pub fn nid_of_text(text: Text, allows_names: bool) -> c_int {
    // SAFETY: the text is a C string. The object is ours to free, and both functions accept null.
    unsafe {
        let object = sys::OBJ_txt2obj(text.as_pointer(), (!allows_names).into());
        let nid = sys::OBJ_obj2nid(object);
        sys::ASN1_OBJECT_free(object);
        nid
    }
}

pub fn add_entropy(data: &[u8], entropy: f64) {
    for chunk in data.chunks(c_int::MAX as usize) {
        // SAFETY: the pointer and the length are those of a slice.
        unsafe { sys::RAND_add(chunk.as_ptr().cast(), chunk.len() as c_int, entropy) }
    }
}

foreign_type! {
    type CType = sys::BIO;
    fn drop = sys::BIO_free_all;

    pub struct Bio;
    pub struct BioRef;
}

impl Bio {
    /// A queue of bytes.
    pub fn memory() -> Result<Self, ErrorStack> {
        // SAFETY: that is a method table.
        unsafe { Self::with_method(sys::BIO_s_mem()) }
    }

    /// # Safety
    /// `method` is a table that is never freed.
    pub unsafe fn with_method(method: *const sys::BIO_METHOD) -> Result<Self, ErrorStack> {
        // SAFETY: the caller's promise. We own the result, unless it is null.
        unsafe {
            let bio = sys::BIO_new(method);
            check((!bio.is_null()).into()).map(|()| Self::from_ptr(bio))
        }
    }

    fn printed(print: impl FnOnce(&BioRef) -> c_int) -> Result<String, ErrorStack> {
        let out = Self::memory()?;
        check((print(&out) >= 0).into())?;
        let mut text = vec![0; BIO_ctrl_pending(&out)];
        out.read(&mut text);
        Ok(String::from_utf8_lossy(&text).into_owned())
    }
}

impl BioRef {
    /// The buffer is no longer than what is pending.
    pub fn read(&self, buffer: &mut [u8]) {
        for chunk in buffer.chunks_mut(c_int::MAX as usize) {
            // SAFETY: the pointer and the length are those of a slice.
            unsafe { sys::BIO_read(self.as_ptr(), chunk.as_mut_ptr().cast(), chunk.len() as c_int) };
        }
    }

    pub fn write(&self, data: &[u8]) -> Result<(), ErrorStack> {
        data.chunks(c_int::MAX as usize).try_for_each(|chunk| {
            // SAFETY: the pointer and the length are those of a slice.
            check(unsafe { sys::BIO_write(self.as_ptr(), chunk.as_ptr().cast(), chunk.len() as c_int) })
        })
    }

    /// Whether an empty queue has ended, or asks its reader to try again.
    pub fn set_ended(&self, has_ended: bool) {
        // SAFETY: the command ignores the pointer.
        unsafe {
            sys::BIO_clear_retry_flags(self.as_ptr());
            sys::BIO_ctrl(
                self.as_ptr(),
                sys::BIO_C_SET_BUF_MEM_EOF_RETURN,
                if has_ended { 0 } else { -1 },
                ptr::null_mut(),
            );
        }
    }
}

pub fn attach(connection: &SslRef, incoming: &BioRef, outgoing: &BioRef) {
    BIO_up_ref(incoming);
    if !ptr::eq(incoming, outgoing) {
        BIO_up_ref(outgoing);
    }
    // SAFETY: the connection takes over the one reference to each that was just added.
    unsafe { sys::SSL_set_bio(connection.as_ptr(), incoming.as_ptr(), outgoing.as_ptr()) }
}

pub fn serial_text(certificate: &X509Ref) -> Result<String, ErrorStack> {
    Bio::printed(|out| i2a_ASN1_INTEGER(out, certificate.serial_number()))
}

pub fn general_name_text(name: &GeneralNameRef) -> Result<String, ErrorStack> {
    Bio::printed(|out| GENERAL_NAME_print(out, name))
}

pub fn name_text(name: &X509NameRef) -> Result<String, ErrorStack> {
    const RFC_2253: c_ulong = 0x111_0317;
    Bio::printed(|out| X509_NAME_print_ex(out, name, 0, RFC_2253))
}

/// PEM, with the trust settings.
pub fn trusted_pem(certificate: &X509Ref) -> Result<String, ErrorStack> {
    Bio::printed(|out| PEM_write_bio_X509_AUX(out, certificate))
}

/// The kind and the raw bytes of a name that is an e-mail address, a host or a URI.
pub fn general_name_string(name: &GeneralNameRef) -> Option<(&'static str, &[u8])> {
    // SAFETY: names of these kinds hold a string, which lives as long as they do.
    unsafe {
        let kind = match (*name.as_ptr()).type_ {
            sys::GEN_EMAIL => "email",
            sys::GEN_DNS => "DNS",
            sys::GEN_URI => "URI",
            _ => return None,
        };
        Some((kind, Asn1StringRef::from_ptr((*name.as_ptr()).d.cast()).as_slice()))
    }
}

/// So that an end of file can be told from a failed system call.
pub fn clear_errno() {
    // SAFETY: it is the address of this thread's `errno`.
    unsafe { *libc::__errno_location() = 0 }
}
