"""Embed text with a sentence-embedding model that runs locally in ONNX Runtime.

The libraries are imported where they are first needed, since most commands embed nothing.
"""

from __future__ import annotations

import logging
import os
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

from hardwon.core.errors import ModelError
from hardwon.core.home_directory import user_path
from hardwon.core.settings import DEFAULT_MODEL

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

# Stored vectors are keyed by model name, so the default model is pinned to one revision of its repository.
_REVISIONS = {DEFAULT_MODEL: "751bff37182d3f1213fa05d7196b954e230abad9"}
_TOKENIZER = "tokenizer.json"
# Paths of the weights, in order of preference. The last two are the layout of a model exported to a folder.
_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")

# The length at which the default model's own tokenizer truncates. Doubling it more than doubles the time and retrieves
# no more: see docs/benchmarks.md. Keyword search still covers the rest of a long text.
_MAX_TOKENS = 128
# Far more text than those tokens cover. Cutting here avoids tokenizing the whole of a huge text.
_MAX_CHARACTERS = 64 * _MAX_TOKENS
# Unknown tokens all look alike to a model, so unrelated texts that are full of them seem related.
# The default model knows almost every token of English and code, and often under half of Chinese.
_MAX_UNKNOWN_SHARE = 0.25
# An agent waits while its query is embedded, and a second thread nearly halves the wait without slowing bulk work.
_THREADS_PER_TEXT = 2
# Long enough for a slow connection, but short enough to wait for when the network is down.
_HUB_TIMEOUT_SECONDS = 5


class OnnxEmbedder:
    """A thread-safe embedder for a mean-pooled ONNX model, from a Hugging Face repository or a folder.

    Only `load(download=True)` uses the network, and only if the Hugging Face cache lacks the model.
    """

    def __init__(self, model: str = DEFAULT_MODEL) -> None:
        self.name = model
        self._lock = threading.Lock()
        self._model: _Model | None = None

    def load(self, *, download: bool = False) -> None:
        """Load the model now instead of on first use. Raises ModelError, and may be tried again."""
        self._loaded(download=download)

    def embed(self, texts: Sequence[str]) -> list[NDArray[np.float32] | None]:
        """Return a unit vector for each text, or None for a text that is empty or has too many unknown tokens."""
        # Embed one text at a time: in a batch, a quantized model's vector would depend on the other texts.
        if len(texts) <= 1:
            return [self._loaded().embed(text) for text in texts]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return list(pool.map(self._loaded().embed, texts))

    def _loaded(self, *, download: bool = False) -> _Model:
        with self._lock:
            if self._model is None:
                self._model = _Model(_find_files(self.name, download=download))
            return self._model


class _Files(NamedTuple):
    tokenizer: Path
    weights: Path


class _Model:
    """A loaded tokenizer and ONNX Runtime session."""

    def __init__(self, files: _Files) -> None:
        self._files = files
        # ONNX Runtime sends telemetry unless this is set before it is imported.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        try:
            import tokenizers

            # Load the tokenizer and the weights in parallel to shorten start-up. Both release the GIL.
            with ThreadPoolExecutor(1) as pool:
                tokenizer = pool.submit(_tokenizer, tokenizers, files.tokenizer)
                with self._translate_errors("load"):
                    self._session, self._tokenizer = _session(files.weights), tokenizer.result()
        except ImportError as error:
            raise ModelError(f"Cannot run an embedding model: {error}. Install hardwon again.") from error
        self._inputs = {entry.name for entry in self._session.get_inputs()}
        self._unknown = {self._tokenizer.token_to_id(token) for token in ("[UNK]", "<unk>")}
        self._special_count = len(self._tokenizer.encode("").ids)

    def embed(self, text: str) -> NDArray[np.float32] | None:
        import numpy as np

        # Drop lone surrogates, which JSON can carry and the tokenizer rejects.
        ids = self._tokenizer.encode(text[:_MAX_CHARACTERS].encode(errors="ignore").decode()).ids
        if not self._knows_enough_tokens(ids):
            return None
        row = np.array([ids], dtype=np.int64)
        inputs = {"input_ids": row, "attention_mask": np.ones_like(row), "token_type_ids": np.zeros_like(row)}
        with self._translate_errors("run"):
            states = self._session.run(None, {name: inputs[name] for name in inputs.keys() & self._inputs})[0]
        # There is a row for each token, or just one if the model pools them itself.
        mean = states.reshape(-1, states.shape[-1]).mean(axis=0, dtype=np.float32)
        vector: NDArray[np.float32] = mean / np.linalg.norm(mean)
        return vector

    def _knows_enough_tokens(self, ids: Sequence[int]) -> bool:
        """Return whether the text has any tokens, and few enough unknown ones for its vector to be meaningful."""
        count = len(ids) - self._special_count
        return sum(token in self._unknown for token in ids) < count * _MAX_UNKNOWN_SHARE

    @contextmanager
    def _translate_errors(self, verb: str) -> Iterator[None]:
        """Convert errors from loading or running the model into a ModelError that says what to do."""
        from onnxruntime.capi import onnxruntime_pybind11_state as runtime

        # ONNX Runtime's errors have no base class of their own.
        errors = [kind for kind in vars(runtime).values() if isinstance(kind, type) and issubclass(kind, Exception)]
        expected: tuple[type[Exception], ...] = (OSError, ValueError, RuntimeError, *errors)
        try:
            yield
        except expected as error:
            raise ModelError(
                f"Cannot {verb} the embedding model in {self._files.tokenizer.parent}: {_first_line(error)}. "
                "If its files are damaged, delete them and get them again; otherwise choose another model."
            ) from error


