#!/usr/bin/env bash
# Installs what a `make` target or CI needs and this machine lacks. It starts no service.
set -euo pipefail

purpose=${1:-}
packages=()
descriptions=()
oldest_server=10.11
PATH=$PATH:/usr/sbin:/usr/libexec:/usr/local/mysql/bin

fail() {
    printf '%s\n' "$@" >&2
    exit 1
}

have() {
    command -v "$1" >/dev/null
}

have_c_compiler() {
    have cc && cc -E - <<<'#include <stdio.h>' >/dev/null 2>&1
}

# lack DESCRIPTION PACKAGE...
lack() {
    descriptions+=("$1")
    packages+=("${@:2}")
}

# refuse_old_server WHOSE VERSION. An empty version passes.
refuse_old_server() {
    [[ -z $2 ]] || printf '%s\n' "$oldest_server" "$2" | sort --version-sort --check=quiet ||
        fail "$1 is MariaDB $2, and Scheelite needs $oldest_server or later." \
            'Install mariadb-server-core and mariadb-client from the repositories at' \
            'https://mariadb.org/download, or use Debian 12, Ubuntu 24.04 or later.'
}

installed_server_version() {
    mariadbd --no-defaults --version | sed -n 's/.* Ver \([0-9.]*\).*/\1/p'
}

# Older releases have the version in the package's name.
newest_packaged_server_version() {
    apt-cache pkgnames mariadb-server-core | xargs --no-run-if-empty apt-cache show |
        sed -n 's/^Version: \([0-9]*:\)\?\([0-9.]*\).*/\2/p' | sort --version-sort | tail -n 1
}

find_what_is_missing() {
    have_c_compiler || lack 'a C compiler with the C library headers' gcc libc6-dev
    have mariadbd ||
        lack "the MariaDB server, $oldest_server or later (mariadbd, mariadb-install-db)" mariadb-server-core
    have mariadb || lack 'the MariaDB client (mariadb, my_print_defaults)' mariadb-client
    if [[ $purpose =~ ^(test|ci)$ ]]; then
        have git || lack git git
        have mariadb-backup || lack 'mariadb-backup' mariadb-backup
        { have chromium && have chromedriver; } || lack 'Chromium and its chromedriver' chromium chromium-driver
        have faketime || lack faketime faketime
        have openssl || lack openssl openssl
        have pt-online-schema-change ||
            lack 'Percona Toolkit (pt-online-schema-change)' percona-toolkit libdbd-mysql-perl
    fi
    if [[ $purpose =~ ^(test|bench|ci)$ ]]; then
        have haproxy || lack HAProxy haproxy
        have sysbench || lack sysbench sysbench
    fi
    if [[ $purpose == chaos ]]; then
        have strace || lack strace strace
        have ip || lack 'iproute2 (ip)' iproute2
        have nft || lack 'nftables (nft)' nftables
        have mount || lack mount mount
        { have nsenter && have setpriv && have unshare; } ||
            lack 'util-linux (nsenter, setpriv, unshare)' util-linux
    fi
    if [[ $purpose == containers ]]; then
        have debootstrap || lack debootstrap debootstrap
        have eatmydata || lack eatmydata eatmydata
        have strip || lack 'binutils (strip)' binutils
        docker compose version >/dev/null 2>&1 || have docker-compose || lack 'Docker Compose' docker-compose
    fi
    if [[ $purpose == ci ]]; then
        have make || lack make make
        have shellcheck || lack ShellCheck shellcheck
        have tsc || lack 'TypeScript (tsc)' node-typescript
        have eslint || lack ESLint eslint
    fi
}

install_with_apt() {
    local apt=(env DEBIAN_FRONTEND=noninteractive SYSTEMD_OFFLINE=1 apt-get --quiet)
    ((EUID == 0)) || apt=(sudo "${apt[@]}")
    echo "Installing ${packages[*]} with apt."
    # One dead source fails the update, and the others may well have what is needed.
    "${apt[@]}" update || echo 'Going on with the package lists at hand.' >&2
    have mariadbd || refuse_old_server 'The newest server that apt offers' "$(newest_packaged_server_version)"
    # MariaDB's packages conflict with MySQL's, and an installed server must not be removed for a demo.
    "${apt[@]}" install --yes --no-install-recommends --no-remove "${packages[@]}"
}

[[ $purpose =~ ^(demo|test|chaos|bench|containers|ci)$ ]] || fail "usage: $0 demo|test|chaos|bench|containers|ci"
have cargo || fail 'Rust is missing. Install it from https://rustup.rs and try again.'
if have mariadbd; then
    refuse_old_server "$(command -v mariadbd)" "$(installed_server_version)"
fi
find_what_is_missing
((${#packages[@]} > 0)) || exit 0

if have apt-get && { ((EUID == 0)) || have sudo; } && install_with_apt; then
    exit 0
fi
fail 'Install these and try again:' "${descriptions[@]/#/  - }" \
    "On Debian or Ubuntu, as root: apt-get install ${packages[*]}"
