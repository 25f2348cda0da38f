#!/bin/sh
set -e

# Only a removal stops anything. An upgrade leaves the old daemons running until postinst.
if [ "$1" = remove ] && [ -z "$DPKG_ROOT" ] && [ -d /run/systemd/system ]; then
	deb-systemd-invoke stop bobbin-resourcemanager.service bobbin-nodemanager.service bobbin-containers.service >/dev/null || true
fi
