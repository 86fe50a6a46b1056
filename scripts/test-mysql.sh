#!/usr/bin/env bash
# Runs real-server tests on MySQL: those that scripts/mysql-tests.txt names, or with `all`, every one
# on 8.4. CI=true adds 8.0 and 9.x, and makes a missing server a failure.
set -euo pipefail
cd "$(dirname "$0")/.."

ci=false
[[ ${CI:-} != true ]] || ci=true

fail() {
    echo "test-mysql: $*" >&2
    exit 1
}

skipped() {
    printf '\n******** SKIPPED: %s ********\n\n' "$*" >&2
}

cluster_tests() {
    cargo test --locked --workspace --test cluster -- "$@"
}

# pass NAME SERVER_DIR. A name that matches no test would pass unnoticed, so they are counted.
pass() {
    local tests found
    mapfile -t tests < <(awk -v pass="$1" '$1 == pass { print $2 }' scripts/mysql-tests.txt)
    found=$(cluster_tests --list --exact "${tests[@]}" | grep -c ': test$' || true)
    ((found == ${#tests[@]})) ||
        fail "scripts/mysql-tests.txt names ${#tests[@]} tests for $1, and $found match"
    echo "== MySQL $1"
    SCHEELITE_TEST_SERVER_DIR=$2 cluster_tests --exact "${tests[@]}"
}

[[ ${1:-all} == all ]] || fail "usage: $0 [all]"
if ! mysql84=$(scripts/find-mysql.sh 8.4); then
    ! $ci || fail 'CI needs MySQL 8.4'
    skipped 'every test on MySQL, because there is no MySQL 8.4'
    exit
fi

SCHEELITE_TEST_SERVER_DIR=$mysql84 cargo test --locked --workspace --test server
if (($# > 0)); then
    SCHEELITE_TEST_SERVER_DIR=$mysql84 cluster_tests
else
    pass 8.4 "$mysql84"
fi
SCHEELITE_TEST_SERVER_SET=gtid_mode=OFF pass 8.4-without-gtids "$mysql84"

if $ci; then
    mysql80=$(scripts/find-mysql.sh 8.0) || fail 'CI needs MySQL 8.0'
    mysql9=$(scripts/find-mysql.sh 9) || fail 'CI needs MySQL 9'
    pass 8.0 "$mysql80"
    SCHEELITE_TEST_OLDER_SERVER_DIR=$mysql80 pass 8.0-to-8.4 "$mysql84"
    pass 9 "$mysql9"
else
    skipped 'MySQL 8.0 and 9.x, and the upgrade from 8.0; CI=true runs them'
fi
(($# > 0)) || skipped "on MySQL, the cluster tests not in scripts/mysql-tests.txt; \`$0 all\` runs them"
