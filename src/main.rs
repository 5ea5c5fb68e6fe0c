/// Reports make millions of small strings, on which the system's allocator spends over a quarter of their time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    gpubisect::main()
}
