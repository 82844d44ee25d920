"""The CLIP encoder: images on the tuned path, sentences through a cache."""

import contextlib
import dataclasses
import sqlite3
import threading
from collections.abc import Callable, Sequence

import numpy as np

from focal_ros.errors import ModelError
from focal_ros.progress import say
from focal_ros.runtime.cache import cache_dir, digest, file_stamps
from focal_ros.runtime.device import RuntimeConfig
from focal_ros.runtime.int8.support import instructions
from focal_ros.runtime.model import Source
from focal_ros.runtime.network import Network
from focal_ros.runtime.pixels import Images
from focal_ros.scoring.mapped_text import MappedTextTower, is_siglip2
from focal_ros.scoring.shipped_texts import shipped_texts

_TEXT_BATCH = 128


@dataclasses.dataclass(frozen=True)
class EncoderConfig(RuntimeConfig):
    """Which CLIP to use."""

    model: str = "ViT-B-32-quickgelu"
    """An open_clip architecture, or a name that starts with `hf-hub:` or `local-dir:`."""

    pretrained: str = "openai"
    """An open_clip tag for that architecture, or a checkpoint file."""

    int8: bool = True
    """Run ViT-B models in 8-bit integers on x86 CPUs without AMX; false keeps floating point."""


class Encoder:
    """Any open_clip model. Threads may share it."""

    def __init__(self, config: EncoderConfig) -> None:
        self._names = (config.model, config.pretrained)
        key = ("clip", self._names, [file_stamps(name) for name in self._names])
        self.network = Network(self._source, config, key, config.int8)
        self._key, self._threads = key, config.threads
        self._int8_text = config.int8 and is_siglip2(config.model) and bool(instructions())
        entry = digest(key, self.fingerprint) + ("-int8" if self._int8_text else "")
        self._database = cache_dir("texts") / f"{entry}.sqlite"
        self._shipped = shipped_texts(self.network.card)
        self._text_lock = threading.Lock()
        self._text_tower: Callable[[Sequence[str]], np.ndarray] | None = None

    @property
    def fingerprint(self) -> str:
        """Identifies the image tower's weights; every fitted file records it."""
        return self.network.card.fingerprint

    def embed_images(self, images: Images, norms: np.ndarray | None = None) -> np.ndarray:
        """Return unit vectors, (images, width), under a normalisation set or the model's own."""
        embeddings = self.network(images, norms)
        return embeddings / np.linalg.norm(embeddings, axis=-1, keepdims=True)

    def mid_layer(self, images: Images, norms: np.ndarray | None = None) -> np.ndarray:
        """Return the patch tokens after half of the blocks, (images, patches, channels)."""
        try:
            return self.network.output(1, images, norms)
        except IndexError:
            raise ModelError(f"{self.network.card.name} has no mid-layer. Use a ViT.") from None

    def embed_texts(self, sentences: Sequence[str]) -> np.ndarray:
        """Return unit vectors, (sentences, width). A sentence is embedded once per machine."""
        with self._text_lock:
            try:
                return self._embed_texts(sentences)
            except sqlite3.DatabaseError as error:
                if isinstance(error, sqlite3.OperationalError):  # Locked or read-only, but whole.
                    raise
            say(f"The cached {self._database} is damaged, and is made again.")
            self._database.unlink(missing_ok=True)
            return self._embed_texts(sentences)

    def _embed_texts(self, sentences: Sequence[str]) -> np.ndarray:
        with contextlib.closing(sqlite3.connect(self._database, timeout=60)) as database:
            if self._database.stat().st_size % database.execute("pragma page_size").fetchone()[0]:
                raise sqlite3.DatabaseError  # SQLite would read the rest of the page as zeros.
            database.execute("create table if not exists texts (text primary key, vector)")
            vectors: dict[str, bytes] = {}
            for text in sentences:
                if text in self._shipped:
                    vectors[text] = self._shipped[text].astype(np.float32).tobytes()
                else:
                    vectors.update(database.execute("select * from texts where text = ?", [text]))
            missing = sorted(set(sentences) - vectors.keys(), key=len)
            for start in range(0, len(missing), _TEXT_BATCH):
                batch = missing[start : start + _TEXT_BATCH]
                embedded = self.open_text_tower()(batch)
                rows = list(zip(batch, map(np.ndarray.tobytes, embedded), strict=True))
                with database:
                    database.executemany("insert or replace into texts values (?, ?)", rows)
                vectors.update(rows)
        return np.stack([np.frombuffer(vectors[sentence], np.float32) for sentence in sentences])

    def open_text_tower(self) -> Callable[[Sequence[str]], np.ndarray]:
        """Fetch and convert now what the first new sentence would otherwise wait for."""
        if self._text_tower is None and is_siglip2(self._names[0]):
            self._text_tower = MappedTextTower(
                self._names, self._key, self._int8_text, self._threads
            )
        elif self._text_tower is None:
            from focal_ros.scoring.clip import TextTower

            self._text_tower = TextTower(*self._names)
        return self._text_tower

    def _source(self) -> Source:
        from focal_ros.scoring.clip import image_source

        return image_source(*self._names)
