"""The page in real browsers."""

import io
import re
import shutil
import subprocess
from importlib.resources import files

import numpy as np
import pytest
from PIL import Image

import cubetools
from benchmarks.page_timing import CHROMIUM, OFFLINE
from cubetools.results.renderers import html
from tests.support.cube_writer import Node, write_cube
from tests.support.firefox import FIREFOX, firefox
from tests.support.paths import FIXTURES, SHARED
from tests.support.planted_runs import AWKWARD_NAMES, awkward, chain, mpi, task_run
from tests.support.traces import mpi_trace

sync_api = pytest.importorskip("playwright.sync_api")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on the PATH")
STEPS, LATE_STEP = 300, 280
MPI_COLOUR, CRITICAL_COLOUR = (242, 150, 100), (209, 0, 42)


@pytest.fixture(scope="module")
def browser():
    with sync_api.sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)
        yield chromium
        chromium.close()


@pytest.fixture
def visit(browser, tmp_path):
    """Opens HTML, and afterwards checks that it made no request and no complaint."""
    trouble, contexts = [], []

    def opened(text, width=1280, address="", **options):
        file = tmp_path / "page.html"
        file.write_text(text, encoding="utf-8")
        contexts.append(browser.new_context(viewport={"width": width, "height": 800}, **options))
        page = contexts[-1].new_page()
        own = (file.as_uri(), "data:")
        page.on("request", lambda each: each.url.startswith(own) or trouble.append(each.url))
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(error.message))
        page.goto(file.as_uri() + address)
        if options.get("java_script_enabled", True):
            page.wait_for_selector(".cubetools:not(.ready)", state="detached")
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


def solver(sweep=(60.0,) * 8):
    """Eight ranks, each with 1 s more in `norm` under `solve` than under `setup`."""
    solve = Node("solve", 1.0, 1, [Node("norm", 2.0), Node("sweep", list(sweep), 7)])
    light = [Node("parse", 0.0, 1, [Node("tokenize", 0.001)]), Node("tidy", 0.002)]
    setup = Node("setup", 9.0, 1, [Node("norm", 1.0), *light])
    return Node("main", 10.0, 1, [setup, solve, mpi("MPI_Wait", [137 - x for x in sweep])])


@pytest.fixture(scope="module")
def uneven(tmp_path_factory):
    loads = (60, 60, 120, 121, 60, 60, 119, 60)
    run = write_cube(tmp_path_factory.mktemp("uneven"), solver(loads), ranks=8)
    return cubetools.report(run).render("html")


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    """Rank 1 works 1 ms and sends to rank 0, which waits for it. Once it works 21 ms."""
    folder = tmp_path_factory.mktemp("traced") / "run"
    with mpi_trace(folder) as trace:
        send, receive = (
            trace.define.region(
                name, paradigm=trace.wait.paradigm, region_role=trace.wait.region_role
            )
            for name in ("MPI_Send", "MPI_Recv")
        )
        (first, second), now = trace.ranks, 0
        for rank in trace.ranks:
            rank.enter(0, trace.main)
        for step in range(STEPS):
            late = now + (21_000 if step == LATE_STEP else 1_000)
            for rank, until, call in (first, now + 500, receive), (second, late, send):
                rank.enter(now, trace.work)
                rank.leave(until, trace.work)
                rank.enter(until, call)
            second.mpi_send(late, 0, trace.world, 0, 4_000)
            second.leave(late + 10, send)
            first.mpi_recv(late + 20, 1, trace.world, 0, 4_000)
            first.leave(late + 20, receive)
            now = late + 20
        for rank in trace.ranks:
            rank.leave(now, trace.main)
    return cubetools.report(folder)


@pytest.fixture(scope="module")
def trace_page(traced):
    return traced.render("html")


def names(view, pane=".calls"):
    return view.locator(f"{pane} .row .label").all_text_contents()


def press(view, label):
    view.get_by_role("button", name=label, exact=True).first.click()


def choose(view, label):
    view.get_by_role("option").get_by_text(label, exact=True).first.click()


