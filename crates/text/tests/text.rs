//! Every expected value here is what CPython 3.14 gives.

use keelback_text::codec::{self, Decoder, Encoder, Fault, Handler, Narrow, Policy, Recovery, Replacement, Utf7, Utf8};
use keelback_text::format::Spec;
use keelback_text::ops::{self, Recase};
use keelback_text::unicode::{self, Database, Form};
use keelback_text::{Error, Wtf8, Wtf8Buf, float, repr};

fn w(text: &str) -> &Wtf8 {
    Wtf8::new(text)
}

#[test]
fn casing_is_full_and_knows_the_final_sigma() {
    for (text, how, expected) in [
        ("ΟΔΟΣ. ΣΑ", Recase::Lower, "οδος. σα"),
        ("straße ﬁn", Recase::Upper, "STRASSE FIN"),
        ("ǆx they're", Recase::Title, "ǅx They'Re"),
        ("ẞΣ", Recase::Fold, "ssσ"),
    ] {
        assert_eq!(*ops::recase(w(text), how), *expected);
    }
    assert_eq!(ops::recase(&b"a\xe9b"[..], Recase::Title), b"A\xe9B");
}

#[test]
fn the_database_is_unicode_16() {
    assert_eq!([0x1c89, 0x20c1].map(|c| Database::Current.category(c)), ["Lu", "Cn"]);
    assert_eq!([Database::Current, Database::V3_2].map(|db| db.numeric(0x9f4)), [Some(0.0625), Some(1.0)]);
    assert_eq!(Database::Current.decomposition('¼'.into()), "<fraction> 0031 2044 0034");
    assert_eq!(*Database::Current.normalize(Form::Nfkc, w("e\u{301}ﬁ\u{a7f1}")), *"éfi\u{a7f1}");
    assert_eq!(unicode::character("line feed"), Some('\n'));
    assert!((0..2000).all(|number| unicode::character(&format!("NO SUCH NAME {number}")).is_none()));
    assert_eq!(repr::quote_str(w("é'\u{a0}\u{e0001}\n")), r#""é'\xa0\U000e0001\n""#);
}

#[test]
fn splitting_and_replacing_respect_their_limits() {
    let mut pieces = Vec::new();
    ops::split(w(" a\u{2003}b  c "), None, 1, |piece| pieces.push(piece)).unwrap();
    ops::rsplit(w("aaa"), Some(w("aa")), 9, |piece| pieces.push(piece)).unwrap();
    ops::split_lines(w("x\r\ny\u{85}"), true, |piece| pieces.push(piece));
    assert_eq!(pieces, ["a", "b  c ", "", "a", "x\r\n", "y\u{85}"].map(w));
    assert_eq!(*ops::replace(w("éèa"), w(""), w("-"), 3).unwrap(), *"-é-è-a");
    assert_eq!(ops::justify(w("a"), isize::MAX as usize, 32, ops::Justify::Left), Err(Error::Memory));
}

#[test]
fn floats_print_and_parse() {
    let values = [1e16, 1e15, 1e-5, -0.0, 5e-324, 123.456];
    assert_eq!(values.map(float::repr), ["1e+16", "1000000000000000.0", "1e-05", "-0.0", "5e-324", "123.456"]);
    assert_eq!(values.map(|value| float::from_hex(float::to_hex(value).as_bytes()).unwrap()), values);
    assert_eq!(float::from_hex(b"0x1.8p-1074"), Ok(1e-323));
    assert_eq!([&b" 1_0.5e1 "[..], b"1_.5", b"."].map(float::parse), [Some(105.0), None, None]);
    assert_eq!([&b"(1e+2-j)"[..], b"1+-2j"].map(float::parse_complex), [Some((100.0, -1.0)), None]);
}

#[test]
fn format_specs_lay_out_floats() {
    for (value, spec, expected) in [
        (1234.5, "012,.1f", "00,001,234.5"),
        (1234.56789, "_._f", "1_234.567_890"),
        (-0.001, "z.1f", "0.0"),
        (123.0, ".3", "1.23e+02"),
        (12.0, ".3", "12.0"),
        (0.00012, "#g", "0.000120000"),
        (2.5, "*^+9.0E", "*+2E+00**"),
        (f64::INFINITY, "08,%", "0000inf%"),
    ] {
        let mut out = Wtf8Buf::new();
        Spec::for_float(w(spec), "float").unwrap().write_float(&mut out, value).unwrap();
        assert_eq!(*out, *expected);
    }
}

struct Builtin(Policy);

impl Handler for Builtin {
    type Error = Fault;

    fn policy(&self) -> Option<Policy> {
        Some(self.0)
    }

    fn ensure_room(&mut self, _: usize) -> Result<(), Self::Error> {
        Ok(())
    }

    fn decoding_fault(&mut self, _input: &[u8], fault: &Fault) -> Result<Recovery, Fault> {
        Err(fault.clone())
    }

    fn encoding_fault(&mut self, fault: &Fault) -> Result<(Replacement, usize), Fault> {
        Err(fault.clone())
    }

    fn unencodable(&mut self, fault: &Fault) -> Fault {
        fault.clone()
    }
}

fn decode(mut decoder: impl Decoder<Fault>, input: &[u8], policy: Policy) -> Result<Wtf8Buf, Fault> {
    Ok(codec::decode(&mut decoder, input, 0, true, &mut Builtin(policy))?.0)
}

fn encode(mut encoder: impl Encoder<Fault>, text: &Wtf8, policy: Policy) -> Result<Vec<u8>, Fault> {
    let mut out = Vec::new();
    codec::encode(&mut encoder, text, &mut out, &mut Builtin(policy)).map(|()| out)
}

#[test]
fn codecs_report_and_mend_faults() {
    let bytes = b"\xc3\xa9\xe2\x82x\xff";
    let fault = Fault { encoding: "utf-8", range: 2..4, reason: "invalid continuation byte" };
    assert_eq!(decode(Utf8, bytes, Policy::Strict), Err(fault));
    let escaped = decode(Utf8, bytes, Policy::SurrogateEscape).unwrap();
    assert_eq!(encode(Utf8, &escaped, Policy::SurrogateEscape).unwrap(), bytes);
    assert_eq!(encode(Narrow::Latin1, w("é€€a"), Policy::Strict).unwrap_err().range, 1..3);
    assert_eq!(encode(Narrow::Ascii, w("é-€"), Policy::XmlCharRefReplace).unwrap(), b"&#233;-&#8364;");
    assert_eq!(codec::encode_utf7(w("a+€😀 é")), b"a+-+IKzYPd4A +AOk-");
    assert_eq!(*decode(Utf7, b"a+-+IKzYPd4A +AOk-", Policy::Strict).unwrap(), *"a+€😀 é");
}
