//! What an account may keep in the store.
