import dataclasses
import functools
import hashlib
import http.server
import threading

import pytest

from dslbench.errors import UsageError
from dslbench.experiments.train import TrainOptions, corpus

TEXT = "Now is the winter of our discontent\nMade glorious summer, naïve café.\n" * 10
OPTIONS = TrainOptions(context=8)


@pytest.fixture(autouse=True)
def _no_downloads(monkeypatch, tmp_path):
    monkeypatch.setenv("DSLBENCH_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(corpus, "GPT2", "nobody/nothing")
    monkeypatch.setattr(corpus.huggingface_hub, "get_hf_file_metadata", None)


def load(**changes):
    return corpus.load_corpus.__wrapped__(dataclasses.replace(OPTIONS, **changes))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_reads_the_same_however_it_was_saved(encoding, newline, tmp_path):
    (tmp_path / "play.txt").write_text(TEXT, encoding=encoding, newline=newline)
    loaded = load(text=str(tmp_path / "play.txt"))
    assert (loaded.text, len(loaded.training), len(loaded.validation)) == ("play.txt", 648, 72)
    # ByT5 keeps its first three ids for special tokens.
    assert bytes(token - 3 for token in [*loaded.training, *loaded.validation]).decode() == TEXT


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "too short to train on: it has 0 tokens and needs 90"),
        (b"x" * 89, "it has 89 tokens and needs 90"),
        (TEXT.encode("cp1252"), "not UTF-8, at line 2"),
        (TEXT.encode("utf-16"), "not UTF-8, at line 1"),
        ("plain".encode("utf-16-le") * 50, "NUL bytes"),
    ],
    ids=["empty", "short", "cp1252", "utf-16", "utf-16-le"],
)
def test_a_file_that_will_not_do_says_why(content, message, tmp_path):
    (tmp_path / "play.txt").write_bytes(content)
    with pytest.raises(UsageError, match=message):
        load(text=str(tmp_path / "play.txt"))


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The file that stands for Tiny Shakespeare on a local server."""
    (tmp_path / "input.txt").write_bytes(TEXT.encode())
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/input.txt"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
        monkeypatch.setattr(corpus, "SHAKESPEARE_URL", url)
        monkeypatch.setattr(corpus, "SHAKESPEARE_SHA256", hashlib.sha256(TEXT.encode()).hexdigest())
        yield tmp_path / "input.txt"
        server.shutdown()


def test_the_default_text_is_downloaded_once(served):
    first = load()
    served.unlink()
    assert (first.text, load().sha256) == ("Tiny Shakespeare", first.sha256)


def test_a_wrong_download_gives_way_to_the_stand_ins_and_says_so(served, capsys):
    served.write_text("Please log in to this network")
    loaded = load()
    assert (loaded.text, loaded.tokenizer[:4]) == ("Python's language reference", "ByT5")
    assert len(loaded.training) > 300_000
    assert "wrong checksum" in capsys.readouterr().err
