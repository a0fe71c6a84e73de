"""The page in a real browser."""

import shutil

import pytest

import cubetools
from tests.support.cube_writer import Node, write_cube
from tests.support.paths import FIXTURES
from tests.support.planted_runs import AWKWARD_NAMES, awkward, chain

sync_api = pytest.importorskip("playwright.sync_api")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on the PATH")

_OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    with sync_api.sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=CHROMIUM, args=_OFFLINE)
        yield chromium
        chromium.close()


@pytest.fixture
def visit(browser, tmp_path):
    """Opens HTML, and afterwards checks that it made no request and no complaint."""
    trouble, contexts = [], []

    def opened(html, width=1280, **options):
        file = tmp_path / "page.html"
        file.write_text(html, encoding="utf-8")
        contexts.append(browser.new_context(viewport={"width": width, "height": 800}, **options))
        page = contexts[-1].new_page()
        own = (file.as_uri(), "data:")
        page.on("request", lambda each: each.url.startswith(own) or trouble.append(each.url))
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(error.message))
        page.goto(file.as_uri())
        return page

    yield opened
    for context in contexts:
        context.close()
    assert trouble == []


@pytest.fixture(scope="module")
def everything():
    return cubetools.report(
        FIXTURES / "tasks" / "scorep-fib-1t",
        FIXTURES / "tasks" / "scorep-fib-2t",
        FIXTURES / "traces" / "scorep-few-steps",
        FIXTURES / "tables" / "contention.csv",
    ).render("html")


@pytest.fixture
def tree(visit, tmp_path):
    solve = Node("solve", 1.0, 1, [Node("assemble", 20.0), Node("sweep", 60.0)])
    setup = Node("setup", 9.0, 1, [Node("parse", 0.0, 1, [Node("tokenize", 0.001)])])
    profile = write_cube(tmp_path / "run", Node("main", 10.0, 1, [setup, solve]))
    return visit(cubetools.report(profile).render("html")).locator("#tree .tree")


def names(tree):
    return [name.strip() for name in tree.locator("tr:not([hidden]) td.name").all_text_contents()]


@pytest.mark.parametrize("width", [360, 1280])
def test_every_section_fits_the_window(visit, everything, width):
    page = visit(everything, width)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    for section in ("tree", "tasks", "cutoff", "diff", "scaling", "phases", "contention"):
        assert page.locator(f"#{section} figure svg").first.is_visible()


def test_each_link_leads_to_its_evidence(visit, everything):
    page = visit(everything)
    ids = page.evaluate("[...document.querySelectorAll('[id]')].map(each => each.id)")
    targets = page.evaluate("[...document.links].map(each => each.getAttribute('href').slice(1))")
    assert len(ids) == len(set(ids)) and set(targets) <= set(ids)
    link = page.locator("a.evidence").first
    link.click()
    sync_api.expect(page.locator(link.get_attribute("href"))).to_be_in_viewport()


def test_it_reads_without_javascript(visit, everything):
    page = visit(everything, java_script_enabled=False)
    assert page.locator("#findings .headline").first.is_visible()
    assert names(page.locator("#tree .tree"))[0] == "fib"


def test_folding(tree):
    assert names(tree) == ["main", "setup", "solve", "assemble", "sweep"]
    tree.get_by_label("Fold or unfold solve").click()
    tree.get_by_label("Fold or unfold setup").press("Enter")
    assert names(tree) == ["main", "setup", "parse", "solve"]
    tree.get_by_text("Unfold all").click()
    assert len(names(tree)) == 7
    tree.get_by_text("Fold all", exact=True).click()
    assert names(tree) == ["main"]


def test_searching_shows_a_hidden_row_with_its_callers(tree):
    before = names(tree)
    tree.get_by_role("searchbox").fill("TOKEN")
    assert names(tree) == ["main", "setup", "parse", "tokenize"]
    assert tree.locator("output").text_content() == "1 found"
    tree.get_by_role("searchbox").fill("")
    assert names(tree) == before


def test_sorting_keeps_children_under_their_parent(tree):
    before = names(tree)
    heading = tree.get_by_role("button", name="Inclusive")
    heading.click()
    assert names(tree) == ["main", "solve", "sweep", "assemble", "setup"]
    heading.click()
    heading.click()
    assert names(tree) == before


def test_the_flame_view_is_to_scale_and_zooms(tree):
    def width(name):
        frame = tree.locator(".frames button", has_text=name).bounding_box()
        return frame["width"] / tree.locator(".frames").bounding_box()["width"]

    tree.get_by_text("Flame view").click()
    assert width("sweep") == pytest.approx(0.6, abs=0.005)
    tree.locator(".frames button", has_text="solve").click()
    assert width("sweep") == pytest.approx(60 / 81, abs=0.005)


def test_a_very_deep_tree(visit, tmp_path):
    page = visit(cubetools.tree(write_cube(tmp_path / "run", chain(5000))).render("html"))
    assert "of 5,000 rows" in page.locator(".tree .thinned").text_content()
    page.get_by_role("button", name="Inclusive").first.click()
    page.get_by_text("Flame view").click()
    assert page.locator(".frames button").count() == 40


def test_names_stay_text(visit, tmp_path):
    runs = [write_cube(tmp_path / f"<b>{scale}", awkward(scale)) for scale in (1, 2)]
    page = visit(cubetools.report(runs).render("html"))
    tree = page.locator("#tree .tree")
    tree.get_by_text("Unfold all").click()
    assert set(AWKWARD_NAMES) <= set(names(tree))
    tree.get_by_text("Flame view").click()
    assert tree.locator(".frames button", has_text="</script>").count() == 1
    assert page.evaluate("window.broken") is None and "app</title>" in page.title()
    assert page.locator("img, small b").count() == 0 and page.locator("script").count() == 1


def test_notebook_outputs_work_side_by_side_and_style_nothing_else(visit):
    output = cubetools.tree(FIXTURES / "tasks" / "scorep-queens-2t")._repr_html_()
    page = visit(f"<meta charset=utf-8><h2 id=own>Notes</h2>{output}{output}")
    first, second = page.locator(".tree").all()
    second.get_by_text("Fold all", exact=True).click()
    assert len(names(second)) == 2 < len(names(first))
    assert page.locator("figure svg").count() == 2
    assert page.evaluate("getComputedStyle(own).color") == "rgb(0, 0, 0)"
