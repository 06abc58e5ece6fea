fn main() -> std::process::ExitCode {
    pyrite_cli::jattach::main()
}
