use keelback_bytecode::locations::{self, Position};
use keelback_bytecode::{BinaryOp, CompareOp, Constant, DecodeError, Opcode, decode, encode, encoded_len, exceptions};

/// A seeded stream of numbers of every magnitude.
fn numbers() -> impl FnMut() -> u32 {
    let mut state = 0x9e37_79b9_7f4a_7c15_u64;
    move || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 32) as u32 >> (state >> 27 & 31)
    }
}

#[test]
fn instructions_round_trip() {
    let mut next = numbers();
    for &opcode in Opcode::ALL.iter().filter(|&&opcode| !opcode.is_pseudo() && opcode != Opcode::ExtendedArg) {
        let (arg, mut code) = (next(), Vec::new());
        encode(&mut code, opcode, arg);
        let decoded: Vec<_> = decode(&code).map(Result::unwrap).map(|it| (it.opcode, it.arg, it.next)).collect();
        assert_eq!(decoded, [(opcode, arg, encoded_len(opcode, arg))]);
    }
}

#[test]
fn bad_code_ends_with_one_error() {
    let all = |code| decode(code).map(Result::err).collect::<Vec<_>>();
    assert_eq!(all(&[27, 0, 3, 0, 27, 0]), [None, Some(DecodeError::UnknownOpcode { offset: 1, number: 3 })]);
    for cut_short in [&[27][..], &[69, 1], &[Opcode::Call as u8, 0, 0, 0]] {
        assert_eq!(all(cut_short), [Some(DecodeError::Truncated { offset: 0 })]);
    }
}

#[test]
fn positions_round_trip() {
    let mut next = numbers();
    let (mut encoder, mut expected, mut line) = (locations::Encoder::new(7), Vec::new(), 7);
    for _ in 0..2000 {
        line = (line + next() as i32 % 5 - 1).max(1);
        let column = next() % 300;
        let position = match next() % 8 {
            0 => Position::default(),
            1 => Position { line: Some(line), end_line: Some(line), ..Position::default() },
            kind => Position {
                line: Some(line),
                end_line: Some(line + i32::from(kind == 2)),
                column: Some(column),
                end_column: Some(column + next() % 20),
            },
        };
        let units = next() % 12 + 1;
        encoder.push(position, units);
        expected.extend(std::iter::repeat_n(position, units as usize));
    }
    let table = encoder.finish();
    assert_eq!(locations::positions(&table, 7).collect::<Vec<_>>(), expected);
    let lines: Vec<_> = locations::lines(&table, 7).map(|(range, line)| (range.len(), line)).collect();
    assert!(lines.into_iter().eq(expected.chunk_by(|a, b| a.line == b.line).map(|run| (run.len(), run[0].line))));
}

#[test]
fn tables_have_the_bytes_of_cpython() {
    // From `compile("x", "", "eval")` and `compile("try: x\nfinally: y", "", "exec")`.
    let table = b"\xf0\x03\x01\x01\x01\xd9\x00\x01";
    assert_eq!([0, 1, 2, 3].map(|offset| locations::line_at(table, 1, offset)), [Some(0), Some(1), Some(1), None]);
    let entry = exceptions::Entry { start: 1, end: 3, target: 7, depth: 0, push_lasti: false };
    let mut table = Vec::new();
    exceptions::encode(&mut table, entry);
    assert_eq!(table, b"\x81\x02\x07\x00");
    assert_eq!([entry.end - 1, entry.end].map(|offset| exceptions::find(&table, offset)), [Some(entry), None]);
}

#[test]
fn handlers_round_trip() {
    let mut next = numbers();
    let entries: Vec<_> = std::iter::repeat_with(|| {
        let start = next() / 2;
        exceptions::Entry { start, end: start + next() / 2, target: next(), depth: next() / 2, push_lasti: next() > 99 }
    })
    .take(500)
    .collect();
    let mut table = Vec::new();
    entries.iter().for_each(|&entry| exceptions::encode(&mut table, entry));
    assert_eq!(exceptions::decode(&table).collect::<Vec<_>>(), entries);
}

#[test]
fn any_bytes_can_be_decoded() {
    let mut next = numbers();
    for len in 0..2000 {
        let bytes: Vec<u8> = (0..len % 40).map(|_| !next() as u8).collect();
        assert!(decode(&bytes).flatten().filter_map(|it| it.jump_target()).count() <= bytes.len());
        assert!(locations::lines(&bytes, i32::MAX).count() <= bytes.len());
        assert!(exceptions::decode(&bytes).count() <= bytes.len());
    }
}

#[test]
fn arguments_are_packed_as_in_cpython() {
    assert_eq!(CompareOp::Gt.pack(), 132);
    assert_eq!(CompareOp::unpack(148), Some((CompareOp::Gt, true)));
    for &op in BinaryOp::ALL.iter().filter(|op| op.is_inplace()) {
        assert_eq!((op.plain().inplace(), op.text().strip_suffix('=')), (op, Some(op.plain().text())));
    }
}

#[test]
fn constants_are_equal_only_if_interchangeable() {
    assert_ne!(Constant::Float(0.0), Constant::Float(-0.0));
    assert_ne!(Constant::Float(f64::NAN), Constant::Float(f64::NAN));
    assert_ne!(Constant::Bool(true), 1.into());
    assert_eq!(Constant::FrozenSet(vec![1.into(), 2.into()]), Constant::FrozenSet(vec![2.into(), 1.into()]));
}
