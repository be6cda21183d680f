name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  build:
    strategy:
      matrix:
        include:
          # Static on Linux, so that it runs in any container.
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-musl, asset: Linux-X64 }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl, asset: Linux-ARM64 }
          - { runner: macos-15, target: aarch64-apple-darwin, asset: macOS-ARM64 }
          - { runner: macos-15, target: x86_64-apple-darwin, asset: macOS-X64 }
          - { runner: windows-2025, target: x86_64-pc-windows-msvc, asset: Windows-X64, suffix: .exe }
          - { runner: windows-11-arm, target: aarch64-pc-windows-msvc, asset: Windows-ARM64, suffix: .exe }
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
      SYSTEM: ${{ matrix.asset }}${{ matrix.suffix }}
      SUFFIX: ${{ matrix.suffix }}
      AWS_LC_SYS_PREBUILT_NASM: "1"
    steps:
      # The app reaches its templates and migrations through links, which Windows does not make by default.
      - run: git config --global core.symlinks true
      - uses: actions/checkout@v4
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install -y musl-tools
      - shell: bash
        run: |
          rustup toolchain install 1.95 --profile minimal --target "$TARGET"
          cargo +1.95 build --locked --release --target "$TARGET"
          cp "target/$TARGET/release/matrixlens$SUFFIX" "matrixlens-$SYSTEM"
          cargo +1.95 build --locked --release --target "$TARGET" --no-default-features
          cp "target/$TARGET/release/matrixlens$SUFFIX" "matrixlens-client-$SYSTEM"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ env.SYSTEM }}
          path: matrixlens-*

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum matrixlens-* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes matrixlens-* SHA256SUMS
