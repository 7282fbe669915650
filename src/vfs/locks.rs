//! Advisory locks on open files, with the levels that a database needs.

use super::{Ino, Tree};

/// Each level includes those before it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lock {
    #[default]
    None,
    /// Reading, beside any number of others.
    Shared,
    /// Reading, and the only one that means to write.
    Reserved,
    /// Writing, and alone.
    Exclusive,
}

impl Tree {
    /// Changes one holder's lock, unless another's is in the way.
    pub fn change_lock(&mut self, ino: Ino, from: Lock, to: Lock) -> bool {
        let strongest_other = self.strongest_other_lock(ino, from);
        let allowed = match to {
            Lock::None => true,
            Lock::Shared => strongest_other < Lock::Exclusive,
            Lock::Reserved => strongest_other < Lock::Reserved,
            Lock::Exclusive => strongest_other == Lock::None,
        };
        if allowed && from != to {
            let held = self.locks.entry(ino).or_default();
            if let Some(own) = held.iter().position(|lock| *lock == from) {
                held.swap_remove(own);
            }
            held.extend((to != Lock::None).then_some(to));
            if held.is_empty() {
                self.locks.remove(&ino);
            }
        }
        allowed
    }

    /// As one holder sees it, whose lock is `own`.
    pub fn strongest_other_lock(&self, ino: Ino, own: Lock) -> Lock {
        let held = self.locks.get(&ino).map_or(&[][..], Vec::as_slice);
        let own = held.iter().position(|lock| *lock == own);
        let others = held.iter().enumerate().filter(|(position, _)| Some(*position) != own);
        others.map(|(_, lock)| *lock).max().unwrap_or_default()
    }
}
