"""Searching a reward for loops that pay."""

from factoriax.audit.findings import Audit, Exploit, audit

__all__ = ["Audit", "Exploit", "audit"]
