#!/bin/sh
set -e

if [ "$1" = purge ]; then
	if command -v deb-systemd-helper >/dev/null; then
		deb-systemd-helper purge bobbin-resourcemanager.service bobbin-nodemanager.service >/dev/null || true
	fi
	# Either may be a disk of its own, which can be emptied but not removed.
	rm -rf --one-file-system "$DPKG_ROOT/var/cache/bobbin" "$DPKG_ROOT/var/log/bobbin" || true
	if [ -d "$DPKG_ROOT/var/lib/bobbin" ]; then
		echo "/var/lib/bobbin is kept, as it may be the only copy of a cluster's applications and keys."
	fi
fi

if [ "$1" = remove ] && [ -z "$DPKG_ROOT" ] && [ -d /run/systemd/system ]; then
	systemctl --system daemon-reload >/dev/null || true
fi
