//! `_SSLSocket`: one TLS connection, over a socket or a pair of queues.
//!
//! OpenSSL runs under the interpreter's lock and never waits. When it needs the socket to be ready, the wait happens
//! here, without the lock, so one thread can read while another writes.

use std::cell::Cell;
use std::io;
use std::net::IpAddr;

use keelback_builtins::text::buffer::{Data, WritableBuffer};
use keelback_core::heap::weak::WeakRef;
use keelback_core::prelude::*;
use keelback_stdlib_os::{Deadline, Socket};
use openssl::error::ErrorStack;
use openssl::ssl::{Ssl, SslCipherRef, SslRef};
use openssl::x509::X509Ref;
use openssl_sys as sys;

use crate::certificate::{self, Certificate};
use crate::context::{Context, PROTOCOL_CLIENT, PROTOCOL_SERVER};
use crate::error::{self, Failure, OrSslError};
use crate::memory_bio::MemoryBio;
use crate::session::Session;
use crate::transport::Transport;
use crate::turn::Turn;
use crate::{c, callbacks};

/// The most that one read can give.
const RECORD_SIZE: usize = 16384;

/// One end of a TLS connection.
#[class("_ssl._SSLSocket", methods = [operations, facts])]
#[derive(Trace)]
pub struct Connection {
    #[trace(skip)]
    pub ssl: Ssl,
    pub context: Field<Ref<Context>>,
    socket: Option<Ref<WeakRef>>,
    #[trace(skip)]
    transport: Option<Transport>,
    /// The object of the `ssl` module that wraps this one.
    owner: Field<Option<Ref<WeakRef>>>,
    is_server: bool,
    host: Option<Ref<Str>>,
    /// What a callback has raised during the present operation.
    pub pending: Field<Option<Ref<Exception>>>,
    /// The peer has gone without ending TLS. OpenSSL says so only once.
    is_cut_off: Cell<bool>,
    /// Taken while OpenSSL runs, since a callback can let other threads in.
    inside: Turn,
    /// Taken from the start of a write to its end, since OpenSSL must see no other in between.
    writing: Turn,
}

pub enum Carrier<'a> {
    Socket(&'a Ref<Socket>),
    Queues(&'a MemoryBio, &'a MemoryBio),
}

/// Names the server to it, and has its certificate checked against that name.
fn expect_host(vm: &Vm, ssl: &mut SslRef, host: &str, is_checked: bool) -> PyResult<()> {
    if host.is_empty() || host.starts_with('.') {
        return Err(vm.value_error("server_hostname cannot be an empty string or start with a leading dot."));
    }
    let address = host.parse::<IpAddr>().ok();
    if address.is_none() {
        ssl.set_hostname(host).or_ssl_error(vm)?;
    }
    match address {
        _ if !is_checked => Ok(()),
        Some(address) => ssl.param_mut().set_ip(address).or_ssl_error(vm),
        None => ssl.param_mut().set_host(host).or_ssl_error(vm),
    }
}

fn host_name(vm: &Vm, host: &Value) -> PyResult<Ref<Str>> {
    let encoded = vm.call_method(host, name!(vm, "encode"), &["ascii".into_value(vm)]);
    let encoded = if host.is_a::<Str>() {
        encoded?
    } else {
        vm.catch::<exc::AttributeError, _>(encoded)?.unwrap_or_else(|| host.clone())
    };
    let bytes = Data::of(vm, &encoded)?;
    match str::from_utf8(&bytes) {
        Ok(name) if name.is_ascii() && !name.contains('\0') => Ok(vm.str(name)),
        _ => {
            Err(vm
                .type_error(format!("argument must be encoded string without null bytes, not {}", vm.type_name(host))))
        }
    }
}

