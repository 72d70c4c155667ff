"""The resolver by which `train.yaml` names a sweep's folder."""

from typing import Any

from omegaconf import DictConfig, OmegaConf

from factoriax.trainer.config.agent import with_agent_defaults
from factoriax.trainer.config.loading import check_references, expanded
from factoriax.trainer.config.schema import check_local


def sweep_dir(new: str, root: DictConfig) -> str:
    """Return the folder that `run_dir` names, or `new` if it names none."""
    raw: Any = OmegaConf.to_container(root)
    if "${agent." in str(raw["run_dir"]):
        root = with_agent_defaults(root)
    check_references(root, only="run_dir")
    if root.run_dir is None:
        return new
    check_local("run_dir", root.run_dir)
    return expanded(str(root.run_dir))
