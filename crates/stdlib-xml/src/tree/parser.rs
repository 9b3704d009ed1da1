//! `XMLParser`, which parses for a target: usually a `TreeBuilder`, which it calls directly.

use keelback_core::prelude::*;

use super::ParseError;
use super::builder::TreeBuilder;
use crate::driver::{self, Client, Name, Recent};
use crate::expat::{Attributes, Code, Event, Parser, Reply};
use crate::pyexpat::VERSION;

/// The methods that a target may have. Those that have an event come first.
#[derive(Clone, Copy)]
enum Call {
    Start,
    End,
    StartNamespace,
    EndNamespace,
    Comment,
    Instruction,
    Data,
    Doctype,
    Close,
}

const METHODS: [&str; 9] = ["start", "end", "start_ns", "end_ns", "comment", "pi", "data", "doctype", "close"];
const EVENTS: [&str; 6] = ["start", "end", "start-ns", "end-ns", "comment", "pi"];

/// Parses a document that is fed in pieces, and calls the methods of a target.
#[class("xml.etree.ElementTree.XMLParser", subclassable, methods = [methods])]
#[derive(Default, Trace)]
pub struct TreeParser {
    job: Field<Option<Ref<Job>>>,
}

/// What `__init__` makes.
#[class("_elementtree._job")]
#[derive(Trace)]
struct Job {
    #[trace(skip)]
    parser: Box<Parser>,
    target: Value,
    /// The target, if it is a plain builder.
    builder: Option<Ref<TreeBuilder>>,
    methods: Vec<Option<Value>>,
    /// The `append` of the queue of events, and the name under which each is wanted.
    record: Field<Option<Value>>,
    events: Vec<Field<Option<Value>>>,
    entities: Ref<Dict>,
    names: Ref<Dict>,
    recent: Recent,
    /// A subclass of the parser has a `doctype` method, which is no longer called.
    has_old_doctype: bool,
}

impl Job {
    /// A name as `{namespace}local`.
    #[inline]
    fn name(&self, vm: &Vm, name: &str) -> PyResult {
        self.recent.get(name, || {
            let name = if name.contains('}') { format!("{{{name}").into_value(vm) } else { name.into_value(vm) };
            self.names.set_default(vm, &name, &name)
        })
    }

    #[inline]
    fn attributes(&self, vm: &Vm, attributes: &Attributes) -> PyResult<Option<Ref<Dict>>> {
        let (mut pairs, dict) = match attributes.iter() {
            pairs if pairs.len() == 0 => return Ok(None),
            pairs => (attributes.iter(), vm.dict_with_room(pairs.len())),
        };
        pairs
            .try_for_each(|(name, value)| dict.set(vm, &self.name(vm, name)?, value.into_value(vm)))
            .map(|()| Some(dict))
    }

    /// `None` if the target has no such method.
    fn call(&self, vm: &Vm, method: Call, arguments: &[Value]) -> PyResult<Option<Value>> {
        self.methods[method as usize].as_ref().map(|method| vm.call(method, arguments)).transpose()
    }

    #[inline]
    fn record(&self, vm: &Vm, event: Call, subject: Option<Value>) -> PyResult<()> {
        let Some(name) = self.events[event as usize].get() else { return Ok(()) };
        self.record.get().map_or(Ok(()), |append| vm.call(&append, &[(name, subject).into_value(vm)]).map(drop))
    }

    #[inline]
    fn characters(&self, vm: &Vm, text: &str) -> PyResult<()> {
        match &self.builder {
            Some(builder) => builder.add_text(vm, text),
            None => self.call(vm, Call::Data, &[text.into_value(vm)]).map(drop),
        }
    }

    /// An entity that the document does not declare may be in the `entity` dict.
    fn undeclared(&self, vm: &Vm, reference: &str) -> PyResult<()> {
        let Some(name) = reference.strip_prefix('&').and_then(|rest| rest.strip_suffix(';')) else { return Ok(()) };
        match self.entities.get(vm, &name.into_value(vm))? {
            Some(text) => self.call(vm, Call::Data, &[text]).map(drop),
            None => Err(self.error(vm, Code::UndefinedEntity, &format!("undefined entity {reference:.100}"))),
        }
    }

