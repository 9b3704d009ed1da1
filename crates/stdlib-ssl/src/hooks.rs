//! What happens when OpenSSL calls back during an operation on a connection.

use std::io::Write;

use keelback_builtins::text::buffer::Data;
use keelback_core::prelude::*;
use keelback_stdlib_os::Text;
use openssl::ssl::NameType;
use openssl_sys as sys;

use crate::connection::Connection;

pub struct Hooks<'a> {
    pub vm: &'a Vm,
    pub connection: &'a Ref<Connection>,
}

/// The names in a list of protocols, each of which follows its length.
fn protocols(mut list: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (&len, rest) = list.split_first()?;
        let (name, rest) = rest.split_at_checked(len.into())?;
        list = rest;
        Some(name)
    })
}

/// Gives the length, or zero if it does not fit.
fn fill(buffer: &mut [u8], data: &[u8]) -> usize {
    buffer.get_mut(..data.len()).map(|room| room.copy_from_slice(data)).map_or(0, |()| data.len())
}

impl Hooks<'_> {
    fn ignore(&self, raised: Raised, what: &str, callback: &Value) {
        raised.ignore(self.vm, &format!("in ssl {what} callback"), Some(callback));
    }

    /// An exception waits until the operation ends.
    pub fn message(&self, is_write: bool, version: i32, content: i32, data: &[u8]) {
        const CHANGE_CIPHER_SPEC: i32 = 20;
        const ALERT: i32 = 21;
        const HANDSHAKE: i32 = 22;
        const HEADER: i32 = 0x100;
        const INNER_CONTENT: i32 = 0x101;
        let (vm, Some(callback)) = (self.vm, self.connection.context.get().on_message.get()) else { return };
        let (version, kind) = match (content, data) {
            (CHANGE_CIPHER_SPEC, _) => (version, 0x101),
            (ALERT, &[_, kind, ..]) | (HANDSHAKE | INNER_CONTENT, &[kind, ..]) => (version, kind.into()),
            (HEADER, &[kind, high, low, ..]) => (u16::from_be_bytes([high, low]).into(), kind.into()),
            _ => (version, -1),
        };
        let (owner, direction) = (Connection::face(self.connection), if is_write { "write" } else { "read" });
        let [version, content, kind] = [version, content, kind].map(Value::small);
        if vm.call(&callback, &[owner, direction.into_value(vm), version, content, kind, data.into_value(vm)]).is_err()
        {
            self.connection.pending.set(Some(vm.take_exception()));
        }
    }

    /// Gives the alert with which to refuse the client.
    pub fn server_name(&self) -> Option<i32> {
        let (vm, context, owner) = (self.vm, self.connection.context.get(), Connection::face(self.connection));
        let callback = context.on_server_name.get()?;
        let fail = |raised, alert| {
            self.ignore(raised, "servername", &callback);
            Some(alert)
        };
        let name = self
            .connection
            .ssl
            .servername_raw(NameType::HOST_NAME)
            .map(|name| vm.call_method(&name.into_value(vm), name!(vm, "decode"), &["ascii".into_value(vm)]));
        let name = match name.transpose() {
            Ok(_) if owner.is_none() => return Some(sys::SSL_AD_INTERNAL_ERROR),
            Ok(name) => name.unwrap_or_default(),
            Err(raised) => return fail(raised, sys::SSL_AD_INTERNAL_ERROR),
        };
        match vm.call(&callback, &[owner, name, context.into()]) {
            Ok(verdict) => {
                vm.to_i32(verdict.some()?).map_or_else(|raised| fail(raised, sys::SSL_AD_INTERNAL_ERROR), Some)
            }
            Err(raised) => fail(raised, sys::SSL_AD_HANDSHAKE_FAILURE),
        }
    }

    pub fn log_key(&self, line: &[u8]) {
        if let Some(mut file) = self.connection.context.get().key_log.borrow().as_ref()
            && let Err(error) = file.write_all(&[line, b"\n"].concat())
        {
            self.connection.pending.set(Some({
                let _ = crate::error::from_io(self.vm, &error, None);
                self.vm.take_exception()
            }));
        }
    }

    /// The first of our protocols that the client offers.
    pub fn protocol<'a>(&self, offer: &'a [u8]) -> Option<&'a [u8]> {
        let context = self.connection.context.get();
        protocols(&context.protocols.borrow()).find_map(|ours| protocols(offer).find(|&theirs| theirs == ours))
    }

    fn ask_for_key(&self, callback: &Value, name: Option<Text>) -> PyResult {
        let name = name.map(Text::as_bytes).filter(|name| !name.is_empty()).map(str::from_utf8).transpose();
        // A peer whose name is not UTF-8 gets no key.
        name.map_or(Ok(Value::NONE), |name| self.vm.call(callback, &[name.into_value(self.vm)]))
    }

    /// Fills in the identity and the key, and gives the key's length. Zero refuses.
    pub fn client_key(&self, hint: Option<Text>, identity: &mut [u8], key: &mut [u8]) -> usize {
        let (vm, Some(callback)) = (self.vm, self.connection.context.get().client_keys.get()) else { return 0 };
        let length = self.ask_for_key(&callback, hint).and_then(|answer| {
            let wrong = || vm.type_error("the callback must return an identity and a key");
            let Some([name, secret]) = answer.downcast::<Tuple>().map(|pair| pair.items()) else { return Err(wrong()) };
            let name = name.some().map(|name| name.downcast::<Str>().ok_or_else(wrong)?.to_utf8(vm)).transpose()?;
            let fits = fill(identity, &[name.unwrap_or_default().as_bytes(), &[0]].concat()) > 0;
            Ok(if fits { fill(key, &Data::of(vm, secret)?) } else { 0 })
        });
        length.map_err(|raised| self.ignore(raised, "PSK client", &callback)).unwrap_or(0)
    }

    /// Fills in the key, and gives its length. Zero refuses.
    pub fn server_key(&self, identity: Option<Text>, key: &mut [u8]) -> usize {
        let Some(callback) = self.connection.context.get().server_keys.get() else { return 0 };
        let length =
            self.ask_for_key(&callback, identity).and_then(|secret| Ok(fill(key, &Data::of(self.vm, &secret)?)));
        length.map_err(|raised| self.ignore(raised, "PSK server", &callback)).unwrap_or(0)
    }
}
