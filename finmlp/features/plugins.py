"""Users' own features: loading them, checking them for look-ahead, and recording which code ran."""

import hashlib
import sys
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

from finmlp.errors import ConfigError, FinmlpError
from finmlp.features.columns import describe_failure
from finmlp.features.registry import FeatureSpec, registered


def load_plugin(path: str | Path) -> list[str]:
    """Run a Python file, and give the names of the features that it defined."""
    file = Path(path).expanduser().resolve()
    if not file.is_file():
        raise ConfigError(f"plugin {path} is not a file. Give the path of a Python file that uses @finmlp.feature.")
    before = dict(registered())
    # Under its own name, a file called signal.py or features.py would hide another module.
    module = ModuleType(f"finmlp_plugin_{hashlib.sha256(bytes(file)).hexdigest()[:12]}")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))
    try:
        # An import could take cached bytecode for a file edited within the second, and so run other code than is hashed.
        exec(compile(file.read_bytes(), str(file), "exec"), vars(module))
    except FinmlpError as error:
        raise type(error)(f"plugin {path}: {error}") from error
    except (Exception, SystemExit) as error:
        raise ConfigError(f"plugin {path} failed to load: {describe_failure(error, str(file))}") from error
    own = [name for name, known in registered().items() if known is not before.get(name)]
    if not own:
        raise ConfigError(f"plugin {path} defines no feature. Put @finmlp.feature above a function in it.")
    return own


def plugin_hashes(specs: Iterable[FeatureSpec]) -> dict[str, str]:
    """For each plugin among `specs`, the SHA-256 of the file or notebook cell that defined it."""
    return {plugin.name: str(plugin.feature.digest) for spec in specs for plugin in spec.plugins()}
