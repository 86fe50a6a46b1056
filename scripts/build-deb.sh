#!/usr/bin/env bash
# Builds target/scheelite_VERSION_ARCHITECTURE.deb and prints its path. PROGRAMS names a folder of
# programs that are built already.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022

target=${CARGO_TARGET_DIR:-target}
if [[ -z ${PROGRAMS:-} ]]; then
    cargo build --locked --release >&2
    PROGRAMS=$target/release
fi
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
chmod 755 "$root"

for source in src/bin/*.rs; do
    install -D --strip --target-directory="$root/usr/bin" "$PROGRAMS/$(basename "$source" .rs)"
done
"$root/usr/bin/scheelite" manuals --dir "$root/manuals"
put() {
    install -D --mode=644 --target-directory="$root/usr/$1" "${@:2}"
}
gzip --no-name "$root"/manuals/man/*.1
put share/man/man1 "$root"/manuals/man/*
put share/bash-completion/completions "$root"/manuals/completions/*.bash
put share/fish/vendor_completions.d "$root"/manuals/completions/*.fish
put share/zsh/vendor-completions "$root"/manuals/completions/_*
rm -r "$root/manuals"
put lib/systemd/system packaging/systemd/*.service
put share/doc/scheelite README.md LICENSE
put share/doc/scheelite/docs docs/*
put share/doc/scheelite/examples examples/*

version=$("$root/usr/bin/scheelite" --version | cut -d' ' -f2)
architecture=$(dpkg --print-architecture)
libc=$(getconf GNU_LIBC_VERSION | cut -d' ' -f2)
install -D --target-directory="$root/DEBIAN" packaging/debian/{postinst,prerm}
sed "s/@VERSION@/$version/; s/@ARCHITECTURE@/$architecture/; s/@LIBC@/$libc/" packaging/debian/control >"$root/DEBIAN/control"
package=$target/scheelite_${version}_$architecture.deb
dpkg-deb --root-owner-group -Zgzip --build "$root" "$package" >&2
echo "$package"
