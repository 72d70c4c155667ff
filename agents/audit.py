"""Another name for `factoriax.audit`."""

from factoriax.audit import Audit, Exploit, audit

__all__ = ["Audit", "Exploit", "audit"]
