import re
from pathlib import Path

import jax

from factoriax import LEVELS, REWARDS

DOCS = Path(__file__).parents[2] / "docs"


def test_the_levels_page_has_every_level_with_its_time_limit_and_achievements():
    page = "".join((DOCS / name).read_text("utf-8") for name in ("levels.md", "teams.md"))
    for name, level in LEVELS.items():
        rows = [line for line in page.splitlines() if line.startswith(f"| `{name}` |")]
        assert name == "open_world" or f"| {level.params.max_timesteps:,} |" in rows[0]
        assert all(f"`{achievement.id}`" in page for achievement in level.achievements)


def test_the_rewards_page_has_every_reward_and_its_example_works():
    page = (DOCS / "rewards.md").read_text(encoding="utf-8")
    assert [name for name in REWARDS if f"| `{name}` |" not in page] == []
    [example] = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    exec(example, names := {})
    env, params = names["env"], names["params"]
    state = jax.eval_shape(env.level.generate, jax.random.key(0))
    assert jax.eval_shape(env.reward_fn, state, state, params).shape == ()
