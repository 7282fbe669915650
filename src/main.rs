//! The `belljar` binary.

fn main() -> std::process::ExitCode {
    belljar::cli::main()
}
