"""Few-shot classification of medical images.

The public names are listed in `__init__.pyi`. Each loads on first use, so that importing this package is instant.
"""

import lazy_loader

__version__ = "0.3.0"

__getattr__, _public_names, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __dir__() -> list[str]:
    return [*_public_names(), "__version__"]
