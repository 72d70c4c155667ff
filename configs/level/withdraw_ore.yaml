# @package _global_
level:
  name: withdraw_ore
cpu_sizes:
  total_steps: 3e5
