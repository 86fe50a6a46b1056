#!/usr/bin/env bash
# Restarts every database of a service in turn while the application keeps writing: first each
# replica, then, after a switch, the old primary. It stops at the first failure.
set -euo pipefail

usage() {
    cat <<USAGE
usage: $0 COMMAND [ARGUMENT...]

COMMAND restarts one host's database and returns when it is up. {} stands for the host:

    $0 ssh {} sudo systemctl restart mariadb

cctrl is taken from PATH, and finds the service through SCHEELITE_CONFIG or its default file.
WAIT_SECONDS (default 600) limits each wait for a server to come back or catch up.
USAGE
}

fail() {
    echo "$0: $*" >&2
    exit 1
}

if [[ ${1:-} == -h || ${1:-} == --help ]]; then
    usage
    exit 0
fi
if [[ $* != *'{}'* ]]; then
    usage >&2
    exit 2
fi
restart_command=("$@")
wait_seconds=${WAIT_SECONDS:-600}
[[ $wait_seconds =~ ^[1-9][0-9]*$ ]] || fail 'WAIT_SECONDS must be a number of seconds, such as 600'

# With no input, a question from cctrl is a refusal, so nothing risky is confirmed by accident.
run() {
    echo "cctrl> $1"
    cctrl -c "$1" </dev/null
}

# One line for each database in the output of `ls`: host, role, state, state of its server.
databases() {
    awk -F '[|(:,)=]' '
        /^[|][^ (]+[(](master|slave):/ { datasource = $2 " " $3 " " $4 }
        /^[|] +DATASERVER[(]/ && datasource { print datasource, $4; datasource = "" }'
}

await_server() {
    local host=$1 deadline=$((SECONDS + wait_seconds)) listing
    while listing=$(cctrl -c ls </dev/null); do
        if databases <<<"$listing" | grep -x "$host .* ONLINE" >/dev/null; then
            return
        fi
        ((SECONDS < deadline)) || fail "the database of $host is not back after $wait_seconds s"
        sleep 1
    done
    fail 'cctrl cannot list the service'
}

maintain() {
    local host=$1
    echo "== $host"
    run "datasource $host shun; replicator $host offline"
    "${restart_command[@]//'{}'/$host}" || fail "the restart of $host failed"
    await_server "$host"
    run "datasource $host recover; datasource $host welcome"
    run "wait $host caught-up ${wait_seconds}s; wait protected ${wait_seconds}s"
}

explain_stop() {
    echo "Stopped early, with the policy left at MAINTENANCE. Look at \`ls\` in cctrl, mend what" \
        "failed, then \`recover\` and \`set policy $policy\`." >&2
}

run 'wait protected'
listing=$(cctrl -c ls </dev/null)
policy=$(sed -n 's/^COORDINATOR\[[^:]*:\([A-Z]*\):.*/\1/p' <<<"$listing")
primary=
replicas=()
while read -r host role state server; do
    [[ "$state $server" == 'ONLINE ONLINE' ]] ||
        fail "$host is $state and its server is $server; bring it back first. Nothing was changed"
    if [[ $role == master ]]; then primary=$host; else replicas+=("$host"); fi
done < <(databases <<<"$listing")
[[ -n $policy && -n $primary && ${#replicas[@]} -gt 0 ]] ||
    fail 'the service needs a primary and at least one replica. Nothing was changed'

run 'set policy maintenance'
trap explain_stop EXIT
for host in "${replicas[@]}"; do
    maintain "$host"
done
run "switch to ${replicas[0]}"
maintain "$primary"
run "set policy $policy"
trap - EXIT
echo "Every database has been restarted. The primary is now ${replicas[0]}."