    fn error(&self, vm: &Vm, code: Code, message: &str) -> Raised {
        let position = self.parser.position();
        let place = [("position", (position.line + 1, position.column).into_value(vm))];
        driver::raise_at::<ParseError>(vm, &self.parser, code, message, &place)
    }

    fn rare(&self, vm: &Vm, event: Event) -> PyResult<()> {
        let text = |text: Option<&str>| text.unwrap_or_default().into_value(vm);
        let (call, subject) = match (event, &self.builder) {
            (Event::Comment(comment), Some(builder)) => {
                (Call::Comment, Some(builder.comment(vm, comment.into_value(vm))?))
            }
            (Event::Comment(comment), None) => {
                (Call::Comment, self.call(vm, Call::Comment, &[comment.into_value(vm)])?)
            }
            (Event::ProcessingInstruction { target, data }, _) => {
                (Call::Instruction, self.call(vm, Call::Instruction, &[target, data].map(|it| it.into_value(vm)))?)
            }
            (Event::StartNamespaceDecl { prefix, uri }, _) => {
                let pair = [text(prefix), text(uri)];
                (
                    Call::StartNamespace,
                    self.call(vm, Call::StartNamespace, &pair)?.or_else(|| Some(vm.tuple(pair).into())),
                )
            }
            (Event::EndNamespaceDecl(prefix), _) => {
                (Call::EndNamespace, self.call(vm, Call::EndNamespace, &[text(prefix)])?)
            }
            (Event::StartDoctypeDecl { name, id, .. }, _) => {
                let arguments = [Some(name), id.public.as_deref(), id.system.as_deref()].map(|it| it.into_value(vm));
                if self.call(vm, Call::Doctype, &arguments)?.is_none() && self.has_old_doctype {
                    let warning = "The doctype() method of XMLParser is ignored.  Define doctype() method on the TreeBuilder target.";
                    vm.warn::<exc::RuntimeWarning>(warning, 1)?;
                }
                return Ok(());
            }
            (Event::Default(source), _) => return self.undeclared(vm, source),
            _ => return Ok(()),
        };
        self.record(vm, call, subject)
    }

    fn close(&self, vm: &Vm) -> PyResult<Option<Value>> {
        driver::feed_bytes(vm, self, &[], true)?;
        self.call(vm, Call::Close, &[])
    }
}

impl Client for Job {
    fn parser(&self) -> &Parser {
        &self.parser
    }

    #[inline]
    fn handle(&self, vm: &Vm, event: Event) -> PyResult<Reply> {
        match event {
            Event::CharacterData(text) => self.characters(vm, text)?,
            Event::StartElement(name, attributes) => {
                let (tag, attributes) = (self.name(vm, name)?, self.attributes(vm, attributes)?);
                let element = match &self.builder {
                    Some(builder) => Some(builder.start(vm, tag, attributes)?),
                    None => self.call(vm, Call::Start, &[tag, attributes.unwrap_or_else(|| vm.new_dict()).into()])?,
                };
                self.record(vm, Call::Start, element)?;
            }
            Event::EndElement(name) => {
                let element = match &self.builder {
                    Some(builder) => Some(builder.end(vm)?),
                    None => self.call(vm, Call::End, &[self.name(vm, name)?])?,
                };
                self.record(vm, Call::End, element)?;
            }
            // The source of the references among these comes back as `Default`.
            Event::SkippedEntity { .. } | Event::ExternalEntityRef { .. } => return Ok(Reply::Unhandled),
            _ => self.rare(vm, event)?,
        }
        Ok(Reply::Handled)
    }

    fn fault(&self, vm: &Vm, code: Code) -> Raised {
        self.error(vm, code, code.message())
    }

    fn takes_lines_together(&self) -> bool {
        self.builder.is_some()
    }
}

impl TreeParser {
    fn job(&self, vm: &Vm) -> PyResult<Ref<Job>> {
        self.job.get().ok_or_else(|| vm.value_error("XMLParser.__init__() wasn't called"))
    }
}

