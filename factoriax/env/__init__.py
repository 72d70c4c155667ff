"""The adapters for other libraries. The environments themselves are in `factoriax`."""

from factoriax.common.lazy import on_first_use

__getattr__ = on_first_use(__name__)
