#!/bin/sh
# The first process of a guest: runs command.sh, says how that went, and switches the machine off.
export PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME=/root LANG=C.UTF-8 SDT_TEST_SLOWNESS=20 SDT_TEST_GUEST=1

set_up() {
	mount -t proc proc /proc
	mount -t sysfs sysfs /sys
	mount -t tmpfs run /run
	mkdir -p /dev/pts /dev/shm /run/lock
	mount -t devpts devpts /dev/pts
	mount -t tmpfs shm /dev/shm
	ln -s /proc/self/fd /dev/fd
	ln -s fd/0 /dev/stdin
	ln -s fd/1 /dev/stdout
	ln -s fd/2 /dev/stderr
	chmod 755 .
	ldconfig
	echo "guest: $(uname -srm)"
}

# systemd becomes the first process, and runs the rest of this script as a service.
boot_systemd() {
	mkdir -p /etc/systemd/system
	cat >/etc/systemd/system/guest.service <<-END
		[Unit]
		Wants=basic.target systemd-journald.service
		[Service]
		WorkingDirectory=$PWD
		ExecStart=/bin/sh tests/vm/guest.sh
		StandardOutput=tty
		TTYPath=/dev/console
	END
	systemd-machine-id-setup
	exec /lib/systemd/systemd --unit=guest.service --show-status=no
}

if [ $$ = 1 ]; then
	set_up
	[ -z "${SDT_GUEST_SYSTEMD:-}" ] || boot_systemd
fi

sh command.sh </dev/null
status=$?

# A warning or an oops taints the kernel, and no test may cause one, or leave it a site that it cannot free.
if [ "$(cat /proc/sys/kernel/tainted)" != 0 ] || dmesg | grep -q 'leaking uprobe'; then
	dmesg | tail -n 80
	echo 'guest: the kernel has complained'
elif [ $status = 0 ]; then
	echo 'guest: passed'
fi
echo o >/proc/sysrq-trigger
sleep 60
