# @package _global_
level:
  name: mining
total_steps: ${scaled:6e5}