#[methods(TreeParser)]
mod methods {
    #[new]
    fn new(vm: &Vm, class: &Ref<Class>, _: Args) -> PyResult<Ref<TreeParser>> {
        vm.alloc_as(class, TreeParser::default())
    }

    #[init("*, target=None, encoding=None")]
    fn init(vm: &Vm, this: &Ref<TreeParser>, target: Option<Value>, encoding: Option<Name>) -> PyResult<()> {
        let target = target.unwrap_or_else(|| vm.alloc(TreeBuilder::new(vm)).into());
        let job = Job {
            parser: Box::new(Parser::new(encoding.map(|it| it.0), Some("}"))),
            builder: target.downcast_exact().cloned(),
            methods: METHODS.iter().map(|name| vm.find_attr(&target, &vm.intern(*name))).collect::<PyResult<_>>()?,
            target,
            record: Field::default(),
            events: EVENTS.iter().map(|_| Field::default()).collect(),
            entities: vm.new_dict(),
            names: vm.new_dict(),
            recent: Recent::default(),
            has_old_doctype: vm.type_of(this.as_value()).lookup(name!(vm, "doctype")).is_some(),
        };
        this.job.set(Some(vm.alloc(job)));
        Ok(())
    }

    /// Parse the next piece of the document.
    #[method]
    fn feed(vm: &Vm, this: &TreeParser, data: &Value) -> PyResult<()> {
        driver::feed(vm, &*this.job(vm)?, data, false)
    }

    /// Parse all that has been fed, even if a long token is waiting for more.
    #[method]
    fn flush(vm: &Vm, this: &TreeParser) -> PyResult<()> {
        let job = this.job(vm)?;
        let deferred = job.parser.settings.defers.replace(false);
        let result = driver::feed_bytes(vm, &*job, &[], false);
        job.parser.settings.defers.set(deferred);
        result
    }

    /// End the document, and return what the target's close() does.
    #[method]
    fn close(vm: &Vm, this: &TreeParser) -> PyResult<Option<Value>> {
        this.job(vm)?.close(vm)
    }

    /// Parse all that a file's read() gives, and close.
    #[method]
    fn _parse_whole(vm: &Vm, this: &TreeParser, file: &Value) -> PyResult<Option<Value>> {
        let (job, read) = (this.job(vm)?, vm.get_attr(file, name!(vm, "read"))?);
        loop {
            match vm.call(&read, &[Value::small(64 << 10)])? {
                piece if vm.is_true(&piece)? => driver::feed(vm, &*job, &piece, false)?,
                _ => return job.close(vm),
            }
        }
    }

    /// Have pairs of an event's name and its subject appended to a queue. By default only "end" is reported.
    #[method("events_queue, events_to_report=None, /")]
    fn _setevents(vm: &Vm, this: &TreeParser, queue: &Value, events: Option<&Value>) -> PyResult<()> {
        let job = this.job(vm)?;
        job.record.set(Some(vm.get_attr(queue, name!(vm, "append"))?));
        job.events.iter().for_each(|name| name.set(None));
        for event in events.map_or_else(|| Ok(vec!["end".into_value(vm)]), |events| vm.collect(events))? {
            let name =
                event.downcast::<Str>().map(|it| it.as_bytes()).or(event.downcast::<Bytes>().map(|it| it.as_slice()));
            let name = String::from_utf8_lossy(name.ok_or_else(|| vm.value_error("invalid events sequence"))?);
            let index = EVENTS.iter().position(|known| *known == name);
            job.events[index.ok_or_else(|| vm.value_error(format!("unknown event '{name}'")))?]
                .set(Some(event.clone()));
        }
        Ok(())
    }

    /// The text of entities that the document does not declare, by name.
    #[member]
    fn entity(this: &TreeParser) -> Option<Ref<Dict>> {
        this.job.get().map(|job| job.entities.clone())
    }

    /// The object whose methods are called.
    #[member]
    fn target(this: &TreeParser) -> Option<Value> {
        this.job.get().map(|job| job.target.clone())
    }

    /// The release of Expat whose behaviour the parser has.
    #[getter]
    fn version(_: &TreeParser) -> String {
        format!("Expat {}.{}.{}", VERSION.0, VERSION.1, VERSION.2)
    }
}
