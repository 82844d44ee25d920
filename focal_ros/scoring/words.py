"""SigLIP2's tokenizer, kept in a database.

Loading its 256,000 tokens would stall every Python thread for seconds, and keep hundreds of
megabytes. But a merge can only apply if its result occurs in the text, so a tokenizer that is built
from just those tokens gives the same ids.
"""

import contextlib
import html
import json
import sqlite3
import string
from collections.abc import Sequence
from pathlib import Path

import ftfy
import numpy as np
from tokenizers import Tokenizer

_NO_PUNCTUATION = str.maketrans("_", " ", string.punctuation.replace("_", ""))


def write_words(tokenizer: Tokenizer, path: Path) -> None:
    """Store a byte-pair tokenizer, with its padding and truncation."""
    settings = json.loads(tokenizer.to_str())
    ids, merges = settings["model"].pop("vocab"), settings["model"].pop("merges")
    always = [each["content"] for each in settings["added_tokens"]]
    always += [f"<0x{byte:02X}>" for byte in range(256)]  # They spell what has no token.
    settings["model"]["vocab"] = {token: ids[token] for token in always if token in ids}
    made_by: dict[str, list[tuple[int, str, str]]] = {}
    for rank, (left, right) in enumerate(merges):
        made_by.setdefault(left + right, []).append((rank, left, right))
    rows = ((token, ids[token], json.dumps(made_by.get(token, []))) for token in sorted(ids))
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.execute("create table settings as select ? as json", [json.dumps(settings)])
        database.execute("create table tokens (token primary key, id, merges) without rowid")
        database.executemany("insert into tokens values (?, ?, ?)", rows)


def token_ids(path: Path, sentences: Sequence[str]) -> np.ndarray:
    """Return (sentences, tokens), as open_clip's tokenizer would."""
    texts = [_canonical(sentence) for sentence in sentences]
    with contextlib.closing(sqlite3.connect(path)) as database:
        settings = json.loads(database.execute("select json from settings").fetchone()[0])
        ids, merges = settings["model"]["vocab"], set[tuple[int, str, str]]()
        for text in texts:
            for token, number, made_by in _tokens_in(text.replace(" ", "▁"), database):
                ids[token] = number
                merges.update(map(tuple, json.loads(made_by)))
    settings["model"]["merges"] = [pair for _, *pair in sorted(merges)]
    tokenizer = Tokenizer.from_str(json.dumps(settings))
    return np.array([tokenizer.encode(text).ids for text in texts])


def _canonical(sentence: str) -> str:
    """Lower case without punctuation, which is what SigLIP was trained on."""
    text = html.unescape(html.unescape(ftfy.fix_text(sentence)))
    return " ".join(text.translate(_NO_PUNCTUATION).lower().split())


def _tokens_in(text: str, database: sqlite3.Connection) -> list[tuple[str, int, str]]:
    found, following = [], "select * from tokens where token >= ? order by token limit 1"
    for start in range(len(text)):
        for end in range(start + 1, len(text) + 1):
            row = database.execute(following, [text[start:end]]).fetchone()
            if row is None or not row[0].startswith(text[start:end]):
                break
            if len(row[0]) == end - start:
                found.append(row)
    return found
