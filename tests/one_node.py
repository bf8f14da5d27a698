"""A real Slurm of one node, on loopback, that leaves nothing behind. Needs root, and Debian or Ubuntu."""

import ipaddress
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

CONFIG = Path("/etc/slurm/slurm.conf")  # the executor plugin does not pass SLURM_CONF on to srun
OTHER_CONFIGS = ("/etc/slurm-llnl/slurm.conf", "/usr/local/etc/slurm.conf", "/run/slurm/conf/slurm.conf")
PACKAGES = ("munge", "slurm-client", "slurmctld", "slurmd")
CORES = 2
SETTINGS = """
ClusterName=actloc-test
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
TaskProlog={folder}/prolog
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
JobAcctGatherType=jobacct_gather/linux
JobAcctGatherParams=OverMemoryKill
JobAcctGatherFrequency=task=2
MinJobAge=43200
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs={cores} RealMemory=16000
PartitionName=main Nodes=localhost Default=YES
"""


def output(*words):
    return subprocess.run([*map(str, words)], check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def wait_for(happened, what, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := happened()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.5)
    return found


def refusal():
    """Why this machine must be left alone, if it must."""
    for config in filter(None, [CONFIG, *OTHER_CONFIGS, os.environ.get("SLURM_CONF")]):
        if os.path.lexists(config):
            return f"this machine already has a Slurm config, {config}"
    if shutil.which("sbatch"):  # it may take its config from a server
        return "this machine already has Slurm"
    if os.geteuid() or not shutil.which("apt-get"):
        return "installing Slurm needs root and apt-get"
    # Slurm listens at the address of the machine's name.
    if not ipaddress.ip_address(address := socket.gethostbyname(socket.gethostname())).is_loopback:
        return (
            f"Slurm would listen on {address}. In /etc/hosts, give {socket.gethostname()} a loopback address"
        )
    return None


@contextmanager
def slurm(environment):
    """Its jobs have these variables besides the submitter's. One that exceeds its memory is killed."""
    if why := refusal():
        sys.exit(f"Nothing was changed: {why}.")
    with ExitStack() as undo:
        folder = Path(undo.enter_context(TemporaryDirectory(prefix="actloc-slurm-")))
        folder.chmod(0o755)
        undo.enter_context(_installed())
        exports = [f"echo export {name}={value}" for name, value in environment.items()]
        (folder / "prolog").write_text("\n".join(["#!/bin/sh", *exports, ""]))
        (folder / "prolog").chmod(0o755)
        undo.callback(CONFIG.unlink, missing_ok=True)
        CONFIG.write_text(SETTINGS.format(folder=folder, cores=CORES))

        def start(*words):
            log = undo.enter_context((folder / f"{words[0]}.log").open("w"))
            # In a session of its own, so that after Ctrl-C it is still there to cancel the jobs.
            daemon = psutil.Popen(words, stdout=log, stderr=log, start_new_session=True)
            undo.callback(daemon.wait)
            undo.callback(daemon.terminate)
            return daemon

        output("mungekey", "--create", f"--keyfile={folder}/munge.key")
        files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
        start("munged", "--foreground", f"--socket={folder}/munge.socket", *files)
        wait_for((folder / "munge.socket").exists, "munged")
        daemons = [start("slurmctld", "-D"), start("slurmd", "-D", "-N", "localhost")]
        wait_for(lambda: output("sinfo", "--noheader", "--format=%T") == "idle", "the node")
        undo.callback(_cancel_all)
        ports = [port for daemon in daemons for port in daemon.net_connections() if port.status == "LISTEN"]
        assert ports and all(ipaddress.ip_address(port.laddr.ip).is_loopback for port in ports), ports
        yield


def _cancel_all():
    output("scancel", "--partition=main")
    wait_for(lambda: not output("squeue", "--noheader"), "the jobs to end")


@contextmanager
def _installed():
    """Afterwards, exactly the packages that were new are purged."""
    apt = ("env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq", "--yes")
    output(*apt, "update")
    install = (*apt, "install", "--no-install-recommends", *PACKAGES)
    planned = [line.split() for line in output(*install, "--simulate").splitlines()]
    new = [words[1] for words in planned if words[0] == "Inst" and words[2][0] == "("]  # not [an upgrade]
    try:
        output(*install)
        yield
    finally:
        output(*apt, "purge", *new)
