//! What the `n` format and `re.LOCALE` need of the locale. This crate knows no OS, so `setlocale` reports here.

use std::cell::RefCell;
use std::rc::Rc;

use keelback_core::prelude::*;

pub struct Locale {
    pub decimal_point: String,
    pub separator: String,
    /// As in C's `lconv`.
    pub grouping: Vec<u8>,
    /// What `tolower`, `toupper` and `isalnum` say of each byte.
    pub lower: [u8; 256],
    pub upper: [u8; 256],
    pub alphanumeric: [bool; 256],
}

#[derive(Default)]
struct Current(RefCell<Option<Rc<Locale>>>);

impl Locale {
    /// `None` stands for the C locale.
    pub fn current(vm: &Vm) -> Option<Rc<Self>> {
        vm.state::<Current>().0.borrow().clone()
    }

    pub fn install(self, vm: &Vm) {
        vm.state::<Current>().0.replace(Some(Rc::new(self)));
    }
}
