//! `Decimal.__format__`.

use keelback_builtins::locale::Locale;
use keelback_core::prelude::*;
use keelback_text::format::{self, Align, Spec};

use crate::arithmetic::{MAX_PRECISION, Notation, Number, limit_digits};
use crate::context::Context;

/// The punctuation for `n`.
#[derive(Default)]
struct Punctuation {
    decimal_point: String,
    separator: String,
    grouping: Vec<u8>,
}

impl Punctuation {
    fn of_locale(vm: &Vm) -> Self {
        match Locale::current(vm) {
            Some(locale) => Self {
                decimal_point: locale.decimal_point.clone(),
                separator: locale.separator.clone(),
                grouping: locale.grouping.clone(),
            },
            None => Self { decimal_point: ".".into(), ..Self::default() },
        }
    }

    /// From a dict like that of `locale.localeconv()`, but whose grouping is a string.
    fn of_dict(vm: &Vm, dict: &Value) -> PyResult<Self> {
        let dict = dict.downcast::<Dict>().ok_or_else(|| vm.type_error("optional argument must be a dict"))?;
        let field = |name, default: &str| match dict.get_str(name).map(Value::into_ref::<Str>) {
            Some(Ok(text)) => text.to_utf8(vm).map(str::to_owned),
            Some(Err(_)) => Err(vm.type_error("bad argument type for built-in operation")),
            None => Ok(default.to_owned()),
        };
        let (decimal_point, separator) =
            (field(name!(vm, "decimal_point"), ".")?, field(name!(vm, "thousands_sep"), "")?);
        let grouping = field(name!(vm, "grouping"), "")?;
        if !(1..=4).contains(&decimal_point.len()) || separator.len() > 4 || !grouping.is_ascii() {
            return Err(vm.value_error("invalid override dict"));
        }
        Ok(Self { decimal_point, separator, grouping: grouping.into_bytes() })
    }
}

/// The spec, and whether it asks for zeros by the flag, which cannot go with an alignment.
fn parse(text: &Wtf8) -> Option<(Spec<'static>, bool)> {
    let spec = Spec::for_float(text, "Decimal").ok()?;
    let align =
        text.code_points().take(2).enumerate().filter(|(_, c)| matches!(c.to_char(), Some('<' | '>' | '^' | '=')));
    let after_align = align.last().map_or(0, |(index, _)| index + 1);
    let mut rest = text.code_points().skip(after_align).map(|c| c.to_char_lossy());
    let has_zero_flag = rest.find(|c| !"+- z#".contains(*c)) == Some('0');
    let is_sane = spec.width.max(spec.precision.unwrap_or(0)) <= MAX_PRECISION as usize;
    (is_sane && !(has_zero_flag && after_align > 0)).then_some((spec, has_zero_flag))
}

/// The sign, and the rest without grouping.
fn spell(vm: &Vm, context: &Context, number: &Number, spec: &Spec) -> PyResult<(bool, String)> {
    let code = spec.code();
    let notation = match code {
        'e' | 'E' => Notation::Scientific,
        'f' | 'F' | '%' => Notation::Fixed,
        'g' | 'G' | 'n' | 'N' | '\0' => Notation::General,
        _ => return Err(vm.value_error("invalid format string")),
    };
    let marker = match code {
        '\0' => context.marker(),
        'E' | 'G' | 'N' => 'E',
        _ => 'e',
    };
    let (mut shown, precision) = (number.clone(), spec.precision.map(|precision| precision as i64));
    if shown.is_finite() {
        shown.exponent += if code == '%' { 2 } else { 0 };
        shown = shown.for_display(notation, precision, context.format.get().rounding).or_raise(vm)?;
    }
    let mut text = String::with_capacity(48);
    match precision.filter(|_| notation == Notation::Scientific && shown.is_zero()) {
        // Zero has one digit, however many are shown.
        Some(places) => {
            Number::zero(false, -places)
                .write_magnitude(&mut text, Notation::Fixed, marker, spec.alternate)
                .or_raise(vm)?;
            text += &format!("{marker}{:+}", shown.exponent + places);
        }
        None => shown.write_magnitude(&mut text, notation, marker, spec.alternate).or_raise(vm)?,
    }
    text.extend((code == '%').then_some('%'));
    Ok((shown.is_negative && !(spec.no_negative_zero && shown.is_zero()), text))
}

pub fn format(vm: &Vm, context: &Context, number: &Number, spec: &Wtf8, locale: Option<&Value>) -> PyResult<Wtf8Buf> {
    let (mut spec, has_zero_flag) = parse(spec).ok_or_else(|| vm.value_error("invalid format string"))?;
    if spec.code() == 'N' {
        vm.warn::<exc::DeprecationWarning>(
            "Format specifier 'N' is deprecated and slated for removal in Python 3.18",
            1,
        )?;
    }
    limit_digits(vm.is_supervised());
    let (is_negative, text) = spell(vm, context, number, &spec)?;
    let punctuation = match locale {
        Some(dict) => Some(Punctuation::of_dict(vm, dict)?),
        None => matches!(spec.code(), 'n' | 'N').then(|| Punctuation::of_locale(vm)),
    };
    if let Some(Punctuation { decimal_point, separator, grouping }) = &punctuation {
        (spec.kind, spec.locale) = ('n'.into(), format::Locale { decimal_point, separator, grouping });
    }
    if has_zero_flag && !number.is_finite() {
        (spec.fill, spec.align) = (' '.into(), Align::Right);
    }
    let mut out = Wtf8Buf::with_capacity(48);
    if !has_zero_flag && spec.fill == '0'.into() {
        // Zeros that are only a fill are not grouped, so the grouping comes first.
        let (mut bare, mut grouped) = (spec, Wtf8Buf::new());
        (bare.width, bare.sign) = (0, None);
        bare.write_spelled(&mut grouped, false, &text).or_raise(vm)?;
        (spec.kind, spec.separator, spec.fraction_separator) = (0, None, None);
        spec.write_spelled(&mut out, is_negative, &grouped.to_string_lossy()).or_raise(vm)?;
    } else {
        spec.write_spelled(&mut out, is_negative, &text).or_raise(vm)?;
    }
    Ok(out)
}
