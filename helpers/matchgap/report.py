"""The executed notebooks as one HTML file that needs no network."""

import html
import json
import re
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader
from latex2mathml.converter import convert
from nbconvert.filters import markdown2html_mistune

from matchgap import execution


def markdown(source: str) -> str:
    """HTML with formulas as MathML, and links between notebooks turned into links within the page."""

    def mathml(match: re.Match[str]) -> str:
        return convert(html.unescape(match[2]), display="block" if match[1] == "$$" else "inline")

    page = re.sub(r"(\$\$?)(.+?)\1", mathml, markdown2html_mistune(source), flags=re.DOTALL)
    return re.sub(r'href="(\w+)\.ipynb"', r'href="#\1"', page)


def build(notebooks: dict[str, Path | None], provenance: dict[str, Any]) -> str:
    """`notebooks` has None for those without current results."""
    environment = Environment(loader=PackageLoader("matchgap", "."), autoescape=True, trim_blocks=True)
    return environment.get_template("report.html.jinja").render(
        notebooks={name: path and execution.read(path).cells for name, path in notebooks.items()},
        datasets=provenance["settings"]["dataset"],
        quick=provenance["quick"],
        provenance=json.dumps(provenance, indent=2, ensure_ascii=False),
        markdown=markdown,
    )
