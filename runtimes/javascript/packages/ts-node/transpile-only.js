// Loaded to turn TypeScript on, which it always is.
