"""The rules in C, for a CPU. Each `.h` file is named like its JAX twin."""
