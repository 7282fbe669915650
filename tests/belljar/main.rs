//! Tests through the public interfaces, with real guests and a real server.

mod access;
mod bad_requests;
mod cases;
mod cli;
mod contexts;
mod files;
mod layering;
mod library;
mod lifecycle;
mod limits;
mod notebook;
mod npm;
mod packages;
mod processes;
mod setup;
mod streaming;
mod support;
mod terminal;
mod tools;
