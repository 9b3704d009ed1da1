//! `_SSLContext`: the settings that connections are made with.

mod credentials;
mod settings;

use std::cell::{Cell, RefCell};
use std::fs::File;

use keelback_builtins::text::buffer::Data;
use keelback_core::prelude::*;
use keelback_stdlib_os::{Socket, Text};
use openssl::error::ErrorStack;
use openssl::nid::Nid;
use openssl::ssl::{SslCipherRef, SslContext, SslMethod, SslMode};
use openssl_sys as sys;

pub use self::credentials::default_paths;
use crate::c::{self, Control};
use crate::connection::{Carrier, Connection};
use crate::error::{self, OrSslError};
use crate::memory_bio::MemoryBio;
use crate::turn::Turn;
use crate::{c_string, callbacks};

pub const PROTOCOL_TLS: i32 = 2;
pub const PROTOCOL_CLIENT: i32 = 0x10;
pub const PROTOCOL_SERVER: i32 = 0x11;
/// The protocols that allow one version only.
pub const FIXED_PROTOCOLS: [(&str, i32, i32); 3] = [
    ("PROTOCOL_TLSv1", 3, sys::TLS1_VERSION),
    ("PROTOCOL_TLSv1_1", 4, sys::TLS1_1_VERSION),
    ("PROTOCOL_TLSv1_2", 5, sys::TLS1_2_VERSION),
];

pub const CIPHERS: &str = "@SECLEVEL=2:ECDH+AESGCM:ECDH+CHACHA20:ECDH+AES:DHE+AES:!aNULL:!eNULL:!aDSS:!SHA1:!AESCCM";
pub const WORKAROUNDS: u64 = sys::SSL_OP_ALL & !sys::SSL_OP_DONT_INSERT_EMPTY_FRAGMENTS;

/// Settings, certificates and keys for TLS connections.
#[class("_ssl._SSLContext", subclassable, methods = [methods, credentials::methods, settings::methods])]
#[derive(Trace)]
pub struct Context {
    #[trace(skip)]
    pub raw: SslContext,
    pub protocol: i32,
    pub checks_hostname: Cell<bool>,
    pub authenticates_later: Cell<bool>,
    /// For ALPN, each after its length.
    pub protocols: RefCell<Vec<u8>>,
    pub on_message: Field<Option<Value>>,
    pub on_server_name: Field<Option<Value>>,
    pub client_keys: Field<Option<Value>>,
    pub server_keys: Field<Option<Value>>,
    #[trace(skip)]
    pub key_log: RefCell<Option<File>>,
    key_log_name: Field,
    /// Taken while a key is loaded, which may ask Python code for its password.
    loading: Turn,
}

fn warn_deprecated(vm: &Vm, what: &str) -> PyResult<()> {
    vm.warn::<exc::DeprecationWarning>(&format!("ssl.{what} is deprecated"), 2)
}

