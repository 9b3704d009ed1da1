//! The names of hosts, services, protocols and interfaces.

use std::ffi::{CStr, CString, c_char};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::ptr;

use keelback_builtins::text::buffer::Data;
use keelback_builtins::text::codecs::encode;
use keelback_core::ToException;
use keelback_core::prelude::*;

use super::address::{Address, LARGEST_FLOW, host_name, ip_text, with_flow_and_scope};
use crate::arguments::{CText, OsText, Unsigned, audit, file_name};
use crate::sys::{Errno, Status, Text, Zeroed, c, exclusively, field_text, filled, until_nul};

#[class("socket.gaierror", base = exc::OSError, subclassable, weakrefs)]
pub struct ResolverError;

#[class("socket.herror", base = exc::OSError, subclassable, weakrefs)]
pub struct HostError;

/// A code from the resolver, with the system's error in case it blames that.
struct Failure(i32, Errno);

impl Failure {
    fn check(code: i32) -> Result<(), Self> {
        if code == 0 { Ok(()) } else { Err(Self(code, Errno::last())) }
    }
}

impl ToException for Failure {
    fn raise(self, vm: &Vm) -> Raised {
        match self {
            Self(libc::EAI_SYSTEM, errno) => errno.raise(vm),
            Self(code, _) => {
                vm.raise_with::<ResolverError>(&[Value::small(code), c::gai_strerror(code).into_value(vm)])
            }
        }
    }
}

/// The family, type and protocol of a socket.
type Kind = [i32; 3];

struct Answer {
    kind: Kind,
    canonical_name: Vec<u8>,
    address: Address,
}

fn resolve(vm: &Vm, host: Option<&CStr>, service: Option<&CStr>, kind: Kind, ai_flags: i32) -> PyResult<Vec<Answer>> {
    let pointer = |text: Option<&CStr>| text.map_or(ptr::null(), CStr::as_ptr);
    let ask = || {
        let ([ai_family, ai_socktype, ai_protocol], mut list) = (kind, ptr::null_mut());
        let hints = libc::addrinfo { ai_family, ai_socktype, ai_protocol, ai_flags, ..Zeroed::zeroed() };
        // SAFETY: the names are C strings or null. The list and all that it points to last until it is freed.
        unsafe {
            Failure::check(libc::getaddrinfo(pointer(host), pointer(service), &hints, &mut list))?;
            let answers = std::iter::successors(list.as_ref(), |entry| entry.ai_next.as_ref()).map(|entry| Answer {
                kind: [entry.ai_family, entry.ai_socktype, entry.ai_protocol],
                canonical_name: Text::from_pointer(entry.ai_canonname).map_or(&[][..], Text::as_bytes).to_vec(),
                address: Address::from_bytes(std::slice::from_raw_parts(
                    entry.ai_addr.cast(),
                    entry.ai_addrlen as usize,
                )),
            });
            let answers = answers.collect();
            libc::freeaddrinfo(list);
            Ok::<_, Failure>(answers)
        }
    };
    vm.blocking(ask).or_raise(vm)
}

fn first_internet(vm: &Vm, answers: &[Answer]) -> PyResult<SocketAddr> {
    answers
        .iter()
        .find_map(|answer| answer.address.internet())
        .ok_or_else(|| vm.raise::<exc::OSError>("unknown address family"))
}

/// A host's address, with port 0. Only a real name reaches the resolver.
pub fn resolve_host(vm: &Vm, host: &CStr, family: i32) -> PyResult<SocketAddr> {
    let suits = |ip: &IpAddr| family == libc::AF_UNSPEC || ip.is_ipv4() == (family == libc::AF_INET);
    let known = match host.to_str().unwrap_or("?") {
        "" if family == libc::AF_INET6 => Some(Ipv6Addr::UNSPECIFIED.into()),
        "" => Some(Ipv4Addr::UNSPECIFIED.into()),
        "<broadcast>" if family == libc::AF_INET6 => return Err(vm.raise::<exc::OSError>("address family mismatched")),
        "<broadcast>" => Some(Ipv4Addr::BROADCAST.into()),
        text => text.parse().ok().filter(suits),
    };
    known.map_or_else(
        || first_internet(vm, &resolve(vm, Some(host), None, [family, 0, 0], 0)?),
        |ip| Ok(SocketAddr::new(ip, 0)),
    )
}

