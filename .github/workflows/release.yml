name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  archive:
    strategy:
      matrix:
        # A Linux binary needs a C library at least as new as the one that it was built with.
        os: [ubuntu-22.04, ubuntu-22.04-arm, macos-15-intel, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install stable --profile minimal && rustup default stable
      - name: Pack the archive
        run: cargo xtask dist --url "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME"
      - name: Install it, and compare its version with the tag
        run: |
          sh target/dist/install.sh --from "file://$PWD/target/dist" --prefix "$RUNNER_TEMP/prefix"
          test "$("$RUNNER_TEMP/prefix/bin/rituals" --version)" = "rituals ${GITHUB_REF_NAME#v}"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}
          path: target/dist
          if-no-files-found: error

  publish:
    needs: archive
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: built
      - name: Publish the archives, their checksums and the install script
        run: |
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --verify-tag \
            --notes "CHANGELOG.md says what has changed." built/*/rituals-* built/ubuntu-22.04/install.sh
        env:
          GH_TOKEN: ${{ github.token }}
