//! Small changes to valid input, which mostly leave it well formed.

use fastrand::Rng;
use serde_json::{Value, json};

/// Mostly small, or beside a power of two.
pub fn number(random: &mut Rng) -> u64 {
    let power = match random.u8(..8) {
        0..3 => return random.u64(..40),
        3 => return random.u64(..) >> random.u32(..64),
        4 => random.u32(..=64),
        _ => random.choice([8, 10, 12, 16, 31, 32, 40, 48, 63, 64]).unwrap(),
    };
    1_u64.checked_shl(power).unwrap_or(0).wrapping_add_signed(random.i64(-1..=1))
}

/// Takes the bytes as postcard's varints, which also covers its lengths, tags and ASCII text.
pub fn mutate_bytes(bytes: &mut Vec<u8>, random: &mut Rng) {
    let mut numbers: Vec<Vec<u8>> =
        bytes.split_inclusive(|byte| *byte < 0x80).map(Vec::from).collect();
    numbers.extend(numbers.is_empty().then(|| vec![0]));
    for _ in 0..random.choice([1, 1, 1, 2, 3]).unwrap() {
        // Headers come first, and tables after them would take nearly all the changes.
        let within = if random.u8(..4) == 0 { numbers.len().min(12) } else { numbers.len() };
        let (at, other) = (random.usize(..within), random.usize(..numbers.len()));
        let run = at..numbers.len().min(at + random.usize(1..12));
        match random.u8(..16) {
            0..6 => numbers[at] = postcard::to_stdvec(&number(random)).unwrap(),
            6..9 => numbers[at][0] = numbers[at][0].wrapping_add_signed(random.i8(-3..=3)),
            9..12 => numbers[at] = numbers[other].clone(),
            12 => numbers[at] = vec![*random.choice(b"./\0\xff").unwrap()],
            13 => numbers[at] = [numbers[run].concat(), numbers[at].clone()].concat(),
            14 => numbers[at] = vec![numbers[at][0]; random.choice([2, 100, 70_000]).unwrap()],
            _ if numbers.len() > 1 => drop(numbers.remove(at)),
            _ => {}
        }
    }
    *bytes = numbers.concat();
}

/// Changes one value, at any depth.
pub fn mutate_json(value: &mut Value, random: &mut Rng) {
    let inner = match &mut *value {
        Value::Array(items) => random.choice(items.iter_mut()),
        Value::Object(fields) => random.choice(fields.values_mut()),
        _ => None,
    };
    if let Some(inner) = inner.filter(|_| random.u8(..6) > 0) {
        return mutate_json(inner, random);
    }
    let keeps_type = random.u8(..5) > 0;
    *value = match value.take() {
        Value::Number(_) | Value::Null if keeps_type => match random.u8(..8) {
            0 => json!(number(random).cast_signed().wrapping_neg()),
            1 => json!(random.choice([1e-320, 0.5, 9.223_372_036e18, 1e308, -0.0])),
            _ => json!(number(random)),
        },
        Value::Bool(was) if keeps_type => json!(!was),
        Value::String(text) if keeps_type => json!(mutated_text(&text, random)),
        Value::Array(items) if keeps_type => {
            let many = if json!(items).to_string().len() < 500 { 1025 } else { 3 };
            let count = random.choice([0, 1, 2, 5, many]).unwrap();
            items.iter().cycle().take(count).cloned().collect()
        }
        Value::Object(mut fields) if keeps_type => {
            let dropped = random.choice(fields.keys()).cloned();
            fields.retain(|name, _| Some(name) != dropped.as_ref());
            fields.into()
        }
        // Serde takes a list of values for a record.
        Value::Object(fields) => fields.into_values().collect(),
        other => {
            random.choice([json!(null), json!([other]), json!({}), json!(""), json!(1)]).unwrap()
        }
    };
}

fn mutated_text(text: &str, random: &mut Rng) -> String {
    let odd = ["", ".", "..", "/", "../", "\0", "\n", "\r\n", "é", "🙂", "[", "\"", "=", "9", "-"];
    let odd = random.choice(odd).unwrap();
    let (before, after) = text.split_at(text.floor_char_boundary(random.usize(..=text.len())));
    match random.u8(..6) {
        0 => odd.into(),
        1 => odd.repeat(random.choice([255, 256, 4096, 10_000]).unwrap()),
        2 => format!("{odd}{text}"),
        3 => format!("{odd}{after}"),
        _ => format!("{before}{odd}{after}"),
    }
}
