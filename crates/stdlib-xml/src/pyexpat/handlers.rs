//! A parser's handlers, and the arguments that each event gives them.

use keelback_core::prelude::*;

use super::ExpatError;
use super::parser::XmlParser;
use crate::driver::{self, Client};
use crate::expat::{Attributes, Code, Event, ExternalId, Kind, Model, Parser, Reply};

fn model(vm: &Vm, of: &Model) -> PyResult {
    vm.check_stack(" in conv_content_model")?;
    let children = of.children.iter().map(|child| model(vm, child)).collect::<PyResult<_>>()?;
    Ok((of.kind, of.quantifier, of.name.as_deref(), vm.tuple_from(children)).into_value(vm))
}

impl XmlParser {
    #[inline]
    fn handler(&self, kind: Kind) -> Option<Value> {
        self.handlers.get(kind as usize)?.get()
    }

    #[inline]
    fn name(&self, vm: &Vm, name: &str) -> PyResult {
        let Some(intern) = &self.intern else { return Ok(name.into_value(vm)) };
        self.names.get(name, || {
            let name = name.into_value(vm);
            intern.set_default(vm, &name, &name)
        })
    }

    fn optional(&self, vm: &Vm, name: Option<&str>) -> PyResult {
        name.map_or(Ok(Value::NONE), |name| self.name(vm, name))
    }

    /// The base, the system id and the public id.
    fn location(&self, vm: &Vm, id: &ExternalId) -> PyResult<[Value; 3]> {
        let [base, system, public] = [id.base.as_deref(), id.system.as_deref(), id.public.as_deref()];
        Ok([self.optional(vm, base)?, self.optional(vm, system)?, self.optional(vm, public)?])
    }

    fn attributes(&self, vm: &Vm, attributes: &Attributes) -> PyResult {
        let count = if self.only_specified.get() { attributes.specified() } else { attributes.iter().len() };
        let mut pairs =
            attributes.iter().take(count).map(|(name, value)| Ok([self.name(vm, name)?, value.into_value(vm)]));
        if self.orders_attributes.get() {
            return Ok(pairs.collect::<PyResult<Vec<_>>>()?.into_flattened().into_value(vm));
        }
        let dict = vm.new_dict();
        pairs.try_for_each(|pair| pair.and_then(|[name, value]| dict.set(vm, &name, value)))?;
        Ok(dict.into())
    }

    fn deliver(&self, vm: &Vm, text: Value) -> PyResult<()> {
        self.handler(Kind::CharacterData).map_or(Ok(()), |handler| vm.call(&handler, &[text]).map(drop))
    }

    /// Hands over the character data that `buffer_text` has held back.
    #[inline]
    pub fn flush(&self, vm: &Vm) -> PyResult<()> {
        if self.buffer.borrow().is_empty() {
            return Ok(());
        }
        let text = self.buffer.borrow().as_str().into_value(vm);
        self.buffer.borrow_mut().clear();
        self.deliver(vm, text)
    }

    #[inline]
    fn characters(&self, vm: &Vm, text: &str) -> PyResult<Reply> {
        if self.handler(Kind::CharacterData).is_none() {
            return Ok(Reply::Unhandled);
        } else if self.buffer.borrow().len() + text.len() > self.buffer_size.get() {
            self.flush(vm)?;
        }
        match self.buffers_text.get() && text.len() <= self.buffer_size.get() {
            true => self.buffer.borrow_mut().push_str(text),
            false => self.deliver(vm, text.into_value(vm))?,
        }
        Ok(Reply::Handled)
    }

    /// Calls a handler, if there is one.
    #[inline]
    fn call<const N: usize>(
        &self,
        vm: &Vm,
        kind: Kind,
        arguments: impl FnOnce() -> PyResult<[Value; N]>,
    ) -> PyResult<Reply> {
        if self.handler(kind).is_none() {
            return Ok(Reply::Unhandled);
        }
        self.flush(vm)?;
        let Some(handler) = self.handler(kind) else { return Ok(Reply::Handled) };
        let answer = vm.call(&handler, &arguments()?)?;
        let is_refused =
            matches!(kind, Kind::NotStandalone | Kind::ExternalEntityRef) && vm.to_i64(&answer, "long")? == 0;
        Ok(if is_refused { Reply::Refused } else { Reply::Handled })
    }

