//! `_ssl` and `_hashlib`, on an OpenSSL that is built in and starts when it is first used.
//!
//! All `unsafe` code is in `c`, `callbacks` and `transport`.

#![deny(unsafe_code)]

#[expect(unsafe_code)]
mod c;
#[expect(unsafe_code)]
mod callbacks;
mod certificate;
mod connection;
mod context;
mod error;
mod hashlib;
mod hooks;
mod memory_bio;
mod session;
#[expect(unsafe_code)]
mod transport;
mod turn;

use std::ffi::{CString, OsStr};
use std::os::unix::ffi::OsStrExt;

use keelback_builtins::text::buffer::Data;
use keelback_builtins::text::codecs::fs_decode;
use keelback_core::native::ModuleDef;
use keelback_core::prelude::*;
use keelback_stdlib_os::{OsText, Text};
use openssl::nid::Nid;
use openssl::x509::X509;
use openssl_sys as sys;

use crate::certificate::Certificate;
use crate::connection::Connection;
use crate::context::Context;
use crate::error::{
    EofError, OrSslError, SslError, SyscallError, VerificationError, WantReadError, WantWriteError, ZeroReturnError,
};
use crate::memory_bio::MemoryBio;
use crate::session::Session;

pub static MODULES: &[&ModuleDef] = &[&hashlib::module::MODULE, &module::MODULE];

const MINIMUM_SUPPORTED: i32 = -2;
const MAXIMUM_SUPPORTED: i32 = -1;

fn zeros(vm: &Vm, len: usize) -> PyResult<Vec<u8>> {
    let mut bytes = Vec::new();
    bytes.make_exact_room(vm, len)?;
    bytes.resize(len, 0);
    Ok(bytes)
}

fn c_string(vm: &Vm, text: &str) -> PyResult<CString> {
    CString::new(text).map_err(|_| vm.value_error("embedded null character"))
}

/// Defines OpenSSL's constants, with Python's prefix in place of its own.
macro_rules! renamed {
    ($vm:ident, $dict:ident, $theirs:literal => $ours:literal: $($name:ident)*) => {
        $($dict.define($vm, &stringify!($name).replacen($theirs, $ours, 1), sys::$name);)*
    };
}