def tip_at(page, target, x, y):
    target.scroll_into_view_if_needed()
    box = target.bounding_box()
    target.hover(position={"x": x * box["width"], "y": y * box["height"]})
    return page.locator(".tip:visible").text_content()


@pytest.mark.parametrize("width", [360, 1280])
def test_every_section_fits_the_window(visit, everything, width):
    page = visit(everything, width)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    for section in ("tree", "tasks", "cutoff", "diff", "scaling", "phases", "contention"):
        assert page.locator(f"#{section} figure svg").first.is_visible()
    lanes = page.locator(".lanes").bounding_box()
    assert lanes["x"] + lanes["width"] <= width


def test_each_link_leads_to_its_evidence(visit, everything):
    page = visit(everything)
    ids = page.evaluate("[...document.querySelectorAll('[id]')].map(each => each.id)")
    targets = page.evaluate("[...document.links].map(each => each.hash.slice(1).split('&')[0])")
    assert len(ids) == len(set(ids)) and set(targets) <= set(ids)
    link = page.locator("a.evidence").first
    link.click()
    target = page.locator(link.get_attribute("href").partition("&")[0])
    sync_api.expect(target).to_be_in_viewport()


def test_it_reads_without_javascript(visit, everything):
    page = visit(everything, java_script_enabled=False)
    assert page.locator("#findings .headline").first.is_visible()
    assert page.locator("#tree-table-nodes td").first.inner_text() == "fib"


def test_no_two_files_of_the_script_use_one_name():
    script = "".join(each.read_text("utf-8") for each in (files(html) / "script").iterdir())
    declared = re.findall(r"^(?:export |async )*(?:const|function|class) (\w+)", script, re.M)
    assert len(declared) == len(set(declared)) > 50


def test_the_tree_opens_on_the_hot_path_and_folds_noise(visit, uneven):
    view = visit(uneven).locator("#tree-view")
    assert names(view) == ["main", "solve", "sweep", "norm", "MPI_Wait", "setup"]
    choose(view, "setup")
    assert names(view)[-2:] == ["norm", "2 more"]
    choose(view, "2 more")
    assert names(view)[-3:] == ["norm", "tidy", "parse"]
    view.page.keyboard.press("ArrowLeft")
    assert names(view)[-1] == "setup"
    view.get_by_role("searchbox").fill("TOKEN")
    assert names(view) == ["main", "setup", "parse", "tokenize"]


def test_the_three_panes_are_linked(visit, uneven):
    view = visit(uneven).locator("#tree-view")
    system = view.locator(".system")
    assert "to 121 s on rank 3. Outliers: ranks 2-3, 6, with a mean of 120 s" in system.inner_text()
    choose(view, "solve")
    press(view, "Inclusive")
    assert system.locator(".value").all_text_contents()[:3] == ["63.0 s", "63.0 s", "123 s"]
    choose(view, "visits")
    assert system.locator(".value").all_text_contents() == ["9"] * 8


def test_the_address_holds_the_view_and_back_works(visit, uneven):
    page = visit(uneven)
    view = page.locator("#tree-view")
    choose(view, "MPI_Wait")
    choose(view, "visits")
    sent = visit(uneven, address="#" + page.url.partition("#")[2])
    assert sent.locator(".system .headline").text_content() == "MPI_Wait: exclusive visits"
    page.go_back()
    sync_api.expect(view.locator(".system .headline")).to_have_text("MPI_Wait: exclusive time")
    page.go_back()
    sync_api.expect(view.locator(".system .headline")).to_have_text("sweep: exclusive time")


def test_a_mistyped_address_gives_the_usual_view(visit, uneven):
    wrong = "&".join(f"tree-view.{key}=-7e9" for key in ("node", "zoom", "view", "metric", "to"))
    page = visit(uneven, address=f"#nowhere&{wrong}")
    assert page.locator(".system .headline").text_content() == "sweep: exclusive time"


def test_a_finding_selects_its_place(visit, uneven):
    page = visit(uneven, address="#tree-view&tree-view.node=0&tree-view.metric=visits")
    page.locator("#findings").get_by_text("sweep in the call tree").first.click()
    sync_api.expect(page.locator("#tree-view")).to_be_in_viewport()
    assert page.locator(".system .headline").text_content() == "sweep: exclusive time"
    assert page.locator(".system .match").count() == 3


