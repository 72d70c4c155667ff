"""A command whose run has already finished: its results stay as they are."""

from factoriax.errors import InputError
from factoriax.trainer.building.members import members_of
from factoriax.trainer.config.schema import Config
from factoriax.trainer.host.hardware import is_first_process
from factoriax.trainer.host.process import as_command, say
from factoriax.trainer.storage.contents import reading
from factoriax.trainer.storage.folder import RunFolder
from factoriax.trainer.tracking.display import evaluation_table


def is_finished(config: Config, folder: RunFolder) -> bool:
    """If so, shows the stored results. Refuses a command that they do not answer."""
    summary = folder.read_summary()
    wanted = config.budget * config.steps_per_update
    if summary is None or summary["env_steps"] < wanted:
        return False
    folder.check_fits(config)
    had = folder.read_config().eval
    if (had.episodes, had.greedy) != (config.eval.episodes, config.eval.greedy):
        command = as_command(["factoriax", "eval", str(folder.path)])
        raise InputError(f"This run has finished, and its results stay. To evaluate it: {command}")
    if summary["env_steps"] > wanted:
        raise InputError(
            f"The run in {folder.path} has finished {summary['env_steps']:,} steps, which is more "
            f"than total_steps={config.total_steps}. Leave that out, or use another run_dir."
        )
    say(f"The run in {folder.path} has already finished. A larger total_steps goes on with it.")
    with reading(folder.summary):
        healthy = [member for member in summary["members"] if not member["diverged"]]
        bests = {member["seed"]: member.get("validation") for member in healthy}
        validation = {seed: float("-inf" if best is None else best) for seed, best in bests.items()}
        table = evaluation_table(summary["eval"], members_of(config), config.objective, validation)
    if is_first_process():
        print(table)
    return True
