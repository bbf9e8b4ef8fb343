#!/bin/sh
# Installs Rituals from a release's archive. It needs curl and tar, and no Rust.
#
#   sh install.sh [--prefix DIR] [--from URL]
#
# --prefix  where `bin/rituals` and its manual go (default: ~/.local)
# --from    the folder that has the archives, if it is not this release's own
set -eu

# `cargo xtask dist` fills these in.
version='@VERSION@'
from='@URL@'

fail() {
    printf 'error: %s\n' "$1" >&2
    exit 1
}

# Everything is in a function, so that a download of this script that breaks off does nothing.
main() {
    prefix=$HOME/.local
    while [ $# -gt 0 ]; do
        [ $# -ge 2 ] || fail "usage: sh install.sh [--prefix DIR] [--from URL]"
        case $1 in
            --prefix) prefix=$2 ;;
            --from) from=$2 ;;
            *) fail "usage: sh install.sh [--prefix DIR] [--from URL]" ;;
        esac
        shift 2
    done
    [ -n "$from" ] || fail "this script is from no release; say where the archives are, with --from URL"

    case $(uname -s) in
        Linux) system=linux ;;
        Darwin) system=macos ;;
        *) fail "Rituals runs only on Linux and macOS" ;;
    esac
    case $(uname -m) in
        x86_64 | amd64) processor=x86_64 ;;
        aarch64 | arm64) processor=aarch64 ;;
        *) fail "there is no archive for $(uname -m); build Rituals with cargo" ;;
    esac
    name=rituals-$version-$processor-$system

    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    for file in "$name.tar.gz" "$name.tar.gz.sha256"; do
        curl --fail --silent --show-error --location --proto-redir =https \
            --output "$work/$file" --url "${from%/}/$file" || fail "cannot download ${from%/}/$file"
    done

    read -r expected _ < "$work/$name.tar.gz.sha256" || fail "the archive's checksum is missing"
    if [ $system = macos ]; then
        actual=$(shasum -a 256 < "$work/$name.tar.gz")
    else
        actual=$(sha256sum < "$work/$name.tar.gz")
    fi
    [ "${actual%% *}" = "$expected" ] || fail "the archive does not match its checksum"

    tar -xzf "$work/$name.tar.gz" -C "$work"
    mkdir -p "$prefix/bin" "$prefix/share"
    # The new program is tried beside the old one and then renamed, since a service may be running.
    new=$prefix/bin/.rituals-new
    cp "$work/$name/bin/rituals" "$new"
    if ! "$new" --version > /dev/null; then
        rm -f "$new"
        fail "the program does not run on this system; build Rituals with cargo"
    fi
    mv -f "$new" "$prefix/bin/rituals"
    cp -R "$work/$name/share/." "$prefix/share"

    printf 'Rituals %s is now at %s\n' "$version" "$prefix/bin/rituals"
    case :$PATH: in
        *:"$prefix/bin":*) ;;
        *) printf 'Add %s to your PATH.\n' "$prefix/bin" ;;
    esac
    echo 'Next, run "rituals doctor" in one of your projects.'
}

main "$@"
