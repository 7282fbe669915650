//! Arguments that are mostly right, so that the odd wrong one meets a call that is well under way.

use fastrand::Rng;

use super::puppet::{MEMORY, Puppet};
use crate::guest::files::WORKING_FOLDER;
use crate::vfs::fuzz::number;

const NAMES: [&str; 12] = ["a", "a", "a", "b", "b", "c", "s", "y", "p", ".b", ".", ".."];
const PLACES: [&str; 19] = [
    "/",
    "/tmp",
    "/tmp/l",
    "/home/user/a/.b/c",
    "/home/user/a/.b/c/p",
    "/home/user/a/.b/c/y",
    "/home/user/a/d/e",
    "/dev/null",
    "/dev/zero",
    "/dev/urandom",
    "/dev/stdin",
    "/dev/stdout",
    "/dev/fd/3",
    "/proc/self/fd/4",
    "/proc/self/cwd",
    "/proc/self/status",
    "/proc/3",
    "/proc/3/stat",
    "/proc/meminfo",
];

pub fn path(random: &mut Rng) -> String {
    let names = |random: &mut Rng, count| -> Vec<_> {
        (0..count).map(|_| random.choice(NAMES).unwrap()).collect()
    };
    match random.u8(..34) {
        0..10 => names(random, 1).join("/"),
        10..13 => names(random, 2).join("/"),
        13 => names(random, 1).join("/") + "/",
        14 => format!("{}/{}", random.choice(PLACES).unwrap(), names(random, 1).join("/")),
        15 => {
            let piece = random.choice(["n", "./", "../", "a/", "\0", "é"]).unwrap();
            piece.repeat(random.choice([0, 1, 255, 256, 2047, 4096]).unwrap())
        }
        16..20 => format!("new{}", random.u8(..)),
        20..23 => "/tmp/l".into(),
        _ => random.choice(PLACES).unwrap().into(),
    }
}

pub fn descriptor(random: &mut Rng) -> u32 {
    match random.u8(..16) {
        0 => number(random) as u32,
        1 => WORKING_FOLDER,
        _ => random.u32(..9),
    }
}

pub fn pid(random: &mut Rng) -> i32 {
    match random.u8(..8) {
        0 => number(random) as i32,
        1 | 2 => random.i32(-1..=0),
        _ => random.i32(-3..8),
    }
}

pub struct Arguments<'a> {
    memory: &'a mut [u8],
    random: &'a mut Rng,
    /// Where the next thing that is pointed to goes.
    free: usize,
    pub values: Vec<u64>,
}

impl<'a> Arguments<'a> {
    pub fn new(puppet: &'a mut Puppet, random: &'a mut Rng) -> Self {
        Self { memory: puppet.memory(), random, free: 1024, values: Vec::new() }
    }

    pub fn add(&mut self, kind: char) {
        let random = &mut *self.random;
        let values = match kind {
            // That many bits of flags, or of a choice.
            '1'..='5' => vec![random.u64(..1 << kind.to_digit(10).unwrap())],
            'c' => vec![random.choice([0, 0, 1, 1, 1, 2, 5, 8, 9, 15]).unwrap()],
            'r' => vec![random.choice([0, 2, 2, 64, 66, 66, 66]).unwrap()],
            'm' => vec![random.choice([0, 0o600, 0o700, 0o755, 0o7777]).unwrap()],
            'n' => vec![number(random)],
            'i' => vec![pid(random) as u64],
            'd' if random.u8(..4) > 0 => vec![WORKING_FOLDER.into()],
            'f' | 'd' => vec![descriptor(random).into()],
            'o' => vec![self.buffer()[0]],
            'b' => self.buffer().into(),
            'p' => {
                let path = path(random);
                self.place(path.as_bytes()).into()
            }
            'x' => {
                let path = program(random);
                self.place(path.as_bytes()).into()
            }
            'l' => {
                let item = random.choice([&b"A=b\0"[..], b"\0", b"unended", b"\xff\0"]).unwrap();
                let list = item.repeat(random.choice([0, 1, 3, 2000]).unwrap());
                self.place(&list).into()
            }
            'v' => self.list(Self::iovec).into(),
            's' => {
                let [address, count] = self.list(Self::subscription);
                vec![address, self.buffer()[0], count]
            }
            _ => panic!("there is no kind {kind}"),
        };
        for value in values {
            let value = self.spoil(value);
            self.values.push(value);
        }
    }

    fn spoil(&mut self, value: u64) -> u64 {
        match self.random.u8(..60) {
            0 => number(self.random),
            1 => MEMORY as u64 - self.random.u64(..16),
            2 => value.wrapping_add_signed(self.random.i64(-2..=2)),
            _ => value,
        }
    }

    /// Gives its address and its length.
    fn place(&mut self, bytes: &[u8]) -> [u64; 2] {
        let address = self.free;
        self.memory[address..][..bytes.len()].copy_from_slice(bytes);
        self.free += bytes.len().next_multiple_of(8);
        [address as u64, bytes.len() as u64]
    }

    /// The largest is more than a pipe holds.
    fn buffer(&mut self) -> [u64; 2] {
        let len = self.random.choice([0, 1, 7, 30, 30, 300, 300, 5000, 70_000]).unwrap();
        [(MEMORY / 2) as u64 + self.random.u64(..64) * 8, len]
    }

    fn list(&mut self, item: fn(&mut Self) -> Vec<u8>) -> [u64; 2] {
        let count = self.random.choice([0, 1, 1, 1, 1, 2, 5]).unwrap();
        let items: Vec<u8> = (0..count).flat_map(|_| item(self)).collect();
        [self.place(&items)[0], count]
    }

    fn iovec(&mut self) -> Vec<u8> {
        self.buffer().into_iter().flat_map(|it| (self.spoil(it) as u32).to_le_bytes()).collect()
    }

    fn subscription(&mut self) -> Vec<u8> {
        let random = &mut *self.random;
        let kind = random.u64(..3);
        let subject = if kind == 0 { random.u32(..4) } else { descriptor(random) };
        let fields = [0, kind, subject.into(), number(random), 0, random.u64(..2)];
        fields.into_iter().flat_map(|field| self.spoil(field).to_le_bytes()).collect()
    }
}

pub fn program(random: &mut Rng) -> String {
    let program = random.choice(["/opt/counter", "/opt/script", "/opt/loop", "/opt/unknown"]);
    if random.u8(..4) == 0 { path(random) } else { program.unwrap().into() }
}
