fn main() -> std::process::ExitCode {
    gpubisect::main()
}
