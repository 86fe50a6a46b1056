#!/usr/bin/env bash
# Installs a service on four hosts that run systemd, with the commands that `scheelite init` prints.
# Under load, it then kills the primary's server, reboots the next primary, restarts every daemon,
# and makes a physical copy.
set -euo pipefail
# shellcheck source=scripts/containers/common.sh
source "$(dirname "$0")/common.sh"

name=$CHECK_NAME-systemd
members=(db1 db2 db3)
connector=app1
client='timeout 20 mariadb --no-defaults -h127.0.0.1 -P9999 -uapp -papp app -e'

tidy() {
    local status=$? host
    for host in "${members[@]}" $connector; do
        ((status == 0)) || on "$host" journalctl --no-pager --lines 40 --unit 'scheelite-*' >&2 || true
        docker rm --force --volumes "$name-$host" >/dev/null 2>&1 || true
    done
    docker network rm "$name" >/dev/null 2>&1 || true
}
trap tidy EXIT

# on HOST COMMAND...
on() {
    docker exec "$name-$1" "${@:2}"
}

# refused HOST WORDS COMMAND...
refused() {
    local said
    ! said=$(on "$1" "${@:3}" 2>&1) || fail "on $1, this was not refused: ${*:3}"
    [[ $said == *"$2"* ]] || fail "on $1, ${*:3} did not say '$2': $said"
}

# The commands under this numbered step of what `init` printed.
step() {
    sed -n "/^$1\. /,/^[0-9]/s/^     //p" "$CHECK_SCRATCH/steps" | grep . || echo "echo 'there is no step $1'; false"
}

# systemd gets the container's own control group, and may mount what the units' hardening needs.
# The server gets the capability that it has on a real host, which hides much of it from the agent.
# The units that would set things in the kernel are masked, since that is this machine's.
boot() {
    docker run --detach --name "$name-$1" --hostname "$1" --network "$name" --network-alias "$1" \
        --cap-add SYS_ADMIN --cap-add IPC_LOCK --security-opt apparmor=unconfined --cgroupns private --stop-signal SIGRTMIN+3 \
        --env container=docker --tmpfs /run --volume /var/lib/mysql \
        --volume "$CHECK_SCRATCH/scheelite.deb:/scheelite.deb:ro" "$BASE_IMAGE" sh -ec '
            systemctl --quiet mask getty.target systemd-binfmt systemd-modules-load systemd-sysctl
            umount --recursive /sys/fs/cgroup
            mount --types cgroup2 none /sys/fs/cgroup
            mount --make-rshared /
            exec /sbin/init' >/dev/null
}

docker network create --internal "$name" >/dev/null
for host in "${members[@]}" $connector; do
    boot "$host"
done
for host in "${members[@]}" $connector; do
    await "$host has booted" on "$host" systemctl is-active mariadb
    on "$host" dpkg --install /scheelite.deb
done
on $connector systemctl disable --now mariadb.socket mariadb

on $connector scheelite init --server mariadb --members db1,db2,db3 --connectors $connector >"$CHECK_SCRATCH/steps"
for host in "${members[@]}" $connector; do
    on $connector tar -C "scheelite-setup/hosts/$host" -c . | docker exec --interactive "$name-$host" tar -x -C /etc/scheelite
    on "$host" sh -ec "$(step 1)"
    # An agent must restart within it, however slow this machine is.
    on "$host" sh -ec 'echo "silence-timeout = 10s" >>/etc/scheelite/scheelite.ini'
done
for host in "${members[@]}"; do
    on "$host" sh -ec "$(step 2)"
done

refused db3 'run this with sudo' setpriv --reuid nobody cctrl -c ls

# db1 is left as Debian's package has it, with systemd holding the server's port.
on db1 sh -ec 'systemctl stop mariadb; systemctl start mariadb.socket mariadb'

on db3 sh -ec 'printf "database-%s-command = systemctl %s mariadb\n" start start stop stop >>/etc/scheelite/scheelite.ini'
for host in "${members[@]}"; do
    on "$host" sh -ec "$(step 3 | head -n 1)"
done
on $connector sh -ec "$(step 3 | tail -n 1)"
on db2 sh -ec "$(step 4 | head -n 1)"
refused db2 'systemctl disable --now mariadb.socket' scheelite check
on db1 grep --quiet '^CapPrm:.*[1-9]' "/proc/$(on db1 systemctl show --value --property MainPID mariadb)/status"
on db1 mariadb -e "CREATE DATABASE app; CREATE USER app IDENTIFIED BY 'app'; GRANT ALL ON app.* TO app"
start_ledger

on db1 systemctl kill --kill-who main --signal KILL mariadb
await 'db1 is replaced' is_replaced db1
await_commits
on db2 cctrl -c 'wait db1 online 3m; wait protected 3m; clear backoff'
[[ $(on db2 cctrl -c events) == *'the server of db1 has stopped'* ]] || fail 'the crash was not seen for what it was'
on db1 systemctl disable --now mariadb.socket
on db2 sh -ec "$(step 4)"

second=$(primary)
docker stop -t 180 "$name-$second"
await "$second is replaced" is_replaced "$second"
docker start "$name-$second"
on $connector cctrl -c "wait $second online 3m; wait protected 3m"
await_commits

[[ $(primary) == db1 ]] || on db1 cctrl -c 'switch to db1'
for host in db3 db2 db1; do
    for daemon in manager agent; do
        on "$host" systemctl restart scheelite-$daemon
        on "$host" cctrl -c "wait $host online; wait protected"
    done
done
[[ $(primary) == db1 ]] || fail 'restarting the daemons caused a failover'

refused db3 database-start-command tprovision -y
on db3 cctrl -c 'wait db3 online 5s'
on db3 cp /usr/share/doc/scheelite/examples/scheelite.rules /etc/polkit-1/rules.d/
await 'polkit has read the rule' on db3 runuser -u mysql -- systemctl start mariadb
on db3 tprovision -y -m mariadb-backup
await_commits
check_ledger

on db3 dpkg --remove scheelite
refused db3 inactive systemctl is-active scheelite-agent
on db3 test -d /var/lib/scheelite/alpha/thl
