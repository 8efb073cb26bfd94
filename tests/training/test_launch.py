"""The variables that SLURM and torchrun set, against the devices that a run asks for."""

import os
from pathlib import Path

import pytest

from fsl.errors import UserError
from fsl.launching.processes import needs_own_process
from fsl.results.files import read_results
from fsl.training.trainer import build_trainer
from tests.arguments import settings_of
from tests.processes import finish, free_port, run, start


def job_script(tasks, nodes=1):
    """What `sbatch` gives to a job's script, which it runs once however many tasks the job has."""
    return {
        "ENVIRONMENT": "BATCH",
        "SLURM_JOB_ID": "7",
        "SLURM_JOB_NAME": "job.sh",
        "SLURM_NTASKS": str(tasks),
        "SLURM_NNODES": str(nodes),
        "SLURM_PROCID": "0",
        "SLURM_LOCALID": "0",
        "SLURM_NODEID": "0",
    }


def srun_task(tasks, nodes=1, rank=0, **others):
    step = {"SLURM_STEP_ID": "0", "SLURM_STEP_NUM_NODES": str(nodes)}
    return job_script(tasks, nodes) | step | {"SLURM_PROCID": str(rank), "SLURM_LOCALID": str(rank)} | others


TORCHRUN = {"TORCHELASTIC_RUN_ID": "a", "WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2", "RANK": "0", "LOCAL_RANK": "0"}


@pytest.fixture
def trainer_in(monkeypatch):
    def build(variables, keys):
        monkeypatch.setattr(os, "environ", dict(os.environ) | variables)
        monkeypatch.setattr(os, "cpu_count", lambda: 8)
        return build_trainer(settings_of(["trainer.accelerator=cpu", *keys.split()]), [])

    return build


@pytest.mark.parametrize(
    ("variables", "keys", "ranks", "is_started_for_us"),
    [
        (job_script(4), "", 1, False),
        ({"SLURM_NTASKS": "4"}, "", 1, False),
        (job_script(1), "trainer.devices=2", 2, False),
        (job_script(2), "trainer.devices=2", 2, False),
        (srun_task(1), "trainer.devices=2", 2, False),
        (srun_task(2), "trainer.devices=2", 2, True),
        (srun_task(4, nodes=2), "trainer.devices=2 trainer.num_nodes=2", 4, True),
        (srun_task(1) | TORCHRUN, "trainer.devices=2", 2, True),
    ],
)
def test_every_device_gets_a_process(trainer_in, variables, keys, ranks, is_started_for_us):
    trainer = trainer_in(variables, keys)
    cluster = getattr(trainer.strategy, "cluster_environment", None)
    assert trainer.world_size == ranks
    assert (cluster is not None and cluster.creates_processes_externally) == is_started_for_us


@pytest.mark.parametrize(
    ("variables", "keys", "message"),
    [
        (srun_task(4), "", "srun started 4 processes on 1 node.* Give trainer.devices=4 trainer.num_nodes=1"),
        (srun_task(2), "trainer.devices=4", "Give trainer.devices=2 trainer.num_nodes=1"),
        (srun_task(4, nodes=2), "trainer.devices=4", "Give trainer.devices=2 trainer.num_nodes=2"),
        (srun_task(4, nodes=2, SLURM_STEP_TASKS_PER_NODE="3,1"), "trainer.devices=2", "each node needs as many"),
        (job_script(4, nodes=2), "trainer.devices=2 trainer.num_nodes=2", "srun --nodes=2 --ntasks-per-node=2"),
        (TORCHRUN, "", "torchrun started 2 processes"),
    ],
)
def test_processes_that_do_not_match_the_devices_are_refused(trainer_in, variables, keys, message):
    with pytest.raises(UserError, match=message):
        trainer_in(variables, keys)


@pytest.mark.parametrize(("terminal", "is_refused"), [("/dev/pts/0", False), (None, True)])
def test_an_interactive_shell_is_one_process_but_the_tasks_that_it_starts_are_not(
    trainer_in, monkeypatch, terminal, is_refused
):
    monkeypatch.setattr("psutil.Process.terminal", lambda self: terminal)
    variables = srun_task(4, SLURM_PTY_PORT="4000")
    if is_refused:
        with pytest.raises(UserError, match="srun started 4"):
            trainer_in(variables, "")
    else:
        assert trainer_in(variables, "").world_size == 1


def test_a_sweep_runs_in_a_jobs_script_but_not_in_several_tasks(monkeypatch):
    monkeypatch.setattr(os, "environ", dict(os.environ) | job_script(4))
    assert needs_own_process(settings_of(["trainer.devices=2"]))
    os.environ.update(srun_task(4))
    with pytest.raises(UserError, match="A sweep can't run across"):
        needs_own_process(settings_of(["trainer.devices=2"]))


@pytest.mark.slow
def test_two_devices_share_the_work_whether_slurm_starts_one_process_or_two(tiny_backbone, tmp_path):
    keys = ("evaluate", "model=knn", f"backbone={tiny_backbone}", "episodes=7", "trainer.devices=2")
    run(*keys, "out=script", MEDFSL_CACHE=str(tmp_path / "script-cache"), **job_script(1))

    shared = {"MASTER_PORT": free_port(), "MEDFSL_CACHE": str(tmp_path / "srun-cache")}
    tasks = [start(*keys, "out=srun", **shared, **srun_task(2, rank=rank)) for rank in range(2)]
    assert ["Results are in" in finish(task) for task in tasks] == [True, False]

    for name in ("script", "srun"):
        assert len(list(Path(f"{name}-cache/features").glob("*/*.npy"))) == 2  # Each rank writes one.
    assert read_results("script")["accuracy"] == read_results("srun")["accuracy"]
