"""What a job does on Slurm's warning, with a stand-in for `squeue`."""

import os
import shutil
from pathlib import Path

import pytest

from consolibench.execution import slurm
from consolibench.execution.learners.local import GuestLearner
from consolibench.execution.perform import build_stage
from consolibench.execution.planning import make_plan


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        ("1:57:31 2:00:00", True),
        ("0:35 3:00", True),
        ("23:58:40 1-00:00:00", True),
        ("1:50:00 2:00:00", False),
        ("2:00:00 1-02:00:00", False),
        ("9:00 UNLIMITED", False),
    ],
)
def test_the_time_limit_is_told_from_a_preemption(write, monkeypatch, times, expected):
    (squeue := write("bin/squeue", f"#!/bin/sh\n[ $1 = --jobs=7_2 ] && echo {times}")).chmod(0o755)
    monkeypatch.setenv("PATH", str(squeue.parent), prepend=os.pathsep)
    monkeypatch.setenv("SLURM_ARRAY_JOB_ID", "7")
    monkeypatch.setenv("SLURM_ARRAY_TASK_ID", "2")
    assert slurm._is_at_time_limit() == expected


@pytest.mark.slow
def test_a_forced_run_resumes_from_its_own_checkpoints_and_no_earlier_ones(
    bench, ask, sums, workspace, monkeypatch
):
    from consolibench.language.phases.phase_two import fit_method
    from consolibench.language.training import lesson, training_checkpoint

    monkeypatch.setattr(lesson, "CHECKPOINT_SECONDS", 0)
    bench("new mine --family language")
    requests = ask(*Path().rglob("*.py"), task=sums)

    def forced_job():
        ((_, assignment),) = make_plan(requests, workspace, force=True, device="cpu").work
        return assignment.job

    def checkpoint_found_by(job):
        """Stop the fit at its first checkpoint, and return what it had resumed from."""
        found, resume, save = [], training_checkpoint.resume, training_checkpoint.save_checkpoint

        def note_and_resume(*arguments):
            found.append(resume(*arguments))
            return found[-1]

        def save_and_stop(*arguments):
            save(*arguments)
            raise KeyboardInterrupt

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
            patch.setattr(training_checkpoint, "resume", note_and_resume)
            patch.setattr(training_checkpoint, "save_checkpoint", save_and_stop)
            fit_method(job.setup, GuestLearner(job.code, job.runs[0].params))
        return found[0] and found[0][0]

    build_stage(*(job := forced_job()).needs)
    assert checkpoint_found_by(job) is None
    assert checkpoint_found_by(job) == 1  # as when Slurm starts the same job again
    assert checkpoint_found_by(forced_job()) is None
    shutil.rmtree(job.setup.checkpoints)
