"""From checked settings to environments, algorithms and members. Nothing is compiled."""
