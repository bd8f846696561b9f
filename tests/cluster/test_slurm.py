"""The manual's example on a real Slurm, whose one node is a network namespace of its own."""

import os
import sys

import pytest

from conftest import ROOT, tool

CONFIG = """\
ClusterName=test
SlurmctldHost=node(10.9.0.1)
NodeName=node NodeAddr=10.9.0.1 CPUs=4 RealMemory=8000
PartitionName=all Nodes=node Default=YES
SlurmdParameters=config_overrides
SelectType=select/cons_tres
ProctrackType=proctrack/linuxproc
MpiDefault=none
AuthInfo=socket={0}/munge.socket
StateSaveLocation={0}/state
SlurmdSpoolDir={0}/spool
SlurmctldPidFile={0}/slurmctld.pid
SlurmdPidFile={0}/slurmd.pid
"""
START = """\
set -e
hostname node
ip link set lo up
ip address add 10.9.0.1/32 dev lo
echo '10.9.0.1 node' >hosts && mount --bind hosts /etc/hosts
mkdir state spool
mungekey --create --keyfile=munge.key
munged --force --key-file=$PWD/munge.key --socket=$PWD/munge.socket --pid-file=$PWD/munge.pid \\
  --log-file=$PWD/munge.log --seed-file=$PWD/munge.seed
export SLURM_CONF=$PWD/slurm.conf
slurmctld -L $PWD/slurmctld.log
slurmd -L $PWD/slurmd.log
until sinfo -h -o %t | grep -q idle; do sleep 0.2; done
"$@"
scontrol show jobs
"""


def test_the_example_runs_each_case_once_in_slurms_jobs(cli):
    tool("slurmd")
    if os.geteuid():
        pytest.skip("Slurm's daemons need root")
    assert (ROOT / "examples/slurm.py").read_text() in (
        ROOT / "docs/reference/cluster.md"
    ).read_text()
    step = "RUN: sh -c 'echo $JOB >>$TEST_FOLDER/log'"
    config = "import os; config.environment['JOB'] = os.getenv('SLURM_JOB_ID', 'none')"
    cli.lit_suite({f"{n}.test": step for n in range(6)}, config)
    cli.write("slurm.conf", CONFIG.format(cli.path))
    cli.write("start", START)
    own_machine = "unshare", "--net", "--uts", "--mount-proc", "--pid", "--kill-child"
    output = cli.call(
        *own_machine,
        "timeout",
        "150",
        "sh",
        "start",
        sys.executable,
        ROOT / "examples/slurm.py",
        "s",
    )
    jobs = (cli / "log").read_text().split()
    assert len(jobs) == 6 and all(map(str.isdecimal, jobs))
    assert "Passed: 6" in output and "TimeLimit=08:00:00" in output
