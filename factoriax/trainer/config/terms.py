"""How the reward terms that a command types join those of the config files, or the level's reward.

A term is a mapping or a bare weight. Hydra lets either one replace the other, which would lose the
term's arguments or its weight. So the typed terms are applied here again, to the files' own.
"""

from typing import Any

import hydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from omegaconf import DictConfig, OmegaConf

from factoriax.common.settings import flatten
from factoriax.trainer.config.defaults import is_unset
from factoriax.trainer.plugins import TARGET

# As a `reward.name`, it stands for the level's default until the level is built. No run stores it.
AUTO = "auto"
_TERMS = "reward.terms."


def join_typed_terms(root: DictConfig, job: DictConfig) -> None:
    """Join the typed terms to the files' terms or, if nothing names a reward, to the default.

    It changes `root`, which Hydra has composed and must be ready to compose again. `job` is Hydra's
    own config.
    """
    words = list(job.overrides.task)
    settings = [_of_terms(one) for one in OverridesParser.create().parse_overrides(words)]
    if not any(settings):
        return
    others = [word for word, own in zip(words, settings, strict=True) if not own]
    paths = [word for word in job.overrides.hydra if "hydra.searchpath" in word]
    terms = hydra.compose(job.job.config_name, [*paths, *others]).reward.terms
    is_named = terms or TARGET in root.reward or not _leaves_name_open(root.reward)
    for key, value in (setting for own in settings for setting in own.items()):
        _set(terms, key, value)
    root.reward.terms = terms
    if not is_named:
        root.reward.name = AUTO


def _of_terms(override: Override) -> dict[str, Any]:
    """Return what an override sets under `reward.terms`, by its dotted keys from there."""
    if override.is_delete():
        return {}
    flat = flatten({override.key_or_group: override.value()}, keep_empty=True)
    return {key.removeprefix(_TERMS): flat[key] for key in flat if key.startswith(_TERMS)}


def _leaves_name_open(reward: DictConfig) -> bool:
    """An explicit null is a choice too: it asks for the terms alone."""
    raw: Any = OmegaConf.to_container(reward)
    return is_unset("reward.name", raw["name"])


def _set(terms: DictConfig, key: str, value: Any) -> None:
    """Set a key as Hydra does, except that a bare weight and a term's other keys both stay."""
    raw: Any = OmegaConf.to_container(terms)
    name = key.partition(".")[0]
    if key == name and _is_weight(value):
        key += ".weight" * isinstance(raw.get(name), dict)
    elif _is_weight(raw.get(name)) and (key != name or value is not None):
        terms[name] = {"weight": raw[name]}
    OmegaConf.update(terms, key, value, force_add=True)


def _is_weight(term: object) -> bool:
    return term is not None and not isinstance(term, dict)
