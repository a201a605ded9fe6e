"""A throw-away SLURM of one node, with stand-in GPUs. It listens on loopback only, and uses no cgroups."""

import contextlib
import os
import shutil
import socket
import stat
import subprocess
import time

CPUS = 8  # advertised, whatever the machine has
GPUS = 4
PATH = os.environ["PATH"] + ":/usr/sbin"

CONFIG = """\
ClusterName=local
SlurmctldHost={host}({address})
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
# Open MPI names its shared memory after the job, so two of these clusters must not count alike.
FirstJobId={ports[0]}000
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
TmpFS={folder}/tmp
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
SlurmdLogFile={folder}/steps.log
TaskProlog={folder}/prolog
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
KillWait=10
ReturnToService=2
GresTypes=gpu
NodeName={host} NodeAddr={address} CPUs={cpus} RealMemory=16000 Gres=gpu:{gpus}
PartitionName=debug Nodes=ALL Default=YES MaxTime=INFINITE State=UP
"""

# Jobs that start together race to make Open MPI's folder under TMPDIR, so each has its own.
PROLOG = """\
#!/bin/sh
mkdir -p "{folder}/tmp/$SLURM_JOB_ID"
echo "export TMPDIR={folder}/tmp/$SLURM_JOB_ID"
"""


def own_address():
    """The daemons bind to whatever the host's name resolves to."""
    try:
        return socket.gethostbyname(socket.gethostname())
    except OSError:
        return ""


def why_not():
    """Empty when the cluster can run here."""
    if os.geteuid() != 0:
        return "the local SLURM needs root"
    for program in ("munged", "mungekey", "slurmctld", "slurmd", "sbatch"):
        if not shutil.which(program, path=PATH):
            return f"the local SLURM needs {program}"
    return "" if own_address().startswith("127.") else "the host's name does not resolve to loopback"


def wait_until(condition, what, seconds=120):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.05)
    return value


@contextlib.contextmanager
def reserved_port(address):
    """Bound but not listening, so a daemon can take it and the kernel offers it to no one else."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind((address, 0))
        yield holder.getsockname()[1]


@contextlib.contextmanager
def daemon(folder, environment, *command):
    with (folder / f"{command[0]}.log").open("w") as log:
        process = subprocess.Popen(
            command, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
        )
    try:
        yield
    finally:
        process.terminate()
        try:
            process.wait(20)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def write_files(folder, **values):
    for name in ("state", "spool", "tmp"):
        (folder / name).mkdir()
    (folder / "slurm.conf").write_text(CONFIG.format(folder=folder, cpus=CPUS, gpus=GPUS, **values))
    (folder / "prolog").write_text(PROLOG.format(folder=folder))
    (folder / "prolog").chmod(0o755)
    # slurmd drops a GPU that has no device file. These are copies of the null device.
    for gpu in range(GPUS):
        os.mknod(folder / f"gpu{gpu}", stat.S_IFCHR | 0o600, os.makedev(1, 3))
    (folder / "gres.conf").write_text(f"Name=gpu File={folder}/gpu[0-{GPUS - 1}]\n")


@contextlib.contextmanager
def cluster(folder, environment):
    """Keeps all its files in the empty `folder`. Yields `environment`, changed so that sbatch finds it."""
    foreign = ("SLURM_", "SBATCH_", "SRUN_", "SQUEUE_", "SINFO_", "SCANCEL_")
    environment = {name: value for name, value in environment.items() if not name.startswith(foreign)}
    environment["SLURM_CONF"] = str(folder / "slurm.conf")
    of_daemons = {"PATH": PATH, "SLURM_CONF": environment["SLURM_CONF"]}
    host, address = socket.gethostname().partition(".")[0], own_address()

    def ask(*command):
        return subprocess.run(command, env=of_daemons, capture_output=True, text=True).stdout.strip()

    def start(*command):
        stack.enter_context(daemon(folder, of_daemons, *command))

    with contextlib.ExitStack() as stack:
        ports = [stack.enter_context(reserved_port(address)) for _ in range(2)]
        folder.chmod(0o755)  # munged refuses a socket that not everyone can reach
        write_files(folder, host=host, address=address, ports=ports)
        subprocess.run(["mungekey", "--create", f"--keyfile={folder}/munge.key"], env=of_daemons, check=True)
        files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        try:
            flags = (f"--{flag}={folder}/munge.{suffix}" for flag, suffix in files.items())
            start("munged", "--foreground", f"--origin={address}", *flags)
            wait_until((folder / "munge.socket").exists, "munged", 30)
            start("slurmctld", "-D", "-c", "-i")
            start("slurmd", "-D", "-N", host)
            wait_until(lambda: ask("sinfo", "--noheader", "--format=%T") == "idle", "an idle node", 60)
        except TimeoutError as error:
            logs = "\n".join(log.read_text()[-2000:] for log in folder.glob("*.log"))
            raise TimeoutError(f"{error}\n{logs}") from None
        try:
            yield environment
        finally:
            # A job's slurmstepd would outlive slurmd.
            ask("scancel", "--partition=debug")
            wait_until(lambda: not ask("squeue", "--noheader"), "the last jobs to end")
