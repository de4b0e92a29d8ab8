"""Self-contained pages: they fetch nothing, and run no script but their own."""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from esophagus_suite import PRODUCT, __version__
from esophagus_suite.files.output import atomically
from esophagus_suite.pictures.saving import embedded
from esophagus_suite.reports.summaries import DISCLAIMER


def write_page(template: str, path: Path, **content: object) -> None:
    """Render a template of this folder, which extends `page.html`."""
    templates = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(embedded=embedded, shown=shown)
    script = files(__package__).joinpath("sorting.js").read_text("utf-8")
    page = templates.get_template(template).render(
        product=f"{PRODUCT} {__version__}",
        disclaimer=DISCLAIMER,
        script=script,
        script_digest=b64encode(sha256(script.encode()).digest()).decode("ascii"),
        **content,
    )
    with atomically(path) as draft:
        draft.write_text(page, encoding="utf-8")


def shown(value: object, style: str = ".3f") -> str:
    """A cell's text: `style` formats a number or both ends of an interval."""
    if isinstance(value, tuple):
        return " to ".join(shown(end, style) for end in value)
    if value is None or value != value:
        return "\N{EN DASH}"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, float):
        return str(value)
    if style == "p":
        return "< 0.001" if value < 0.001 else f"{value:.3f}"
    return format(value, style)
