//! A node under more load than it has room for.
