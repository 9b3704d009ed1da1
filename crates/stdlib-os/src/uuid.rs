//! `_uuid`: version 1 UUIDs, without running a program to learn the machine's hardware address.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::{self, Read};
use std::time::{SystemTime, UNIX_EPOCH};

use keelback_builtins::runtime::os_error;
use keelback_core::prelude::*;

/// From the start of the Gregorian calendar to 1970, in the 100 ns that a UUID counts.
const TICKS_BEFORE_EPOCH: u64 = 0x01b2_1dd2_1381_4000;
/// Marks an address that is not a real interface's.
const MULTICAST: u64 = 1 << 40;
const LOCALLY_ADMINISTERED: u64 = 1 << 41;
/// As libuuid says when no daemon keeps processes from making the same UUID.
const UNSAFE: i32 = -1;

struct Source {
    hardware_address: Option<u64>,
    last_tick: Cell<u64>,
}

impl Default for Source {
    fn default() -> Self {
        let address = |interface: fs::DirEntry| {
            let text = fs::read_to_string(interface.path().join("address")).ok()?;
            u64::from_str_radix(&text.trim().replace(':', ""), 16).ok().filter(|address| (1..1 << 48).contains(address))
        };
        let addresses = fs::read_dir("/sys/class/net").into_iter().flatten().flatten().filter_map(address);
        let hardware_address = addresses.min_by_key(|&address| (address & LOCALLY_ADMINISTERED, address));
        Self { hardware_address, last_tick: Cell::new(0) }
    }
}

fn random_bits() -> io::Result<u64> {
    let mut bytes = [0; 8];
    File::open("/dev/urandom")?.read_exact(&mut bytes).map(|()| u64::from_ne_bytes(bytes))
}

/// Time-based identifiers for the uuid module.
#[module("_uuid")]
pub mod module {
    #[setup]
    fn setup(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        dict.define(vm, "has_uuid_generate_time_safe", 1);
        dict.define(vm, "has_stable_extractable_node", i32::from(vm.state::<Source>().hardware_address.is_some()));
        Ok(())
    }

    /// The bytes of a new UUID, and whether it is sure to differ from those of other processes.
    #[function]
    fn generate_time_safe(vm: &Vm) -> PyResult<(Vec<u8>, i32)> {
        let (source, now) = (vm.state::<Source>(), SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default());
        source.last_tick.update(|last| (last + 1).max(TICKS_BEFORE_EPOCH + (now.as_nanos() / 100) as u64));
        let random =
            random_bits().map_err(|error| os_error(vm, error.raw_os_error().unwrap_or(libc::EIO), None, None))?;
        let (tick, node) = (source.last_tick.get(), source.hardware_address.unwrap_or((random >> 16) | MULTICAST));
        let time = (tick << 32) | ((tick >> 16) & 0xffff_0000) | 0x1000 | ((tick >> 48) & 0xfff);
        let rest = ((0x8000 | (random & 0x3fff)) << 48) | node;
        Ok(([time.to_be_bytes(), rest.to_be_bytes()].concat(), UNSAFE))
    }
}
