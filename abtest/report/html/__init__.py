"""Pages that are one file each, and work offline. Each template extends base.html."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from abtest.report import formats
from abtest.version import __version__

if TYPE_CHECKING:
    import jinja2

_TEMPLATES = Path(__file__).parent / "templates"


def render(template: str, folder: Path = _TEMPLATES, **values: Any) -> str:
    """Fill in a file of `folder`. Text is escaped, and kept on one line unless it is `|e`."""
    return _environment(folder).get_template(template).render(**values)


@cache
def _environment(folder: Path) -> "jinja2.Environment":
    import jinja2
    from markupsafe import Markup

    def on_one_line(value: object) -> object:
        is_text = isinstance(value, str) and not isinstance(value, Markup)
        return formats.printable(str(value)) if is_text else value

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([folder, _TEMPLATES]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=on_one_line,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    environment.globals |= {
        "formats": formats,
        "version": __version__,
        "asset": lambda name: Markup((_TEMPLATES / name).read_text("utf-8")),
    }
    return environment
