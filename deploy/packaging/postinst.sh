#!/bin/sh
set -e

case $1 in
configure | abort-upgrade | abort-deconfigure | abort-remove) ;;
*) exit 0 ;;
esac

systemd-sysusers ${DPKG_ROOT:+--root="$DPKG_ROOT"} bobbin.conf

# Neither daemon is enabled, as only the administrator knows which this machine is for.
# This notes the links that enabling one makes, so that a purge can remove them.
daemons="bobbin-resourcemanager.service bobbin-nodemanager.service"
for unit in $daemons; do
	deb-systemd-helper update-state "$unit" >/dev/null || true
done

if [ -z "$DPKG_ROOT" ] && [ -d /run/systemd/system ]; then
	systemctl --system daemon-reload >/dev/null || true
	if [ -n "$2" ]; then
		# Containers run on through this. They would not through a restart of bobbin-containers.
		# shellcheck disable=SC2086 # a list
		deb-systemd-invoke try-restart $daemons >/dev/null || true
	fi
fi
