"""What acts or learns: algorithms, networks, bonuses and sources of starts. Pure and jittable.

All of it is written against the public names of `factoriax`, as anyone's plug-in is. Begin with
`base.py`, which shows the four parts of an agent, and then read `ppo.py`.
"""

from typing import TYPE_CHECKING

from factoriax.training import on_first_use

from .encoders import Encoder
from .network_algorithm import NetworkAlgorithm

if TYPE_CHECKING:
    from .baselines import Random, Scripted
    from .dqn import DQN
    from .ppo import PPO
    from .pqn import PQN
    from .q_learning import QLearning

__all__ = ["DQN", "PPO", "PQN", "Encoder", "NetworkAlgorithm", "QLearning", "Random", "Scripted"]

# A run imports only the algorithm that it trains.
__getattr__ = on_first_use(
    __name__,
    {
        f"{__name__}.baselines": ["Random", "Scripted"],
        f"{__name__}.dqn": ["DQN"],
        f"{__name__}.ppo": ["PPO"],
        f"{__name__}.pqn": ["PQN"],
        f"{__name__}.q_learning": ["QLearning"],
    },
)
