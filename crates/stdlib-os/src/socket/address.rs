//! Socket addresses, between Python's tuples and strings and the kernel's structures.

use std::ffi::CString;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4, SocketAddrV6};

use keelback_builtins::text::buffer::Data;
use keelback_builtins::text::codecs::{encode, fs_encode};
use keelback_core::prelude::*;

use super::linux;
use super::names::resolve_host;
use crate::arguments::file_name;
use crate::sys::{Status, SysResult, until_nul};

const CAPACITY: usize = size_of::<libc::sockaddr_storage>();
const LONGEST_PATH: usize = 108;
pub const LARGEST_FLOW: u32 = 0xf_ffff;

/// The bytes of any `sockaddr`.
#[derive(Clone)]
#[repr(C, align(8))]
pub struct Address {
    bytes: [u8; CAPACITY],
    pub len: u32,
}

impl Address {
    /// Room for the kernel to write one.
    pub const BLANK: Self = Self { bytes: [0; _], len: CAPACITY as u32 };

    pub fn new(family: i32, parts: &[&[u8]]) -> Self {
        Self::from_bytes(&[&(family as u16).to_ne_bytes(), &parts.concat()[..]].concat())
    }

    pub fn from_bytes(bytes: &[u8]) -> Self {
        let mut this = Self { len: bytes.len().min(CAPACITY) as u32, ..Self::BLANK };
        this.bytes.iter_mut().zip(bytes).for_each(|(to, from)| *to = *from);
        this
    }

    /// Has a call fill in an address and its length.
    pub fn from_call<S: Status>(
        call: impl FnOnce(*mut libc::sockaddr, &mut u32) -> S,
    ) -> SysResult<(S::Success, Self)> {
        let mut this = Self::BLANK;
        call(this.bytes.as_mut_ptr().cast(), &mut this.len).check().map(|result| (result, this))
    }

    pub fn as_pointer(&self) -> *const libc::sockaddr {
        self.bytes.as_ptr().cast()
    }

    pub fn field<const N: usize>(&self, offset: usize) -> [u8; N] {
        std::array::from_fn(|index| self.bytes[offset + index])
    }

    pub fn family(&self) -> i32 {
        u16::from_ne_bytes(self.field(0)).into()
    }

    pub fn internet(&self) -> Option<SocketAddr> {
        let port = u16::from_be_bytes(self.field(2));
        let (flow, scope) = (u32::from_be_bytes(self.field(4)), u32::from_ne_bytes(self.field(24)));
        match self.family() {
            libc::AF_INET => Some(SocketAddrV4::new(self.field::<4>(4).into(), port).into()),
            libc::AF_INET6 => Some(SocketAddrV6::new(self.field::<16>(8).into(), port, flow, scope).into()),
            _ => None,
        }
    }

    /// `function` names the caller in errors.
    pub fn parse(vm: &Vm, family: i32, protocol: i32, value: &Value, function: &str) -> PyResult<Self> {
        match family {
            libc::AF_UNIX => Self::parse_path(vm, value),
            libc::AF_INET | libc::AF_INET6 => Self::parse_internet(vm, family, value, function),
            _ => linux::parse(vm, family, protocol, value, function),
        }
    }

    fn parse_path(vm: &Vm, value: &Value) -> PyResult<Self> {
        let mut path =
            value.downcast::<Str>().map_or_else(|| Ok(Data::of(vm, value)?.to_vec()), |text| fs_encode(vm, text))?;
        // A name that is empty or starts with a null is in Linux's abstract namespace, and has no terminator.
        if path.first().is_some_and(|&first| first != 0) {
            path.push(0);
        }
        if path.len() > LONGEST_PATH {
            Err(vm.raise::<exc::OSError>("AF_UNIX path too long"))
        } else {
            Ok(Self::new(libc::AF_UNIX, &[&path]))
        }
    }

