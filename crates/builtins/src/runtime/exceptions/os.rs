//! `OSError`, whose constructor picks a subclass by the error's number.

use keelback_core::native::TypeDef;
use keelback_core::prelude::*;

use super::{joined, pickled_state, plain_text, reduction, set_slots};

const ERRNO: usize = 0;
const DESCRIPTION: usize = 1;
const FILENAME: usize = 2;
const FILENAME2: usize = 3;
const WRITTEN: usize = 4;

/// Raises the subclass of `OSError` that stands for `errno`.
#[cold]
pub fn os_error(vm: &Vm, errno: i32, filename: Option<&Value>, filename2: Option<&Value>) -> Raised {
    let text = std::io::Error::from_raw_os_error(errno).to_string();
    let description =
        if errno == 0 { "Error" } else { text.rsplit_once(" (os error").map_or(&*text, |(text, _)| text) };
    let mut arguments = vec![Value::small(errno), description.into_value(vm)];
    arguments.extend(filename.cloned());
    arguments.extend(filename.and(filename2).into_iter().flat_map(|second| [Value::small(0), second.clone()]));
    vm.raise_with::<exc::OSError>(&arguments)
}

fn class_for(errno: &Value) -> Option<&'static TypeDef> {
    Some(match i32::try_from(errno.as_int()?.small()?).ok()? {
        libc::EAGAIN | libc::EALREADY | libc::EINPROGRESS => exc::BlockingIOError::def(),
        libc::EPIPE | libc::ESHUTDOWN => exc::BrokenPipeError::def(),
        libc::ECHILD => exc::ChildProcessError::def(),
        libc::ECONNABORTED => exc::ConnectionAbortedError::def(),
        libc::ECONNREFUSED => exc::ConnectionRefusedError::def(),
        libc::ECONNRESET => exc::ConnectionResetError::def(),
        libc::EEXIST => exc::FileExistsError::def(),
        libc::ENOENT => exc::FileNotFoundError::def(),
        libc::EISDIR => exc::IsADirectoryError::def(),
        libc::ENOTDIR => exc::NotADirectoryError::def(),
        libc::EINTR => exc::InterruptedError::def(),
        libc::EACCES | libc::EPERM => exc::PermissionError::def(),
        libc::ESRCH => exc::ProcessLookupError::def(),
        libc::ETIMEDOUT => exc::TimeoutError::def(),
        _ => return None,
    })
}

/// A subclass that overrides `__init__` alone expects the arguments to be read there, and not in `__new__`.
fn reads_arguments_in_init(vm: &Vm, class: &Class) -> bool {
    let base = vm.class::<exc::OSError>();
    !class.shares_slot(base, Slot::Init) && class.shares_slot(base, Slot::New)
}

fn positional<'a>(vm: &Vm, class: &Class, args: Args<'a>) -> PyResult<&'a [Value]> {
    if args.has_keywords() { args.reject_keywords(vm, &class.name()) } else { Ok(args.values()) }
}

fn read_arguments(vm: &Vm, this: &Ref<Exception>, mut arguments: &[Value]) -> PyResult<()> {
    let parsed = if (2..=5).contains(&arguments.len()) { arguments } else { &[] };
    if let Some(third) = parsed.get(2).and_then(Value::some) {
        let is_number = [Slot::Index, Slot::Int, Slot::Float].iter().any(|&slot| vm.has_slot(third, slot));
        if is_number && this.as_value().is_exactly::<exc::BlockingIOError>() {
            set_written(vm, this.as_value(), third)?;
        } else {
            set_slots(this, FILENAME, [Some(third), parsed.get(4).and_then(Value::some)]);
            arguments = &parsed[..2];
        }
    }
    set_slots(this, ERRNO, [parsed.first(), parsed.get(1)]);
    this.args.set(vm.tuple_cloned(arguments));
    Ok(())
}

fn set_written(vm: &Vm, this: &Value, count: &Value) -> PyResult<()> {
    let count = vm.to_isize::<exc::ValueError>(count)?;
    this.set_slot(WRITTEN, (count != -1).then(|| count.into_value(vm)));
    Ok(())
}

#[methods(exc::OSError)]
pub mod os_error {
    #[new]
    fn new(vm: &Vm, class: &Ref<Class>, args: Args) -> PyResult<Ref<Exception>> {
        let empty = || Exception::new(vm.empty_tuple().clone());
        if reads_arguments_in_init(vm, class) {
            return vm.alloc_as(class, empty());
        }
        let arguments = positional(vm, class, args)?;
        let may_choose = class.is(vm.class::<exc::OSError>()) && (2..=5).contains(&arguments.len());
        let chosen = may_choose.then(|| class_for(&arguments[0])).flatten();
        let this = vm.alloc_as(chosen.map_or(class, |chosen| vm.class_of_def(chosen)), empty())?;
        read_arguments(vm, &this, arguments).map(|()| this)
    }

    #[init]
    fn init(vm: &Vm, this: &Ref<Exception>, args: Args) -> PyResult<()> {
        let class = vm.type_of(this.as_value());
        if reads_arguments_in_init(vm, &class) {
            read_arguments(vm, this, positional(vm, &class, args)?)
        } else {
            Ok(())
        }
    }

    #[slot(str)]
    fn str(vm: &Vm, this: &Ref<Exception>) -> PyResult {
        let [errno, description, first, second] =
            [ERRNO, DESCRIPTION, FILENAME, FILENAME2].map(|index| this.as_value().slot(index));
        if first.is_none() && (errno.is_none() || description.is_none()) {
            return plain_text(vm, this).map(Value::from);
        }
        let number = format!("[Errno {}] ", vm.to_str(&errno.unwrap_or_default())?);
        let description = vm.to_str(&description.unwrap_or_default())?;
        let files = match (first, second) {
            (Some(first), Some(second)) => format!(": {} -> {}", vm.repr(&first)?, vm.repr(&second)?),
            (Some(first), None) => format!(": {}", vm.repr(&first)?),
            (None, _) => String::new(),
        };
        Ok(joined(&[number.as_str().as_ref(), description.as_wtf8(), files.as_str().as_ref()]).into_value(vm))
    }

    /// How to pickle it.
    #[method]
    fn __reduce__(vm: &Vm, this: &Ref<Exception>) -> Value {
        let mut arguments = this.args.get().items().to_vec();
        if let (2, Some(first)) = (arguments.len(), this.as_value().slot(FILENAME)) {
            arguments.push(first);
            arguments.extend(this.as_value().slot(FILENAME2).into_iter().flat_map(|second| [Value::NONE, second]));
        }
        reduction(vm, this, vm.tuple_from(arguments), pickled_state(vm, this.as_value(), &[]))
    }

    #[getter]
    fn characters_written(vm: &Vm, this: &Value) -> PyResult {
        this.slot(WRITTEN).ok_or_else(|| vm.attribute_error("characters_written"))
    }

    #[setter]
    fn set_characters_written(vm: &Vm, this: &Value, count: Option<&Value>) -> PyResult<()> {
        match count {
            Some(count) => set_written(vm, this, count),
            None => characters_written(vm, this).map(|_| this.set_slot(WRITTEN, None)),
        }
    }
}
