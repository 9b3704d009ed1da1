//! `unicodedata`.

use std::borrow::Cow;

use keelback_builtins::text::buffer::Data;
use keelback_core::prelude::*;
use keelback_text::unicode::{self, Database, Form};

use crate::character::Character;

const LONGEST_NAME: usize = 256;

#[class("unicodedata.UCD", methods = [old_methods, old_version])]
#[derive(Trace)]
struct Ucd(#[trace(skip)] Database);

fn or_default(vm: &Vm, found: Option<impl IntoValue>, default: Option<Value>, complaint: &str) -> PyResult {
    found.map(|found| found.into_value(vm)).or(default).ok_or_else(|| vm.value_error(complaint))
}

fn normal<'a>(vm: &Vm, database: Database, form: &Str, text: &'a Str) -> PyResult<Cow<'a, Wtf8>> {
    match form.as_str().and_then(Form::from_name) {
        _ if text.is_empty() => Ok(Cow::Borrowed(text.as_wtf8())),
        Some(form) => {
            // A code point takes up to eight bytes while marks are put in order, and may have been split.
            vm.ensure_room(if text.is_ascii() { 0 } else { 24 * text.len() })?;
            Ok(database.normalize(form, text.as_wtf8()))
        }
        None => Err(vm.value_error("invalid normalization form")),
    }
}

fn named(vm: &Vm, database: Database, name: &Value) -> PyResult<String> {
    vm.ensure_copies(4, name)?;
    let name = match name.downcast::<Str>() {
        Some(name) => name.to_utf8(vm)?.to_owned(),
        None => String::from_utf8_lossy(&Data::of(vm, name)?).into_owned(),
    };
    if name.len() > LONGEST_NAME {
        return Err(vm.key_error("name too long"));
    }
    let is_current = database == Database::Current;
    // Aliases and sequences came after 3.2.
    let is_proper = |c: &char| unicode::name((*c).into()).is_some_and(|proper| proper.eq_ignore_ascii_case(&name));
    let character = unicode::character(&name).filter(|c| is_current || is_proper(c)).map(String::from);
    let found = character.or_else(|| unicode::named_sequence(&name).filter(|_| is_current));
    found.ok_or_else(|| vm.key_error(format!("undefined character name '{name}'")))
}

/// Makes each query both a function, on the current database, and a method of the old one.
macro_rules! queries {
    ($vm:ident, $database:ident; $($doc:literal $name:ident $signature:tt ($($argument:ident: $type:ty),* $(; $default:ident)?) $body:expr;)*) => {
        #[functions("unicodedata")]
        mod current {$(
            #[doc = $doc]
            #[function($signature)]
            fn $name($vm: &Vm, $($argument: $type),* $(, $default: Option<Value>)?) -> PyResult {
                super::$name($vm, Database::Current, $($argument),* $(, $default)?)
            }
        )*}

        #[methods(Ucd)]
        mod old_methods {$(
            #[doc = $doc]
            #[method($signature)]
            fn $name($vm: &Vm, this: &Ucd, $($argument: $type),* $(, $default: Option<Value>)?) -> PyResult {
                super::$name($vm, this.0, $($argument),* $(, $default)?)
            }
        )*}

        $(fn $name($vm: &Vm, $database: Database, $($argument: $type),* $(, $default: Option<Value>)?) -> PyResult {
            keelback_core::native::IntoResult::into_result($body, $vm)
        })*
    };
}

queries! {
    vm, db;
    "The value of a decimal digit." decimal "chr, default=?, /" (c: Character; default)
        or_default(vm, db.decimal(c.0), default, "not a decimal");
    "The value of a digit." digit "chr, default=?, /" (c: Character; default)
        or_default(vm, db.digit(c.0), default, "not a digit");
    "The numeric value of a character, as a float." numeric "chr, default=?, /" (c: Character; default)
        or_default(vm, db.numeric(c.0), default, "not a numeric character");
    "The name of a character." name "chr, default=?, /" (c: Character; default)
        or_default(vm, unicode::name(c.0).filter(|_| db.is_assigned(c.0)), default, "no such name");
    "The general category of a character." category "chr, /" (c: Character) db.category(c.0);
    "The bidirectional class of a character." bidirectional "chr, /" (c: Character) db.bidirectional(c.0);
    "The canonical combining class of a character." combining "chr, /" (c: Character) db.combining(c.0);
    "1 if right-to-left text mirrors a character, or else 0." mirrored "chr, /" (c: Character) u8::from(db.is_mirrored(c.0));
    "The East Asian width of a character." east_asian_width "chr, /" (c: Character) db.east_asian_width(c.0);
    "The decomposition mapping of a character." decomposition "chr, /" (c: Character) db.decomposition(c.0);
    "The character or sequence with this name." lookup "name, /" (name: &Value) named(vm, db, name);
    "Whether text is in a normal form: NFC, NFD, NFKC or NFKD." is_normalized "form, unistr, /" (form: &Str, text: &Str)
        normal(vm, db, form, text).map(|normal| matches!(normal, Cow::Borrowed(_)));
    "Text in a normal form: NFC, NFD, NFKC or NFKD." normalize "form, unistr, /" (form: &Str, text: &Ref<Str>)
        normal(vm, db, form, text).map(|normal| match normal {
            Cow::Borrowed(_) if text.as_value().is_exactly::<Str>() => text.clone(),
            normal => vm.str_from(normal.into_owned()),
        });
}

#[methods(Ucd)]
mod old_version {
    #[getter]
    fn unidata_version(this: &Ucd) -> &'static str {
        this.0.version()
    }
}

/// The Unicode Character Database.
#[module("unicodedata", parts = [current], classes = [Ucd])]
pub mod module {
    #[setup]
    fn constants(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        dict.define(vm, "unidata_version", Database::Current.version());
        dict.define(vm, "ucd_3_2_0", vm.alloc(Ucd(Database::V3_2)));
        Ok(())
    }
}
