"""The file, with made-up embeddings."""

import json
import resource
import signal
import sqlite3
import subprocess
import sys
import time

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from focal_ros.errors import DataError
from focal_ros.memory.index import Index
from focal_ros.memory.records import Embeddings, Place, Record
from focal_ros.memory.store import Store

ENCODER, MAP = ("some model", "abc"), Place("map")


def add(store, seed, label="mug", time_s=1e9, **fields):
    random = np.random.default_rng(seed)
    vectors = random.normal(size=(3, 64))
    look = Embeddings(*(vectors / np.linalg.norm(vectors, axis=1, keepdims=True)))
    record = Record(MAP, (seed, 0, 0), (0.1,) * 3, (0, 0, 1), 50, label, time_s, time_s, **fields)
    return store.put(record, ENCODER, look, random.integers(256, size=(99, 99, 3), dtype=np.uint8))


def writer(path, **options):
    code = f"""
import pathlib, runpy, sys, time
here = runpy.run_path({__file__!r})
store = here["Store"](pathlib.Path(sys.argv[1]), create=True)
for seed in range(10**6):
    here["add"](store, seed)
    print(seed, flush=True)
    time.sleep(0.05)
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-c", code, path], **pipes, **options)


def assert_whole(path, least):
    store = Store(path)
    records = store.records()
    assert len(records) >= least
    assert all(
        store.embeddings(it.id) and store.picture(it.id).shape == (99, 99, 3) for it in records
    )


@settings(max_examples=15)
@given(
    label=st.text(st.characters(codec="utf-8")), was=st.none() | st.tuples(*[st.floats(-9, 9)] * 3)
)
def test_a_record_comes_back_as_it_went_in(tmp_path_factory, label, was):
    path = tmp_path_factory.mktemp("store") / "odd ?#% name.db"
    record = add(Store(path, create=True), 1, label, was=was)
    assert Store(path).records() == [record] and [*path.parent.iterdir()] == [path]


def test_it_can_be_read_while_written_and_survives_a_kill(tmp_path):
    with writer(path := tmp_path / "things.db") as process:
        for _ in range(10):
            written = int(process.stdout.readline()) + 1
            assert len(Store(path).records()) >= written
        process.kill()
    assert_whole(path, written)


def test_a_full_disk_loses_nothing_and_is_named(tmp_path):
    def small_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    out, error = writer(path := tmp_path / "things.db", preexec_fn=small_disk).communicate()
    assert "DataError: The memory" in error and len(out.split()) > 2
    assert_whole(path, len(out.split()))
    add(Store(path), 999)


@pytest.mark.parametrize("kind", ["text", "another database", "folder"])
def test_what_is_no_memory_is_refused_and_untouched(tmp_path, kind):
    path = tmp_path / "mine"
    if kind == "another database":
        with sqlite3.connect(path) as database:
            database.execute("create table records (id)")
        database.close()
    else:
        path.mkdir() if kind == "folder" else path.write_text("notes")
    before = (path.stat().st_mtime_ns, path.stat().st_size)
    with pytest.raises(DataError, match="memory"):
        Store(path, create=True)
    assert (
        before == (path.stat().st_mtime_ns, path.stat().st_size) and len([*tmp_path.iterdir()]) == 1
    )


def test_a_newer_format_and_other_models_are_refused(tmp_path):
    store = Store(tmp_path / "things.db", create=True)
    record = add(store, 1)
    with pytest.raises(DataError, match="other models"):
        store.put(record, ("other", "xyz"), store.embeddings(record.id), store.picture(record.id))
    with sqlite3.connect(store.path) as database:
        database.execute("pragma user_version = 2")
    database.close()
    with pytest.raises(DataError, match="Upgrade"):
        Store(store.path)


def test_only_a_map_outlasts_a_restart():
    assert all(Place.of(name) == Place.of(name) for name in ("map", "sim/map", "robot1_map"))
    assert all(Place.of(name) != Place.of(name) for name in ("odom", "map/odom", "camera_init"))
    assert Place.of("site", lasting=True) == Place("site")


def test_the_index_follows_the_file(tmp_path):
    store = Store(tmp_path / "things.db", create=True)
    index = Index(store, "answering")
    assert index.nearest(np.ones(64), 3) == []
    for seed in range(12):
        record = add(Store(store.path), seed)
        assert index.nearest(store.embeddings(record.id).answering, 3)[0] == record.id
    add(store, 99, id=3)
    assert index.nearest(store.embeddings(3).answering, 1) == [3]
    assert sorted(index.nearest(store.embeddings(3).answering, 5, [1, 2])) == [1, 2]


def test_a_user_lists_changes_exports_and_forgets(tmp_path, focal):
    store, now_s = Store(path := tmp_path / "things.db", create=True), time.time()
    add(store, 0, "old")
    add(store, 1, "new", now_s)
    add(store, 2, "taken", gone=now_s)
    add(store, 3, "shifted", moved=now_s, was=(0, 0, 0))
    lines = map(
        json.loads, focal("memory", "list", path, "--since", "2h", "--json")[1].splitlines()
    )
    changes = {line["label"]: line["change"] for line in lines}
    assert changes == {"new": "appeared", "taken": "went", "shifted": "moved"}
    assert "is no time" in focal("memory", "list", path, "--since", "lately")[2]
    for _ in range(2):
        assert focal("memory", "export", path, "--out", tmp_path / "out")[0] == 0
    exported = json.loads((tmp_path / "out/records.json").read_text())["records"]
    picture = (tmp_path / "out" / exported[2]["picture"]).read_bytes()
    assert len(exported) == 4 and picture[-900:-800] in path.read_bytes()
    assert focal("memory", "forget", path)[0] == focal("memory", "forget", path, 1, 77)[0] == 2
    assert focal("memory", "forget", path, "--gone")[1] == "Forgot 1 records.\n"
    assert len(store.records()) == 3 and picture[-900:-800] not in path.read_bytes()
    assert (
        focal("memory", "list", tmp_path / "typo.db")[0] == 1
        and not (tmp_path / "typo.db").exists()
    )