fn name_of(vm: &Vm, address: SocketAddr, flags: i32) -> Result<(Value, Value), Failure> {
    let (address, mut host, mut service) = (Address::from(address), [0; libc::NI_MAXHOST as usize], [0; 32]);
    // SAFETY: each pointer comes with the length of what it points to.
    vm.blocking(|| unsafe {
        let (host_room, service_room) = (host.len() as u32, service.len() as u32);
        let (host, service) = (host.as_mut_ptr(), service.as_mut_ptr());
        Failure::check(libc::getnameinfo(
            address.as_pointer(),
            address.len,
            host,
            host_room,
            service,
            service_room,
            flags,
        ))
    })?;
    Ok((file_name(vm, &field_text(&host), false), file_name(vm, &field_text(&service), false)))
}

fn protocol_pointer(protocol: Option<&CText>) -> *const c_char {
    protocol.map_or(ptr::null(), |protocol| protocol.0.as_ptr())
}

fn not_found(vm: &Vm, what: &str) -> Raised {
    vm.raise::<exc::OSError>(format!("{what} not found"))
}

#[functions("_socket")]
pub mod functions {
    /// Return the ways to reach a host and port, each as (family, type, proto, canonname, sockaddr).
    #[function("host, port, family=0, type=0, proto=0, flags=0")]
    fn getaddrinfo(
        vm: &Vm,
        host: &Value,
        port: &Value,
        family: i32,
        kind: i32,
        proto: i32,
        flags: i32,
    ) -> PyResult<Vec<Value>> {
        let c_text = |bytes: &[u8]| Some(CString::new(until_nul(bytes)).unwrap_or_default());
        let name = match (host.downcast::<Str>(), host.downcast::<Bytes>()) {
            (Some(text), _) => c_text(encode(vm, text, "idna", None)?.as_slice()),
            (_, Some(bytes)) => c_text(bytes.as_slice()),
            _ if host.is_none() => None,
            _ => return Err(vm.type_error("getaddrinfo() argument 1 must be string or None")),
        };
        let service = match (port.downcast::<Str>(), port.downcast::<Bytes>()) {
            (Some(text), _) => c_text(text.to_utf8(vm)?.as_bytes()),
            (_, Some(bytes)) => c_text(bytes.as_slice()),
            _ if port.is_none() => None,
            _ if vm.has_slot(port, Slot::Index) => c_text(vm.to_str(&vm.index(port)?)?.as_bytes()),
            _ => return Err(vm.raise::<exc::OSError>("Int or String expected")),
        };
        audit!(vm, "socket.getaddrinfo", host, port, family, kind, proto)?;
        let answers = resolve(vm, name.as_deref(), service.as_deref(), [family, kind, proto], flags)?;
        let describe = |Answer { kind: [family, kind, protocol], canonical_name, address }| {
            (family, kind, protocol, file_name(vm, &canonical_name, false), address).into_value(vm)
        };
        Ok(answers.into_iter().map(describe).collect())
    }

    /// Return the host and the service for a socket's address.
    #[function]
    fn getnameinfo(vm: &Vm, sockaddr: &Value, flags: i32) -> PyResult<(Value, Value)> {
        let parts =
            sockaddr.downcast::<Tuple>().ok_or_else(|| vm.type_error("getnameinfo() argument 1 must be a tuple"))?;
        let (host, port, rest) = match parts.items() {
            [host, port, rest @ ..] if host.is_a::<Str>() && rest.len() <= 2 => {
                (OsText::new(vm, host)?, vm.to_i32(port)?, rest)
            }
            _ => return Err(vm.type_error("getnameinfo(): illegal sockaddr argument")),
        };
        let number = |index: usize| {
            rest.get(index).map_or(Ok(0), |number| vm.to_i64(number, "long").map(|number| number as u32))
        };
        if number(0)? > LARGEST_FLOW {
            return Err(vm.overflow_error("getnameinfo(): flowinfo must be 0-1048575."));
        }
        audit!(vm, "socket.getnameinfo", sockaddr)?;
        let mut address =
            first_internet(vm, &resolve(vm, Some(&host.0), None, [0, libc::SOCK_DGRAM, 0], libc::AI_NUMERICHOST)?)?;
        if address.is_ipv4() && !rest.is_empty() {
            return Err(vm.raise::<exc::OSError>("IPv4 sockaddr must be 2 tuple"));
        }
        address.set_port(port as u16);
        name_of(vm, with_flow_and_scope(address, number(0)?, number(1)?), flags).or_raise(vm)
    }

