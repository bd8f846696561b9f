"""Runs sycl-e2e on jobs of a Slurm cluster. The arguments go to `sycl-e2e run`."""

import subprocess
import sys

from dask_jobqueue import SLURMCluster  # or PBSCluster

# Ask for what one job needs. For GPUs, add job_extra_directives=["--gpus=4"] and pass --pool.
JOB = {"cores": 2, "memory": "2GB", "walltime": "08:00:00"}  # Dask's own limit is 30 minutes
JOBS = 2

with SLURMCluster(**JOB, processes=1) as cluster:
    cluster.scale(jobs=JOBS)
    flags = ["--cluster", cluster.scheduler_address, "--cluster-wait=3600"]
    sys.exit(subprocess.call(["sycl-e2e", "run", *flags, *sys.argv[1:]]))
