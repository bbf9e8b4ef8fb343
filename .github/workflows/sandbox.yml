name: Sandbox

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  sandbox:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, ubuntu-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install stable --profile minimal && rustup default stable
      # The tests' scripts need a newer bash than the system's.
      - if: runner.os == 'macOS'
        run: |
          brew install bash
          [ -e /usr/local/bin/bash ] || sudo ln -s "$(brew --prefix)/bin/bash" /usr/local/bin/bash
      - run: cargo test --locked --workspace --test quick -- sandbox process shell
        env:
          # The default on macOS leaves no room in a socket's path.
          TMPDIR: /tmp
