"""Our environments through the interfaces of other libraries, with a module for each."""

from factoriax.common.registry import on_first_use

__getattr__ = on_first_use(__name__)