fn with_safe_defaults(method: SslMethod, only_version: Option<i32>) -> Result<SslContext, ErrorStack> {
    let mut builder = SslContext::builder(method)?;
    builder.set_cipher_list(CIPHERS)?;
    builder.set_mode(SslMode::ACCEPT_MOVING_WRITE_BUFFER | SslMode::AUTO_RETRY | SslMode::RELEASE_BUFFERS);
    builder.set_session_id_context(b"Python")?;
    let raw = builder.build();
    let options = sys::SSL_OP_NO_SSLv3 | sys::SSL_OP_NO_COMPRESSION | sys::SSL_OP_CIPHER_SERVER_PREFERENCE;
    c::SSL_CTX_set_options(&raw, WORKAROUNDS | options);
    c::check(c::control(&raw, Control::SetMinimumVersion, only_version.unwrap_or(sys::TLS1_2_VERSION).into()) as i32)?;
    c::check(c::control(&raw, Control::SetMaximumVersion, only_version.unwrap_or(0).into()) as i32)?;
    c::X509_VERIFY_PARAM_set_hostflags(c::SSL_CTX_get0_param(&raw), sys::X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    c::check(c::X509_VERIFY_PARAM_set_flags(c::SSL_CTX_get0_param(&raw), sys::X509_V_FLAG_TRUSTED_FIRST))?;
    Ok(raw)
}

fn describe_cipher(vm: &Vm, cipher: &SslCipherRef) -> Value {
    let (dict, long_name) = (vm.new_dict(), |nid| (nid != 0).then(|| Nid::from_raw(nid).long_name().ok()).flatten());
    dict.define(vm, "id", c::SSL_CIPHER_get_id(cipher));
    dict.define(vm, "name", cipher.name());
    dict.define(vm, "protocol", cipher.version());
    dict.define(vm, "description", cipher.description().trim_end_matches('\n'));
    dict.define(vm, "strength_bits", cipher.bits().secret);
    dict.define(vm, "alg_bits", cipher.bits().algorithm);
    dict.define(vm, "aead", c::SSL_CIPHER_is_aead(cipher) != 0);
    dict.define(vm, "symmetric", long_name(c::SSL_CIPHER_get_cipher_nid(cipher)));
    dict.define(vm, "digest", long_name(c::SSL_CIPHER_get_digest_nid(cipher)));
    dict.define(vm, "kea", long_name(c::SSL_CIPHER_get_kx_nid(cipher)));
    dict.define(vm, "auth", long_name(c::SSL_CIPHER_get_auth_nid(cipher)));
    dict.into()
}

#[methods(Context)]
mod methods {
    #[new]
    fn new(vm: &Vm, class: &Ref<Class>, protocol: i32) -> PyResult<Ref<Context>> {
        let fixed = FIXED_PROTOCOLS.iter().find(|&&(_, number, _)| number == protocol);
        let method = match (protocol, fixed) {
            (PROTOCOL_CLIENT, _) => SslMethod::tls_client(),
            (PROTOCOL_SERVER, _) => SslMethod::tls_server(),
            (PROTOCOL_TLS, _) => warn_deprecated(vm, "PROTOCOL_TLS").map(|()| SslMethod::tls())?,
            (_, Some((name, ..))) => warn_deprecated(vm, name).map(|()| SslMethod::tls())?,
            _ => return Err(vm.value_error(format!("invalid or unsupported protocol version {protocol}"))),
        };
        let context = Context {
            raw: with_safe_defaults(method, fixed.map(|&(.., version)| version)).or_ssl_error(vm)?,
            protocol,
            checks_hostname: (protocol == PROTOCOL_CLIENT).into(),
            authenticates_later: false.into(),
            protocols: RefCell::default(),
            on_message: Field::default(),
            on_server_name: Field::default(),
            client_keys: Field::default(),
            server_keys: Field::default(),
            key_log: RefCell::default(),
            key_log_name: Field::default(),
            loading: Turn::default(),
        };
        if context.checks_hostname.get() {
            context.require_certificate();
        }
        vm.alloc_as(class, context)
    }

    #[method("sock, server_side, server_hostname=None, *, owner=None, session=None")]
    fn _wrap_socket(
        vm: &Vm,
        this: &Ref<Context>,
        socket: &Ref<Socket>,
        is_server: bool,
        host: Option<&Value>,
        owner: Option<&Value>,
        session: Option<&Value>,
    ) -> PyResult<Ref<Connection>> {
        Connection::new(vm, this, Carrier::Socket(socket), is_server, host, owner, session)
    }

    #[method("incoming, outgoing, server_side, server_hostname=None, *, owner=None, session=None")]
    #[expect(clippy::too_many_arguments, reason = "the signature is Python's")]
    fn _wrap_bio(
        vm: &Vm,
        this: &Ref<Context>,
        incoming: &MemoryBio,
        outgoing: &MemoryBio,
        is_server: bool,
        host: Option<&Value>,
        owner: Option<&Value>,
        session: Option<&Value>,
    ) -> PyResult<Ref<Connection>> {
        Connection::new(vm, this, Carrier::Queues(incoming, outgoing), is_server, host, owner, session)
    }

    /// Chooses the ciphers of TLS 1.2 and before, in OpenSSL's syntax.
    #[method]
    fn set_ciphers(vm: &Vm, this: &Context, list: &str) -> PyResult<()> {
        let status = c::SSL_CTX_set_cipher_list(&this.raw, Text::new(&c_string(vm, list)?));
        c::check(status).map_err(|_| error::plain(vm, "No cipher can be selected."))
    }

    /// The ciphers that are enabled, best first.
    #[method]
    fn get_ciphers(vm: &Vm, this: &Context) -> Vec<Value> {
        c::SSL_CTX_get_ciphers(&this.raw).into_iter().flatten().map(|cipher| describe_cipher(vm, cipher)).collect()
    }

    #[method]
    fn _set_alpn_protocols(vm: &Vm, this: &Context, list: Data) -> PyResult<()> {
        if !c::offer_protocols(&this.raw, &list) {
            return Err(vm.value_error("invalid list of protocols"));
        }
        this.protocols.replace(list.to_vec());
        callbacks::choose_protocols(&this.raw);
        Ok(())
    }

    /// The counters of the session cache.
    #[method]
    fn session_stats(vm: &Vm, this: &Context) -> Ref<Dict> {
        const NAMES: &str = "number connect connect_good connect_renegotiate accept accept_good accept_renegotiate \
            hits - misses timeouts cache_full";
        let dict = vm.new_dict();
        for (index, name) in (0..).zip(NAMES.split(' ')).filter(|&(_, name)| name != "-") {
            dict.define(vm, name, c::control(&this.raw, Control::Statistic(index), 0));
        }
        dict
    }
}
