#!/usr/bin/env bash
# Shows that a chaos run can fail. It breaks the agent in a temporary copy of the source, in two ways,
# and succeeds only if `make chaos` fails for each, and for the right reason.
set -euo pipefail
cd "$(dirname "$0")/.."

target=$(realpath -m "${CARGO_TARGET_DIR:-target}")
work=$(mktemp -d)
trap 'rm -rf "$work" "$target"/debug/examples/broken[-_]agent*' EXIT
mkdir "$work/source" "$work/programs"
git ls-files -z --cached --others --exclude-standard |
    tar --create --null --files-from=- --ignore-failed-read | tar --extract --directory="$work/source"

cargo test --locked --workspace --test chaos --no-run
cp "$target"/debug/{scheelite,scheelite-manager,cctrl} "$work/programs"

# The copy shares the built dependencies. With another version and name, it overwrites nothing.
sed -i '0,/^version = "\(.*\)"/s//version = "\1+broken"/' "$work/source/Cargo.toml"
cp src/bin/scheelite-agent.rs "$work/source/examples/broken-agent.rs"
agent=$work/source/replicator-agent/src
cp -R "$agent" "$work/sound"

# begin_with FILE SIGNATURE CODE puts CODE at the start of a function of the agent.
begin_with() {
    local found
    found=$(grep --line-number --fixed-strings --max-count=1 "$2" "$agent/$1") ||
        { echo "$1 no longer has '$2'; bring $0 up to date." >&2 && exit 1; }
    sed -i "${found%%:*}r /dev/stdin" "$agent/$1" <<<"if true { $3 }"
}

# expect_failure DESCRIPTION KIND PATTERN
expect_failure() {
    (cd "$work/source" && cargo build --offline --workspace --target-dir "$target" --example broken-agent)
    cp "$target/debug/examples/broken-agent" "$work/programs/scheelite-agent"
    cp -RT "$work/sound" "$agent"
    make chaos PROGRAMS="$work/programs" KINDS="$2" FAULTS=20 >"$work/output" 2>&1 || true
    if ! grep --quiet -E "$3" "$work/output"; then
        cat "$work/output"
        echo "NOT CAUGHT: $1" >&2
        exit 1
    fi
    echo "Caught: $1"
    grep -E "$3|^FAILED at" "$work/output"
}

begin_with protocol/commit.rs 'pub fn confirmed(&self)' \
    'return self.stored.values().max_by_key(|link| link.seqno);'
expect_failure 'acknowledging a commit that only one log has' partition-full 'Err\(Lost\('

begin_with protocol/fence.rs 'pub fn adopt(&self' \
    'if directive.reign().is_none() && self.directive.reign().is_some() { return None; }'
begin_with api.rs 'async fn seal(&self' '
    let tip = self.0.store.tip.borrow().clone();
    let last = tip.last.map(|(last, _)| last.link());
    let answer = scheelite_proto::SealAnswer { standing: tip.standing, last, drained: false };
    return Ok(Response::new(answer.into_wire()));'
begin_with api.rs 'async fn fetch(&self' '
    let (through, mut tip) = (Some(Seqno(request.get_ref().through)), self.0.store.tip.clone());
    tip.wait_for(|tip| tip.synced_seqno() >= through).await.map_err(Trouble::from)?;
    return Ok(Response::new(pb::Empty {}));'
# The candidate may apply the late commits too. None is lost then, but the old primary never stops.
expect_failure 'answering a seal and going on acknowledging' mid-thaw \
    'Err\(Lost\(|read_only is OFF, although it is not the primary'
