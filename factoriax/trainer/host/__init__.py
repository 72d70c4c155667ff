"""The machine and the process that a run has: devices, memory, threads and signals."""
