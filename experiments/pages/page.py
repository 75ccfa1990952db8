"""One self-contained HTML page. Every text in it is escaped."""

import base64
from dataclasses import dataclass, field
from pathlib import Path

import jinja2
from matplotlib.figure import Figure

from ..store import keys
from ..store.folder import Folder
from . import figures
from .tables import Table


@dataclass
class Section:
    title: str
    paragraphs: list[str] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    png: bytes | None = None
    command: str = ""
    details: Table | None = None  # folded away, as the full settings


def save_figure(out: Folder, name: str, figure: Figure) -> bytes:
    """Beside the page, as PNG and PDF. Returns the PNG."""
    stem = f"report-{keys.slug(name)}"
    out.write(f"figures/{stem}.pdf", figures.encode(figure, "pdf"))
    out.write(f"figures/{stem}.png", png := figures.encode(figure, "png"))
    return png


def write_page(out: Folder, title: str, introduction: str, sections: list[Section]) -> None:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    template = environment.from_string(Path(__file__).with_name("page.html").read_text("utf-8"))
    out.write(
        "report.html",
        template.render(title=title, introduction=introduction, sections=sections),
    )
