"""Which openworld this is, and who runs it."""

import getpass


def product_version() -> str:
    from importlib.metadata import PackageNotFoundError, version  # slow to import

    try:
        return version("openworld")
    except PackageNotFoundError:  # run from a checkout
        return "unknown"


def login_name() -> str | None:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return None
