#!/usr/bin/env bash
# Runs docker-compose.yml under load, kills the primary's container and cuts the next one off.
set -euo pipefail
# shellcheck source=scripts/containers/common.sh
source "$(dirname "$0")/common.sh"

name=$CHECK_NAME
export COMPOSE_PROJECT_NAME=$name SCHEELITE_IMAGE=$name SCHEELITE_PORT='' BUILD_IMAGE=$name-programs
compose=(docker compose)
docker compose version >/dev/null 2>&1 || compose=(docker-compose)
# shellcheck disable=SC2016 # It is for the container's shell.
client='MYSQL_PWD=$(cat /etc/scheelite/app-password) timeout 20 mariadb --no-defaults -h127.0.0.1 -P9999 -uapp app -e'

tidy() {
    (($? == 0)) || "${compose[@]}" logs --tail 40 >&2 || true
    "${compose[@]}" kill >/dev/null 2>&1 || true
    "${compose[@]}" down --volumes >/dev/null 2>&1 || true
    docker image prune --force --filter "label=$name" >/dev/null 2>&1 || true
    docker rmi "$SCHEELITE_IMAGE" "$BUILD_IMAGE" >/dev/null 2>&1 || true
}
trap tidy EXIT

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

dpkg-deb --extract "$CHECK_SCRATCH/scheelite.deb" "$CHECK_SCRATCH/package"
mkdir -p "$CHECK_SCRATCH/programs/opt/scheelite"
mv "$CHECK_SCRATCH/package/usr/bin" "$CHECK_SCRATCH/programs/opt/scheelite/bin"
printf 'FROM %s\nLABEL %s=yes\nCOPY opt /opt\n' "$BASE_IMAGE" "$name" >"$CHECK_SCRATCH/programs/Dockerfile"
docker build --quiet --tag "$BUILD_IMAGE" "$CHECK_SCRATCH/programs"
"${compose[@]}" up --detach
for host in db1 db2 db3 connector; do
    await "$host is healthy" is_healthy $host
done
on db2 cctrl -c 'wait db2 online; wait db3 online; ls'
on db2 scheelite check
start_ledger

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
check_ledger
