"""How much of its budget a run has used, so that a longer one sends no schedule back."""

from factoriax.trainer.storage.checkpoints import Checkpoint
from factoriax.trainer.storage.folder import RunFolder


def last_progress(updates: int, budget: int, reached: float = 0.0) -> float:
    """Return the `Envs.progress` of the last of so many updates."""
    return max(reached, (updates - 1) / budget)


def progress_at(checkpoint: Checkpoint | None, folder: RunFolder) -> float:
    """Return the progress that a run resumes from. The folder must still hold its earlier config.

    A checkpoint with no note of it was made under that config's budget.
    """
    if checkpoint is None:
        return 0.0
    if "progress" in checkpoint.notes:
        return float(checkpoint.notes["progress"])
    earlier = folder.read_config()
    return last_progress(checkpoint.env_steps // earlier.steps_per_update, earlier.budget)
