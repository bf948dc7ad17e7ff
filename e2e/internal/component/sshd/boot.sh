# Boots a host: boot.sh NAME FOLDER SHARED-TREE. It runs in namespaces of its own, so its mounts end with it.
hostname "$1"
cd "$2"
mount -t overlay overlay -o "lowerdir=$3,upperdir=disk,workdir=work" root
mount -t proc proc root/proc
mount -t tmpfs -o mode=755 tmpfs root/run
mkdir root/run/lock root/run/sshd

# A /dev made by hand has no kvm.
mount -t tmpfs -o mode=755 tmpfs root/dev
for device in null zero random urandom tty; do
	touch root/dev/$device
	mount --bind /dev/$device root/dev/$device
done
mkdir root/dev/pts root/dev/shm
mount -t devpts -o newinstance,ptmxmode=666 devpts root/dev/pts
ln -s pts/ptmx root/dev/ptmx

sshd="/usr/sbin/sshd -D -e -f /etc/lab/sshd_config"
if [ ! -e root/etc/lab/services ]; then
	exec chroot root $sshd
fi
# As the first process, the shell also reaps orphans.
exec chroot root bash -c "$sshd & . /etc/lab/services; wait"