def test_the_flat_view_has_callers_and_callees(visit, uneven):
    view = visit(uneven).locator("#tree-view")
    press(view, "Flat")
    choose(view, "norm")
    callers = view.get_by_role("listbox", name="Callers").get_by_role("option")
    assert callers.all_text_contents() == ["16.0 ssolve", "8.00 ssetup"]
    assert view.locator(".system .value").all_text_contents() == ["3.00 s"] * 8
    callers.first.click()
    assert names(view, "[aria-label=Callees]") == ["sweep", "norm"]


def test_the_flame_graph_is_to_scale_and_zooms_by_keyboard(visit, uneven):
    def width(name):
        frame = view.locator(".frame", has_text=name).bounding_box()
        return frame["width"] / view.locator(".frames").bounding_box()["width"]

    page = visit(uneven)
    view = page.locator("#tree-view")
    press(view, "Flame graph")
    assert width("sweep") == pytest.approx(82.5 / 160, abs=0.005)
    view.locator(".frames .chosen").focus()
    for key in ("ArrowUp", "Enter"):
        page.keyboard.press(key)
    assert width("sweep") == pytest.approx(82.5 / 85.5, abs=0.005)
    assert view.locator(".crumbs span").text_content() == "all → main → solve"
    assert page.evaluate("document.activeElement.textContent").startswith("solve")
    page.keyboard.press("Escape")
    assert width("sweep") == pytest.approx(82.5 / 160, abs=0.005)


def test_a_diff_colours_by_change(visit, tmp_path):
    runs = [write_cube(tmp_path / str(x), solver([x] * 8), ranks=8) for x in (60, 100)]
    view = visit(cubetools.diff(*runs).render("html")).locator(".profile")
    press(view, "Flame graph")

    def redness(text):
        frame = view.locator(".frame", has_text=text)
        fill = frame.evaluate("each => getComputedStyle(each).backgroundColor")
        red, _, blue = map(float, re.findall(r"[\d.]+", fill))
        return red - blue

    assert redness("sweep +320 s") > 0.2 > abs(redness("setup 0 s"))
    assert redness("MPI_Wait -320 s") < -0.2


def test_a_stub_leads_to_its_task_tree(visit, tmp_path):
    page = visit(cubetools.tree(write_cube(tmp_path, task_run(4, 1, 1))).render("html"))
    press(page, "→ its task tree")
    assert page.locator(".row.task[aria-selected=true]").count() == 1
    press(page, "→ where it ran")
    assert page.locator(".row.stub[aria-selected=true]").count() == 1


def test_thinning_keeps_every_function_and_extreme(visit, tmp_path, monkeypatch):
    monkeypatch.setattr(html, "_PAGE_BYTES", 30_000)
    spike = np.where(np.arange(1000) == 777, 0.5, 0)
    shared = [
        [Node(f"f{k}", 0.01 * (k + 1) + spike * at / 20) for k in range(20)] for at in range(20)
    ]
    shared[3][0].children = [Node("needle", 1e-6 + 1e-5 * spike)]
    groups = [Node(f"group{at}", 0, 1, calls) for at, calls in enumerate(shared)]
    run = write_cube(tmp_path, Node("main", 0, 1, groups), ranks=250, threads=4)
    view = visit(cubetools.tree(run).render("html")).locator(".profile")
    assert any("merged to keep the page small" in name for name in names(view))
    view.get_by_role("searchbox").fill("needle")
    choose(view, "needle")
    system = view.locator(".system")
    assert "to 6.00 µs on rank 194, thread 1" in system.inner_text()
    assert "only the extremes" in system.inner_text()
    view.get_by_role("searchbox").fill("f0")
    press(view, "Flat")
    # 20 groups of 1,000 locations with 10 ms, and spikes of 0.5 s × (0 + … + 19) / 20.
    assert (
        view.locator("[aria-label=Functions] [role=option]")
        .first.text_content()
        .startswith("205 s")
    )