impl Connection {
    pub fn new(
        vm: &Vm,
        context: &Ref<Context>,
        carrier: Carrier,
        is_server: bool,
        host: Option<&Value>,
        owner: Option<&Value>,
        session: Option<&Value>,
    ) -> PyResult<Ref<Self>> {
        let host = host.map(|host| host_name(vm, host)).transpose()?;
        match (is_server, context.protocol) {
            (true, PROTOCOL_CLIENT) => {
                return Err(error::from_text(vm, "Cannot create a server socket with a PROTOCOL_TLS_CLIENT context"));
            }
            (false, PROTOCOL_SERVER) => {
                return Err(error::from_text(vm, "Cannot create a client socket with a PROTOCOL_TLS_SERVER context"));
            }
            _ => c::ERR_clear_error(),
        }
        let mut ssl = Ssl::new(&context.raw).or_ssl_error(vm)?;
        let (socket, transport) = match carrier {
            Carrier::Socket(socket) => {
                let transport = Transport::new().or_ssl_error(vm)?;
                c::attach(&ssl, &transport.0, &transport.0);
                (Some(vm.weak_reference(socket.as_value())?), Some(transport))
            }
            Carrier::Queues(incoming, outgoing) => {
                c::attach(&ssl, &incoming.bio, &outgoing.bio);
                (None, None)
            }
        };
        let mode = ssl.verify_mode().bits();
        if context.authenticates_later.get() && !is_server {
            c::SSL_set_post_handshake_auth(&ssl, 1);
        } else if context.authenticates_later.get() && mode & sys::SSL_VERIFY_PEER != 0 {
            c::SSL_set_verify(&ssl, mode | sys::SSL_VERIFY_POST_HANDSHAKE, None);
        }
        if let Some(host) = &host {
            expect_host(vm, &mut ssl, host.to_utf8(vm)?, context.checks_hostname.get())?;
        }
        if is_server {
            ssl.set_accept_state()
        } else {
            ssl.set_connect_state()
        }
        callbacks::watch_messages(&ssl, context.on_message.is_set());
        let owner = owner.map(|owner| vm.weak_reference(owner)).transpose()?.into();
        let (context, pending, inside, writing) =
            (context.clone().into(), Field::default(), Turn::default(), Turn::default());
        let this = vm.alloc(Self {
            ssl,
            context,
            socket,
            transport,
            owner,
            is_server,
            host,
            pending,
            is_cut_off: false.into(),
            inside,
            writing,
        });
        session.map_or(Ok(()), |session| this.resume(vm, session)).map(|()| this)
    }

    /// The object that callbacks know this connection by.
    pub fn face(this: &Ref<Self>) -> Value {
        let outer = this.owner.get().or_else(|| this.socket.clone());
        outer.map_or_else(|| this.to_value(), |outer| outer.get().unwrap_or_default())
    }

    fn resume(&self, vm: &Vm, session: &Value) -> PyResult<()> {
        let session = session.downcast::<Session>().ok_or_else(|| vm.type_error("Value is not a SSLSession."))?;
        if !session.context.is(&self.context.get()) {
            return Err(vm.value_error("Session refers to a different SSLContext."));
        } else if self.is_server {
            return Err(vm.value_error("Cannot set session for server-side SSLSocket."));
        } else if self.ssl.is_init_finished() {
            return Err(vm.value_error("Cannot set session after handshake."));
        }
        let _inside = self.inside.take(vm)?;
        c::check(c::SSL_set_session(&self.ssl, &session.session)).or_ssl_error(vm)
    }

    fn socket(&self, vm: &Vm) -> PyResult<Option<Ref<Socket>>> {
        let alive = |socket: &Ref<WeakRef>| socket.get().and_then(|socket| socket.into_ref().ok());
        let gone = || error::from_text(vm, "Underlying socket connection gone");
        self.socket.as_ref().map(|socket| alive(socket).ok_or_else(gone)).transpose()
    }

