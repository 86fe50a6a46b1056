#!/usr/bin/env bash
# As root: installs the Debian package in a container and runs the sandbox from it, then runs
# docker-compose.yml under load, kills the primary's container and cuts the next one off.
# It needs no image registry, because it makes its own base image.
set -euo pipefail
cd "$(dirname "$0")/.."

fail() {
    echo "check-install: $*" >&2
    exit 1
}

if ! docker info >/dev/null 2>&1; then
    printf '\n******** SKIPPED: the package and the containers, because no Docker engine answers ********\n\n' >&2
    exit
fi
scripts/install-packages.sh containers
cargo build --locked

name=scheelite-check-$$
export COMPOSE_PROJECT_NAME=$name SCHEELITE_IMAGE=$name SCHEELITE_PORT=
export BASE_IMAGE=$name-base BUILD_IMAGE=$name-programs
scratch=$(mktemp -d --tmpdir=/var/tmp)
compose=(docker compose)
docker compose version >/dev/null 2>&1 || compose=(docker-compose)

tidy() {
    (($? == 0)) || "${compose[@]}" logs --tail 40 >&2 || true
    "${compose[@]}" kill >/dev/null 2>&1 || true
    "${compose[@]}" down --volumes >/dev/null 2>&1 || true
    docker image prune --force --filter "label=$name" >/dev/null 2>&1 || true
    docker rmi "$SCHEELITE_IMAGE" "$BUILD_IMAGE" "$BASE_IMAGE" >/dev/null 2>&1 || true
    rm -rf --one-file-system "$scratch"
}
trap tidy EXIT

# await WHAT COMMAND...
await() {
    local deadline=$((SECONDS + 180))
    until "${@:2}" >/dev/null 2>&1; do
        ((SECONDS < deadline)) || fail "gave up waiting for this: $1"
        sleep 0.5
    done
}

container() {
    docker ps --all --quiet --filter "label=com.docker.compose.project=$name" --filter "label=com.docker.compose.service=$1"
}

# on HOST COMMAND...
on() {
    docker exec "$(container "$1")" "${@:2}"
}

is_healthy() {
    [[ $(docker inspect --format '{{.State.Health.Status}}' "$(container "$1")") == healthy ]]
}

primary() {
    on connector cctrl -json -c ls 2>/dev/null | grep -oP '"primary":"\K\w+'
}

is_replaced() {
    local now
    now=$(primary) && [[ $now != "$1" ]]
}

acknowledged() {
    on connector cat /tmp/acknowledged
}

has_acknowledged() {
    (($(acknowledged | wc -l) >= $1))
}

await_commits() {
    await 'more commits are acknowledged' has_acknowledged $(($(acknowledged | wc -l) + 30))
}

echo '== The base image'
# The programs are built here, so the image needs this machine's C library.
# shellcheck source=/dev/null
release=$(. /etc/os-release && echo "$VERSION_CODENAME")
eatmydata debootstrap --variant=minbase --include=mariadb-server "$release" "$scratch/base" >"$scratch/log" 2>&1 ||
    fail "debootstrap failed: $(tail "$scratch/log")"
tar --create --directory="$scratch/base" --exclude=./var/cache/apt/archives . | docker import - "$BASE_IMAGE"

echo '== The package'
package=$(realpath "$(PROGRAMS=${CARGO_TARGET_DIR:-target}/debug scripts/build-deb.sh)")
docker run --rm --init --network none --volume "$package:/scheelite.deb:ro" "$BASE_IMAGE" sh -ec '
    dpkg --install /scheelite.deb
    ls /usr/lib/systemd/system/scheelite-agent.service /usr/share/man/man1/cctrl.1.gz /usr/share/bash-completion/completions/cctrl.bash
    cd /tmp
    setpriv --reuid nobody --regid nogroup --clear-groups sh -ec "
        scheelite sandbox up --dir sandbox
        cctrl -conf sandbox/db1/scheelite.ini -c \"switch to db2; wait protected\"
        scheelite sandbox down --dir sandbox"
    dpkg --purge scheelite'
dpkg-deb --extract "$package" "$scratch/package"
rm "$package"

echo '== The containers'
mkdir -p "$scratch/programs/opt/scheelite"
mv "$scratch/package/usr/bin" "$scratch/programs/opt/scheelite/bin"
printf 'FROM %s\nLABEL %s=yes\nCOPY opt /opt\n' "$BASE_IMAGE" "$name" >"$scratch/programs/Dockerfile"
docker build --quiet --tag "$BUILD_IMAGE" "$scratch/programs"
"${compose[@]}" up --detach
for host in db1 db2 db3 connector; do
    await "$host is healthy" is_healthy $host
done
on db2 cctrl -c 'wait db2 online; wait db3 online; ls'
on db2 scheelite check

# shellcheck disable=SC2016 # It is for the container's shell.
client='MYSQL_PWD=$(cat /etc/scheelite/app-password) timeout 20 mariadb --no-defaults -h127.0.0.1 -P9999 -uapp app -e'
on connector sh -c "$client 'CREATE TABLE ledger (id INT PRIMARY KEY)' && touch /tmp/acknowledged"
docker exec --detach "$(container connector)" sh -c "id=0; until [ -e /tmp/stop ]; do id=\$((id + 1))
    $client \"INSERT INTO ledger VALUES (\$id)\" && echo \$id >>/tmp/acknowledged; sleep 0.01; done; touch /tmp/stopped"
await_commits

docker kill "$(container db1)"
await 'db1 is replaced' is_replaced db1
await_commits
docker start "$(container db1)"
on connector cctrl -c 'wait db1 online 3m; wait protected 3m'

second=$(primary)
docker network disconnect "${name}_default" "$(container "$second")"
await "$second is replaced" is_replaced "$second"
await_commits
docker network connect --alias "$second" "${name}_default" "$(container "$second")"
on connector cctrl -c "wait $second online 3m; wait protected 3m"
await_commits

on connector touch /tmp/stop
await 'the writer has stopped' on connector test -e /tmp/stopped
acknowledged | sort >"$scratch/acknowledged"
for host in db1 db2 db3; do
    on $host cctrl -c "wait $host caught-up"
    on $host mariadb --skip-column-names -e 'SELECT id FROM app.ledger' | sort >"$scratch/$host"
    lost=$(comm -23 "$scratch/acknowledged" "$scratch/$host")
    [[ -z $lost ]] || fail "$host lacks these acknowledged commits: $lost"
    cmp "$scratch/db1" "$scratch/$host" || fail "$host differs from db1"
done
echo "check-install: ok; all $(wc -l <"$scratch/acknowledged") acknowledged commits are on every host"
