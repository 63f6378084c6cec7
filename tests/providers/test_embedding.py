import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest

from hardwon.core.errors import ModelError
from hardwon.providers.embedding import DEFAULT_MODEL, OnnxEmbedder

TEXTS = [
    "How do I run the test suite?",
    "Use bin/test to run the tests.",
    "The flight to Boston was cancelled.",
]

# The hub's client reads its settings on import, so whatever depends on them runs in a new process.
EMBED = """
import sys
from hardwon.core.errors import ModelError
from hardwon.providers.embedding import OnnxEmbedder
try:
    embedder = OnnxEmbedder(sys.argv[1])
    embedder.load(download=sys.argv[2] == "True")
    print(len(embedder.embed(["hello"])[0]))
except ModelError as error:
    print(error)
"""


def embed_in_new_process(model, *, download=True, then="", **settings):
    inherited = {name: value for name, value in os.environ.items() if not name.endswith("_DISABLE_TELEMETRY")}
    done = subprocess.run(
        [sys.executable, "-c", EMBED + then, model, str(download)],
        env=inherited | {"no_proxy": "127.0.0.1"} | settings,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()


@pytest.fixture(scope="module")
def embedder():
    embedder = OnnxEmbedder()
    try:
        embedder.load(download=True)
    except ModelError as error:
        pytest.skip(str(error))
    return embedder


@pytest.fixture
def folder(embedder, tmp_path):
    """A copy of the real model, as a repository without a quantized file would hold it."""
    from huggingface_hub import try_to_load_from_cache

    source = Path(try_to_load_from_cache(DEFAULT_MODEL, "tokenizer.json")).parent
    (tmp_path / "model/onnx").mkdir(parents=True)
    shutil.copy(source / "tokenizer.json", tmp_path / "model")
    shutil.copy(source / "onnx/model_quantized.onnx", tmp_path / "model/onnx/model.onnx")
    return tmp_path / "model"


@pytest.fixture
def hub(folder, tmp_path):
    """A hub that serves the folder under any name, with the settings that lead to it and an empty cache."""

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            server.requests.append(self.path)
            file = folder / self.path.partition("/resolve/")[2].partition("/")[2]
            self.body = file.read_bytes() if file.is_file() else b""
            self.send_response(200 if self.body else 404)
            if not self.body:
                self.send_header("X-Error-Code", "EntryNotFound")
            self.send_header("X-HF-Warning", "unauthenticated; Please log in.")
            self.send_header("X-Repo-Commit", "a" * 40)
            self.send_header("ETag", sha256(self.body).hexdigest())
            self.send_header("Content-Length", str(len(self.body)))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(self.body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests = []
        server.settings = {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HUB_CACHE": str(tmp_path / "cache"),
        }
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_related_texts_get_close_unit_vectors(embedder):
    question, answer, other = embedder.embed(TEXTS)
    assert (question.dtype, question.shape) == (np.float32, (384,))
    assert np.linalg.norm(question) == pytest.approx(1, abs=1e-5)
    assert question @ answer > 0.5 > 0.2 > question @ other


def test_a_vector_does_not_depend_on_the_other_texts(embedder):
    assert np.array_equal(embedder.embed(TEXTS), [embedder.embed([text])[0] for text in TEXTS])


@pytest.mark.parametrize(
    "text", ["", " \n", "\ud83d", "运行测试之前需要先启动数据库", "提交代码前先运行 make lint 检查"]
)
def test_text_that_the_model_cannot_read_gets_no_vector(embedder, text):
    assert [vector is None for vector in embedder.embed([text, "hello"])] == [True, False]


@pytest.mark.parametrize("text", ["All the tests passed ✅", "The button is labelled 提交 in the form", "cut \ud83d"])
def test_a_few_unknown_characters_do_no_harm(embedder, text):
    assert embedder.embed([text])[0] is not None


def test_the_first_128_tokens_count(embedder):
    def reads_word_after(count):
        return not np.array_equal(*embedder.embed(["word " * count + end for end in ("cat", "tax")]))

    assert reads_word_after(120)
    assert not reads_word_after(128)


def test_threads_can_share_an_embedder_that_is_not_loaded_yet(embedder):
    fresh = OnnxEmbedder()
    with ThreadPoolExecutor(4) as pool:
        assert all(np.array_equal(got, embedder.embed(TEXTS)) for got in pool.map(fresh.embed, [TEXTS] * 4))


def test_nothing_is_loaded_until_there_is_a_text():
    code = (
        "import sys; from hardwon.providers.embedding import OnnxEmbedder\n"
        "assert OnnxEmbedder('no/model').embed([]) == []\n"
        "assert not {'numpy', 'onnxruntime', 'tokenizers', 'huggingface_hub'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_folder_serves_as_a_model(embedder, folder):
    local = OnnxEmbedder(str(folder))
    assert local.name != embedder.name
    assert np.array_equal(local.embed(TEXTS), embedder.embed(TEXTS))


def test_a_missing_folder_is_not_looked_for_on_the_hub(tmp_path):
    with pytest.raises(ModelError, match=r"Name a folder that holds tokenizer\.json"):
        OnnxEmbedder(str(tmp_path / "absent")).load(download=True)


@pytest.mark.parametrize("name", ["tokenizer.json", "onnx/model.onnx"])
@pytest.mark.parametrize("size", [0, 1000])
def test_a_damaged_file_is_an_error_and_nothing_is_printed(folder, name, size, capfd):
    os.truncate(folder / name, size)
    with pytest.raises(ModelError, match="delete them"):
        OnnxEmbedder(str(folder)).load()
    assert capfd.readouterr() == ("", "")


def test_a_download_is_silent_and_asks_only_for_the_model(hub, tmp_path):
    (home := tmp_path / "home").mkdir()
    assert embed_in_new_process("some/model", HOME=str(home), **hub.settings) == "384"
    assert all("some/model/" in path for path in hub.requests)
    assert not list(home.iterdir()), "ONNX Runtime's telemetry keeps a device id there"


def test_a_cached_model_needs_neither_the_hub_nor_its_client(hub):
    embed_in_new_process("some/model", **hub.settings)
    hub.requests.clear()
    check = "assert 'huggingface_hub' not in sys.modules"
    assert embed_in_new_process("some/model", then=check, **hub.settings) == "384"
    assert not hub.requests


def test_the_default_model_is_fetched_at_its_pinned_revision(hub):
    embed_in_new_process(DEFAULT_MODEL, **hub.settings)
    assert hub.requests
    assert not [path for path in hub.requests if "/main/" in path]


def test_without_leave_to_download_nothing_is_requested(hub):
    assert "not downloaded yet" in embed_in_new_process("some/model", download=False, **hub.settings)
    assert not hub.requests


def test_the_hubs_offline_mode_is_respected(hub):
    assert "offline" in embed_in_new_process("some/model", HF_HUB_OFFLINE="1", **hub.settings)
    assert not hub.requests


def test_a_repository_without_an_onnx_file_says_so(hub, folder):
    shutil.rmtree(folder / "onnx")
    assert "has no ONNX file" in embed_in_new_process("some/model", **hub.settings)


def test_an_impossible_name_is_an_error(hub):
    assert embed_in_new_process("not a/repository/id", **hub.settings).startswith("Cannot download")


def test_an_unreachable_hub_is_an_error_without_retries(tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        endpoint = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        started = time.monotonic()
        message = embed_in_new_process("some/model", HF_ENDPOINT=endpoint, HF_HUB_CACHE=str(tmp_path))
    assert message.startswith("Cannot download the embedding model some/model")
    assert time.monotonic() - started < 20, "the client's own retries wait for longer than this"