    /// Repeats a call of OpenSSL, which gives a positive number for success, for as long as the socket is to wait.
    fn drive(
        vm: &Vm,
        this: &Ref<Self>,
        activity: &str,
        mut call: impl FnMut(&SslRef) -> i32,
    ) -> PyResult<Result<(), Failure>> {
        if this.is_cut_off.get() {
            return Err(error::eof(vm, None));
        }
        let socket = this.socket(vm)?;
        let deadline = socket.as_ref().map_or(Deadline::NEVER, |socket| socket.deadline());
        loop {
            let inside = this.inside.take(vm)?;
            if let Some((socket, transport)) = socket.as_ref().zip(this.transport.as_ref()) {
                transport.use_descriptor(socket.descriptor());
            }
            c::ERR_clear_error();
            c::clear_errno();
            let status = callbacks::attend(vm, this, || call(&this.ssl));
            let errno = io::Error::last_os_error().raw_os_error().unwrap_or(0);
            let failure = (status <= 0).then(|| Failure {
                code: c::SSL_get_error(&this.ssl, status),
                errno,
                errors: ErrorStack::get(),
            });
            drop(inside);
            if let Some(exception) = this.pending.take() {
                return Err(vm.restore_exception(exception));
            }
            let Some(failure) = failure else { return Ok(Ok(())) };
            let (socket, events) = match (socket.as_ref().filter(|socket| socket.waits()), failure.code) {
                (Some(socket), sys::SSL_ERROR_WANT_READ) => (socket, libc::POLLIN),
                (Some(socket), sys::SSL_ERROR_WANT_WRITE) => (socket, libc::POLLOUT),
                _ => return Ok(Err(failure)),
            };
            if socket.descriptor().is_none() {
                return Err(error::plain(vm, "Underlying socket has been closed."));
            } else if deadline.milliseconds() == 0 || !socket.wait_for(vm, events, deadline)? {
                return Err(vm.raise::<exc::TimeoutError>(format!("The {activity} operation timed out")));
            }
            vm.poll()?;
        }
    }

    fn raise(&self, vm: &Vm, failure: Failure) -> Raised {
        let raised = failure.raise(vm, self.ssl.verify_result(), self.host.as_deref());
        self.is_cut_off.set(vm.is_raising::<error::EofError>());
        raised
    }

    fn complete(vm: &Vm, this: &Ref<Self>, activity: &str, call: impl FnMut(&SslRef) -> i32) -> PyResult<()> {
        Self::drive(vm, this, activity, call)?.map_err(|failure| this.raise(vm, failure))
    }

    /// Gives nothing once the peer has closed the connection properly.
    fn receive(vm: &Vm, this: &Ref<Self>, most: usize) -> PyResult<Vec<u8>> {
        let most = most.min(RECORD_SIZE);
        let mut data = Vec::with_capacity(most);
        if most > 0
            && let Err(failure) = Self::drive(vm, this, "read", |ssl| c::read(ssl, &mut data, most))?
            && (failure.code != sys::SSL_ERROR_ZERO_RETURN
                || c::SSL_get_shutdown(&this.ssl) != sys::SSL_RECEIVED_SHUTDOWN)
        {
            return Err(this.raise(vm, failure));
        }
        Ok(data)
    }
}

impl Drop for Connection {
    /// OpenSSL would otherwise forget the session of a connection that was closed without ending TLS.
    fn drop(&mut self) {
        c::SSL_set_shutdown(&self.ssl, c::SSL_get_shutdown(&self.ssl) | sys::SSL_SENT_SHUTDOWN);
    }
}

#[methods(Connection)]
mod operations {
    /// Agrees on keys with the peer, and checks its certificate.
    #[method]
    fn do_handshake(vm: &Vm, this: &Ref<Connection>) -> PyResult<()> {
        Connection::complete(vm, this, "handshake", |ssl| c::SSL_do_handshake(ssl))
    }

