"""report.html."""

from html import escape

from governance.engine.assessment import Assessment, Comparison
from governance.report import markdown


def render_page(subject: Assessment | Comparison) -> str:
    return f'<!doctype html><meta charset="utf-8"><pre>{escape(markdown.render(subject))}</pre>'