    fn declaration(&self, vm: &Vm, event: Event) -> PyResult<Reply> {
        let (name, optional, flag) =
            (|it| self.name(vm, it), |it| self.optional(vm, it), |it: bool| Value::small(it.into()));
        match event {
            Event::UnparsedEntityDecl(entity) => self.call(vm, Kind::UnparsedEntityDecl, || {
                let [base, system, public] = self.location(vm, &entity.id)?;
                Ok([name(&entity.name)?, base, system, public, optional(entity.notation.as_deref())?])
            }),
            Event::EntityDecl(entity) => self.call(vm, Kind::EntityDecl, || {
                let ([base, system, public], value) = (self.location(vm, &entity.id)?, entity.value.as_deref());
                let notation = optional(entity.notation.as_deref())?;
                Ok([
                    name(&entity.name)?,
                    flag(entity.is_parameter),
                    value.into_value(vm),
                    base,
                    system,
                    public,
                    notation,
                ])
            }),
            Event::NotationDecl(notation, id) => self.call(vm, Kind::NotationDecl, || {
                self.location(vm, id).and_then(|[base, system, public]| Ok([name(notation)?, base, system, public]))
            }),
            Event::ExternalEntityRef { context, id } => self.call(vm, Kind::ExternalEntityRef, || {
                self.location(vm, id).map(|[base, system, public]| [context.into_value(vm), base, system, public])
            }),
            Event::StartDoctypeDecl { name: root, id, has_subset } => self.call(vm, Kind::StartDoctypeDecl, || {
                Ok([name(root)?, optional(id.system.as_deref())?, optional(id.public.as_deref())?, flag(has_subset)])
            }),
            Event::XmlDecl { version, encoding, standalone } => self.call(vm, Kind::XmlDecl, || {
                Ok([version.into_value(vm), encoding.into_value(vm), standalone.map_or(Value::small(-1), flag)])
            }),
            Event::ElementDecl(element, content) => {
                self.call(vm, Kind::ElementDecl, || Ok([name(element)?, model(vm, content)?]))
            }
            Event::AttlistDecl { element, name: attribute, kind, default, is_required } => {
                self.call(vm, Kind::AttlistDecl, || {
                    Ok([
                        name(element)?,
                        name(attribute)?,
                        kind.into_value(vm),
                        default.into_value(vm),
                        flag(is_required),
                    ])
                })
            }
            Event::SkippedEntity { name: entity, is_parameter } => {
                self.call(vm, Kind::SkippedEntity, || Ok([name(entity)?, flag(is_parameter)]))
            }
            Event::NotStandalone => self.call(vm, Kind::NotStandalone, || Ok([])),
            Event::EndDoctypeDecl => self.call(vm, Kind::EndDoctypeDecl, || Ok([])),
            _ => Ok(Reply::Unhandled),
        }
    }
}

impl Client for XmlParser {
    fn parser(&self) -> &Parser {
        &self.parser
    }

    #[inline]
    fn handle(&self, vm: &Vm, event: Event) -> PyResult<Reply> {
        match event {
            Event::CharacterData(text) => self.characters(vm, text),
            Event::StartElement(name, attributes) => {
                self.call(vm, Kind::StartElement, || Ok([self.name(vm, name)?, self.attributes(vm, attributes)?]))
            }
            Event::EndElement(name) => self.call(vm, Kind::EndElement, || Ok([self.name(vm, name)?])),
            Event::ProcessingInstruction { target, data } => {
                self.call(vm, Kind::ProcessingInstruction, || Ok([self.name(vm, target)?, data.into_value(vm)]))
            }
            Event::StartNamespaceDecl { prefix, uri } => {
                self.call(vm, Kind::StartNamespaceDecl, || Ok([self.optional(vm, prefix)?, self.optional(vm, uri)?]))
            }
            Event::EndNamespaceDecl(prefix) => {
                self.call(vm, Kind::EndNamespaceDecl, || Ok([self.optional(vm, prefix)?]))
            }
            Event::Comment(text) => self.call(vm, Kind::Comment, || Ok([text.into_value(vm)])),
            Event::StartCdataSection => self.call(vm, Kind::StartCdataSection, || Ok([])),
            Event::EndCdataSection => self.call(vm, Kind::EndCdataSection, || Ok([])),
            Event::Default(text) => self.call(vm, Kind::Default, || Ok([text.into_value(vm)])),
            _ => self.declaration(vm, event),
        }
    }

    fn fault(&self, vm: &Vm, code: Code) -> Raised {
        self.error(vm, code, code.message())
    }
}

