fn main() -> std::process::ExitCode {
    pyrite_cli::jmaps::main()
}
