//! A context's own certificate and keys, and the certificates that it trusts.

use std::env;
use std::ffi::{CString, OsStr};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use keelback_builtins::text::buffer::{Data, has_buffer};
use keelback_core::prelude::*;
use keelback_stdlib_os::{OsText, Text};
use openssl::dh::Dh;
use openssl::x509::X509;
use openssl_probe::{ENV_CERT_DIR, ENV_CERT_FILE};
use openssl_sys as sys;

use super::{Context, PROTOCOL_CLIENT, PROTOCOL_SERVER};
use crate::error::{self, OrSslError};
use crate::{c, c_string, callbacks, certificate};

/// The variables that name the trusted file and folder, each with the system's own.
pub fn default_paths() -> [(&'static str, Option<PathBuf>); 2] {
    let found = openssl_probe::probe();
    [(ENV_CERT_FILE, found.cert_file), (ENV_CERT_DIR, found.cert_dir)]
}

fn path(vm: &Vm, parameter: &str, value: &Value) -> PyResult<OsText> {
    let path = vm.catch::<exc::TypeError, _>(OsText::new(vm, value))?;
    path.ok_or_else(|| vm.type_error(format!("{parameter} should be a valid filesystem path")))
}

fn password_bytes(vm: &Vm, password: &Value, complaint: &str) -> PyResult<Vec<u8>> {
    match password.downcast::<Str>() {
        Some(text) => Ok(text.to_utf8(vm)?.into()),
        None => Data::of_builtin(password).map(|bytes| bytes.to_vec()).ok_or_else(|| vm.type_error(complaint)),
    }
}

fn supply_password(vm: &Vm, password: &Value, buffer: &mut [u8]) -> PyResult<usize> {
    let password = if vm.is_callable(password) { vm.call(password, &[])? } else { password.clone() };
    let (bytes, most) = (password_bytes(vm, &password, "password callback must return a string")?, buffer.len());
    let too_long = || vm.value_error(format!("password cannot be longer than {most} bytes"));
    buffer.get_mut(..bytes.len()).ok_or_else(too_long)?.copy_from_slice(&bytes);
    Ok(bytes.len())
}

/// PEM in a string, or DER in bytes.
fn parse_certificates(vm: &Vm, data: &Value) -> PyResult<Vec<X509>> {
    let wrong = || vm.type_error("cadata should be an ASCII string or a bytes-like object");
    let bytes = match data.downcast::<Str>() {
        Some(text) if text.is_ascii() => Data::Borrowed(text.as_bytes()),
        None if has_buffer(vm, data) => Data::of(vm, data)?,
        _ => return Err(wrong()),
    };
    let nothing = |why| error::from_text(vm, &format!("{why}: cadata does not contain a certificate"));
    if bytes.is_empty() {
        return Err(vm.value_error("Empty certificate data"));
    } else if i32::try_from(bytes.len()).is_err() {
        return Err(vm.overflow_error("Certificate data is too long."));
    } else if data.is_a::<Str>() {
        let certificates = X509::stack_from_pem(&bytes).ok().filter(|certificates| !certificates.is_empty());
        return certificates.ok_or_else(|| nothing("no start line"));
    }
    let mut rest = &*bytes;
    let mut certificates = vec![c::take_der(&mut rest).map_err(|_| nothing("not enough data"))?];
    while !rest.is_empty() {
        certificates.push(c::take_der(&mut rest).or_ssl_error(vm)?);
    }
    Ok(certificates)
}

fn key_callback(vm: &Vm, callback: &Value) -> PyResult<Option<Value>> {
    if !callback.is_none() && !vm.is_callable(callback) {
        return Err(vm.type_error("callback must be callable"));
    }
    Ok(callback.some().cloned())
}

#[methods(Context)]
pub mod methods {
    /// Loads this side's certificate and its private key.
    #[method("certfile, keyfile=None, password=None")]
    fn load_cert_chain(
        vm: &Vm,
        this: &Context,
        chain: &Value,
        key: Option<&Value>,
        password: Option<&Value>,
    ) -> PyResult<()> {
        let (chain, key) = (path(vm, "certfile", chain)?, key.map(|key| path(vm, "keyfile", key)).transpose()?);
        if let Some(password) = password.filter(|password| !vm.is_callable(password)) {
            password_bytes(vm, password, "password should be a string or callable")?;
        }
        let (_loading, mut refusal) = (this.loading.take(vm)?, None);
        let mut supply = |buffer: &mut [u8]| {
            let supplied =
                refusal.is_none().then(|| supply_password(vm, password.unwrap_or(Value::NONE_REF), buffer))?;
            supplied.map_err(|_| refusal = Some(vm.take_exception())).ok()
        };
        c::ERR_clear_error();
        let result = callbacks::with_password(&this.raw, password.and(Some(&mut supply)), || {
            c::check(c::SSL_CTX_use_certificate_chain_file(&this.raw, chain.c()))?;
            c::check(c::SSL_CTX_use_PrivateKey_file(
                &this.raw,
                key.as_ref().unwrap_or(&chain).c(),
                sys::SSL_FILETYPE_PEM,
            ))?;
            c::check(c::SSL_CTX_check_private_key(&this.raw))
        });
        refusal.map_or_else(|| result.or_ssl_error(vm), |exception| Err(vm.restore_exception(exception)))
    }

    /// Trusts the certificates in a file, in a folder or in `cadata`.
    #[method("cafile=None, capath=None, cadata=None")]
    fn load_verify_locations(
        vm: &Vm,
        this: &Context,
        file: Option<&Value>,
        folder: Option<&Value>,
        data: Option<&Value>,
    ) -> PyResult<()> {
        if file.or(folder).or(data).is_none() {
            return Err(vm.type_error("cafile, capath and cadata cannot be all omitted"));
        }
        let file = file.map(|file| path(vm, "cafile", file)).transpose()?;
        let folder = folder.map(|folder| path(vm, "capath", folder)).transpose()?;
        c::ERR_clear_error();
        for certificate in data.map_or(Ok(Vec::new()), |data| parse_certificates(vm, data))? {
            c::check(c::X509_STORE_add_cert(this.raw.cert_store(), &certificate)).or_ssl_error(vm)?;
        }
        if file.is_none() && folder.is_none() {
            return Ok(());
        }
        let [file, folder] = [&file, &folder].map(|path| path.as_ref().map(OsText::c));
        c::check(c::SSL_CTX_load_verify_locations(&this.raw, file, folder)).or_ssl_error(vm)
    }

    /// Trusts the system's certificates, or those that `SSL_CERT_FILE` and `SSL_CERT_DIR` name in their place.
    #[method]
    fn set_default_verify_paths(this: &Context) {
        let [file, folder] = default_paths().map(|(variable, system)| {
            CString::new(env::var_os(variable).or(system.map(PathBuf::into_os_string))?.into_vec()).ok()
        });
        // As in OpenSSL's own defaults, a place that cannot be read adds nothing and is no error.
        c::SSL_CTX_load_verify_locations(&this.raw, file.as_deref().map(Text::new), None);
        c::SSL_CTX_load_verify_locations(&this.raw, None, folder.as_deref().map(Text::new));
        c::ERR_clear_error();
    }

    /// How many certificates, authorities among them, and revocation lists have been loaded.
    #[method]
    fn cert_store_stats(vm: &Vm, this: &Context) -> Ref<Dict> {
        let (dict, (certificates, lists)) = (vm.new_dict(), c::store_contents(this.raw.cert_store()));
        dict.define(vm, "x509", certificates.len());
        dict.define(vm, "crl", lists);
        dict.define(vm, "x509_ca", certificates.iter().filter(|each| c::X509_check_ca(each) != 0).count());
        dict
    }

    /// The authorities' certificates that have been loaded, as dicts or as DER.
    #[method("binary_form=False")]
    fn get_ca_certs(vm: &Vm, this: &Context, is_binary: bool) -> PyResult<Vec<Value>> {
        let (certificates, _) = c::store_contents(this.raw.cert_store());
        let show = |each: &X509| {
            if is_binary { Ok(each.to_der().or_ssl_error(vm)?.into_value(vm)) } else { certificate::describe(vm, each) }
        };
        certificates.iter().filter(|each| c::X509_check_ca(each) != 0).map(show).collect()
    }

    /// Loads the parameters for Diffie-Hellman key exchange.
    #[method]
    fn load_dh_params(vm: &Vm, this: &Context, file: &Value) -> PyResult<()> {
        let name = OsText::new(vm, file)?;
        let text = vm.blocking(|| std::fs::read(OsStr::from_bytes(name.0.as_bytes())));
        let text = text.map_err(|error| error::from_io(vm, &error, Some(file)))?;
        i32::try_from(text.len()).map_err(|_| vm.overflow_error("the file is too long"))?;
        Dh::params_from_pem(&text).and_then(|parameters| c::set_dh(&this.raw, &parameters)).or_ssl_error(vm)
    }

    /// Allows one curve only for key exchange.
    #[method]
    fn set_ecdh_curve(vm: &Vm, this: &Context, name: &Value) -> PyResult<()> {
        match c::OBJ_sn2nid(OsText::new(vm, name)?.c()) {
            0 => Err(vm.value_error(format!("unknown elliptic curve name {}", vm.repr(name)?))),
            nid => c::set_group(&this.raw, nid).or_ssl_error(vm),
        }
    }

    /// Sets the function that gives a client's identity and pre-shared key.
    #[method("callback")]
    fn set_psk_client_callback(vm: &Vm, this: &Context, callback: &Value) -> PyResult<()> {
        if this.protocol == PROTOCOL_SERVER {
            return Err(error::from_text(vm, "Cannot add PSK client callback to a PROTOCOL_TLS_SERVER context"));
        }
        this.client_keys.set(key_callback(vm, callback)?);
        callbacks::supply_client_keys(&this.raw, this.client_keys.is_set());
        Ok(())
    }

    /// Sets the function that gives the pre-shared key for a client's identity.
    #[method("callback, identity_hint=None")]
    fn set_psk_server_callback(vm: &Vm, this: &Context, callback: &Value, hint: Option<&str>) -> PyResult<()> {
        if this.protocol == PROTOCOL_CLIENT {
            return Err(error::from_text(vm, "Cannot add PSK server callback to a PROTOCOL_TLS_CLIENT context"));
        }
        let (callback, hint) = (key_callback(vm, callback)?, hint.map(|hint| c_string(vm, hint)).transpose()?);
        let status = c::SSL_CTX_use_psk_identity_hint(&this.raw, hint.as_deref().map(Text::new));
        c::check(status).map_err(|_| vm.value_error("failed to set server identity hint"))?;
        this.server_keys.set(callback);
        callbacks::supply_server_keys(&this.raw, this.server_keys.is_set());
        Ok(())
    }
}
