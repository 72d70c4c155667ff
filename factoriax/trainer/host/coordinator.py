"""The address at which the processes of a run meet.

Left to itself, JAX listens on every network of the first host, and lets anyone join. It tells no
caller which address it has detected, so we read the schedulers' variables as it does.
"""

import os
import re

from factoriax.errors import InputError

_PORTS = range(2**16 - 2**12, 2**16)  # a job's number picks one


def coordinator_address(given: str | None) -> str | None:
    """Return the user's `host:port`, or else the scheduler's, or None if neither names one."""
    address = given or os.environ.get("JAX_COORDINATOR_ADDRESS") or _of_the_scheduler()
    if address is not None and not re.fullmatch(r".+:\d+", address):
        raise InputError(f"distributed.coordinator must be HOST:PORT, not {address!r}.")
    return address


def listening_address(coordinator: str | None) -> str:
    """Return the coordinator's own address, unless the user has named another to listen on."""
    if address := os.environ.get("JAX_COORDINATOR_BIND_ADDRESS") or coordinator:
        return address
    raise InputError(
        "Outside Slurm and Open MPI, give distributed.coordinator=HOST:PORT, the address at which "
        "the first process is to listen."
    )


def _of_the_scheduler() -> str | None:
    env = os.environ
    launcher = r"(\d+)\..*?tcp(?:://([^,:]+)|6://\[([^,\]]+))"
    if found := re.match(launcher, env.get("OMPI_MCA_orte_hnp_uri", "")):
        host, job = found[2] or f"[{found[3]}]", int(found[1]) // len(_PORTS)
    elif found := re.match(r"([^,\[]+)(?:\[(\d+))?", env.get("SLURM_STEP_NODELIST", "")):
        host, job = found[1] + (found[2] or ""), int(env.get("SLURM_JOB_ID", 0))
    else:
        return None
    return f"{host}:{env.get('JAX_COORDINATOR_PORT') or _PORTS[job % len(_PORTS)]}"
