fn main() -> std::process::ExitCode {
    pyrite_cli::convert::main()
}
