//! Struct sequences: tuples such as `os.stat_result`, whose items have names and which may have more fields besides.

use keelback_core::native::GetterDef;
use keelback_core::prelude::*;

use super::sequence::write_repr;

/// Declares a struct sequence class.
///
/// ```text
/// struct_sequence! {
///     /// A moment, in parts.
///     pub struct Moment = "time.moment" { hour, minute, _ } hidden { zone }
/// }
/// let noon = Moment::make(vm, [hour, minute, unnamed, zone]);
/// ```
///
/// An item called `_` has no name. `sealed` after the fields stops Python from making instances.
#[macro_export]
macro_rules! struct_sequence {
    ($(#[doc = $doc:literal])* $vis:vis struct $ident:ident = $name:literal { $($item:tt),* $(,)? }
        hidden { $($hidden:tt),+ $(,)? } $($sealed:ident)?) => {
        // Hidden fields are kept behind the word that weak references need.
        $crate::struct_sequence!(@ [$($doc)*] $vis $ident $name [$($item)*] [$($hidden)*] [weakrefs,] [$($sealed)?]);
    };
    ($(#[doc = $doc:literal])* $vis:vis struct $ident:ident = $name:literal { $($item:tt),* $(,)? }
        $($sealed:ident)?) => {
        $crate::struct_sequence!(@ [$($doc)*] $vis $ident $name [$($item)*] [] [] [$($sealed)?]);
    };
    (@ [$($doc:tt)*] $vis:vis $ident:ident $name:tt [$($item:tt)*] [$($hidden:tt)*] [$($flag:tt)*] [$($sealed:ident)?]) => {
        #[::keelback_core::class($name, base = ::keelback_core::Tuple, $($flag)* methods = [$ident])]
        $(#[doc = $doc])*
        $vis struct $ident;

        const _: () = {
            #[::keelback_core::methods($ident)]
            mod members {
                use ::keelback_core as core;
                use $crate::containers::structs;

                pub static FIELDS: structs::Fields = structs::Fields {
                    class: <$ident as core::NativeType>::def,
                    getters: &structs::getters([$(stringify!($item),)* $(stringify!($hidden),)*]),
                    item_count: [$(stringify!($item)),*].len(),
                    is_sealed: !stringify!($($sealed)?).is_empty(),
                };

                #[setup]
                fn setup(vm: &core::Vm, dict: &core::Ref<core::Dict>) -> core::PyResult<()> {
                    FIELDS.describe(vm, dict)
                }

                #[new("sequence=?, dict=?")]
                fn new(
                    vm: &core::Vm,
                    _class: &core::Value,
                    sequence: Option<&core::Value>,
                    dict: Option<&core::Value>,
                ) -> core::PyResult {
                    FIELDS.construct(vm, sequence, dict)
                }

                #[slot(repr)]
                fn repr(vm: &core::Vm, this: &core::Tuple) -> core::PyResult {
                    FIELDS.repr(vm, this)
                }

                #[method]
                fn __reduce__(vm: &core::Vm, this: &core::Ref<core::Tuple>) -> core::Value {
                    FIELDS.reduce(vm, this)
                }

                /// A copy in which the named fields have new values.
                #[method]
                fn __replace__(vm: &core::Vm, this: &core::Ref<core::Tuple>, changes: core::Args) -> core::PyResult {
                    FIELDS.replace(vm, this, changes)
                }
            }

            impl $ident {
                const MEMBERS: &'static ::keelback_core::native::Members = &members::MEMBERS;

                /// An instance, from its items and then its hidden fields. Those left out are `None`.
                pub fn make(
                    vm: &::keelback_core::Vm,
                    fields: impl IntoIterator<Item = ::keelback_core::Value>,
                ) -> ::keelback_core::Value {
                    members::FIELDS.make(vm, fields.into_iter().collect())
                }
            }
        };
    };
}

const UNNAMED: &str = "_";

/// What `struct_sequence!` knows of a class.
pub struct Fields {
    pub class: fn() -> &'static keelback_core::native::TypeDef,
    /// The items, then the hidden fields.
    pub getters: &'static [GetterDef],
    pub item_count: usize,
    pub is_sealed: bool,
}

/// A struct sequence's field, counting its items first.
pub fn field(this: &Ref<Tuple>, index: usize) -> Value {
    this.items().get(index).cloned().or_else(|| this.hidden_field(index - this.len())).unwrap_or_default()
}

pub const fn getters<const N: usize>(names: [&'static str; N]) -> [GetterDef; N] {
    fn read<const INDEX: usize>(_: &Vm, this: &Value) -> PyResult {
        Ok(this.downcast().map(|this| field(this, INDEX)).unwrap_or_default())
    }
    macro_rules! readers {
        ($($index:literal)*) => { [$(read::<$index>),*] };
    }
    let readers = readers!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27);
    let mut getters = [const { GetterDef { name: UNNAMED, doc: "", get: read::<0> } }; N];
    let mut index = 0;
    while index < N {
        getters[index] = GetterDef { name: names[index], doc: "", get: readers[index] };
        index += 1;
    }
    getters
}

impl Fields {
    fn named(&self) -> impl Iterator<Item = &'static GetterDef> + use<> {
        self.getters.iter().filter(|getter| getter.name != UNNAMED)
    }

    fn unnamed_count(&self) -> usize {
        self.getters.len() - self.named().count()
    }

    pub fn describe(&self, vm: &Vm, dict: &Dict) -> PyResult<()> {
        for def in self.named() {
            let owner = vm.class_of_def((self.class)()).clone();
            let set: keelback_core::native::Setter = |vm, _, _| Err(vm.attribute_error("readonly attribute"));
            dict.define(vm, def.name, vm.alloc(keelback_core::objects::GetSet { def, set: Some(set), owner }));
        }
        dict.define(vm, "n_sequence_fields", self.item_count);
        dict.define(vm, "n_fields", self.getters.len());
        dict.define(vm, "n_unnamed_fields", self.unnamed_count());
        let names = self.named().take(self.item_count - self.unnamed_count()).map(|def| vm.intern(def.name).into());
        dict.define(vm, "__match_args__", vm.tuple_from(names.collect()));
        Ok(())
    }

    pub fn make(&self, vm: &Vm, mut fields: Vec<Value>) -> Value {
        fields.resize(self.getters.len(), Value::NONE);
        let instance = vm.native_tuple((self.class)(), fields.drain(..self.item_count));
        if !fields.is_empty() {
            instance.set_hidden_fields(fields);
        }
        instance.into()
    }

    pub fn construct(&self, vm: &Vm, sequence: Option<&Value>, dict: Option<&Value>) -> PyResult {
        let (name, least, most) = ((self.class)().name, self.item_count, self.getters.len());
        if self.is_sealed {
            return Err(vm.type_error(format!("cannot create '{name}' instances")));
        }
        let sequence =
            sequence.ok_or_else(|| vm.type_error("structseq() missing required argument 'sequence' (pos 1)"))?;
        let mut fields = super::list::collect_or(vm, sequence, "constructor requires a sequence")?;
        let not_dict = || vm.type_error(format!("{name}() takes a dict as second arg, if any"));
        let dict = dict.map(|dict| dict.downcast::<Dict>().ok_or_else(not_dict)).transpose()?;
        let given = fields.len();
        if !(least..=most).contains(&given) {
            let wanted = match given < least {
                _ if least == most => format!("a {least}"),
                true => format!("an at least {least}"),
                false => format!("an at most {most}"),
            };
            return Err(vm.type_error(format!("{name}() takes {wanted}-sequence ({given}-sequence given)")));
        }
        if let Some(dict) = dict {
            let rest: Vec<_> = self.getters[given..].iter().map(|def| dict.get_str(&vm.intern(def.name))).collect();
            if rest.iter().flatten().count() < dict.len() {
                return Err(vm.type_error(format!("{name}() got duplicate or unexpected field name(s)")));
            }
            fields.extend(rest.into_iter().map(Option::unwrap_or_default));
        }
        self.fill_from_unnamed(&mut fields);
        Ok(self.make(vm, fields))
    }

    /// Unnamed items are coarse forms of the first hidden fields, as in `os.stat_result`, and serve as their defaults.
    fn fill_from_unnamed(&self, fields: &mut Vec<Value>) {
        fields.resize(self.getters.len(), Value::NONE);
        let (items, hidden) = fields.split_at_mut(self.item_count);
        let unnamed = items.iter().zip(self.getters).filter(|(_, def)| def.name == UNNAMED);
        for (field, (item, _)) in hidden.iter_mut().zip(unnamed).filter(|(field, _)| field.is_none()) {
            *field = item.clone();
        }
    }

    pub fn repr(&self, vm: &Vm, this: &Tuple) -> PyResult {
        let mut text = Wtf8Buf::from(format!("{}(", (self.class)().name));
        for (index, (def, item)) in self.named().zip(this.items()).enumerate() {
            text.push_str(&format!("{}{}=", if index > 0 { ", " } else { "" }, def.name));
            write_repr(vm, &mut text, item)?;
        }
        text.push_str(")");
        Ok(text.into_value(vm))
    }

    pub fn reduce(&self, vm: &Vm, this: &Ref<Tuple>) -> Value {
        let hidden = vm.new_dict();
        for (index, def) in self.getters.iter().enumerate().skip(self.item_count) {
            hidden.define(vm, def.name, field(this, index));
        }
        (vm.type_of(this.as_value()), (vm.tuple_cloned(this.items()), hidden)).into_value(vm)
    }

    pub fn replace(&self, vm: &Vm, this: &Ref<Tuple>, changes: Args) -> PyResult {
        if !changes.positional().is_empty() {
            return Err(vm.type_error("__replace__() takes no positional arguments"));
        }
        if self.unnamed_count() > 0 {
            let name = (self.class)().name;
            return Err(
                vm.type_error(format!("__replace__() is not supported for {name} because it has unnamed field(s)"))
            );
        }
        let changes = changes.keywords_dict(vm);
        let changed = |(index, def): (usize, &GetterDef)| {
            changes.remove_str(&vm.intern(def.name)).unwrap_or_else(|| field(this, index))
        };
        let fields = self.getters.iter().enumerate().map(changed).collect();
        if !changes.is_empty() {
            let names = vm.repr(&vm.collect(changes.as_value())?.into_value(vm))?;
            return Err(vm.type_error(format!("got unexpected field name(s): {names}")));
        }
        Ok(self.make(vm, fields))
    }
}
