//! Slow, idle and crowded connections.