    fn parse_internet(vm: &Vm, family: i32, value: &Value, function: &str) -> PyResult<Self> {
        let (name, most, shape) = match family {
            libc::AF_INET => ("AF_INET", 0, "a pair (host, port)"),
            _ => ("AF_INET6", 2, "a tuple (host, port[, flowinfo[, scopeid]])"),
        };
        let not_tuple =
            || vm.type_error(format!("{function}(): {name} address must be tuple, not {}", vm.type_name(value)));
        let (host, port, rest) = match value.downcast::<Tuple>().ok_or_else(not_tuple)?.items() {
            [host, port, rest @ ..] if rest.len() <= most => (host_name(vm, host)?, vm.to_saturated(port)?, rest),
            _ => return Err(vm.type_error(format!("{name} address must be {shape}"))),
        };
        let number = |index: usize| {
            rest.get(index).map_or(Ok(0), |number| vm.to_i64(number, "long").map(|number| number as u32))
        };
        let (flow, scope, mut address) = (number(0)?, number(1)?, resolve_host(vm, &host, family)?);
        address
            .set_port(port.try_into().map_err(|_| vm.overflow_error(format!("{function}(): port must be 0-65535.")))?);
        if flow > LARGEST_FLOW {
            return Err(vm.overflow_error(format!("{function}(): flowinfo must be 0-1048575.")));
        }
        Ok(with_flow_and_scope(address, flow, scope).into())
    }
}

pub fn with_flow_and_scope(address: SocketAddr, flow: u32, scope: u32) -> SocketAddr {
    match address.ip() {
        IpAddr::V4(_) => address,
        IpAddr::V6(ip) => SocketAddrV6::new(ip, address.port(), flow, scope).into(),
    }
}

impl From<SocketAddr> for Address {
    fn from(address: SocketAddr) -> Self {
        let port = address.port().to_be_bytes();
        match address {
            SocketAddr::V4(address) => Self::new(libc::AF_INET, &[&port, &address.ip().octets(), &[0; 8]]),
            SocketAddr::V6(address) => {
                let (flow, scope) = (address.flowinfo().to_be_bytes(), address.scope_id().to_ne_bytes());
                Self::new(libc::AF_INET6, &[&port, &flow, &address.ip().octets(), &scope])
            }
        }
    }
}

/// An address as `inet_ntop` writes it, which differs from Rust for those that embed one of IPv4 after zeros.
pub fn ip_text(ip: IpAddr) -> String {
    match ip {
        IpAddr::V6(ip) if (1 << 16..1 << 32).contains(&Ipv6Addr::to_bits(ip)) => {
            format!("::{}", Ipv4Addr::from(ip.to_bits() as u32))
        }
        _ => ip.to_string(),
    }
}

impl IntoValue for Address {
    fn into_value(self, vm: &Vm) -> Value {
        let body = self.bytes.get(2..(self.len as usize).min(CAPACITY)).unwrap_or_default();
        match self.internet() {
            _ if self.len == 0 => Value::NONE,
            Some(SocketAddr::V6(full)) => {
                (ip_text((*full.ip()).into()), full.port(), full.flowinfo(), full.scope_id()).into_value(vm)
            }
            Some(address) => (ip_text(address.ip()), address.port()).into_value(vm),
            None if self.family() != libc::AF_UNIX => linux::describe(vm, &self),
            None if body.first() == Some(&0) => body.into_value(vm),
            None => file_name(vm, until_nul(body), false),
        }
    }
}

/// A host's name as the resolver takes it.
pub fn host_name(vm: &Vm, host: &Value) -> PyResult<CString> {
    let name = match (host.downcast::<Str>(), Data::of_builtin(host)) {
        (Some(text), _) if text.is_ascii() => text.as_bytes().to_vec(),
        (Some(text), _) => {
            let encoded = vm.catch::<exc::Exception, _>(encode(vm, text, "idna", None))?;
            encoded.ok_or_else(|| vm.type_error("encoding of hostname failed"))?.as_slice().to_vec()
        }
        (_, Some(bytes)) => bytes.to_vec(),
        _ => return Err(vm.type_error(format!("str, bytes or bytearray expected, not {}", vm.type_name(host)))),
    };
    CString::new(name).map_err(|_| vm.type_error("host name must not contain null character"))
}
