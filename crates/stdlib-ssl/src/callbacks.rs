//! The functions that OpenSSL calls in the middle of an operation. Each finds its connection, and hands over to safe code.

#![expect(improper_ctypes, reason = "as in `c`")]

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::ptr;
use std::slice::{from_raw_parts, from_raw_parts_mut};

use foreign_types::ForeignTypeRef;
use keelback_core::prelude::*;
use keelback_stdlib_os::Text;
use openssl::ssl::{SslContextRef, SslRef};
use openssl_sys as sys;

use crate::connection::Connection;
use crate::hooks::Hooks;

type OnMessage = unsafe extern "C" fn(c_int, c_int, c_int, *const u8, usize, &SslRef, *mut c_void);
type OnClientKey = unsafe extern "C" fn(&SslRef, Option<Text>, *mut u8, c_uint, *mut u8, c_uint) -> c_uint;
type OnServerKey = unsafe extern "C" fn(&SslRef, Option<Text>, *mut u8, c_uint) -> c_uint;
type OnProtocols = unsafe extern "C" fn(&SslRef, &mut *const u8, &mut u8, *const u8, c_uint, *mut c_void) -> c_int;
type OnPassword = unsafe extern "C" fn(*mut c_char, c_int, c_int, *mut c_void) -> c_int;
type OnName = extern "C" fn(&SslRef, &mut c_int, *mut c_void) -> c_int;

unsafe extern "C" {
    safe fn SSL_set_msg_callback(connection: &SslRef, callback: Option<OnMessage>);
    safe fn SSL_CTX_set_psk_client_callback(context: &SslContextRef, callback: Option<OnClientKey>);
    safe fn SSL_CTX_set_psk_server_callback(context: &SslContextRef, callback: Option<OnServerKey>);
    safe fn SSL_CTX_set_keylog_callback(context: &SslContextRef, callback: Option<extern "C" fn(&SslRef, Text)>);
    safe fn SSL_CTX_set_alpn_select_cb(context: &SslContextRef, callback: OnProtocols, data: Option<&()>);
    fn SSL_CTX_callback_ctrl(context: &SslContextRef, command: c_int, callback: Option<OnName>) -> libc::c_long;
    fn SSL_CTX_set_default_passwd_cb(context: &SslContextRef, callback: Option<OnPassword>);
    fn SSL_CTX_set_default_passwd_cb_userdata(context: &SslContextRef, data: *mut c_void);
}

/// The index of the pointer that OpenSSL keeps for the application.
const APPLICATION_DATA: c_int = 0;

/// Runs an operation, during which the callbacks can find the interpreter and the connection.
pub fn attend<R>(vm: &Vm, connection: &Ref<Connection>, operation: impl FnOnce() -> R) -> R {
    let hooks = Hooks { vm, connection };
    // SAFETY: the pointer is taken away again before `hooks` ends.
    let publish = |hooks: *const Hooks| unsafe {
        sys::SSL_set_ex_data(connection.ssl.as_ptr(), APPLICATION_DATA, hooks.cast_mut().cast())
    };
    publish(&raw const hooks);
    let result = operation();
    publish(ptr::null());
    result
}

fn hooks(ssl: &SslRef) -> Option<&Hooks<'_>> {
    // SAFETY: the pointer is null, or `attend` is running further up this thread's stack.
    unsafe { sys::SSL_get_ex_data(ssl.as_ptr(), APPLICATION_DATA).cast::<Hooks>().as_ref() }
}

pub fn watch_messages(ssl: &SslRef, is_wanted: bool) {
    unsafe extern "C" fn call(
        is_write: c_int,
        version: c_int,
        kind: c_int,
        data: *const u8,
        len: usize,
        ssl: &SslRef,
        _: *mut c_void,
    ) {
        // SAFETY: OpenSSL passes a message of that length.
        let data = if len == 0 { &[] } else { unsafe { from_raw_parts(data, len) } };
        hooks(ssl).inspect(|hooks| hooks.message(is_write != 0, version, kind, data));
    }
    SSL_set_msg_callback(ssl, is_wanted.then_some(call));
}

