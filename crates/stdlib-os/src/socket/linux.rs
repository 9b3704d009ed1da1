//! The addresses of Linux's own families: Netlink, raw packets, virtual machines and CAN.

use keelback_builtins::text::buffer::Data;
use keelback_core::ToException;
use keelback_core::prelude::*;

use super::address::Address;
use crate::arguments::OsText;
use crate::sys::{Errno, c};

const LONGEST_HARDWARE_ADDRESS: usize = 8;

/// The items of an address, which has this many at least and at most.
fn items<'a>(
    vm: &Vm,
    value: &'a Value,
    function: &str,
    family: &str,
    [least, most]: [usize; 2],
    shape: &str,
) -> PyResult<&'a [Value]> {
    let not_tuple =
        || vm.type_error(format!("{function}(): {family} address must be tuple, not {}", vm.type_name(value)));
    let items = value.downcast::<Tuple>().ok_or_else(not_tuple)?.items();
    if (least..=most).contains(&items.len()) {
        Ok(items)
    } else {
        Err(vm.type_error(format!("{family} address must be {shape}")))
    }
}

/// Zero when it is left out.
fn number(vm: &Vm, value: Option<&Value>) -> PyResult<u32> {
    value.map_or(Ok(0), |value| vm.to_i64(value, "long").map(|number| number as u32))
}

/// The empty name stands for every interface.
fn interface_index(vm: &Vm, name: &Value) -> PyResult<[u8; 4]> {
    let name = OsText::new(vm, name)?;
    match c::if_nametoindex(name.c()) {
        0 if !name.0.is_empty() => Err(Errno::last().raise(vm)),
        index => Ok(index.to_ne_bytes()),
    }
}

fn interface_name(vm: &Vm, index: [u8; 4]) -> Value {
    let mut buffer = [0; _];
    c::if_indextoname(u32::from_ne_bytes(index), &mut buffer)
        .map_or_else(|| "".into_value(vm), |name| name.into_value(vm))
}

fn parse_packet(vm: &Vm, value: &Value, function: &str) -> PyResult<Address> {
    let items = items(vm, value, function, "AF_PACKET", [2, 5], "a tuple of two to five elements")?;
    let out_of_range = |_| vm.overflow_error(format!("{function}(): proto must be 0-65535."));
    let protocol = u16::try_from(vm.to_i64(&items[1], "long")?).map_err(out_of_range)?;
    let (kind, hardware) = (number(vm, items.get(2))? as u8, number(vm, items.get(3))? as u16);
    let mut address =
        items.get(4).map_or(Ok(Vec::new()), |address| Data::of(vm, address).map(|bytes| bytes.to_vec()))?;
    let lengths = [kind, address.len() as u8];
    if address.len() > LONGEST_HARDWARE_ADDRESS {
        return Err(vm.value_error("Hardware address must be 8 bytes or less"));
    }
    address.resize(LONGEST_HARDWARE_ADDRESS, 0);
    let interface = interface_index(vm, &items[0])?;
    Ok(Address::new(
        libc::AF_PACKET,
        &[&protocol.to_be_bytes(), &interface, &hardware.to_ne_bytes(), &lengths, &address],
    ))
}

pub fn parse(vm: &Vm, family: i32, protocol: i32, value: &Value, function: &str) -> PyResult<Address> {
    let word = |items: &[Value], index| number(vm, items.get(index)).map(u32::to_ne_bytes);
    Ok(match (family, protocol) {
        (libc::AF_PACKET, _) => parse_packet(vm, value, function)?,
        (libc::AF_NETLINK, _) => {
            let items = items(vm, value, function, "AF_NETLINK", [2, 2], "a pair (pid, groups)")?;
            Address::new(family, &[&[0; 2], &word(items, 0)?, &word(items, 1)?])
        }
        (libc::AF_VSOCK, _) => {
            let items = items(vm, value, function, "AF_VSOCK", [2, 2], "a pair (cid, port)")?;
            Address::new(family, &[&[0; 2], &word(items, 1)?, &word(items, 0)?, &[0; 4]])
        }
        (libc::AF_CAN, libc::CAN_RAW | libc::CAN_BCM) => {
            let items = items(vm, value, function, "AF_CAN", [1, 1], "a tuple (interface, )")?;
            Address::new(family, &[&[0; 2], &interface_index(vm, &items[0])?, &[0; 16]])
        }
        _ => return Err(vm.raise::<exc::OSError>(format!("{function}(): bad family"))),
    })
}

/// Of a family that is not known, it gives the number and the bytes.
pub fn describe(vm: &Vm, address: &Address) -> Value {
    let word = |offset| u32::from_ne_bytes(address.field(offset));
    match address.family() {
        libc::AF_NETLINK => (word(4), word(8)).into_value(vm),
        libc::AF_VSOCK => (word(8), word(4)).into_value(vm),
        libc::AF_CAN => (interface_name(vm, address.field(4)),).into_value(vm),
        libc::AF_PACKET => {
            let ([kind, len], hardware) = (address.field(10), address.field::<32>(12));
            let (protocol, hardware_type) =
                (u16::from_be_bytes(address.field(2)), u16::from_ne_bytes(address.field(8)));
            let hardware = &hardware[..hardware.len().min(len.into())];
            (interface_name(vm, address.field(4)), protocol, kind, hardware_type, hardware).into_value(vm)
        }
        family => (family, &address.field::<14>(2)[..]).into_value(vm),
    }
}
