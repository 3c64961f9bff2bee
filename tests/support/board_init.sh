#!/bin/busybox sh
# shellcheck shell=dash
# The board's /init. It serves one shell command on each connection to port 23.
export PATH=/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin:/busybox HOME=/root

if [ "${1:-}" = serve ]; then
    # The command is one line, with its newlines escaped. The rest of the stream is its input.
    read -r marker command
    (eval "$(printf '%b' "$command")") 2>&1
    echo "$marker$?"
    exit
fi

/bin/busybox mkdir -p /busybox /proc /sys /dev /tmp /root /run
/bin/busybox --install -s /busybox
ln -s busybox /bin/sh
chmod 755 /
chmod 1777 /tmp
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
ln -s /proc/self/fd /dev/fd
mount -t tracefs tracefs /sys/kernel/tracing
printf 'root:x:0:0::/root:/bin/sh\nuser:x:1000:1000::/tmp:/bin/sh\n' >/etc/passwd
printf 'root:x:0:\nuser:x:1000:\n' >/etc/group
hostname board

for module in /boot-modules/*; do
    insmod "$module"
done
ip link set lo up
ip address add 10.0.2.15/24 dev eth0
ip link set eth0 up
# A slow emulated interrupt must not make the kernel lower the sampling rate.
echo 0 >/proc/sys/kernel/perf_cpu_time_max_percent
/hold-event || exit

cd /tmp || exit
nc -ll -p 23 -e /init serve &
until netstat -ltn | grep -q ':23 '; do sleep 0.1; done
echo "board is ready"
# As process 1, this also reaps orphans.
wait