fn define_constants(vm: &Vm, dict: &Dict) {
    renamed!(vm, dict, "" => "": SSL_ERROR_ZERO_RETURN SSL_ERROR_WANT_READ SSL_ERROR_WANT_WRITE SSL_ERROR_WANT_X509_LOOKUP
        SSL_ERROR_SYSCALL SSL_ERROR_SSL SSL_ERROR_WANT_CONNECT);
    renamed!(vm, dict, "SSL_" => "": SSL_OP_NO_SSLv2 SSL_OP_NO_SSLv3 SSL_OP_NO_TLSv1 SSL_OP_NO_TLSv1_1 SSL_OP_NO_TLSv1_2
        SSL_OP_NO_TLSv1_3 SSL_OP_CIPHER_SERVER_PREFERENCE SSL_OP_SINGLE_DH_USE SSL_OP_SINGLE_ECDH_USE SSL_OP_NO_TICKET
        SSL_OP_LEGACY_SERVER_CONNECT SSL_OP_NO_COMPRESSION SSL_OP_ENABLE_MIDDLEBOX_COMPAT SSL_OP_NO_RENEGOTIATION
        SSL_OP_IGNORE_UNEXPECTED_EOF);
    renamed!(vm, dict, "X509_CHECK_FLAG" => "HOSTFLAG": X509_CHECK_FLAG_ALWAYS_CHECK_SUBJECT X509_CHECK_FLAG_NO_WILDCARDS
        X509_CHECK_FLAG_NEVER_CHECK_SUBJECT X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS X509_CHECK_FLAG_MULTI_LABEL_WILDCARDS
        X509_CHECK_FLAG_SINGLE_LABEL_SUBDOMAINS);
    renamed!(vm, dict, "SSL_AD" => "ALERT_DESCRIPTION": SSL_AD_CLOSE_NOTIFY SSL_AD_UNEXPECTED_MESSAGE SSL_AD_BAD_RECORD_MAC
        SSL_AD_RECORD_OVERFLOW SSL_AD_DECOMPRESSION_FAILURE SSL_AD_HANDSHAKE_FAILURE SSL_AD_BAD_CERTIFICATE
        SSL_AD_UNSUPPORTED_CERTIFICATE SSL_AD_CERTIFICATE_REVOKED SSL_AD_CERTIFICATE_EXPIRED SSL_AD_CERTIFICATE_UNKNOWN
        SSL_AD_ILLEGAL_PARAMETER SSL_AD_UNKNOWN_CA SSL_AD_ACCESS_DENIED SSL_AD_DECODE_ERROR SSL_AD_DECRYPT_ERROR
        SSL_AD_PROTOCOL_VERSION SSL_AD_INSUFFICIENT_SECURITY SSL_AD_INTERNAL_ERROR SSL_AD_USER_CANCELLED
        SSL_AD_NO_RENEGOTIATION SSL_AD_UNSUPPORTED_EXTENSION SSL_AD_CERTIFICATE_UNOBTAINABLE SSL_AD_UNRECOGNIZED_NAME
        SSL_AD_BAD_CERTIFICATE_STATUS_RESPONSE SSL_AD_BAD_CERTIFICATE_HASH_VALUE SSL_AD_UNKNOWN_PSK_IDENTITY);
    let numbers = [
        ("SSL_ERROR_EOF", error::EOF),
        ("SSL_ERROR_INVALID_ERROR_CODE", error::INVALID_CODE),
        ("CERT_NONE", 0),
        ("CERT_OPTIONAL", 1),
        ("CERT_REQUIRED", 2),
        ("PROTOCOL_SSLv23", context::PROTOCOL_TLS),
        ("PROTOCOL_TLS", context::PROTOCOL_TLS),
        ("PROTOCOL_TLS_CLIENT", context::PROTOCOL_CLIENT),
        ("PROTOCOL_TLS_SERVER", context::PROTOCOL_SERVER),
        ("PROTO_MINIMUM_SUPPORTED", MINIMUM_SUPPORTED),
        ("PROTO_MAXIMUM_SUPPORTED", MAXIMUM_SUPPORTED),
        ("PROTO_SSLv3", sys::SSL3_VERSION),
        ("PROTO_TLSv1", sys::TLS1_VERSION),
        ("PROTO_TLSv1_1", sys::TLS1_1_VERSION),
        ("PROTO_TLSv1_2", sys::TLS1_2_VERSION),
        ("PROTO_TLSv1_3", sys::TLS1_3_VERSION),
        ("ENCODING_PEM", certificate::PEM),
        ("ENCODING_PEM_AUX", certificate::PEM_WITH_TRUST),
        ("ENCODING_DER", certificate::DER),
    ];
    let fixed = context::FIXED_PROTOCOLS.map(|(name, number, _)| (name, number));
    numbers.into_iter().chain(fixed).for_each(|(name, number)| dict.define(vm, name, number));
    for (name, flags) in [
        ("OP_ALL", context::WORKAROUNDS),
        ("OP_ENABLE_KTLS", 1 << 3),
        ("VERIFY_DEFAULT", 0),
        ("VERIFY_CRL_CHECK_LEAF", sys::X509_V_FLAG_CRL_CHECK),
        ("VERIFY_CRL_CHECK_CHAIN", sys::X509_V_FLAG_CRL_CHECK | sys::X509_V_FLAG_CRL_CHECK_ALL),
        ("VERIFY_X509_STRICT", sys::X509_V_FLAG_X509_STRICT),
        ("VERIFY_ALLOW_PROXY_CERTS", sys::X509_V_FLAG_ALLOW_PROXY_CERTS),
        ("VERIFY_X509_TRUSTED_FIRST", sys::X509_V_FLAG_TRUSTED_FIRST),
        ("VERIFY_X509_PARTIAL_CHAIN", sys::X509_V_FLAG_PARTIAL_CHAIN),
    ] {
        dict.define(vm, name, flags);
    }
    for (features, has) in
        [("SNI TLS_UNIQUE ECDH ALPN PSK PHA TLSv1 TLSv1_1 TLSv1_2 TLSv1_3", true), ("NPN SSLv2 SSLv3", false)]
    {
        features.split(' ').for_each(|feature| dict.define(vm, &format!("HAS_{feature}"), has));
    }
}