def test_one_of_100_000_locations_is_named_and_reached(visit, tmp_path):
    time = np.where(np.arange(100_000) == 54_321, 3.0, 1.0)
    run = write_cube(tmp_path, Node("main", time), ranks=25_000, threads=4)
    system = visit(cubetools.tree(run).render("html")).locator(".system")
    assert "Outliers: rank 13580, thread 1," in system.inner_text()
    for _ in range(2):
        system.get_by_role("option").filter(has_text="3.00 s").click()
    assert (
        system.get_by_role("option").filter(has_text="3.00 s").text_content()
        == "rank 13580, thread 13.00 s"
    )


def test_a_very_deep_tree(visit, tmp_path):
    page = visit(cubetools.tree(write_cube(tmp_path / "run", chain(5000))).render("html"))
    assert names(page)[0] == "4,921 callers above"
    lefts = page.locator(".calls .label").evaluate_all("all => all.map(each => each.offsetLeft)")
    assert (np.diff(lefts[1:]) > 0).all()
    press(page, "Flame graph")
    assert page.locator(".frame").count() == 60


@pytest.mark.skipif(not SHARED.exists(), reason="The shared data is missing")
def test_a_real_tree_has_all_its_functions(visit):
    run = SHARED / "public/profiles/scorep-1.2-large-tree"
    page = visit(cubetools.tree(run).render("html"))
    press(page, "Flat")
    choose(page, "43 more")
    assert len(names(page, "[aria-label=Functions]")) == 73


@pytest.mark.parametrize("room", [20_000, 4_000_000])
def test_the_worst_wait_has_its_calls_and_message(visit, traced, monkeypatch, room):
    monkeypatch.setattr(html, "_PAGE_BYTES", room)
    page = visit(traced.render("html"))
    view, lanes = page.locator(".timeline"), page.locator(".lanes")
    press(view, "Wait of 20.5 ms in MPI_Recv on rank 0")
    assert "MPI_Recv: 20.5 ms\nin main" in tip_at(page, lanes, 0.6, 0.1)
    assert "work: 21.0 ms" in tip_at(page, lanes, 0.6, 0.9)
    # The window has a half of the wait before it, and a quarter after.
    assert "4.00 kB from rank 1 to rank 0 in 20.0 µs" in tip_at(page, lanes, 6 / 7, 0.5)
    picture = Image.open(io.BytesIO(lanes.screenshot())).convert("RGB")
    upper, lower = (picture.getpixel((0.6 * picture.width, y * picture.height)) for y in (0.4, 0.9))
    assert (upper, lower) == (MPI_COLOUR, CRITICAL_COLOUR)
    assert ("merged into their callers" in view.inner_text()) == (room < 1e6)

    # A thinned table still sorts to its extremes.
    table = page.locator("#phases-table-iterations")
    table.locator("summary").click()
    table.get_by_role("columnheader", name="Duration").click()
    assert table.locator("tbody tr").first.locator("td").last.text_content() == "21.0 ms"
    assert ("The page holds" in table.inner_text()) == (room < 1e6)


def test_the_timeline_zooms_and_pans(visit, trace_page):
    page = visit(trace_page)
    lanes = page.locator(".lanes")
    assert page.locator(".marks .slow, .marks .periodic, .marks .window").count() == 3
    assert tip_at(page, lanes, 0.5, 0.1).startswith("rank 0 at 163 ms")
    for key in ("+", "ArrowRight"):
        lanes.press(key)
    assert tip_at(page, lanes, 0.5, 0.9).startswith("rank 1 at 196 ms")
    page.mouse.down()
    assert tip_at(page, lanes, 0.7, 0.9).startswith("rank 1 at 196 ms")


def test_plots_give_their_values(visit, trace_page):
    page = visit(trace_page)
    matrix = page.locator("#waits-figure-partners svg")
    assert tip_at(page, matrix, 0.3, 0.2) == "1.20 MB\nSending rank 1\nReceiving rank 0"
    assert "470 ms" in tip_at(page, page.locator("#tree-figure-top_regions svg"), 0.2, 0.2)


def test_options_come_with_their_command(visit, trace_page):
    codes = visit(trace_page).locator("#phases code").all_text_contents()
    assert any(re.fullmatch(r"cubetools phases \S+ --cut DIR", each) for each in codes)
    assert all(each.startswith("cubetools phases") for each in codes if "--" in each)


