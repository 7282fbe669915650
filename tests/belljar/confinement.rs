//! The second wall around the serving process.