/// The number, the short name, the long name and the dotted form of an ASN.1 object.
fn describe_object(vm: &Vm, nid: i32) -> Option<Value> {
    let (object, nid) = (c::object_numbered(nid).filter(|_| nid != 0), Nid::from_raw(nid));
    c::ERR_clear_error();
    let dotted = Some(c::object_text(object?, true)).filter(|dotted| !dotted.is_empty());
    Some((nid.as_raw(), nid.short_name().ok(), nid.long_name().ok(), dotted).into_value(vm))
}

/// TLS for the ssl module.
#[module("_ssl", classes = [
    Context, Connection, MemoryBio, Session, Certificate, SslError, VerificationError, ZeroReturnError, WantReadError,
    WantWriteError, SyscallError, EofError,
])]
mod module {
    #[setup]
    fn setup(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        define_constants(vm, dict);
        let number = openssl::version::number();
        let parts = (number >> 28, (number >> 20) & 0xff, (number >> 12) & 0xff, (number >> 4) & 0xff, number & 0xf);
        dict.define(vm, "OPENSSL_VERSION", openssl::version::version());
        dict.define(vm, "OPENSSL_VERSION_NUMBER", number);
        dict.define(vm, "OPENSSL_VERSION_INFO", parts);
        dict.define(vm, "_OPENSSL_API_VERSION", parts);
        dict.define(vm, "_DEFAULT_CIPHERS", context::CIPHERS);
        Ok(())
    }

    /// The variables that name the trusted certificates, each followed by the system's own place for them.
    #[function]
    fn get_default_verify_paths(vm: &Vm) -> Ref<Tuple> {
        let pairs = context::default_paths().map(|(variable, path)| {
            [variable.into_value(vm), fs_decode(vm, path.unwrap_or_default().as_os_str().as_bytes()).into()]
        });
        vm.tuple_cloned(pairs.as_flattened())
    }

    /// Describes an ASN.1 object, given its dotted form or, with `name`, a name.
    #[function("txt, name=False")]
    fn txt2obj(vm: &Vm, text: &str, allows_names: bool) -> PyResult {
        let nid = c::nid_of_text(Text::new(&c_string(vm, text)?), allows_names);
        describe_object(vm, nid).ok_or_else(|| vm.value_error(format!("unknown object '{text}'")))
    }

    /// Describes an ASN.1 object, given OpenSSL's number for it.
    #[function]
    fn nid2obj(vm: &Vm, nid: i32) -> PyResult {
        if nid < 0 {
            return Err(vm.value_error("NID must be positive."));
        }
        describe_object(vm, nid).ok_or_else(|| vm.value_error(format!("unknown NID {nid}")))
    }

    /// Mixes bytes into OpenSSL's random generator.
    #[function(name = "RAND_add")]
    fn add_entropy(vm: &Vm, data: &Value, entropy: f64) -> PyResult<()> {
        let text = data.downcast::<Str>().map(|text| Ok(Data::Borrowed(text.as_bytes())));
        text.unwrap_or_else(|| Data::of(vm, data)).map(|data| c::add_entropy(&data, entropy))
    }

    /// Random bytes that are fit for keys.
    #[function(name = "RAND_bytes")]
    fn random_bytes(vm: &Vm, count: i32) -> PyResult<Vec<u8>> {
        let mut bytes = zeros(vm, usize::try_from(count).map_err(|_| vm.value_error("num must be positive"))?)?;
        openssl::rand::rand_bytes(&mut bytes).or_ssl_error(vm).map(|()| bytes)
    }

    /// Whether OpenSSL's random generator has been seeded.
    #[function(name = "RAND_status")]
    fn is_seeded() -> bool {
        c::RAND_status() == 1
    }

    /// The fields of the certificate in a PEM file.
    #[function]
    fn _test_decode_cert(vm: &Vm, path: OsText) -> PyResult {
        let text =
            std::fs::read(OsStr::from_bytes(path.0.as_bytes())).map_err(|_| error::plain(vm, "Can't open file"))?;
        let certificate = i32::try_from(text.len()).ok().and_then(|_| X509::from_pem(&text).ok());
        let certificate = certificate.ok_or_else(|| error::plain(vm, "Error decoding PEM-encoded file"))?;
        certificate::describe(vm, &certificate)
    }
}
