fn main() -> std::process::ExitCode {
    #[cfg(feature = "server")]
    return matrixlens_app::main();
    #[cfg(not(feature = "server"))]
    matrixlens_client::main()
}
