"""OLD."""

from factoriax.trainer.host.population import Population as Population
from factoriax.trainer.host.population import bytes_of as bytes_of
