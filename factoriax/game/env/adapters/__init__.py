"""Adapters to and from other libraries. Each module needs the extra of its name."""
