/// glibc's allocator keeps the peak of every thread, so a server would grow to several times what it needs.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    matrixlens::cli::main()
}
