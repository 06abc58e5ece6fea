#[global_allocator]
static ALLOCATOR: pyrite_cli::convert::Allocator = pyrite_cli::convert::Allocator;

fn main() -> std::process::ExitCode {
    pyrite_cli::convert::main()
}
