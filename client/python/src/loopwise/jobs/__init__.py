"""Benchmark jobs: plants × disturbances × references × controllers × seeds, run by a server."""

from loopwise.jobs.job import Job, get_job, list_jobs, submit
from loopwise.jobs.spec import load_spec
from loopwise.jobs.trajectory import Trajectory

__all__ = ["Job", "Trajectory", "get_job", "list_jobs", "load_spec", "submit"]
