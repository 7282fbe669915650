//! Seeded hostile input, from guests and from stores.
