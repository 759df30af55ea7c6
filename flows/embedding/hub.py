"""Models from the Hugging Face hub: fetched once, then read from its cache with no network."""

import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from http import HTTPStatus
from pathlib import Path

from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache
from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError, LocalEntryNotFoundError
from huggingface_hub.utils.tqdm import are_progress_bars_disabled, disable_progress_bars, enable_progress_bars

from openworld.flows.embedding.files import ONNX_WEIGHTS, POOLING, SENTENCE_SETTINGS, TOKENIZER, onnx_weights
from openworld.flows.embedding.pipeline import DEFAULT_MODELS
from openworld.schemas.errors import OpenworldError, UsageError

_REACH_SECONDS = 15
# So that its publisher cannot change the vectors under a state. The Dockerfile fetches through this too.
REVISIONS = {DEFAULT_MODELS["onnx"]: "751bff37182d3f1213fa05d7196b954e230abad9"}

_log = logging.getLogger(__name__)


def onnx_folder(model: str) -> Path:
    """Return the cache folder of an ONNX model, downloading it if need be."""
    try:
        return _cached(model) or _download(model)
    except UsageError:
        raise
    except Exception as error:  # the hub client's errors change with its HTTP library
        raise download_failed(model, error) from error


def begin_download(model: str) -> None:
    """Raise at once if the hub cannot be reached. Its client would retry each file for half a minute."""
    with suppress(HfHubHTTPError):  # any answer will do
        get_hf_file_metadata(hf_hub_url(model, TOKENIZER), timeout=_REACH_SECONDS)
    _log.info("Downloading %s, once", model)


def download_failed(model: str, error: Exception) -> OpenworldError:
    return OpenworldError(
        f"cannot download the model {model} ({first_line(error)}). Check the name and the network, set "
        "OPENWORLD_EMBEDDING_MODEL to a local folder that holds the model, or set "
        "OPENWORLD_EMBEDDING_BACKEND=projection, which needs no download"
    )


def first_line(error: BaseException) -> str:
    if isinstance(error, LocalEntryNotFoundError):
        return "the hub cannot be reached, or does not serve it"
    return str(error).strip().partition("\n")[0][:160] or type(error).__name__


@contextmanager
def quietly(*libraries: str) -> Iterator[None]:
    """Hide the hub's and these libraries' warnings for a block only: the process may be a notebook's."""
    with ExitStack() as undo:
        for log in map(logging.getLogger, ("huggingface_hub", *libraries)):
            undo.callback(log.setLevel, log.level)
            log.setLevel(logging.ERROR)
        if not (sys.stderr.isatty() or are_progress_bars_disabled()):
            disable_progress_bars()
            undo.callback(enable_progress_bars)
        yield


def _cached(model: str) -> Path | None:
    tokenizer = try_to_load_from_cache(model, TOKENIZER, revision=REVISIONS.get(model))
    if isinstance(tokenizer, str) and onnx_weights(Path(tokenizer).parent):
        return Path(tokenizer).parent
    return None


@quietly()
def _download(model: str) -> Path:
    begin_download(model)
    folder = Path(hf_hub_download(model, TOKENIZER, revision=REVISIONS.get(model))).parent
    # The weights come last: once they are in the cache, the rest is too.
    for name in (POOLING, SENTENCE_SETTINGS):
        _fetch_if_there(model, name)
    if not any(_fetch_if_there(model, name) for name in ONNX_WEIGHTS):
        raise UsageError(f'{model} has no ONNX weights: set embedding.backend = "sentence-transformers"')
    return folder


def _fetch_if_there(model: str, name: str) -> bool:
    try:
        hf_hub_download(model, name, revision=REVISIONS.get(model))
    except LocalEntryNotFoundError as error:
        # A mirror may answer a bare 404, which the client reports as it does a dead network.
        cause = error.__cause__
        if isinstance(cause, HfHubHTTPError) and cause.response.status_code == HTTPStatus.NOT_FOUND:
            return False
        raise
    except EntryNotFoundError:
        return False
    return True
