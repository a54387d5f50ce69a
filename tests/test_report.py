"""The report in a browser, with labels that look like markup, mathematics, formulas and paths."""

import json
import os
import re
import shutil
import subprocess
from html import unescape

import numpy as np
import pandas as pd

from conftest import give_up
from made_up import STUDY, world, write_study
from matchgap import cli

LABELS = [
    "<script>alert(1)</script>",
    "$x$",
    "=1+1",
    "a/b",
    "女性",
    "مرد",
    "Мужчины",
    *(f"site {n}" for n in range(13)),
]
PROBE = """<iframe src="report.html" style="width: {width}px; border: 0"></iframe><pre id="found"></pre><script>
document.querySelector("iframe").onload = (event) => {{
  const page = event.target.contentDocument;
  found.textContent = JSON.stringify({{
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    scripts: page.scripts.length,
    requests: event.target.contentWindow.performance.getEntriesByType("resource").length,
    broken: [...page.images].filter((image) => !image.naturalWidth).length,
    unfolded: page.querySelectorAll("details[open]").length,
    text: page.body.innerText,
  }});
}};</script>"""


def test_twenty_awkward_groups_in_a_wide_and_a_narrow_window(tmp_path, request):
    browser = shutil.which("chromium") or give_up(request, "needs chromium")
    samples, embeddings = world(subjects=300, groups=LABELS)
    samples = samples.assign(subject="secret-" + samples.subject, quality=np.random.default_rng(0).random(len(samples)))
    study, out = write_study(tmp_path, "alpha = 0.01\nrank = 2\n" + STUDY, samples, embeddings), tmp_path / "out"
    assert cli.main(["run", str(study), "--out", str(out), "--quick", "--only", "01,03,04"]) == 0
    assert set(pd.read_csv(out / "tables/identification_rates.csv")["rank"]) == {2}

    flags = ["--headless", "--disable-gpu", "--disable-background-networking", "--disable-component-update"]
    flags += [
        "--no-first-run",
        "--allow-file-access-from-files",
        f"--user-data-dir={tmp_path / 'profile'}",
        "--dump-dom",
    ]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    for width in (1400, 360):
        (out / "probe.html").write_text(PROBE.format(width=width))
        dom = subprocess.run(
            [browser, *flags, (out / "probe.html").as_uri()], capture_output=True, text=True, timeout=120
        )
        found = json.loads(unescape(re.search(r'id="found">(.*?)</pre>', dom.stdout, re.DOTALL)[1]))
        text = found.pop("text")
        assert found == dict.fromkeys(["overflow", "scripts", "requests", "broken", "unfolded"], 0)
        assert [label for label in LABELS if label not in text] == []
        order = [text.index(heading) for heading in ("What differs", "cannot tell", "The notebooks", "Provenance")]
        assert order == sorted(order)
        assert ("99% intervals" in text, "95% interval" in text, "secret" in text) == (True, False, False)
