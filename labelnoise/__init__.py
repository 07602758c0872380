"""What label noise does to a classifier, and whether correcting the loss helps.

The names in `__init__.pyi` and the module `labelnoise.strategies` are the public interface. Each
name is imported on first use, so that `import labelnoise` is quick and does not load torch.
"""

from importlib.metadata import version
from pathlib import Path

import lazy_loader

from labelnoise.storage import moved_modules

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__version__ = version(__name__)

moved_modules.keep_importable()

# A clone without symbolic links has text files in place of the four that lead to its top level.
if Path(__file__).with_name("theory").is_file():
    __path__.append(str(Path(__file__).parents[1]))
