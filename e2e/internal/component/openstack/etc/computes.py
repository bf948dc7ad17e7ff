"""Runs nova-compute for each of the lab's fake hosts, in a process of its own.

Importing Nova takes seconds, so this process does it once and forks the hosts.
It takes one request per connection, "start HOST" or "stop HOST", and answers
"ok" or an error. A host's files are in /srv/hosts/HOST.
"""

import nova.cmd  # noqa: F401 (it patches the standard library, so it comes first)

import gc
import json
import os
import pathlib
import signal
import traceback

import eventlet
import os_vif
from oslo_config import cfg
from oslo_log import log

from nova import objects

objects.register_all()

import nova.compute.manager  # noqa: E402,F401
import nova.db.main.api  # noqa: E402
from nova import config, service  # noqa: E402
from nova.compute import power_state  # noqa: E402
from nova.conductor import rpcapi  # noqa: E402
from nova.virt import fake  # noqa: E402

CONF = cfg.CONF
CONF.register_opts(
    [cfg.StrOpt("node"), cfg.FloatOpt("migration_seconds")]
    + [cfg.IntOpt(name) for name in ("vcpus", "memory_mb", "local_gb")],
    group="lab",
)
HOSTS = pathlib.Path("/srv/hosts")

# The parent must not start eventlet's hub, which its children would share.
socket = eventlet.patcher.original("socket")
blocking_os = eventlet.patcher.original("os")


# Since 2023.1 a host keeps its UUID in the file compute_id, which only this subclass reads.
FakeDriver = getattr(fake, "FakeDriverWithoutFakeNodes", fake.FakeDriver)


class LabDriver(FakeDriver):
    """Nova's fake driver, but true to libvirt where a drain can tell.

    It reports paused and stopped guests as such, keeps its guests across a
    restart, and can abort each of several live migrations.
    """

    def __init__(self, virtapi, read_only=False):
        self.vcpus = CONF.lab.vcpus
        self.memory_mb = CONF.lab.memory_mb
        self.local_gb = CONF.lab.local_gb
        super().__init__(virtapi, read_only)
        self._migrations = {}
        self._file = HOSTS / CONF.host / "guests.json"
        if self._file.exists():
            for uuid, guest in json.loads(self._file.read_text()).items():
                self.instances[uuid] = fake.FakeInstance(**guest)

    def init_host(self, host):
        self._host, self._nodes = host, [CONF.lab.node]

    def _set(self, instance, state):
        self.instances[instance.uuid] = fake.FakeInstance(instance.name, state, instance.uuid)
        self._save()

    def _save(self):
        partial = self._file.with_suffix(".partial")
        partial.write_text(json.dumps(self.instances, default=vars))
        partial.replace(self._file)

    def spawn(self, context, instance, *args, power_on=True, **kwargs):
        self._set(instance, power_state.RUNNING if power_on else power_state.SHUTDOWN)

    def destroy(self, context, instance, *args, **kwargs):
        self.instances.pop(instance.uuid, None)
        self._save()

    def power_on(self, context, instance, *args, **kwargs):
        self._set(instance, power_state.RUNNING)

    def power_off(self, instance, *args, **kwargs):
        self._set(instance, power_state.SHUTDOWN)

    def pause(self, instance):
        self._set(instance, power_state.PAUSED)

    def unpause(self, instance):
        self._set(instance, power_state.RUNNING)

    def suspend(self, context, instance):
        self.power_off(instance)

    def resume(self, context, instance, *args, **kwargs):
        self.power_on(context, instance)

    def migrate_disk_and_power_off(self, context, instance, *args, **kwargs):
        self.power_off(instance)

    def finish_revert_migration(self, context, instance, network_info, migration, block_device_info=None, power_on=True):
        self.spawn(context, instance, power_on=power_on)

    def live_migration(self, context, instance, dest, post_method, recover_method, block_migration=False, migrate_data=None):
        verdict = self._migrations[instance.uuid] = eventlet.Event()
        aborted = verdict.wait(CONF.lab.migration_seconds)
        self._migrations.pop(instance.uuid, None)
        if aborted:
            recover_method(context, instance, dest, migrate_data, migration_status="cancelled")
        else:
            post_method(context, instance, dest, block_migration, migrate_data)

    def _end_migration(self, instance, aborted):
        if verdict := self._migrations.pop(instance.uuid, None):
            verdict.send(aborted)

    def live_migration_abort(self, instance):
        self._end_migration(instance, aborted=True)

    def live_migration_force_complete(self, instance):
        self._end_migration(instance, aborted=False)

    def post_live_migration(self, context, instance, *args, **kwargs):
        self.destroy(context, instance)

    def post_live_migration_at_destination(self, context, instance, *args, **kwargs):
        self._set(instance, instance.power_state)


def run_host(host):
    output = os.open(f"/var/log/compute-{host}.log", os.O_CREAT | os.O_WRONLY | os.O_APPEND)
    os.dup2(output, 1)
    os.dup2(output, 2)
    files = ["/srv/etc/nova.conf", HOSTS / host / "nova.conf"]
    config.parse_args(["nova-compute"] + [f"--config-file={file}" for file in files])
    log.setup(CONF, "nova")
    os_vif.initialize()
    nova.db.main.api.DISABLE_DB_ACCESS = True
    objects.base.NovaObject.indirection_api = rpcapi.ConductorAPI()
    compute = service.Service.create(binary="nova-compute", topic="compute")
    compute.start()
    (HOSTS / host / "ready").touch()
    eventlet.Event().wait()


class Hosts:
    def __init__(self):
        self.pids = {}

    def start(self, host, inherited):
        if not (HOSTS / host / "nova.conf").exists():
            raise ValueError(f"there is no compute host {host!r}")
        if host in self.pids and blocking_os.waitpid(self.pids[host], os.WNOHANG)[0] == 0:
            return
        (HOSTS / host / "ready").unlink(missing_ok=True)
        self.pids[host] = os.fork()
        if self.pids[host]:
            return
        try:
            for connection in inherited:
                connection.close()
            run_host(host)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)

    def stop(self, host, inherited):
        if pid := self.pids.pop(host, None):
            os.kill(pid, signal.SIGKILL)
            blocking_os.waitpid(pid, 0)
        (HOSTS / host / "ready").unlink(missing_ok=True)


def main():
    fake.LabDriver = LabDriver  # Nova looks for drivers only below nova.virt.
    gc.freeze()  # The collector would copy the shared pages into every host.
    hosts = Hosts()
    verbs = {"start": hosts.start, "stop": hosts.stop}
    listener = socket.socket(socket.AF_UNIX)
    listener.bind("\0rackyard-computes")
    listener.listen(128)
    while True:
        connection, _ = listener.accept()
        with connection:
            try:
                verb, host = connection.recv(1024).decode().split()
                verbs[verb](host, inherited=(listener, connection))
                answer = "ok"
            except Exception as error:
                answer = str(error)
            try:
                connection.sendall(f"{answer}\n".encode())
            except OSError:
                pass  # The caller has given up.


main()
