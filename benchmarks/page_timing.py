"""Times a page in Chromium, and exits with 1 if it opens or answers too slowly.

python -m benchmarks.page_timing PAGE.html
"""

import shutil
import sys
from pathlib import Path

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
_MOST_OPENING_MS, _MOST_CLICK_MS = 1000, 100
_ROUNDS = 3
_CLICKED = [
    ".calls .row[role]:nth-child(3)",
    ".metrics .row[aria-selected=false]",
    ".metrics .row[aria-selected=false]",
    ".system .row",
    ".profile .tools button:nth-child(2)",
    ".calls .row[role]:nth-child(3)",
    ".profile .tools button:nth-child(3)",
    ".frame:nth-child(2)",
    ".timeline .tools + .tools button",
    ".timeline .tools + .tools button:last-child",
    ".timeline .tools button:nth-child(3)",
    ".timeline .tools button",
    ".table[open]:has(script) th:last-child",
]
# A task that is queued in an animation frame runs when that frame has been painted.
_PAINTED = "await new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
_OPEN = f"""async () => {{
    do {_PAINTED}; while (!document.querySelector(".ready"));
    return performance.now();
}}"""
_CLICK = f"""async (selector) => {{
    const target = document.querySelector(selector);
    target?.scrollIntoView();
    {_PAINTED};
    const start = performance.now();
    target?.click();
    {_PAINTED};
    return performance.now() - start;
}}"""


def main(file: str) -> None:
    """Of each step, the fastest round counts. Each round opens the page anew."""
    from playwright.sync_api import sync_playwright

    rounds = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)
        for _ in range(_ROUNDS):
            page = browser.new_page(viewport={"width": 1440, "height": 900})
            page.goto(Path(file).resolve().as_uri())
            rounds.append([page.evaluate(_OPEN), *(page.evaluate(_CLICK, x) for x in _CLICKED)])
            page.close()
    opening, *clicks = map(min, zip(*rounds, strict=True))
    slowest, selector = max(zip(clicks, _CLICKED, strict=True))
    print(f"opens in {opening:.0f} ms; slowest click {slowest:.0f} ms: {selector}", file=sys.stderr)
    sys.exit(opening > _MOST_OPENING_MS or slowest > _MOST_CLICK_MS)


if __name__ == "__main__":
    main(sys.argv[1])