    /// Sends bytes, and tells how many.
    #[method]
    fn write(vm: &Vm, this: &Ref<Connection>, data: Data) -> PyResult<usize> {
        let _writing = this.writing.take(vm)?;
        Connection::complete(vm, this, "write", |ssl| c::write(ssl, &data)).map(|()| data.len())
    }

    /// Receives up to `size` bytes. With a buffer, it puts them there and tells how many.
    #[method]
    fn read(vm: &Vm, this: &Ref<Connection>, size: isize, buffer: Option<WritableBuffer>) -> PyResult {
        let Some(buffer) = buffer else {
            let size = usize::try_from(size).map_err(|_| vm.value_error("size should not be negative"))?;
            return Ok(Connection::receive(vm, this, size)?.into_value(vm));
        };
        let data =
            Connection::receive(vm, this, if size > 0 { buffer.len().min(size as usize) } else { buffer.len() })?;
        buffer.with_mut(|room| room[..data.len()].copy_from_slice(&data));
        Ok(data.len().into_value(vm))
    }

    /// Ends TLS on both sides, and gives the socket, which stays open.
    #[method]
    fn shutdown(vm: &Vm, this: &Ref<Connection>) -> PyResult<Option<Ref<Socket>>> {
        // Zero means that our notice has been sent, and a second call then waits for the peer's.
        let exchange = |ssl: &SslRef| (0..2).map(|_| c::SSL_shutdown(ssl)).find(|&status| status != 0).unwrap_or(1);
        Connection::complete(vm, this, "read", exchange)?;
        this.socket(vm)
    }

    /// Asks the client for its certificate, after the handshake.
    #[method]
    fn verify_client_post_handshake(vm: &Vm, this: &Connection) -> PyResult<()> {
        let _inside = this.inside.take(vm)?;
        c::check(c::SSL_verify_client_post_handshake(&this.ssl)).or_ssl_error(vm)
    }

    /// The context whose certificate and settings are used.
    #[getter]
    fn context(this: &Connection) -> Ref<Context> {
        this.context.get()
    }

    #[setter]
    fn set_context(vm: &Vm, this: &Connection, context: &Value) -> PyResult<()> {
        let context = context.downcast::<Context>().ok_or_else(|| vm.type_error("The value must be a SSLContext"))?;
        c::SSL_set_SSL_CTX(&this.ssl, &context.raw);
        callbacks::watch_messages(&this.ssl, context.on_message.is_set());
        this.context.set(context.clone());
        Ok(())
    }

    /// The object that callbacks are given for this connection.
    #[getter]
    fn owner(this: &Connection) -> Option<Value> {
        this.owner.get()?.get()
    }

    #[setter]
    fn set_owner(vm: &Vm, this: &Connection, owner: &Value) -> PyResult<()> {
        vm.weak_reference(owner).map(|owner| this.owner.set(Some(owner)))
    }

    /// The session, with which a client can resume.
    #[getter]
    fn session(vm: &Vm, this: &Connection) -> Option<Ref<Session>> {
        Some(vm.alloc(Session { session: this.ssl.session()?.to_owned(), context: this.context.get() }))
    }

    #[setter]
    fn set_session(vm: &Vm, this: &Connection, session: &Value) -> PyResult<()> {
        this.resume(vm, session)
    }
}

fn cipher_summary(vm: &Vm, cipher: &SslCipherRef) -> Value {
    (cipher.name(), cipher.version(), cipher.bits().secret).into_value(vm)
}

fn certificates<'a>(vm: &Vm, chain: impl IntoIterator<Item = &'a X509Ref>) -> Vec<Value> {
    chain.into_iter().map(|certificate| vm.alloc(Certificate(certificate.to_owned())).into()).collect()
}

#[methods(Connection)]
mod facts {
    /// How many bytes have been decrypted and not yet read.
    #[method]
    fn pending(this: &Connection) -> usize {
        this.ssl.pending()
    }

