"""A fleet sweep on a real one-node Slurm, which the fixture starts. `nox -s slurm` runs it."""

import getpass
import json
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.command import cases_in, shmoo, start, wait_until

pytestmark = pytest.mark.slow

CONFIGURATION = """\
ClusterName=shmoo
SlurmctldHost={host}({address})
SlurmctldPort={controller_port}
SlurmdPort={node_port}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/controller.pid
SlurmdPidFile={folder}/node.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SlurmdParameters=config_overrides
KillWait=5
NodeName=one NodeHostname={host} NodeAddr={address} CPUs=1
PartitionName=all Nodes=one Default=YES State=UP
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()


@pytest.fixture(scope="module")
def slurm():
    with tempfile.TemporaryDirectory() as name, pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", f"{os.environ['PATH']}:/usr/sbin")
        assert shutil.which("slurmd"), "install Slurm: apt-get install slurmctld slurmd slurm-client munge"
        folder = Path(name)
        folder.chmod(0o755)
        (folder / "key").touch(0o600)
        (folder / "key").write_bytes(os.urandom(128))
        (folder / "slurm.conf").write_text(
            CONFIGURATION.format(
                host=socket.gethostname().partition(".")[0],
                address=socket.gethostbyname(socket.gethostname()),
                user=getpass.getuser(),
                folder=folder,
                controller_port=free_port(),
                node_port=free_port(),
            )
        )
        patch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        files = {"socket": "munge.socket", "key-file": "key", "pid-file": "munge.pid", "seed-file": "seed"}
        daemons = [
            subprocess.Popen(["munged", "--foreground", *(f"--{k}={folder / v}" for k, v in files.items())])
        ]
        try:
            wait_until((folder / "munge.socket").exists)
            daemons += [
                subprocess.Popen(["slurmctld", "-D"]),
                subprocess.Popen(["slurmd", "-D", "-N", "one"]),
            ]
            wait_until(lambda: output_of("sinfo", "--noheader", "--format=%T") == "idle")
            yield
        finally:
            for daemon in reversed(daemons):
                daemon.terminate()
                daemon.wait()


def outcomes(path):
    return [(case["axes"]["node"], case["outcome"]) for case in cases_in(path)]


def test_a_lost_job_costs_only_its_unfinished_cases(slurm, run_args):
    arguments = [*run_args, "gated", "--nodes", "one", "--sbatch", "time=5", "--json", "fleet.json"]
    process = start(*arguments)
    wait_until(lambda: any(Path().glob("waiting-*")))
    subprocess.run(["scancel", output_of("squeue", "--noheader", "--format=%i")], check=True)
    process.communicate()
    assert process.returncode == 2
    assert outcomes("fleet.json") == [("one", "pass")] * 3 + [("one", "error")] * 3
    assert "was lost" in cases_in("fleet.json")[-1]["reason"]

    Path("open").touch()
    assert shmoo(*arguments, "--resume").returncode == 0
    assert outcomes("fleet.json") == [("one", "pass")] * 6
    assert Path("ran.log").read_text().split() == list("0123345")
    assert "python" in json.loads(Path("fleet.json").read_text())["environment"]["nodes"]["one"]


def test_a_node_that_slurm_refuses_stands_out_beside_a_good_one(slurm, run_args):
    done = shmoo(*run_args, "acts", "--nodes", "gone[1],one", "--json", "fleet.json")
    assert outcomes("fleet.json") == [("gone1", "error")] * 2 + [("one", "pass")] * 2
    assert "node \\ act" in done.stdout
    assert "Slurm refused the job" in done.stdout


def test_an_interrupt_cancels_the_jobs_and_keeps_what_they_finished(slurm, run_args):
    process = start(*run_args, "gated", "--nodes", "one", "--json", "fleet.json")
    wait_until(lambda: any(Path().glob("waiting-*")))
    process.terminate()
    process.communicate()
    assert outcomes("fleet.json")[:3] == [("one", "pass")] * 3
    wait_until(lambda: output_of("squeue", "--noheader") == "")
