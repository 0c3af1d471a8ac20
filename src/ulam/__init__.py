"""Monte Carlo answers with error bars that can be trusted.

The public names are those in `__init__.pyi`. Each loads on first use, so that ``import ulam`` costs
almost nothing.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
