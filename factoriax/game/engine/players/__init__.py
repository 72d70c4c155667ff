"""What players do: one action, several players in a tick, and skills of many ticks."""
