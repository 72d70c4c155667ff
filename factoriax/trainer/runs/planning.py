"""From a command to its `Plan`. This is the whole way that a setting takes before training.

```python
composed = compose(request_for(words))  # Hydra: files and overrides, and what the user chose
device = start_devices(composed)        # the one step that acts on the process
config = resolve(composed, device)      # defaults and references; every value is checked
plan = make_plan(config)                # a stored run's settings, and what the levels decide
```

Nothing after `make_plan` changes a setting. `training.py` runs the plan.
"""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import jax
import numpy as np

from factoriax.common.settings import convert, parse
from factoriax.errors import InputError
from factoriax.trainer.building.algorithms import build_algorithm, check_levels, common_spec
from factoriax.trainer.building.environments import build_tasks, spelled_out, unused_radius
from factoriax.trainer.building.members import (
    Member,
    alone,
    check_members,
    hyperparameters_of,
    members_of,
    swept_terms,
)
from factoriax.trainer.config.composing import CONFIG_NAME, Composed, Request, explained
from factoriax.trainer.config.overrides import Overrides, as_hydra_takes_them
from factoriax.trainer.config.schema import Config, DistributedConfig
from factoriax.trainer.host.hardware import prepare_devices
from factoriax.trainer.loop.algorithm import Algorithm
from factoriax.trainer.loop.state import Hyperparameters
from factoriax.trainer.loop.tasks import Task
from factoriax.trainer.runs.earlier import with_earlier_settings
from factoriax.trainer.runs.sizing import with_sizes_that_divide
from factoriax.trainer.runs.stopping import unused_stop, with_target
from factoriax.trainer.storage.folder import RunFolder
from factoriax.trainer.storage.identity import Identity, identity_of
from factoriax.trainer.storage.trust import remember
from factoriax.trainer.tracking.tracker import in_trial, trial_folder


@dataclasses.dataclass(frozen=True, eq=False)
class Plan:
    """Everything that a run will do: checked, complete and frozen. Nothing in it is compiled.

    Attributes:
        settings: Every setting, as `config.yaml` stores it. None is left to a default.
        identity: What makes this run the same as another. Resuming, sweeps, reports and W&B
            compare runs by it alone.
        members: The agents that train side by side: a seed each, and the values that differ.
        hyperparameters: The members' traced settings, as arrays of shape `[len(members)]`.
        algorithm: The algorithm with its bonus and starts, not yet bound to the observations.
        tasks: Each level's environment in its wrappers, with its share of the batch.
        notes: What to tell the user as the run starts, such as that a setting has no effect.
    """

    settings: Config
    identity: Identity
    members: tuple[Member, ...]
    hyperparameters: Hyperparameters
    algorithm: Algorithm
    tasks: tuple[Task, ...]
    notes: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, settings: Config, algorithm: Algorithm, tasks: Sequence[Task], *notes: str
    ) -> "Plan":
        """Return the plan of settings that are complete and trusted, as a stored run's are."""
        members, traced = tuple(members_of(settings)), hyperparameters_of(settings, algorithm)
        return cls(settings, identity_of(settings), members, traced, algorithm, (*tasks,), notes)

    def first_task_of(self, member: Member) -> Task:
        """Return the first level as one member plays it, with its own weights and discount."""
        single = alone(self.settings, member)
        task = build_tasks(single)[0] if swept_terms(self.settings) else self.tasks[0]
        return task._replace(params=task.params.replace(discount=np.float32(single.agent["gamma"])))

    def describe(self) -> str:
        """Return the line that names the run's levels, its reward and its observation."""
        reward, view = self.settings.reward, self.settings.observation
        names = dict.fromkeys([reward.name, *reward.terms])  # a term may weigh the named reward
        paid = " + ".join(filter(None, names)) or "the level's own"
        seen = view.name or view._target_ or "the level's own"
        levels = ", ".join(task.env.name for task in self.tasks)
        return f"Level: {levels}. Reward: {paid}. Observation: {seen}."