def _session(weights: Path) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = min(os.cpu_count() or 1, _THREADS_PER_TEXT)
    # A thread that waited by spinning would take its core from another text, or from the agent.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_severity_level = 4  # Log only fatal errors; the others are raised anyway.
    return onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"], enable_fallback=False)


def _tokenizer(library: ModuleType, path: Path) -> Any:
    """Load a tokenizer that truncates and does not pad, with either version of the `tokenizers` API.

    Version 1 changed the API, and LiteLLM, which many agents need, pins an earlier version.
    """
    if hasattr(library, "Truncation"):
        tokenizer = library.Tokenizer.from_file(path)
        tokenizer.padding, tokenizer.truncation = None, library.Truncation(_MAX_TOKENS)
        return tokenizer.compile()
    # Its `from_file` would raise a bare Exception for a damaged file.
    tokenizer = library.Tokenizer.from_buffer(path.read_bytes())
    tokenizer.no_padding()
    tokenizer.enable_truncation(_MAX_TOKENS)
    return tokenizer


def _find_files(model: str, *, download: bool) -> _Files:
    """Locate a model's files in a folder or in the Hugging Face cache, downloading them if that is allowed."""
    folder = user_path(model)
    try:
        if folder.is_dir() or folder.is_absolute() or model.startswith((".", "~")):
            if files := _in_folder(folder):
                return files
            raise ModelError(
                f"There is no embedding model in {folder}. "
                f"Name a folder that holds {_TOKENIZER} and one of: {', '.join(_WEIGHTS)}."
            )
        if files := _in_cache(model):
            return files
    except OSError as error:
        raise ModelError(
            f"Cannot read the embedding model {model}: {error}. Check the path and its permissions."
        ) from error
    if not download:
        raise ModelError(
            f"The embedding model {model} is not downloaded yet. "
            "Run `hardwon learn` while online, or name a folder that holds the model."
        )
    return _download(model)


def _in_folder(folder: Path) -> _Files | None:
    weights = next((folder / name for name in _WEIGHTS if (folder / name).is_file()), None)
    return _Files(folder / _TOKENIZER, weights) if weights and (folder / _TOKENIZER).is_file() else None


def _in_cache(repository: str) -> _Files | None:
    """Return a model's files in the Hugging Face cache, or None.

    This reads the cache's documented layout directly, because importing the hub's client would slow every start.
    """
    entry = _cache_folder() / f"models--{repository.replace('/', '--')}"
    if pinned := _in_folder(entry / "snapshots" / _REVISIONS.get(repository, "main")):
        return pinned
    # Fall back to the revision that an earlier release downloaded, which produced the stored vectors.
    main = entry / "refs" / "main"
    return _in_folder(entry / "snapshots" / main.read_text().strip()) if main.is_file() else None


def _cache_folder() -> Path:
    setting = os.environ.get
    home = setting("HF_HOME") or f"{setting('XDG_CACHE_HOME') or '~/.cache'}/huggingface"
    cache = setting("HF_HUB_CACHE") or setting("HUGGINGFACE_HUB_CACHE") or f"{home}/hub"
    return user_path(os.path.expandvars(cache))


def _download(repository: str) -> _Files:
    # The client reads this on import. Without it, it tells the hub which coding agent it is running under.
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from httpx2 import HTTPError
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import XetDownloadError

    try:
        with _quiet_hub():
            weights = next((name for name in _WEIGHTS if _hub_has(repository, name)), None)
            if weights is None:
                raise ModelError(f"{repository} has no ONNX file. Choose a model that has, such as {DEFAULT_MODEL}.")
            download = partial(
                hf_hub_download, repository, revision=_REVISIONS.get(repository), cache_dir=_cache_folder()
            )
            files = _Files(Path(download(_TOKENIZER)), Path(download(weights)))
            _write_main_ref(files.tokenizer.parent)
            return files
    except (OSError, ValueError, RuntimeError, HTTPError, XetDownloadError) as error:
        raise ModelError(
            f"Cannot download the embedding model {repository}: {_first_line(error)}. "
            "Check its name and the network, or name a folder that holds the model."
        ) from error


def _write_main_ref(snapshot: Path) -> None:
    """Point the cache's `main` ref at a snapshot, unless that ref exists.

    Downloading by revision creates no `main`, and an earlier release that shares the cache needs it to find the model.
    """
    main = snapshot.parent.parent / "refs" / "main"
    if not main.exists():
        main.parent.mkdir(exist_ok=True)
        main.write_text(snapshot.name)


def _hub_has(repository: str, name: str) -> bool:
    """Return whether a repository on the hub has a file.

    This makes one attempt, so it fails fast when offline, whereas a download would keep retrying for minutes.
    """
    from huggingface_hub import get_hf_file_metadata, hf_hub_url
    from huggingface_hub.errors import RemoteEntryNotFoundError

    try:
        get_hf_file_metadata(
            hf_hub_url(repository, name, revision=_REVISIONS.get(repository)), timeout=_HUB_TIMEOUT_SECONDS
        )
    except RemoteEntryNotFoundError:
        return False
    return True


@contextmanager
def _quiet_hub() -> Iterator[None]:
    """Silence the hub client's progress bars, warnings and logs.

    They are restored afterwards, since the host program may use the client too.
    """
    import warnings

    from huggingface_hub.utils.tqdm import disable_progress_bars

    logger = logging.getLogger("huggingface_hub")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"), disable_progress_bars():
            yield
    finally:
        logger.setLevel(level)


def _first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
