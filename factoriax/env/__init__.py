"""The adapters for other libraries. The environments themselves are in `factoriax`."""

from factoriax.common.registry import on_first_use

__getattr__ = on_first_use(__name__)
