#!/usr/bin/env bash
# Prints the folder that holds the programs of one MySQL release, such as 8.4, or fails. If there is
# none in PATH, it installs conda-forge's into the user's cache folder. It starts no service.
set -euo pipefail

release=${1:?usage: $0 RELEASE}
prefix=${XDG_CACHE_HOME:-$HOME/.cache}/scheelite/mysql-$release

if server=$(PATH=$PATH:/usr/sbin command -v mysqld) &&
    [[ $("$server" --no-defaults --version) == *" Ver $release."* ]]; then
    dirname "$server"
    exit
fi

# Made last, so that an installation that was cut short is done again.
if [[ ! -e $prefix/complete ]]; then
    if ! command -v micromamba >/dev/null; then
        echo "There is no MySQL $release in PATH, and no micromamba to install it with." >&2
        exit 1
    fi
    echo "Installing MySQL $release in $prefix with micromamba." >&2
    rm -rf "$prefix"
    micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge \
        "mysql-server=$release" "mysql-client=$release" >&2
    touch "$prefix/complete"
fi
echo "$prefix/bin"