def test_the_dark_theme_is_for_screens(visit, uneven):
    page = visit(uneven, color_scheme="dark")
    paper = "getComputedStyle(document.querySelector('.cubetools')).backgroundColor"
    assert page.evaluate(paper) == "rgb(20, 25, 31)"
    page.emulate_media(media="print")
    assert page.evaluate(paper) == "rgb(255, 255, 255)"


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="Poppler is not on the PATH")
def test_print_repeats_headings_and_keeps_the_flame_graph(visit, trace_page, tmp_path):
    address = "#phases-table-iterations&phases-table-iterations.rows=150&tree-view.view=flame"
    visit(trace_page, address=address).pdf(path=tmp_path / "page.pdf")
    text = subprocess.check_output(["pdftotext", "-layout", tmp_path / "page.pdf", "-"], text=True)
    assert len(re.findall(r"Iteration +Start +Duration\n", text)) >= 3
    assert re.search(r"150 of \d+ rows", text)
    sheet = str(1 + text[: text.index("FLAME GRAPH")].count("\f"))
    words = ["pdftoppm", "-r", "40", "-f", sheet, "-l", sheet, tmp_path / "page.pdf"]
    assert subprocess.check_output(words).count(bytes(MPI_COLOUR)) > 200


def test_names_stay_text(visit, tmp_path):
    runs = [write_cube(tmp_path / f"<b>{scale}", awkward(scale)) for scale in (1, 2)]
    page = visit(cubetools.report(runs).render("html"))
    view = page.locator("#tree-view")
    rows = view.locator(".calls [role=option]").all()
    assert set(AWKWARD_NAMES) <= {tip_at(page, row, 0.1, 0.5).partition("\n")[0] for row in rows}
    press(view, "Flame graph")
    assert view.locator(".frame", has_text="</script>").count() == 1
    assert page.evaluate("window.broken") is None and "app</title>" in page.title()
    assert (
        page.locator("img, small b").count() == 0
        and page.locator("script:not([type])").count() == 1
    )


def test_notebook_outputs_work_side_by_side_and_touch_nothing_else(visit):
    output = cubetools.tree(FIXTURES / "tasks" / "scorep-queens-2t")._repr_html_()
    page = visit(f"<meta charset=utf-8><h2 id=own>Notes</h2>{output}{output}")
    first, second = page.locator(".profile").all()
    press(second, "Flame graph")
    assert (first.locator(".frames").count(), second.locator(".frames").count()) == (0, 1)
    assert page.locator("figure svg").count() == 2 and "#" not in page.url
    assert page.evaluate("getComputedStyle(own).color") == "rgb(0, 0, 0)"


@pytest.mark.skipif(not FIREFOX, reason="Firefox is not on the PATH")
def test_firefox(trace_page, tmp_path):
    def text_of(selector):
        return command("GetElementText", id=find(selector))

    def find(selector):
        return next(iter(command("FindElement", using="css selector", value=selector).values()))

    (tmp_path / "page.html").write_text(trace_page, encoding="utf-8")
    with firefox(tmp_path) as command:
        command("SetTimeouts", implicit=30_000)
        command(
            "Navigate", url=(tmp_path / "page.html").as_uri() + "#tree-view&tree-view.view=flat"
        )
        assert text_of(".ready #tree-view .system .headline") == "work: exclusive time"
        command("ElementClick", id=find("#tree-view .tools button:nth-child(3)"))
        command("ElementSendKeys", id=find(".frames .chosen"), text="\ue007")
        assert text_of(".crumbs span").endswith("main → work")
        command("Back")
        assert text_of(".crumbs span") == "all"
        command("ElementClick", id=find(".timeline .marks .wait"))
        assert text_of(".timeline .marks .wait").startswith("Wait of 20.5 ms")
        painted = "return arguments[0].getContext('2d').getImageData(99, 60, 1, 1).data.join()"
        lanes = command("FindElement", using="css selector", value=".lanes")
        assert command("ExecuteScript", script=painted, args=[lanes]) == "242,150,100,255"
