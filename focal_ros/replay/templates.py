"""Fills the templates in `pages/`. Each gives one file that requests nothing."""

import base64
import hashlib
from collections.abc import Sequence
from pathlib import Path

import jinja2

from focal_ros.replay import wording

_PAGES = Path(__file__).parent / "pages"


def fill(template: str, scripts: Sequence[str] = (), /, **values: object) -> str:
    """Return a page in which all values are escaped, and no script but `scripts` may run."""
    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_PAGES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    pages.filters.update(
        base64=as_base64,
        counted=wording.counted,
        duration=wording.duration,
        percent=wording.percent,
    )
    script = "".join((_PAGES / name).read_text("utf-8") for name in scripts)
    script_hash = as_base64(hashlib.sha256(script.encode()).digest())
    return pages.get_template(template).render(values, script=script, script_hash=script_hash)


def as_base64(data: bytes) -> str:
    """Encode bytes for a page."""
    return base64.b64encode(data).decode()
