"""A real Slurm of one node, on a network of its own."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

CONFIGURATION = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
AuthInfo=socket={folder}/munge,cred_expire=10
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
KillWait=1
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=4000
PartitionName=short Nodes=ALL Default=YES
"""


class Slurm:
    def __init__(self, network, configuration):
        self._enter = ["nsenter", f"--net=/proc/{network}/ns/net"]
        self._configuration = configuration

    def start(self, *command, **options):
        environment = os.environ | {"SLURM_CONF": str(self._configuration)}
        return subprocess.Popen([*self._enter, *command], env=environment, text=True, **options)

    def say(self, line):
        return self.start(*line.split(), stdout=subprocess.PIPE).communicate()[0]

    def bench(self, line):
        command = [sys.executable, "-m", "consolibench", *line.split()]
        return self.start(*command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)

    def until(self, condition):
        deadline = time.monotonic() + 240
        while not condition():
            assert time.monotonic() < deadline, self.say("squeue --states=all")
            time.sleep(0.1)


@pytest.fixture(scope="package")
def slurm(needs):
    needs("Slurm, and root", "which slurmctld slurmd sbatch munged ip && unshare --net true")
    with ExitStack() as stack:

        def keep(process):
            stack.enter_context(process)
            stack.callback(process.terminate)
            return process

        folder = Path(tempfile.mkdtemp())  # munge refuses one inside pytest's private folder
        stack.callback(shutil.rmtree, folder)
        folder.chmod(0o755)
        host = socket.gethostname().partition(".")[0]
        (folder / "slurm.conf").write_text(CONFIGURATION.format(host=host, folder=folder))
        # With 127.0.0.1 alone, getaddrinfo finds no address for Slurm to listen on.
        network = "ip link set lo up && ip addr add 127.0.0.2/8 dev lo && echo && exec sleep 1d"
        command = ["unshare", "--net", "sh", "-c", network]
        holder = keep(subprocess.Popen(command, stdout=subprocess.PIPE))
        holder.stdout.readline()
        slurm = Slurm(holder.pid, folder / "slurm.conf")

        slurm.say(f"mungekey --create --keyfile={folder}/key")
        files = [f"--{name}-file={folder}/{name}" for name in ("key", "pid", "seed")]
        keep(slurm.start("munged", "--foreground", f"--socket={folder}/munge", *files))
        slurm.until((folder / "munge").exists)
        for daemon in ("slurmctld", "slurmd"):
            keep(slurm.start(daemon, "-D"))
        slurm.until(lambda: "idle" in slurm.say("sinfo --format=%T"))
        stack.callback(slurm.say, "scancel --me --signal=KILL --full")
        yield slurm