def request_for(
    overrides: Overrides, config_dir: str | Path | None = None, config_name: str = CONFIG_NAME
) -> Request:
    """Return what Hydra is to compose. If the config is a stored run's, that is a repeat of it."""
    request = Request(as_hydra_takes_them(overrides), config_dir, config_name)
    if config_dir is None and config_name == CONFIG_NAME:
        return request
    from factoriax.trainer.runs.repeating import as_repeat

    return as_repeat(request) or request


def start_devices(composed: Composed, join_cluster: bool = True) -> jax.Device:
    """Split the CPU into devices, join any other processes of the run, and start JAX.

    Returns:
        The first of this process's devices, on which some defaults depend.
    """
    with explained():
        count = convert(int | None, composed.root.devices, "devices")
        cluster = parse(DistributedConfig, dict(composed.root.distributed), "distributed.")
    prepare_devices(count)
    if join_cluster and cluster.enabled and not jax.distributed.is_initialized():
        from factoriax.trainer.host.cluster import join

        join(cluster.coordinator, cluster.num_processes, cluster.process_id)
    return jax.local_devices()[0]


def make_plan(config: Config) -> Plan:
    """Return the plan of a command's settings.

    Where `run_dir` holds a run, whatever the command leaves unset comes from that run.

    Raises:
        InputError: If the settings do not fit together, or a stored run is not trusted.
    """
    remember(config)  # the user named these plug-ins, and so trusts them
    config = dataclasses.replace(config, run_dir=trial_folder(config.run_dir))
    return _built(with_earlier_settings(config))


def plan_in_any_folder(config: Config) -> Plan:
    """Return the plan of a new run with these settings. A sweep finds a job's folder by it."""
    remember(config)
    config = dataclasses.replace(config, run_dir=None)
    is_source_gone = config.init_from and not RunFolder(config.init_from).path.exists()
    return _built(config if is_source_gone else with_earlier_settings(config))  # it may resume


def plan_in_folder(plan: Plan, config: Config, folder: Path) -> Plan:
    """Return the result of `plan_in_any_folder(config)`, moved to a folder.

    It is built again only if the folder holds a run that keeps other defaults than this one got.
    """
    config = dataclasses.replace(config, run_dir=trial_folder(str(folder)))
    settings = dataclasses.replace(plan.settings, run_dir=config.run_dir)
    if RunFolder(str(config.run_dir)).holds_results():
        if (resumed := with_earlier_settings(config)) != settings:
            return _built(resumed)
        settings = resumed
    elif config.init_from:
        RunFolder(config.init_from).read_config()  # a new run cannot do without it
    return dataclasses.replace(plan, settings=settings)


def _built(config: Config) -> Plan:
    """Build and check the algorithm and the levels, and write in the defaults that they decide."""
    algorithm = build_algorithm(config)
    check_members(config, algorithm)
    tasks = build_tasks(config)
    check_levels(algorithm, tasks)
    common_spec(tasks)
    notes = [unused_radius(config, tasks), unused_search(config)]
    if algorithm.learns:
        config, algorithm, note = with_sizes_that_divide(config, algorithm, tasks)
        notes.append(note)
    else:
        config = dataclasses.replace(config, total_steps=0)
    config = with_target(spelled_out(config, tasks), tasks)
    plan = Plan.of(config, algorithm, tasks, *filter(None, [*notes, unused_stop(config)]))
    if len(plan.members) > 1 and in_trial():
        raise InputError(
            "A W&B sweep has one run for each job, so it takes one seed and no members."
        )
    remember(plan.settings)  # as they will be stored
    return plan


def unused_search(config: Config) -> str | None:
    """Return a warning if the user gave `search.*` in vain. A level's own settings pass."""
    if config.sets("search") and not config.searches:
        return "Warning: search.* is ignored, since agent.curriculum.source is not search."
    return None
