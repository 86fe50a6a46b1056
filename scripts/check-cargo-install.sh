#!/usr/bin/env bash
# Installs the programs with cargo, from the folder and from its last commit, and runs a sandbox from there.
set -euo pipefail
cd "$(dirname "$0")/.."

scratch=$(mktemp -d)
tidy() {
    [[ ! -e $scratch/sandbox/sandbox.json ]] || "$scratch/git/bin/scheelite" sandbox down --dir "$scratch/sandbox"
    rm -rf "$scratch"
}
trap tidy EXIT

# Unoptimised, so that the dependencies are not built again.
install=(cargo install --quiet --locked --debug --target-dir "${CARGO_TARGET_DIR:-target}")
"${install[@]}" --root "$scratch/path" --path .
# With the same profile, cargo would take what it has just built for the folder.
"${install[@]}" --config profile.dev.debug=false --root "$scratch/git" --git "file://$PWD" --rev "$(git rev-parse HEAD)" scheelite
for source in src/bin/*.rs; do
    for root in path git; do
        "$scratch/$root/bin/$(basename "$source" .rs)" --version
    done
done

cd "$scratch"
git/bin/scheelite sandbox up --dir sandbox >/dev/null
git/bin/cctrl -conf sandbox/db1/scheelite.ini -c 'switch to db2; wait protected'
