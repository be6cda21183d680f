/// glibc's allocator keeps the peak of every thread, so a server would grow to several times what
/// it needs.
#[cfg(feature = "server")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    // What one large run took goes back to the system before the next one is read.
    #[cfg(feature = "server")]
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 0);
    matrixlens::cli::main()
}
