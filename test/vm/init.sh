#!/bin/busybox sh
# shellcheck shell=dash
# The VM's first process. The kernel's messages go to the first serial port, the test's to the second.
set -e
/bin/busybox --install -s /bin
export PATH=/bin HOME=/root
chmod 755 /
mkdir -p /dev /proc /root /sys /tmp /usr
ln -s /bin /usr/bin
mount -t devtmpfs dev /dev
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t cgroup2 cgroup /sys/fs/cgroup
mount -t tmpfs tmp /tmp
ln -s /proc/self/fd /dev/fd
hostname localhost
ip link set lo up
if [ -e /lib/systemd/systemd ]; then
	exec /lib/systemd/systemd --unit=test.service --log-target=console --log-level=info --log-color=no
fi
exec sh /vm/test.sh
