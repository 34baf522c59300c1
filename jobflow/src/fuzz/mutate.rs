//! Small changes to sound input.

use fastrand::Rng;
use rmpv::Value;

/// What means something in text, and in MessagePack: great numbers and great lengths.
const TOKENS: [&[u8]; 16] = [
    b"\"",
    b"\"\"",
    b",",
    b" ",
    b"\n",
    b"\r",
    b"\r\n",
    b"\xef\xbb\xbf",
    b"\0\0\0\0",
    b"\xc0",
    b"\xcf\xff\xff\xff\xff\xff\xff\xff\xff",
    b"\xd3\x80\0\0\0\0\0\0\0",
    b"\xc6\x7f\xff\xff\xff",
    b"\xdb\x7f\xff\xff\xff",
    b"\xdd\x7f\xff\xff\xff",
    b"\xdf\x7f\xff\xff\xff",
];

const NUMBERS: [u64; 8] = [0, 1, 2, 1023, 1024, 1 << 26, i64::MAX as u64, u64::MAX];

/// One to three changes, to bytes of any kind.
pub(crate) fn mutate(bytes: &[u8], random: &mut Rng) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..random.u8(1..=3) {
        let at = random.usize(..=bytes.len());
        let (one, some) = (
            bytes.len().min(at + 1),
            bytes.len().min(at + random.usize(..40)),
        );
        let token = TOKENS[random.usize(..TOKENS.len())].to_vec();
        let (end, new) = match random.u8(..16) {
            0..=3 => (
                one,
                Vec::from_iter(bytes[at..one].iter().map(|it| it ^ 1 << random.u8(..8))),
            ),
            4..=5 => (one, vec![random.u8(..)]),
            6..=8 => (one, token),
            9..=11 => (at, token),
            12..=13 => (some, Vec::new()),
            14 => (at, bytes[at..some].to_vec()),
            _ => (bytes.len(), Vec::new()),
        };
        bytes.splice(at..end, new);
    }
    bytes
}

/// For values in MessagePack, one after another. Most changes leave them well-formed, and so get past
/// the decoder to the code that trusts what it has read.
pub(crate) fn mutate_encoded(bytes: &[u8], random: &mut Rng) -> Vec<u8> {
    let (mut rest, mut values) = (bytes, Vec::new());
    while let Ok(value) = rmpv::decode::read_value(&mut rest) {
        values.push(value);
    }
    if values.is_empty() || random.u8(..4) == 0 {
        return mutate(bytes, random);
    }
    for _ in 0..random.u8(1..=2) {
        let mut skipped = random.usize(..values.iter().map(size_of).sum::<usize>());
        let chosen = values.iter_mut().find_map(|it| nth(it, &mut skipped));
        change(chosen.unwrap(), random);
    }
    let mut bytes = Vec::new();
    for value in &values {
        rmpv::encode::write_value(&mut bytes, value).unwrap();
    }
    bytes
}

/// How many values it is made of. The keys of maps are left alone.
fn size_of(value: &Value) -> usize {
    1 + match value {
        Value::Array(items) => items.iter().map(size_of).sum(),
        Value::Map(entries) => entries.iter().map(|entry| size_of(&entry.1)).sum(),
        _ => 0,
    }
}

fn nth<'a>(value: &'a mut Value, skipped: &mut usize) -> Option<&'a mut Value> {
    if *skipped == 0 {
        return Some(value);
    }
    *skipped -= 1;
    match value {
        Value::Array(items) => items.iter_mut().find_map(|item| nth(item, skipped)),
        Value::Map(entries) => entries.iter_mut().find_map(|it| nth(&mut it.1, skipped)),
        _ => None,
    }
}

fn change(value: &mut Value, random: &mut Rng) {
    match value {
        Value::Binary(bytes) if random.u8(..16) == 0 => *bytes = nested(random),
        Value::Binary(bytes) => *bytes = mutate_encoded(bytes, random),
        Value::Boolean(flag) => *flag = !*flag,
        Value::String(text) => {
            *value = String::from_utf8_lossy(&mutate(text.as_bytes(), random)).into();
        }
        Value::Array(items) if !items.is_empty() => repeat_or_remove(items, random),
        Value::Map(entries) if !entries.is_empty() => repeat_or_remove(entries, random),
        _ => {
            *value = match random.u8(..8) {
                0 => Value::Nil,
                1 => random.choice([-1, i64::MIN]).unwrap().into(),
                _ => random.choice(NUMBERS).unwrap().into(),
            }
        }
    }
}

fn repeat_or_remove<T: Clone>(items: &mut Vec<T>, random: &mut Rng) {
    let at = random.usize(..items.len());
    match random.bool() {
        true => items.push(items[at].clone()),
        false => drop(items.remove(at)),
    }
}

/// A nil in many arrays.
fn nested(random: &mut Rng) -> Vec<u8> {
    let mut bytes = vec![0x91; random.choice([100, 500, 1000, 100_000]).unwrap()];
    bytes.push(0xc0);
    bytes
}
