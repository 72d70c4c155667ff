"""The environment of a dataset, as the Gymnasium spec from which Minari recovers it."""

from factoriax.tools.datasets.environment import recovered, trust_dataset

__all__ = ["recovered", "trust_dataset"]
