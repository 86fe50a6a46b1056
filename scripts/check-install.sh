#!/usr/bin/env bash
# As root: builds the Debian package, and runs on it the named checks of scripts/containers/, or all.
# It needs no image registry, because it makes its own base image.
set -euo pipefail
cd "$(dirname "$0")/.."

if ! docker info >/dev/null 2>&1; then
    printf '\n******** SKIPPED: the package and the containers, because no Docker engine answers ********\n\n' >&2
    exit
fi
scripts/install-packages.sh containers
cargo build --locked

CHECK_NAME=scheelite-check-$$
CHECK_SCRATCH=$(mktemp -d --tmpdir=/var/tmp)
export CHECK_NAME CHECK_SCRATCH BASE_IMAGE=$CHECK_NAME-base

tidy() {
    docker rmi "$BASE_IMAGE" >/dev/null 2>&1 || true
    rm -rf --one-file-system "$CHECK_SCRATCH"
}
trap tidy EXIT

echo '== The base image'
# The programs are built here, so the image needs this machine's C library.
# shellcheck source=/dev/null
release=$(. /etc/os-release && echo "$VERSION_CODENAME")
packages=mariadb-server,mariadb-backup,systemd-sysv,dbus,libpam-systemd,polkitd
eatmydata debootstrap --variant=minbase --include=$packages "$release" "$CHECK_SCRATCH/base" >"$CHECK_SCRATCH/log" 2>&1 || {
    echo "check-install: debootstrap failed: $(tail "$CHECK_SCRATCH/log")" >&2
    exit 1
}
tar --create --directory="$CHECK_SCRATCH/base" --exclude='./var/cache/apt/archives/*.deb' . | docker import - "$BASE_IMAGE"
mv "$(PROGRAMS=${CARGO_TARGET_DIR:-target}/debug scripts/build-deb.sh)" "$CHECK_SCRATCH/scheelite.deb"

(($# > 0)) || set -- package systemd compose
for check; do
    echo "== $check"
    "scripts/containers/$check.sh"
done
echo 'check-install: ok'
