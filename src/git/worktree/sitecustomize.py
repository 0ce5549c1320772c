"""Makes any Python that starts in a copy of a project import the copy's code, whatever its editable installs name.

PYTHONPATH leads here. Python runs this file after the .pth files, so what they have set up can be turned around.
"""

import sys


def redirect():
    import importlib.util
    import json
    import os

    here = os.path.dirname(os.path.abspath(__file__))
    with open(os.path.join(here, os.pardir, "environment.json"), encoding="utf-8") as file:
        moves = json.load(file)["moves"]

    def inside(folder, path):
        return (path + os.sep).startswith(folder + os.sep)

    def moved(path):
        real = os.path.realpath(path)
        if os.path.isabs(path) and not any(old != new and inside(new, real) for old, new in moves):
            for old, new in moves:
                if inside(old, real):
                    return new + real[len(old) :]
        return path

    def redirected(find_spec):
        def find(name, *args, **options):
            spec = find_spec(name, *args, **options)
            if not spec or not spec.has_location or moved(spec.origin) == spec.origin:
                return spec
            if not os.path.exists(moved(spec.origin)):
                return None
            folders = spec.submodule_search_locations
            return importlib.util.spec_from_file_location(
                name, moved(spec.origin), submodule_search_locations=folders and [moved(each) for each in folders]
            )

        return find

    sys.path[:] = [moved(entry) for entry in sys.path if os.path.abspath(entry) != here]
    for finder in sys.meta_path:
        if hasattr(finder, "find_spec") and not getattr(finder, "__module__", "_frozen").startswith("_frozen"):
            finder.find_spec = redirected(finder.find_spec)
    # setuptools serves namespace packages from these tables, through a path hook.
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__") and hasattr(module, "NAMESPACES"):
            module.MAPPING.update({key: moved(path) for key, path in module.MAPPING.items()})
            module.NAMESPACES.update({key: [moved(each) for each in paths] for key, paths in module.NAMESPACES.items()})


def run_hidden_sitecustomize():
    own = sys.modules.pop("sitecustomize")
    try:
        import sitecustomize  # noqa: F401
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", own)


redirect()
run_hidden_sitecustomize()
