# Writes the guests' disk, /srv/guest.raw: SYSLINUX, Debian's cloud kernel, and /srv/guest as the only program.
cd "$(mktemp -d)"
mkdir -p initramfs/modules
cp /srv/guest initramfs/init
number=10
for module in virtio_blk failover net_failover virtio_net button evdev; do
	find /usr/lib/modules -name $module.ko.xz -exec xz --decompress --stdout {} + > initramfs/modules/$((number += 1))-$module.ko
done
(cd initramfs && find . | cpio --create --format=newc --quiet) > initrd
cp /boot/vmlinuz-* vmlinuz
cat > syslinux.cfg <<END
default guest
label guest
kernel vmlinuz
append initrd=initrd console=ttyS0 quiet no_timer_check mitigations=off cryptomgr.notests
END

rm -f /srv/guest.raw
mkfs.vfat -C /srv/guest.raw 24576
syslinux --install /srv/guest.raw
mcopy -i /srv/guest.raw vmlinuz initrd syslinux.cfg ::
