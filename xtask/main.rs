use std::process::ExitCode;

fn main() -> ExitCode {
    // `cargo run` describes the xtask in these. Build scripts watch them, and would rerun under a plain Cargo.
    for (name, _) in std::env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            // SAFETY: no other thread has been started.
            unsafe { std::env::remove_var(name) };
        }
    }
    match xtask::run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
