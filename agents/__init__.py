"""What acts or learns: algorithms, networks, bonuses and sources of starts. Pure and jittable.

All of it is written against the public names of `factoriax`, as anyone's plug-in is.
"""

from .base import NetworkAlgorithm
from .baselines import Random, Scripted
from .dqn import DQN
from .encoders import Encoder
from .ppo import PPO
from .pqn import PQN

__all__ = ["DQN", "PPO", "PQN", "Encoder", "NetworkAlgorithm", "Random", "Scripted"]
