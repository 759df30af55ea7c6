from contextlib import ExitStack, closing

import pytest

from openworld.flows.store import open_store
from openworld.schemas.config import StoreConfig


@pytest.fixture(params=["sqlite"])
def new_store(request, tmp_path_factory):
    """Opens an empty store. Each backend is a parameter here, and so runs the whole contract."""
    with ExitStack() as stack:

        def new(**settings):
            state = tmp_path_factory.mktemp(request.param)
            return stack.enter_context(closing(open_store(StoreConfig(**settings), state, create=True)))

        yield new


@pytest.fixture
def store(new_store):
    return new_store()
