#!/usr/bin/env bash
# Installs what `make demo`, `make test` or CI needs and this machine lacks. It starts no service.
set -euo pipefail

purpose=${1:-}
packages=()
descriptions=()

fail() {
    printf '%s\n' "$@" >&2
    exit 1
}

have() {
    PATH=$PATH:/usr/sbin:/usr/libexec:/usr/local/mysql/bin command -v "$1" >/dev/null
}

have_c_compiler() {
    have cc && cc -E - <<<'#include <stdio.h>' >/dev/null 2>&1
}

# lack DESCRIPTION PACKAGE...
lack() {
    descriptions+=("$1")
    packages+=("${@:2}")
}

find_what_is_missing() {
    have_c_compiler || lack 'a C compiler with the C library headers' gcc libc6-dev
    have mariadbd || lack 'the MariaDB server (mariadbd, mariadb-install-db)' mariadb-server-core
    have mariadb || lack 'the MariaDB client (mariadb, my_print_defaults)' mariadb-client
    if [[ $purpose != demo ]]; then
        have git || lack git git
    fi
    if [[ $purpose == ci ]]; then
        have make || lack make make
        have shellcheck || lack ShellCheck shellcheck
    fi
}

install_with_apt() {
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get --quiet) server
    ((EUID == 0)) || apt=(sudo "${apt[@]}")
    echo "Installing ${packages[*]} with apt."
    # One dead source fails the update, and the others may well have what is needed.
    "${apt[@]}" update || echo 'Going on with the package lists at hand.' >&2
    # Older releases have the version in this package's name.
    server=$(apt-cache pkgnames mariadb-server-core | sort | sed -n 1p)
    packages=("${packages[@]/#mariadb-server-core/${server:-mariadb-server-core}}")
    # MariaDB's packages conflict with MySQL's, and an installed server must not be removed for a demo.
    "${apt[@]}" install --yes --no-install-recommends --no-remove "${packages[@]}"
}

[[ $purpose =~ ^(demo|test|ci)$ ]] || fail "usage: $0 demo|test|ci"
have cargo || fail 'Rust is missing. Install it from https://rustup.rs and try again.'
find_what_is_missing
((${#packages[@]} > 0)) || exit 0

if have apt-get && { ((EUID == 0)) || have sudo; } && install_with_apt; then
    exit 0
fi
fail 'Install these and try again:' "${descriptions[@]/#/  - }" \
    "On Debian or Ubuntu, as root: apt-get install ${packages[*]}"
