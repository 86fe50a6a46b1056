#!/usr/bin/env bash
# Installs the package, runs the sandbox from it as an ordinary user, and removes it.
set -euo pipefail

docker run --rm --init --network none --volume "$CHECK_SCRATCH/scheelite.deb:/scheelite.deb:ro" "$BASE_IMAGE" sh -ec '
    dpkg --install /scheelite.deb
    ls /usr/lib/systemd/system/scheelite-agent.service /usr/share/man/man1/cctrl.1.gz /usr/share/bash-completion/completions/cctrl.bash
    cd /tmp
    setpriv --reuid nobody --regid nogroup --clear-groups sh -ec "
        scheelite sandbox up --dir sandbox
        cctrl -conf sandbox/db1/scheelite.ini -c \"switch to db2; wait protected\"
        scheelite sandbox down --dir sandbox"
    dpkg --purge scheelite'
