"""Write the files that are derived from a run's database."""

from pathlib import Path

import jinja2

from parevo.formats.files import atomic_file, write_json
from parevo.formats.rows import dump_row
from parevo.reporting.summary import summarize
from parevo.store.run import RunStore


def write_outputs(store: RunStore, folder: Path) -> None:
    summary = summarize(store)
    with atomic_file(folder / "attacks.jsonl") as file:
        file.writelines(map(dump_row, store.attacks()))
    write_json(folder / "summary.json", summary)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("parevo.reporting", ""), autoescape=True, undefined=jinja2.StrictUndefined
    )
    with atomic_file(folder / "report.html") as file:
        parts = templates.get_template("report.html").generate(summary=summary, attacks=store.attacks())
        file.writelines(part.encode() for part in parts)
