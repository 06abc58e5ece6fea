fn main() -> std::process::ExitCode {
    pyrite_cli::asprof::main()
}
