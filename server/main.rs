fn main() -> std::process::ExitCode {
    matrixlens::cli::main()
}