    /// The peer's certificate, as DER or as a dict. The dict is empty if the certificate was not verified.
    #[method("der=False, /")]
    fn getpeercert(vm: &Vm, this: &Connection, is_binary: bool) -> PyResult {
        if !this.ssl.is_init_finished() {
            return Err(vm.value_error("handshake not done yet"));
        }
        match this.ssl.peer_certificate() {
            None => Ok(Value::NONE),
            Some(peer) if is_binary => Ok(peer.to_der().or_ssl_error(vm)?.into_value(vm)),
            Some(_) if this.ssl.ssl_context().verify_mode().is_empty() => Ok(vm.new_dict().into()),
            Some(peer) => certificate::describe(vm, &peer),
        }
    }

    /// The certificates that the peer sent.
    #[method]
    fn get_unverified_chain(vm: &Vm, this: &Connection) -> Option<Vec<Value>> {
        // OpenSSL leaves a client's own certificate out of its chain.
        let own = this.ssl.peer_certificate().filter(|_| this.is_server);
        Some(certificates(vm, own.as_deref().into_iter().chain(this.ssl.peer_cert_chain()?)))
    }

    /// The certificates from the peer's to a trusted one.
    #[method]
    fn get_verified_chain(vm: &Vm, this: &Connection) -> Option<Vec<Value>> {
        Some(certificates(vm, this.ssl.verified_chain()?))
    }

    /// Bytes that identify this connection, as RFC 5929 defines them.
    #[method("cb_type='tls-unique'")]
    fn get_channel_binding(vm: &Vm, this: &Connection, kind: &str) -> PyResult<Option<Vec<u8>>> {
        if kind != "tls-unique" {
            return Err(vm.value_error(format!("'{kind}' channel binding type not implemented")));
        }
        let (mut message, is_ours_first) = ([0; 128], this.ssl.session_reused() == this.is_server);
        let len = if is_ours_first { this.ssl.finished(&mut message) } else { this.ssl.peer_finished(&mut message) };
        Ok(message.get(..len).filter(|_| len > 0).map(<[u8]>::to_vec))
    }

    /// The name, the protocol and the secret bits of the cipher in use.
    #[method]
    fn cipher(vm: &Vm, this: &Connection) -> Option<Value> {
        Some(cipher_summary(vm, this.ssl.current_cipher()?))
    }

    /// On a server, the ciphers that both sides have.
    #[method]
    fn shared_ciphers(vm: &Vm, this: &Connection) -> Option<Vec<Value>> {
        let (ours, theirs) = (c::SSL_get_ciphers(&this.ssl)?, c::SSL_get_client_ciphers(&this.ssl)?);
        let shared = ours.iter().filter(|ours| theirs.iter().any(|theirs| theirs.name() == ours.name()));
        Some(shared.map(|cipher| cipher_summary(vm, cipher)).collect())
    }

    /// The version of TLS that was agreed.
    #[method]
    fn version(this: &Connection) -> Option<&'static str> {
        Some(this.ssl.version_str()).filter(|&version| this.ssl.is_init_finished() && version != "unknown")
    }

    /// The application protocol that was agreed.
    #[method]
    fn selected_alpn_protocol(this: &Connection) -> Option<String> {
        Some(String::from_utf8_lossy(this.ssl.selected_alpn_protocol()?).into_owned())
    }

    /// `None`, as the built-in OpenSSL has no compression.
    #[method]
    fn compression(_this: &Connection) {}

    /// Whether this is the server's end.
    #[getter]
    fn server_side(this: &Connection) -> bool {
        this.is_server
    }

    /// The name that the client expects the server to have.
    #[getter]
    fn server_hostname(this: &Connection) -> Option<Ref<Str>> {
        this.host.clone()
    }

    /// Whether an earlier session was resumed.
    #[getter]
    fn session_reused(this: &Connection) -> bool {
        this.ssl.session_reused()
    }
}