    /// Return a host's IPv4 address.
    #[function]
    fn gethostbyname(vm: &Vm, host: &Value) -> PyResult<String> {
        audit!(vm, "socket.gethostbyname", host)?;
        Ok(ip_text(resolve_host(vm, &host_name(vm, host)?, libc::AF_INET)?.ip()))
    }

    /// Return a host's true name, its other names and its IPv4 addresses.
    #[function]
    fn gethostbyname_ex(vm: &Vm, host: &Value) -> PyResult<(Value, Vec<Value>, Vec<Value>)> {
        audit!(vm, "socket.gethostbyname", host)?;
        let name = host_name(vm, host)?;
        let answers = resolve(vm, Some(&name), None, [libc::AF_INET, libc::SOCK_STREAM, 0], libc::AI_CANONNAME)?;
        let canonical = answers.first().map_or(name.as_bytes(), |answer| &answer.canonical_name);
        let aliases = (canonical != name.as_bytes()).then(|| file_name(vm, name.as_bytes(), false));
        let addresses =
            answers.iter().filter_map(|answer| Some(ip_text(answer.address.internet()?.ip()).into_value(vm)));
        Ok((file_name(vm, canonical, false), aliases.into_iter().collect(), addresses.collect()))
    }

    /// Return the name behind an address, a list for other names, and a list with the address.
    #[function]
    fn gethostbyaddr(vm: &Vm, host: &Value) -> PyResult<(Value, Vec<Value>, Vec<Value>)> {
        audit!(vm, "socket.gethostbyaddr", host)?;
        let address = resolve_host(vm, &host_name(vm, host)?, libc::AF_UNSPEC)?;
        let (name, _) = name_of(vm, address, libc::NI_NAMEREQD).map_err(|Failure(code, _)| {
            let (number, message) =
                if code == libc::EAI_AGAIN { (2, "Host name lookup failure") } else { (1, "Unknown host") };
            vm.raise_with::<HostError>(&[Value::small(number), message.into_value(vm)])
        })?;
        Ok((name, Vec::new(), vec![ip_text(address.ip()).into_value(vm)]))
    }

    /// Return this machine's name.
    #[function]
    fn gethostname(vm: &Vm) -> PyResult {
        audit!(vm, "socket.gethostname")?;
        Ok(file_name(vm, &field_text(&filled(|names| c::uname(names)).or_raise(vm)?.nodename), false))
    }

    /// Set this machine's name.
    #[function]
    fn sethostname(vm: &Vm, name: OsText) -> PyResult<()> {
        audit!(vm, "socket.sethostname", name.0.as_bytes())?;
        // SAFETY: the pointer and the length are those of a string.
        unsafe { libc::sethostname(name.0.as_ptr(), name.0.as_bytes().len()) }.done(vm)
    }

    /// Return the port of a service, optionally for 'tcp' or 'udp' alone.
    #[function]
    fn getservbyname(vm: &Vm, servicename: CText, protocolname: Option<CText>) -> PyResult<u16> {
        audit!(vm, "socket.getservbyname", servicename.c(), protocolname.as_ref().map(CText::c))?;
        // SAFETY: the names are C strings or null, and the entry is read at once.
        let port = exclusively(|| unsafe {
            let entry = libc::getservbyname(servicename.0.as_ptr(), protocol_pointer(protocolname.as_ref()));
            entry.as_ref().map(|entry| u16::from_be(entry.s_port as u16))
        });
        port.ok_or_else(|| not_found(vm, "service/proto"))
    }

    /// Return the service at a port, optionally for 'tcp' or 'udp' alone.
    #[function]
    fn getservbyport(vm: &Vm, port: i32, protocolname: Option<CText>) -> PyResult {
        let number = u16::try_from(port).map_err(|_| vm.overflow_error("getservbyport: port must be 0-65535."))?;
        audit!(vm, "socket.getservbyport", port, protocolname.as_ref().map(CText::c))?;
        // SAFETY: the protocol is a C string or null, and the entry is read at once.
        let name = exclusively(|| unsafe {
            let entry = libc::getservbyport(number.to_be().into(), protocol_pointer(protocolname.as_ref()));
            entry.as_ref().and_then(|entry| Text::from_pointer(entry.s_name)).map(|name| name.into_value(vm))
        });
        name.ok_or_else(|| not_found(vm, "port/proto"))
    }

