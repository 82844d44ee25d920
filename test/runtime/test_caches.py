import importlib
import os
import shutil

import numpy as np
import pytest
import torch

from focal_ros.runtime.cache import cached
from focal_ros.runtime.converted import converted
from focal_ros.runtime.model import Source
from focal_ros.scoring.encoder import Encoder, EncoderConfig


def halve(path):
    os.truncate(path, path.stat().st_size // 2)


def blank(path):
    path.write_bytes(bytes(path.stat().st_size))
    os.utime(path, (1, 1))


@pytest.mark.parametrize("damage", [halve, blank, os.remove])
def test_a_converted_model_mends_itself_and_may_be_copied(tmp_path, monkeypatch, damage):
    made = []

    def convert(cache):
        def write(_, folder):
            made.append((folder / "model.bin").write_bytes(b"weights"))

        monkeypatch.setenv("FOCAL_CACHE", str(tmp_path / cache))
        return converted(lambda: Source(torch.nn.LayerNorm(4), "tiny"), "key", write)[2]

    whole = {file: file.read_bytes() for file in convert("a").iterdir()}
    for file in whole:
        damage(file)
        convert("a")
        assert file.name == "contents.json" or file.read_bytes() == whole[file]
    shutil.copytree(tmp_path / "a", tmp_path / "b", copy_function=shutil.copyfile)
    convert("b")
    assert len(made) == 1 + len(whole)


def test_only_a_damaged_copy_is_called_damaged(tmp_path, monkeypatch, capsys):
    def convert():
        return converted(lambda: Source(torch.nn.LayerNorm(4), "tiny"), "key", lambda *_: None)[2]

    monkeypatch.setenv("FOCAL_CACHE", str(tmp_path))
    (convert() / "contents.json").unlink()  # Version 0.2 wrote none.
    halve(convert() / "norms.npy")
    assert capsys.readouterr().err.count("this happens once") == 2
    convert()
    assert "its cached copy is damaged" in capsys.readouterr().err


def test_an_array_that_is_cut_short_is_made_again(tmp_path):
    for _ in range(2):
        values = cached(tmp_path / "a.npy", np.load, lambda path: np.save(path, np.arange(99)))
        assert values.tolist() == list(range(99))
        halve(tmp_path / "a.npy")


@pytest.mark.parametrize("kept", [50, 5000, -100])
def test_sentences_survive_a_database_that_is_cut_short(tmp_path, kept):
    encoder, vectors = Encoder(EncoderConfig()), np.ones((2, 512), np.float32)
    encoder._database, encoder._text_tower = tmp_path / "texts.sqlite", lambda _: vectors
    encoder.embed_texts(["one?", "two?"])
    encoder._database.write_bytes(encoder._database.read_bytes()[:kept])
    np.testing.assert_array_equal(encoder.embed_texts(["one?", "two?"]), vectors)


def test_a_compiled_kernel_that_is_cut_short_is_compiled_again(tmp_path, monkeypatch):
    source = "from focal_ros.runtime.lanes import kernel\n@kernel\ndef twice(x): return 2 * x"
    (tmp_path / "doubling.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("doubling")
    assert module.twice(2) == 4
    for pattern in ("*.nbi", "*.nbc"):
        halve(next(tmp_path.rglob(pattern)))
        assert importlib.reload(module).twice(2) == 4
    assert importlib.reload(module).twice(2) == 4 and module.twice.stats.cache_hits
