#!/usr/bin/env bash
# For the checks in this folder. One that uses the ledger defines `on HOST COMMAND...` and `client`,
# the command that runs a statement on the connector's host, which is $connector.
: "${CHECK_NAME:?run scripts/check-install.sh}" "${CHECK_SCRATCH:?}"
connector=connector
client=

fail() {
    echo "${0##*/}: $*" >&2
    exit 1
}

# await WHAT COMMAND...
await() {
    local deadline=$((SECONDS + 180))
    until "${@:2}" >/dev/null 2>&1; do
        ((SECONDS < deadline)) || fail "gave up waiting for this: $1"
        sleep 0.5
    done
}

primary() {
    on "$connector" cctrl -json -c ls 2>/dev/null | grep -oP '"primary":"\K\w+'
}

is_replaced() {
    local now
    now=$(primary) && [[ $now != "$1" ]]
}

acknowledged() {
    on "$connector" cat /tmp/acknowledged
}

has_acknowledged() {
    (($(acknowledged | wc -l) >= $1))
}

await_commits() {
    await 'more commits are acknowledged' has_acknowledged $(($(acknowledged | wc -l) + 30))
}

start_ledger() {
    on "$connector" sh -c "$client 'CREATE TABLE ledger (id INT PRIMARY KEY)' && touch /tmp/acknowledged"
    on "$connector" setsid --fork sh -c "exec >/dev/null 2>&1; id=0; until [ -e /tmp/stop ]; do id=\$((id + 1))
        $client \"INSERT INTO ledger VALUES (\$id)\" && echo \$id >>/tmp/acknowledged; sleep 0.01; done; touch /tmp/stopped"
    await_commits
}

check_ledger() {
    local host lost
    on "$connector" touch /tmp/stop
    await 'the writer has stopped' on "$connector" test -e /tmp/stopped
    acknowledged | sort >"$CHECK_SCRATCH/acknowledged"
    for host in db1 db2 db3; do
        on $host cctrl -c "wait $host caught-up"
        on $host mariadb --skip-column-names -e 'SELECT id FROM app.ledger' | sort >"$CHECK_SCRATCH/$host"
        lost=$(comm -23 "$CHECK_SCRATCH/acknowledged" "$CHECK_SCRATCH/$host")
        [[ -z $lost ]] || fail "$host lacks these acknowledged commits: $lost"
        cmp "$CHECK_SCRATCH/db1" "$CHECK_SCRATCH/$host" || fail "$host differs from db1"
    done
    echo "All $(wc -l <"$CHECK_SCRATCH/acknowledged") acknowledged commits are on every host."
}