    /// Return a protocol's number.
    #[function]
    fn getprotobyname(vm: &Vm, name: CText) -> PyResult<i32> {
        // SAFETY: the name is a C string, and the entry is read at once.
        let number = exclusively(|| unsafe { libc::getprotobyname(name.0.as_ptr()).as_ref() }.map(|it| it.p_proto));
        number.ok_or_else(|| not_found(vm, "protocol"))
    }

    /// Return each network interface's index and name.
    #[function]
    fn if_nameindex(vm: &Vm) -> PyResult<Vec<Value>> {
        // SAFETY: the array ends with an entry that has no name, and lasts until it is freed.
        unsafe {
            let first = ptr::NonNull::new(libc::if_nameindex()).ok_or_else(|| Errno::last().raise(vm))?;
            let entries = (0..).map(|index| first.add(index).as_ref());
            let interfaces = entries
                .map_while(|entry| Some((entry.if_index, Text::from_pointer(entry.if_name)?).into_value(vm)))
                .collect();
            libc::if_freenameindex(first.as_ptr());
            Ok(interfaces)
        }
    }

    /// Return a network interface's index.
    #[function]
    fn if_nametoindex(vm: &Vm, oname: OsText) -> PyResult<u32> {
        Some(c::if_nametoindex(oname.c())).filter(|&index| index != 0).ok_or_else(|| Errno::last().raise(vm))
    }

    /// Return a network interface's name.
    #[function]
    fn if_indextoname(vm: &Vm, if_index: Unsigned) -> PyResult {
        let mut buffer = [0; _];
        let name = c::if_indextoname(if_index.fit(vm, "unsigned int")?, &mut buffer);
        Ok(name.ok_or_else(|| Errno::last().raise(vm))?.into_value(vm))
    }

    /// Pack an IPv4 address, in any of its traditional forms, into four bytes.
    #[function]
    fn inet_aton(vm: &Vm, ip_addr: CText) -> PyResult<Vec<u8>> {
        let mut packed = 0;
        match c::inet_aton(ip_addr.c(), &mut packed) {
            0 => Err(vm.raise::<exc::OSError>("illegal IP address string passed to inet_aton")),
            _ => Ok(packed.to_ne_bytes().into()),
        }
    }

    /// Write a packed IPv4 address.
    #[function]
    fn inet_ntoa(vm: &Vm, packed_ip: Data) -> PyResult<String> {
        let packed =
            <[u8; 4]>::try_from(&*packed_ip).map_err(|_| vm.raise::<exc::OSError>("packed IP wrong length"))?;
        Ok(ip_text(packed.into()))
    }

    /// Pack an IPv4 or IPv6 address.
    #[function]
    fn inet_pton(vm: &Vm, af: i32, ip: CText) -> PyResult<Vec<u8>> {
        match (af, ip.0.to_string_lossy().parse()) {
            (libc::AF_INET, Ok(IpAddr::V4(ip))) => Ok(ip.octets().into()),
            (libc::AF_INET6, Ok(IpAddr::V6(ip))) => Ok(ip.octets().into()),
            (libc::AF_INET | libc::AF_INET6, _) => {
                Err(vm.raise::<exc::OSError>("illegal IP address string passed to inet_pton"))
            }
            _ => Err(Errno(libc::EAFNOSUPPORT).raise(vm)),
        }
    }

    /// Write a packed IPv4 or IPv6 address.
    #[function]
    fn inet_ntop(vm: &Vm, af: i32, packed_ip: Data) -> PyResult<String> {
        let ip = match af {
            libc::AF_INET => <[u8; 4]>::try_from(&*packed_ip).map(IpAddr::from),
            libc::AF_INET6 => <[u8; 16]>::try_from(&*packed_ip).map(IpAddr::from),
            _ => return Err(vm.value_error(format!("unknown address family {af}"))),
        };
        ip.map(ip_text).map_err(|_| vm.value_error("invalid length of packed IP address string"))
    }

    /// Convert a 16-bit number between this machine's byte order and the network's.
    #[function]
    #[function(name = "ntohs")]
    fn htons(vm: &Vm, integer: Unsigned) -> PyResult<u16> {
        integer.fit(vm, "uint16_t").map(u16::to_be)
    }

    /// Convert a 32-bit number between this machine's byte order and the network's.
    #[function]
    #[function(name = "ntohl")]
    fn htonl(vm: &Vm, integer: Unsigned) -> PyResult<u32> {
        integer.fit(vm, "uint32_t").map(u32::to_be)
    }
}
