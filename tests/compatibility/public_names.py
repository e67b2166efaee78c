"""Prints the public names of the `harness` that this Python has, with their signatures, as JSON."""

import inspect
import json
from importlib import import_module

from harness.inside.kernel import SYSCALLS

MODULES = ("harness", "harness.inside.job", "harness.inside.mpi", "harness.inside.toy")


def signature(function):
    """Defaults and the order of positional parameters count. Annotations do not."""
    parameters, required = {}, []
    for place, (name, one) in enumerate(inspect.signature(function).parameters.items()):
        facts = parameters[name] = {}
        if one.kind is not one.KEYWORD_ONLY:
            facts["place"] = place
        if one.kind in (one.KEYWORD_ONLY, one.POSITIONAL_OR_KEYWORD):
            facts["by_name"] = True
        if isinstance(one.default, str | int | float | None):
            facts["default"] = one.default
        if one.default is one.empty and one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD):
            required.append(name)
    return {"parameters": parameters, "required": required}


def described(value):
    if not callable(value):
        return value
    methods = inspect.getmembers(value, inspect.isfunction) if inspect.isclass(value) else []
    return signature(value) | {name: signature(one) for name, one in methods if name[0] != "_"}


if __name__ == "__main__":
    found = {
        module.__name__: {name: described(getattr(module, name)) for name in module.__all__}
        for module in map(import_module, MODULES)
    }
    # Only `mpi.init()` makes one.
    del found["harness.inside.mpi"]["World"]["parameters"]
    del found["harness.inside.mpi"]["World"]["required"]
    print(json.dumps(found | {"syscalls": SYSCALLS}))
