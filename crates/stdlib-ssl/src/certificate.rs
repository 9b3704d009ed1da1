//! Certificates, and the dicts that describe them.

use std::net::Ipv4Addr;

use keelback_builtins::classes::equality;
use keelback_core::prelude::*;
use openssl::nid::Nid;
use openssl::x509::{GeneralNameRef, X509, X509NameRef, X509Ref};

use crate::c;
use crate::error::OrSslError;

pub const PEM: i32 = 1;
pub const DER: i32 = 2;
pub const PEM_WITH_TRUST: i32 = 0x101;

fn text(vm: &Vm, bytes: &[u8]) -> PyResult {
    vm.call_method(&bytes.into_value(vm), name!(vm, "decode"), &[])
}

/// A tuple of relative names, each a tuple of pairs.
fn distinguished_name(vm: &Vm, name: &X509NameRef) -> PyResult {
    let entries: Vec<_> = name.entries().collect();
    let parts = entries.chunk_by(|a, b| c::X509_NAME_ENTRY_set(a) == c::X509_NAME_ENTRY_set(b)).map(|part| {
        let pairs = part.iter().map(|entry| {
            let value = text(vm, &c::to_utf8(entry.data()).or_ssl_error(vm)?)?;
            Ok((c::object_text(entry.object(), false), value).into_value(vm))
        });
        Ok(vm.tuple_from(pairs.collect::<PyResult<_>>()?).into())
    });
    Ok(vm.tuple_from(parts.collect::<PyResult<_>>()?).into())
}

fn address_text(address: &[u8]) -> String {
    match *address {
        [a, b, c, d] => Ipv4Addr::new(a, b, c, d).to_string(),
        _ if address.len() == 16 => {
            let groups = address.as_chunks().0.iter().map(|&group| format!("{:X}", u16::from_be_bytes(group)));
            groups.collect::<Vec<_>>().join(":")
        }
        _ => "<invalid>".into(),
    }
}

fn alternative_name(vm: &Vm, name: &GeneralNameRef) -> PyResult {
    Ok(if let Some((kind, bytes)) = c::general_name_string(name) {
        (kind, text(vm, bytes)?).into_value(vm)
    } else if let Some(directory) = name.directory_name() {
        ("DirName", distinguished_name(vm, directory)?).into_value(vm)
    } else if let Some(address) = name.ipaddress() {
        ("IP Address", address_text(address)).into_value(vm)
    } else {
        let printed = c::general_name_text(name).or_ssl_error(vm)?;
        printed.split_once(':').ok_or_else(|| vm.value_error(format!("Invalid value {printed}")))?.into_value(vm)
    })
}

/// What `getpeercert` gives.
pub fn describe(vm: &Vm, certificate: &X509Ref) -> PyResult {
    let dict = vm.new_dict();
    dict.define(vm, "subject", distinguished_name(vm, certificate.subject_name())?);
    dict.define(vm, "issuer", distinguished_name(vm, certificate.issuer_name())?);
    dict.define(vm, "version", i64::from(certificate.version()) + 1);
    dict.define(vm, "serialNumber", c::serial_text(certificate).or_ssl_error(vm)?);
    for (key, time) in [("notBefore", certificate.not_before()), ("notAfter", certificate.not_after())] {
        let mut shown = String::new();
        std::fmt::write(&mut shown, format_args!("{time}"))
            .map_err(|_| crate::error::from_text(vm, "Bad time value"))?;
        dict.define(vm, key, shown);
    }
    if let Some(names) = certificate.subject_alt_names() {
        let names = names.iter().map(|name| alternative_name(vm, name));
        dict.define(vm, "subjectAltName", vm.tuple_from(names.collect::<PyResult<_>>()?));
    }
    let define_uris = |key, names: &mut dyn Iterator<Item = &GeneralNameRef>| {
        let uris: Vec<_> = names.filter_map(|name| Some(name.uri()?.into_value(vm))).collect();
        if !uris.is_empty() {
            dict.define(vm, key, vm.tuple_from(uris));
        }
    };
    let (authorities, points) = (certificate.authority_info(), certificate.crl_distribution_points());
    for (key, method) in [("OCSP", Nid::AD_OCSP), ("caIssuers", Nid::AD_CA_ISSUERS)] {
        let matching = authorities.iter().flatten().filter(|access| access.method().nid() == method);
        define_uris(key, &mut matching.map(|access| access.location()));
    }
    let mut names = points.iter().flatten().filter_map(|point| point.distpoint()?.fullname()).flatten();
    define_uris("crlDistributionPoints", &mut names);
    Ok(dict.into())
}

/// An X.509 certificate.
#[class("_ssl.Certificate", methods = [methods])]
#[derive(Trace)]
pub struct Certificate(#[trace(skip)] pub X509);

#[methods(Certificate)]
mod methods {
    /// The certificate as PEM text or as DER bytes.
    #[method("format=1")]
    fn public_bytes(vm: &Vm, this: &Certificate, format: i32) -> PyResult {
        match format {
            PEM => text(vm, &this.0.to_pem().or_ssl_error(vm)?),
            PEM_WITH_TRUST => Ok(c::trusted_pem(&this.0).or_ssl_error(vm)?.into_value(vm)),
            DER => Ok(this.0.to_der().or_ssl_error(vm)?.into_value(vm)),
            _ => Err(vm.value_error("Unsupported format")),
        }
    }

    /// The certificate's fields, as a dict.
    #[method]
    fn get_info(vm: &Vm, this: &Certificate) -> PyResult {
        describe(vm, &this.0)
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &Certificate) -> PyResult<String> {
        let subject = c::name_text(this.0.subject_name()).or_ssl_error(vm)?.into_value(vm);
        Ok(format!("<_ssl.Certificate {}>", vm.repr(&subject)?))
    }

    #[slot(hash)]
    fn hash(this: &Certificate) -> i64 {
        this.0.subject_name_hash().into()
    }

    #[slot(compare)]
    fn compare(this: &Certificate, other: &Value, op: CompareOp) -> PyResult {
        other
            .downcast::<Certificate>()
            .map_or(Ok(Value::NOT_IMPLEMENTED), |other| equality(op, || Ok(this.0 == other.0)))
    }
}