pub fn watch_server_name(context: &SslContextRef, is_wanted: bool) {
    extern "C" fn call(ssl: &SslRef, alert: &mut c_int, _: *mut c_void) -> c_int {
        hooks(ssl).and_then(Hooks::server_name).map_or(sys::SSL_TLSEXT_ERR_OK, |refusal| {
            *alert = refusal;
            sys::SSL_TLSEXT_ERR_ALERT_FATAL
        })
    }
    // SAFETY: this command takes a function of this signature.
    unsafe { SSL_CTX_callback_ctrl(context, sys::SSL_CTRL_SET_TLSEXT_SERVERNAME_CB, is_wanted.then_some(call)) };
}

pub fn watch_keys(context: &SslContextRef, is_wanted: bool) {
    extern "C" fn call(ssl: &SslRef, line: Text) {
        hooks(ssl).inspect(|hooks| hooks.log_key(line.as_bytes()));
    }
    SSL_CTX_set_keylog_callback(context, is_wanted.then_some(call));
}

pub fn choose_protocols(context: &SslContextRef) {
    unsafe extern "C" fn call(
        ssl: &SslRef,
        chosen: &mut *const u8,
        chosen_len: &mut u8,
        offer: *const u8,
        len: c_uint,
        _: *mut c_void,
    ) -> c_int {
        // SAFETY: OpenSSL passes a list of that length, which outlives its use of the choice.
        let offer = unsafe { from_raw_parts(offer, len as usize) };
        hooks(ssl).and_then(|hooks| hooks.protocol(offer)).map_or(sys::SSL_TLSEXT_ERR_NOACK, |name| {
            (*chosen, *chosen_len) = (name.as_ptr(), name.len() as u8);
            sys::SSL_TLSEXT_ERR_OK
        })
    }
    SSL_CTX_set_alpn_select_cb(context, call, None);
}

pub fn supply_client_keys(context: &SslContextRef, is_wanted: bool) {
    unsafe extern "C" fn call(
        ssl: &SslRef,
        hint: Option<Text>,
        name: *mut u8,
        name_len: c_uint,
        key: *mut u8,
        key_len: c_uint,
    ) -> c_uint {
        // SAFETY: OpenSSL passes buffers of those lengths.
        let (name, key) =
            unsafe { (from_raw_parts_mut(name, name_len as usize), from_raw_parts_mut(key, key_len as usize)) };
        hooks(ssl).map_or(0, |hooks| hooks.client_key(hint, name, key) as c_uint)
    }
    SSL_CTX_set_psk_client_callback(context, is_wanted.then_some(call));
}

pub fn supply_server_keys(context: &SslContextRef, is_wanted: bool) {
    unsafe extern "C" fn call(ssl: &SslRef, name: Option<Text>, key: *mut u8, key_len: c_uint) -> c_uint {
        // SAFETY: OpenSSL passes a buffer of that length.
        let key = unsafe { from_raw_parts_mut(key, key_len as usize) };
        hooks(ssl).map_or(0, |hooks| hooks.server_key(name, key) as c_uint)
    }
    SSL_CTX_set_psk_server_callback(context, is_wanted.then_some(call));
}

/// Fills a buffer, and gives the length or fails.
pub type Password<'a> = &'a mut dyn FnMut(&mut [u8]) -> Option<usize>;

/// Runs an operation that may need a password. Without a supplier, OpenSSL asks at the terminal.
pub fn with_password<R>(context: &SslContextRef, mut supplier: Option<Password>, operation: impl FnOnce() -> R) -> R {
    unsafe extern "C" fn call(buffer: *mut c_char, len: c_int, _: c_int, supplier: *mut c_void) -> c_int {
        // SAFETY: OpenSSL passes a buffer of that length, and the supplier that was set below.
        let (buffer, supplier) =
            unsafe { (from_raw_parts_mut(buffer.cast(), len as usize), &mut *supplier.cast::<Password>()) };
        supplier(buffer).map_or(-1, |len| len as c_int)
    }
    // SAFETY: the supplier is taken away again before it ends. The caller lets one thread at a time do this.
    let publish = |supplier: Option<&mut Password>| unsafe {
        SSL_CTX_set_default_passwd_cb(context, supplier.is_some().then_some(call));
        SSL_CTX_set_default_passwd_cb_userdata(
            context,
            supplier.map_or(ptr::null_mut(), |supplier| ptr::from_mut(supplier).cast()),
        );
    };
    publish(supplier.as_mut());
    let result = operation();
    publish(None);
    result
}
