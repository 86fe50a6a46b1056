#!/usr/bin/env bash
# Checks that `make demo` plays its tour from a fresh copy of the tracked files, and cleans up.
set -euo pipefail
cd "$(dirname "$0")/.."

fail() {
    echo "check-demo: $*" >&2
    exit 1
}

# The copy keeps the files' times and shares this build, so cargo compiles only what differs.
CARGO_TARGET_DIR=$(realpath -m "${CARGO_TARGET_DIR:-target}")
export CARGO_TARGET_DIR

scratch=$(realpath "$(mktemp -d)")
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/copy" "$scratch/tmp"
git ls-files -z | tar --create --format=posix --null --files-from=- --file=- |
    tar --extract --file=- --directory="$scratch/copy"

TMPDIR=$scratch/tmp make --directory="$scratch/copy" demo </dev/null | tee "$scratch/output" ||
    fail 'make demo failed'
grep -Eq '^All [1-9][0-9]* acknowledged commits are on every server' "$scratch/output" ||
    fail 'the tour did not reach its end'

# Every process of a sandbox has the sandbox's folder among its arguments.
command_lines=(/proc/[0-9]*/cmdline)
processes=$(grep -lsF --file=- "${command_lines[@]}" <<<"$scratch/tmp" || true)
[[ -z $processes ]] || fail "the demo left processes behind: $processes"
files=$(ls -A "$scratch/tmp")
[[ -z $files ]] || fail "the demo left files behind: $files"
echo 'check-demo: ok'