impl XmlParser {
    pub fn error(&self, vm: &Vm, code: Code, message: &str) -> Raised {
        let position = self.parser.position();
        let place = [("offset", position.column.into_value(vm)), ("lineno", (position.line + 1).into_value(vm))];
        driver::raise_at::<ExpatError>(vm, &self.parser, code, message, &place)
    }

    fn set_handler(&self, vm: &Vm, kind: Kind, handler: Option<&Value>) -> PyResult<()> {
        let handler = handler.ok_or_else(|| vm.runtime_error("Cannot delete attribute"))?;
        if kind == Kind::CharacterData {
            self.flush(vm)?;
        }
        self.handlers[kind as usize].set(handler.some().cloned());
        Ok(())
    }

    /// The two attributes for the default handler share one place. The one that was set last is in force.
    fn set_default_handler(&self, vm: &Vm, expands: bool, handler: Option<&Value>) -> PyResult<()> {
        self.set_handler(vm, Kind::Default, handler).map(|()| self.parser.settings.expands_entities.set(expands))
    }

    fn default_handler(&self, expands: bool) -> Option<Value> {
        self.handler(Kind::Default).filter(|_| self.parser.settings.expands_entities.get() == expands)
    }
}

macro_rules! handlers {
    ($($name:tt $kind:ident $get:ident $set:ident;)*) => {
        #[methods(XmlParser)]
        pub mod attributes {
            $(
                #[getter(name = $name)]
                fn $get(this: &XmlParser) -> Option<Value> {
                    this.handler(Kind::$kind)
                }

                #[setter(name = $name)]
                fn $set(vm: &Vm, this: &XmlParser, handler: Option<&Value>) -> PyResult<()> {
                    this.set_handler(vm, Kind::$kind, handler)
                }
            )*
        }
    };
}

handlers! {
    "StartElementHandler" StartElement start_element set_start_element;
    "EndElementHandler" EndElement end_element set_end_element;
    "ProcessingInstructionHandler" ProcessingInstruction instruction set_instruction;
    "CharacterDataHandler" CharacterData characters set_characters;
    "UnparsedEntityDeclHandler" UnparsedEntityDecl unparsed_entity set_unparsed_entity;
    "NotationDeclHandler" NotationDecl notation set_notation;
    "StartNamespaceDeclHandler" StartNamespaceDecl start_namespace set_start_namespace;
    "EndNamespaceDeclHandler" EndNamespaceDecl end_namespace set_end_namespace;
    "CommentHandler" Comment comment set_comment;
    "StartCdataSectionHandler" StartCdataSection start_cdata set_start_cdata;
    "EndCdataSectionHandler" EndCdataSection end_cdata set_end_cdata;
    "NotStandaloneHandler" NotStandalone not_standalone set_not_standalone;
    "ExternalEntityRefHandler" ExternalEntityRef external_entity set_external_entity;
    "StartDoctypeDeclHandler" StartDoctypeDecl start_doctype set_start_doctype;
    "EndDoctypeDeclHandler" EndDoctypeDecl end_doctype set_end_doctype;
    "EntityDeclHandler" EntityDecl entity set_entity;
    "XmlDeclHandler" XmlDecl xml_declaration set_xml_declaration;
    "ElementDeclHandler" ElementDecl element set_element;
    "AttlistDeclHandler" AttlistDecl attribute_list set_attribute_list;
    "SkippedEntityHandler" SkippedEntity skipped_entity set_skipped_entity;
}

#[methods(XmlParser)]
pub mod defaults {
    /// It gets the source of whatever has no handler. References to internal entities are then not expanded.
    #[getter(name = "DefaultHandler")]
    fn plain(this: &XmlParser) -> Option<Value> {
        this.default_handler(false)
    }

    #[setter(name = "DefaultHandler")]
    fn set_plain(vm: &Vm, this: &XmlParser, handler: Option<&Value>) -> PyResult<()> {
        this.set_default_handler(vm, false, handler)
    }

    /// Like DefaultHandler, but internal entities are expanded.
    #[getter(name = "DefaultHandlerExpand")]
    fn expanding(this: &XmlParser) -> Option<Value> {
        this.default_handler(true)
    }

    #[setter(name = "DefaultHandlerExpand")]
    fn set_expanding(vm: &Vm, this: &XmlParser, handler: Option<&Value>) -> PyResult<()> {
        this.set_default_handler(vm, true, handler)
    }
}
