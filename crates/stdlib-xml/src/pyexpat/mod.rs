//! `pyexpat`.

mod handlers;
mod parser;

use keelback_core::prelude::*;

use self::parser::XmlParser;
use crate::driver::Name;
use crate::expat::{Code, Model, Parser};

/// The release of Expat whose behaviour the parser has.
pub const VERSION: (i32, i32, i32) = (2, 7, 3);

/// A document is not well-formed.
#[class("xml.parsers.expat.ExpatError", base = exc::Exception, subclassable, weakrefs)]
struct ExpatError;

fn submodule(vm: &Vm, parent: &Dict, name: &str) -> PyResult<Ref<Dict>> {
    let full_name = vm.str_from(format!("pyexpat.{name}"));
    let module = vm.new_module(&full_name);
    parent.define(vm, name, &module);
    vm.set_item(&vm.get_attr(vm.sys().as_value(), name!(vm, "modules"))?, full_name.as_value(), module.as_value())?;
    Ok(module.dict().clone())
}

/// An XML parser that is fed in pieces and calls handlers, with Expat's interface.
#[module("pyexpat", classes = [ExpatError])]
pub mod module {
    #[setup]
    fn data(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        dict.define(vm, "error", vm.class::<ExpatError>());
        dict.define(vm, "XMLParserType", vm.class::<XmlParser>());
        dict.define(vm, "EXPAT_VERSION", format!("expat_{}.{}.{}", VERSION.0, VERSION.1, VERSION.2));
        dict.define(vm, "version_info", VERSION);
        dict.define(vm, "native_encoding", "UTF-8");
        let features =
            [("sizeof(XML_Char)", 1), ("sizeof(XML_LChar)", 1), ("XML_DTD", 0), ("XML_NS", 0), ("XML_GE", 0)];
        dict.define(vm, "features", features.map(|feature| feature.into_value(vm)).to_vec());
        for (name, number) in ["NEVER", "UNLESS_STANDALONE", "ALWAYS"].iter().zip(0..) {
            dict.define(vm, &format!("XML_PARAM_ENTITY_PARSING_{name}"), number);
        }
        let (errors, codes, messages) = (submodule(vm, dict, "errors")?, vm.new_dict(), vm.new_dict());
        for &(code, name, message) in Code::ALL {
            errors.define(vm, name, message);
            codes.define(vm, message, code.number());
            messages.set(vm, &Value::small(code.number()), message.into_value(vm))?;
        }
        errors.define(vm, "codes", codes);
        errors.define(vm, "messages", messages);
        let model = submodule(vm, dict, "model")?;
        Model::KINDS.iter().zip(1..).for_each(|(name, number)| model.define(vm, &format!("XML_CTYPE_{name}"), number));
        Model::QUANTIFIERS
            .iter()
            .zip(0..)
            .for_each(|(name, number)| model.define(vm, &format!("XML_CQUANT_{name}"), number));
        Ok(())
    }

    /// A new parser. With a `namespace_separator`, it gives each name as its namespace, that separator and the rest.
    #[function("encoding=None, namespace_separator=None, intern=?", name = "ParserCreate")]
    fn create(
        vm: &Vm,
        encoding: Option<Name>,
        separator: Option<Name>,
        intern: Option<&Value>,
    ) -> PyResult<Ref<XmlParser>> {
        if separator.as_ref().is_some_and(|separator| separator.0.len() > 1) {
            return Err(vm.value_error("namespace_separator must be at most one character, omitted, or None"));
        }
        let intern = match intern.map(Value::some) {
            None => Some(vm.new_dict()),
            Some(None) => None,
            Some(Some(dict)) => {
                Some(dict.downcast::<Dict>().ok_or_else(|| vm.type_error("intern must be a dictionary"))?.clone())
            }
        };
        Ok(vm.alloc(XmlParser::new(Parser::new(encoding.map(|it| it.0), separator.map(|it| it.0)), intern)))
    }

    /// The message for an error's number.
    #[function(name = "ErrorString")]
    fn error_string(code: i64) -> Option<&'static str> {
        Code::ALL.iter().find(|known| i64::from(known.0.number()) == code).map(|known| known.2)
    }
}
