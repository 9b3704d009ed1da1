//! Rust types as Python classes.

use std::collections::BTreeMap;
use std::sync::{Arc, mpsc};

use keelback::{ClassEvent, Error, Instance, Interpreter, Object, Result, Trace};

use crate::{failure, python};

/// Holds things.
#[keelback::class("store.Shelf", subclassable, weakrefs)]
#[derive(Trace, Default)]
pub struct Shelf {
    pub items: Vec<Object>,
    label: String,
    #[trace(skip)]
    pub _token: Option<Arc<()>>,
}

#[keelback::methods]
impl Shelf {
    #[new("*items, label=''")]
    fn new(items: Vec<Object>, label: &str) -> Result<Self> {
        if label == "bad" {
            Err(Error::new("ValueError", label))
        } else {
            Ok(Self { items, label: label.into(), _token: None })
        }
    }

    #[method]
    fn put(&mut self, item: Object) {
        self.items.push(item);
    }

    #[method]
    fn change_with(&mut self, callback: &Object) -> Result<()> {
        callback.call(())
    }

    #[method("prefix=None, **options")]
    fn describe(&self, python: &Interpreter, prefix: Option<&str>, options: BTreeMap<String, i64>) -> Result<Object> {
        python.object(format!("{}{} {options:?}", prefix.unwrap_or("-"), self.label))
    }

    #[getter]
    fn label(&self) -> &str {
        &self.label
    }

    #[setter]
    fn set_label(&mut self, label: String) {
        self.label = label;
    }

    #[classmethod]
    fn kind(class: Object) -> Result<Object> {
        class.get("__name__")
    }

    #[staticmethod]
    fn checksum(data: &[u8]) -> u32 {
        data.iter().copied().map(u32::from).sum()
    }

    #[slot(len)]
    fn count(&self) -> usize {
        self.items.len()
    }

    #[slot(next)]
    fn take(&mut self) -> Option<Object> {
        self.items.pop()
    }

    #[slot(eq)]
    fn equals(&self, other: &Self) -> bool {
        self.label == other.label
    }

    #[call]
    fn itself(this: Instance<Self>) -> Instance<Self> {
        this
    }
}

fn with_shelf() -> Interpreter {
    let python = python();
    python.set("Shelf", python.class::<Shelf>().unwrap()).unwrap();
    python
}

#[test]
fn every_kind_of_member_works() {
    let python = with_shelf();
    let source = "
shelf = Shelf(1, 2, label='a')
shelf.put(item=3)
shelf.label += 'b'
assert (len(shelf), list(shelf), bool(shelf), shelf() is shelf) == (3, [3, 2, 1], False, True)
assert (shelf.describe(), shelf.describe('>', n=1)) == ('-ab {}', '>ab {\"n\": 1}')
assert shelf == Shelf(label='ab') and shelf != Shelf() and shelf != 5
assert (Shelf.kind(), Shelf.checksum(bytearray([1, 2]))) == ('Shelf', 3)
assert (Shelf.__module__, Shelf.__doc__) == ('store', 'Holds things.')
import inspect
assert str(inspect.signature(shelf.put)) == '(item)'
";
    python.exec(source).unwrap();
    assert_eq!(failure(&python, "hash(shelf)"), "TypeError: unhashable type: 'store.Shelf'");
    assert_eq!(failure(&python, "Shelf(label='bad')"), "ValueError: bad");
    assert_eq!(failure(&python, "shelf.put()"), "TypeError: put() missing required argument 'item' (pos 1)");
}

#[test]
fn python_subclasses_it_with_a_metaclass_and_mixins() {
    let python = with_shelf();
    let source = "
import collections.abc
class Meta(type(collections.abc.Sized)):
    def __call__(cls, *args): return super().__call__(*args, 'made')
class Named(Shelf, collections.abc.Sized, metaclass=Meta):
    def __init__(self, name, note):
        super().__init__(label=name)
        self.note = note
class Forgetful(Shelf):
    def __init__(self): pass
named = Named('top')
assert (named.label, named.note, Named.kind()) == ('top', 'made', 'Named')
";
    python.exec(source).unwrap();
    assert_eq!(python.eval::<Instance<Shelf>>("named").unwrap().with(|shelf| shelf.label.clone()).unwrap(), "top");
    assert_eq!(failure(&python, "len(Forgetful())"), "RuntimeError: Shelf.__init__() has not been called");
}

#[test]
fn coming_back_to_a_borrowed_object_is_an_exception() {
    let python = with_shelf();
    for use_again in ["len(shelf)", "shelf.__init__()"] {
        let source = format!("shelf = Shelf()\nshelf.change_with(lambda: {use_again})");
        assert_eq!(failure(&python, &source), "RuntimeError: the Shelf object is in use by another of its methods");
    }
}

#[test]
fn the_collector_frees_a_cycle_through_rust_and_spares_what_a_handle_holds() {
    let (python, token) = (python(), Arc::new(()));
    let shelf = python.instance(Shelf { _token: Some(token.clone()), ..Shelf::default() }).unwrap();
    shelf.call_method::<()>("put", ([&shelf],)).unwrap();
    python.collect_garbage().unwrap();
    assert_eq!(shelf.with(|shelf| shelf.items[0].len().unwrap()).unwrap(), 1);
    drop(shelf);
    assert_eq!(Arc::strong_count(&token), 2);
    python.collect_garbage().unwrap();
    assert_eq!(Arc::strong_count(&token), 1);
}

#[test]
fn a_drop_can_neither_run_python_nor_unwind_into_it() {
    #[keelback::class]
    #[derive(Trace)]
    struct Meddler(Object, #[trace(skip)] mpsc::Sender<Result<usize>>);

    impl Drop for Meddler {
        fn drop(&mut self) {
            self.1.send(self.0.len()).unwrap();
            panic!("in a drop");
        }
    }

    let (python, (sender, outcome)) = (python(), mpsc::channel());
    python.set("meddler", Meddler(python.object([1]).unwrap(), sender)).unwrap();
    python.exec("del meddler").unwrap();
    assert!(matches!(outcome.try_recv(), Ok(Err(Error::Busy))));
}

#[test]
fn class_events_come_in_order() {
    let (sender, events) = mpsc::channel();
    let python = Interpreter::builder().on_class_event(move |event| sender.send(event).unwrap()).build().unwrap();
    python.exec("import sys\nclass A:\n    p = property()\nA()").unwrap();
    let events: Vec<_> = events.try_iter().filter(|event| !matches!(event, ClassEvent::Merging { .. })).collect();
    let kinds: Vec<_> = events.iter().map(|event| format!("{event:?}").split(' ').next().unwrap().to_owned()).collect();
    let expected = "Statement BasesResolved MetaclassChosen Prepared CallingMetaclass Allocated Ordered Ready SettingName \
                    InitialisingSubclass Instantiated";
    assert_eq!(kinds.join(" "), expected);
}
