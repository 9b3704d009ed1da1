//! `pwd` and `grp`: the databases of users and groups.

use std::ffi::c_char;

use keelback_builtins::struct_sequence;
use keelback_core::prelude::*;

use crate::arguments::{Gid, Id, OsText, Uid};
use crate::sys::{Text, exclusively};

struct_sequence! {
    /// A user's entry.
    pub struct User = "pwd.struct_passwd" { pw_name, pw_passwd, pw_uid, pw_gid, pw_gecos, pw_dir, pw_shell }
}

struct_sequence! {
    /// A group's entry.
    pub struct Group = "grp.struct_group" { gr_name, gr_passwd, gr_gid, gr_mem }
}

/// # Safety
/// The entry is null, or is what the C library has just returned.
unsafe fn user(vm: &Vm, entry: *const libc::passwd) -> Option<Value> {
    // SAFETY: the caller's promise; an entry's pointers are C strings.
    let (entry, text) = unsafe { (entry.as_ref()?, |text: *mut c_char| Text::from_pointer(text).into_value(vm)) };
    let (user, group) = (Id::<false>(entry.pw_uid).into_value(vm), Id::<true>(entry.pw_gid).into_value(vm));
    let details = [entry.pw_gecos, entry.pw_dir, entry.pw_shell].map(text);
    Some(User::make(vm, [text(entry.pw_name), text(entry.pw_passwd), user, group].into_iter().chain(details)))
}

/// # Safety
/// As for `user`.
unsafe fn group(vm: &Vm, entry: *const libc::group) -> Option<Value> {
    // SAFETY: the caller's promise; an entry's pointers are C strings, and its list of members ends with null.
    unsafe {
        let entry = entry.as_ref()?;
        let members = (0..).map_while(|index| Text::from_pointer(entry.gr_mem.add(index).read_unaligned()));
        let members: Vec<_> = members.map(|name| name.into_value(vm)).collect();
        let names = [entry.gr_name, entry.gr_passwd].map(|text| Text::from_pointer(text).into_value(vm));
        Some(Group::make(
            vm,
            names.into_iter().chain([Id::<true>(entry.gr_gid).into_value(vm), members.into_value(vm)]),
        ))
    }
}

fn not_found(vm: &Vm, what: &str, key: &Value) -> PyResult {
    Err(vm.key_error(format!("{what} not found: {}", vm.repr(key)?)))
}

/// The database of users.
#[module("pwd", classes = [User])]
pub mod pwd {
    /// Return the user who has this number.
    #[function]
    fn getpwuid(vm: &Vm, uidobj: &Value) -> PyResult {
        let Some(uid) = vm.catch::<exc::OverflowError, _>(Uid::new(vm, uidobj))? else {
            return Err(vm.key_error("getpwuid(): uid not found"));
        };
        // SAFETY: the entry is read at once.
        let found = exclusively(|| unsafe { user(vm, libc::getpwuid(uid.0)) });
        found.map_or_else(|| not_found(vm, "getpwuid(): uid", &uid.into_value(vm)), Ok)
    }

    /// Return the user who has this name.
    #[function]
    fn getpwnam(vm: &Vm, name: &Ref<Str>) -> PyResult {
        let text = OsText::new(vm, name.as_value())?;
        // SAFETY: the name is a C string, and the entry is read at once.
        let found = exclusively(|| unsafe { user(vm, libc::getpwnam(text.0.as_ptr())) });
        found.map_or_else(|| not_found(vm, "getpwnam(): name", name.as_value()), Ok)
    }

    /// Return all the users.
    #[function]
    fn getpwall(vm: &Vm) -> Vec<Value> {
        // SAFETY: each entry is read at once.
        exclusively(|| unsafe {
            libc::setpwent();
            let users = std::iter::from_fn(|| user(vm, libc::getpwent())).collect();
            libc::endpwent();
            users
        })
    }
}

/// The database of groups.
#[module("grp", classes = [Group])]
pub mod grp {
    /// Return the group that has this number.
    #[function("id")]
    fn getgrgid(vm: &Vm, id: Gid) -> PyResult {
        // SAFETY: the entry is read at once.
        let found = exclusively(|| unsafe { group(vm, libc::getgrgid(id.0)) });
        found.map_or_else(|| not_found(vm, "getgrgid(): gid", &id.into_value(vm)), Ok)
    }

    /// Return the group that has this name.
    #[function("name")]
    fn getgrnam(vm: &Vm, name: &Ref<Str>) -> PyResult {
        let text = OsText::new(vm, name.as_value())?;
        // SAFETY: the name is a C string, and the entry is read at once.
        let found = exclusively(|| unsafe { group(vm, libc::getgrnam(text.0.as_ptr())) });
        found.map_or_else(|| not_found(vm, "getgrnam(): name", name.as_value()), Ok)
    }

    /// Return all the groups.
    #[function]
    fn getgrall(vm: &Vm) -> Vec<Value> {
        // SAFETY: each entry is read at once.
        exclusively(|| unsafe {
            libc::setgrent();
            let groups = std::iter::from_fn(|| group(vm, libc::getgrent())).collect();
            libc::endgrent();
            groups
        })
    }
}
