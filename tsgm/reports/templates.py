"""Pages from the templates in this folder. Every value is escaped, and pictures travel inside the page."""

from base64 import b64encode
from collections.abc import Iterator, Mapping
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from PIL import Image

from tsgm.core.files import atomic
from tsgm.reports import palette
from tsgm.reports.frames import COLUMNS


def write_page(path: Path, template: str, **values: Any) -> None:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"palette": palette, "width": COLUMNS}
    environment.filters["css"] = lambda colour: f"#{bytes(list(colour)).hex()}"
    environment.filters["percent"] = lambda rate: f"{100 * rate:.1f}"
    page = environment.get_template(template).render(**values)
    with atomic(path) as partial:
        # A file name that is not valid Unicode should not cost a finished evaluation its report.
        partial.write_text(page, encoding="utf-8", errors="replace")


def data_uri(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{b64encode(content).decode()}"


def jpeg_uri(rgb: np.ndarray) -> str:
    jpeg = BytesIO()
    Image.fromarray(rgb).save(jpeg, "JPEG", quality=85, subsampling=0)
    return data_uri("image/jpeg", jpeg.getvalue())


def flattened(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Nested settings under the dotted keys that override them on the command line."""
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from flattened(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", list(value) if isinstance(value, tuple) else value
