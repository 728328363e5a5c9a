"""Takes away the maintainer's build settings, which someone who installs the sdist does not have."""

from dataclasses import replace

from compat.config.config import Config
from compat.index.client import Index
from compat.index.settings import Constraints
from compat.processes import variables
from compat.wheels.loader import PackageLoader

# These fit a build to its machine, as each user does for their own.
_FOR_THE_MACHINE = (*variables.TOOLCHAIN, "MAX_JOBS", "MAKEFLAGS", "CMAKE_BUILD_PARALLEL_LEVEL")


def aids(config: Config, index: Index) -> tuple[str, ...]:
    """Name the settings that reach a build here, and not one that a user's installer starts."""
    build = config.settings.build
    passed_on = variables.inherited(config.settings.pass_env).keys() - variables.inherited(_FOR_THE_MACHINE)
    found = {
        "build.requires": build.requires,
        "build.env": build.env.keys() - set(_FOR_THE_MACHINE),
        "build.config-settings": build.config_settings,
        "pass-env": passed_on,
        "build constraints": index.settings.build_constraints != Constraints(),
    }
    return tuple(name for name, value in found.items() if value)


def loader(config: Config, index: Index) -> PackageLoader:
    """Make a loader that builds without them."""
    build = config.settings.build
    env = {name: value for name, value in build.env.items() if name in _FOR_THE_MACHINE}
    build = build.model_copy(update={"requires": (), "env": env, "config_settings": {}, "repair": ()})
    passed_on = tuple(name for name in config.settings.pass_env if name in _FOR_THE_MACHINE)
    settings = config.settings.model_copy(update={"build": build, "pass_env": passed_on})
    plain = index.narrowed(replace(index.settings, build_constraints=Constraints()))
    return PackageLoader(plain, replace(config, settings=settings))
