"""The audit's report in a real browser, which is given no name server."""

import html
import json
import re
import shutil
import subprocess

import numpy as np
import pytest
from simulated import add_case, drawn

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
HOSTILE = "=1+1 <b>"

READER = """<pre></pre>
<iframe src="out/report.html" width="680" onload="read(this.contentWindow)"></iframe>
<script>
function read(page) {
  const all = (selector) => Array.from(page.document.querySelectorAll(selector));
  const column = (place) => all(`#worklist td:nth-child(${place})`).map((cell) => cell.innerText);
  const found = { names: column(2), bold: all("b").length };
  const length = all("#worklist th").find((heading) => heading.innerText.startsWith("Length"));
  for (const order of ["up", "down"]) {
    length.click();
    found[order] = column(length.cellIndex + 1).map(Number);
  }
  found.drawn = all("img").map((image) => image.naturalWidth > 0);
  found.requests = page.performance.getEntriesByType("resource").map((each) => each.name);
  found.links = ["src", "href"].flatMap((key) => all(`[${key}]`).map((e) => e.getAttribute(key)));
  for (const sheet of page.document.styleSheets)
    for (const rule of sheet.cssRules)
      if (rule.media?.mediaText === "print") rule.media.mediaText = "all";
  found.overflow = all("html")[0].scrollWidth - all("html")[0].clientWidth;
  document.querySelector("pre").textContent = JSON.stringify(found);
}
</script>"""


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
def test_the_report_sorts_fetches_nothing_and_fits_the_paper(cli, tmp_path):
    rng, names = np.random.default_rng(0), [HOSTILE, *(f"case{number}" for number in range(6))]
    for number, name in enumerate(names):
        add_case(tmp_path / "cohort", name, drawn(rng, 2.0, length_mm=220 - 25 * number))
    rows = [f"{name},{'AB'[number % 2]}" for number, name in enumerate(names)]
    (tmp_path / "cohort/cases.csv").write_text("\n".join(["case,observer", *rows]))
    assert cli("audit", tmp_path / "cohort", "-o", tmp_path / "out").status == 0
    (reader := tmp_path / "reader.html").write_text(READER)
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    options = ["--headless", "--no-sandbox", "--allow-file-access-from-files", "--dump-dom"]
    command = [CHROMIUM, *offline, *options, f"--user-data-dir={tmp_path / 'profile'}"]
    page = subprocess.run([*command, reader.as_uri()], capture_output=True, text=True, timeout=120)
    found = json.loads(html.unescape(re.search("<pre>(.*)</pre>", page.stdout)[1]))

    assert (sorted(found["names"]), found["bold"]) == (names, 0)
    assert f"\n'{HOSTILE}," in (tmp_path / "out/cases.csv").read_text(encoding="utf-8")
    assert found["up"][0] < 100 < found["up"][-1]  # as numbers, not as text
    assert found["up"] == sorted(found["up"]) == found["down"][::-1]
    assert found["drawn"] == [True] * (len(names) + 3)
    assert found["requests"] == []
    assert all(link.startswith(("data:", "#")) for link in found["links"])
    assert found["overflow"] <= 0  # with the print style, at the width of A4 within its margins
