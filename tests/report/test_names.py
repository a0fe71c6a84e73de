"""Names are shortened so that they can be read, and stay distinct."""

import re
import xml.etree.ElementTree as ET

import pytest
from hypothesis import given
from hypothesis import strategies as st

import cubetools
from cubetools.results.renderers.names import short_names
from cubetools.signatures import function_name
from tests.support.cube_writer import Node, edit_anchor, omp, write_cube

VECTOR = "std::vector<std::pair<int, long>, std::allocator<std::pair<int, long> > >"


@pytest.mark.parametrize(
    ("signature", "name"),
    [
        (f"{VECTOR} Grid<T>::sweep(int) const", "Grid::sweep"),
        ("void (anonymous namespace)::relax(double*)", "relax"),
        ("double {anonymous}::norm(int)", "norm"),
        ("virtual const long unsigned int* const& A::at(int) const &", "A::at"),
        ("T twice(T) [with T = std::array<int, 3>; U = int [4]]", "twice"),
        ("solve(double*) [clone ._omp_fn.0] [clone .cold]", "solve"),
        ("std::string A::text[abi:cxx11]() const", "A::text"),
        ("Grid<T>::~Grid()", "Grid::~Grid"),
        ("double& Grid<T>::operator()(int, int)", "Grid::operator()"),
        ("Grid<T>::operator[](int)", "Grid::operator[]"),
        ("bool operator< <int>(A<int> const&, A<int> const&)", "operator<"),
        ("std::ostream& operator<<(std::ostream&, const A&)", "operator<<"),
        ("T* Ptr<T>::operator->() const", "Ptr::operator->"),
        ("A::operator unsigned long() const", "A::operator unsigned long"),
        ("void* operator new[](unsigned long)", "operator new[]"),
        ("void operators::apply(int)", "operators::apply"),
        ("run(int)::{lambda(int, double)#2}::operator()(int, double) const", "run::{lambda#2}"),
        ("A::run() const::<lambda(auto:1)> mutable [with auto:1 = int]", "A::run::<lambda>"),
        ("void each(void (*)(int), Real& (Domain::**)(int))", "each"),
        ("void (*handler(int, void (*)(int)))(int)", "handler"),
        ("decltype (f({parm#1})) call<F>(F)", "call"),
        ("std::enable_if<((3)>(2)), int>::type pick<3>(int)", "pick"),
        ("void gemm_kernel<float, 256u>(float const*, float*)", "gemm_kernel"),
        ("unsigned long const& std::max<unsigned long>", "std::max"),
        ("void thrust::launch<void ", "thrust::launch"),
        ("void ns::walk(Node*) depth=3", "ns::walk depth=3"),
        ("void ns::walk<int> [stub]", "ns::walk [stub]"),
        ("__heat_solver_MOD_step", "heat_solver::step"),
    ],
)
def test_a_signature_is_reduced_to_its_name(signature, name):
    assert function_name(signature) == name


@pytest.mark.parametrize(
    "text",
    [
        "!$omp for @a.c:3",
        "!$omp critical (update) @a.c:3",
        "Phase 2 (setup)",
        "step(3)",
        "no loop was found in main(int)",
        "pkg.mod:outer.<locals>.inner",
        "__main__:<module>",
        "<lambda>",
        "solve (heat.py:12)",
        "solve [heat.c:12]",
        "while i<n",
        "",
    ],
)
def test_other_text_stays(text):
    assert function_name(text) == text


@pytest.mark.parametrize(
    ("name", "room", "text"),
    [
        ("!$omp implicit barrier @/src/app/msort.c:57", 34, "!$omp implicit barrier @msort.c:57"),
        ("!$omp implicit barrier @msort.c:57", 29, "implicit barrier @msort.c:57"),
        ("!$omp implicit barrier @msort.c:57", 22, "implicit barrier @:57"),
        ("void Kripke::Core::Set::resize(int)", 15, "…Set::resize"),
        ("pack_kernel_module_mp_pack_left_", 15, "…pack_left_"),
        ("scipy.sparse.linalg:Solver.step", 15, "…Solver.step"),
        ("void a::Grid::operator()(int)", 18, "…Grid::operator()"),
    ],
)
def test_the_least_telling_part_goes_first(name, room, text):
    assert short_names({name: room}) == {name: text}


def test_what_tells_names_apart_stays():
    names = {
        f"void Grid<float>::sweep({VECTOR})": "Grid::sweep [float]",
        f"void Grid<double>::sweep({VECTOR})": "Grid::sweep [double]",
        f"void add({VECTOR}, int)": "add [int]",
        f"void add({VECTOR}, char)": "add [char]",
        f"void alone({VECTOR})": "alone",
    }
    assert short_names(dict.fromkeys(names, 24)) == names
    sides = [f"exchange_the_halo_{side}_with_all_neighbours" for side in ("north", "south")]
    north, south = short_names(dict.fromkeys(sides, 24)).values()
    assert "north" in north
    assert "south" in south


PIECES = ["a", "Bc", "_", "::", "<", ">", "(", ")", " ", "[", "]", "operator", "*", " > ", "#1"]
NAMES = st.lists(st.sampled_from([*PIECES, "!$omp ", " @", ":7", "x" * 20, "…"])).map("".join)


@given(st.dictionaries(NAMES, st.integers(8, 40)))
def test_any_names_fit_and_stay_distinct(rooms):
    texts = short_names(rooms, whole_up_to=40)
    assert len(set(texts.values())) == len(rooms)
    for name, room in rooms.items():
        assert len(texts[name]) <= room
        assert texts[name] == name or len(name) > room


def rows_with(word, text):
    assert max(map(len, text.splitlines())) <= 80
    rows = text.rpartition("---\n")[2].splitlines()
    return [re.split(r"  +", row) for row in rows if word in row]


def test_equal_regions_keep_the_caller_that_differs(tmp_path):
    def program(folder, time):
        def reduce():
            return Node(f"double reduce({VECTOR})", 0, 1, [Node("MPI_Allreduce", time)])

        steps = [Node(f"void {name}({VECTOR})", 0, 1, [reduce()]) for name in ("dot", "norm")]
        other = Node(f"void check({VECTOR})", time, 1, [Node("MPI_Allreduce", time)])
        return write_cube(tmp_path / folder, Node("main", 1.0, 1, [*steps, other]))

    result = cubetools.diff(program("a", 1.0), program("b", 2.0))
    callers = {row[1] for row in rows_with("MPI_Allreduce", result.render(table="nodes"))}
    assert callers == {"dot > reduce", "norm > reduce", "check"}
    assert f"void check({VECTOR})" in result.render("csv", "nodes")
    assert f"void check({VECTOR})" in result.render("json")


def test_functions_of_one_name_get_their_files(tmp_path):
    calls = [Node("setup", 1.0, file="mesh.c"), Node("setup", 2.0, file="field.c")]
    text = cubetools.tree(write_cube(tmp_path, Node("main", 1.0, 1, calls)), flat=True).render()
    files = [row[0].partition(":")[0] for row in rows_with("setup", text)]
    assert files == ["setup @field.c", "setup @mesh.c"]


def test_functions_of_one_name_get_a_bar_each(tmp_path):
    calls = [Node("setup", 1.0, file="mesh.c", line=3), Node("setup", 2.0, file="field.c", line=7)]
    result = cubetools.tree(write_cube(tmp_path, Node("main", 3.0, 1, calls)))
    labels = [each.get_text() for each in result.figures["top_regions"].axes[0].get_xticklabels()]
    assert [" ".join(each.split()) for each in labels] == [
        "main",
        "setup @field.c:7",
        "setup @mesh.c:3",
    ]


def test_a_deep_tree_keeps_its_rank_and_thread(tmp_path):
    node = omp("implicit barrier", "update_halo_kernel.f90:209", [1.0, 1.0, 1.0, 9.0])
    for level in range(11):
        node = Node(f"void level_{level}({VECTOR})", 0.001, 1, [node])
    path = write_cube(tmp_path, node, ranks=2, threads=2)
    (row,) = rows_with("barrier", cubetools.tree(path, spread=True).render())
    assert re.search(r"barrier.*:209$", row[0])
    assert row[-2:] == ["1", "1"]


def test_figures_and_pages_tell_instances_apart(tmp_path):
    names = [f"{VECTOR} Grid<{kind}>::sweep({VECTOR})" for kind in ("float", "double")]
    calls = [Node(name, 2.0) for name in names]
    result = cubetools.tree(write_cube(tmp_path, Node("main", 1.0, 1, calls)))
    labels = [each.get_text() for each in result.figures["top_regions"].axes[0].get_yticklabels()]
    assert set(labels) == {"Grid::sweep [float]", "Grid::sweep [double]", "main"}
    assert re.search(
        r'title="[^"]*Grid&lt;float[^"]*">Grid::sweep \[float\]', result.render("html")
    )
    assert r"Grid::sweep \[double\]" in result.render("markdown")


def test_control_characters_stay_text(tmp_path):
    runs = []
    for threads in (1, 2):
        main = Node("mainNAME", 1.0, 1, [Node("stepNAME", 1.0 / threads, 10**7)])
        path = write_cube(tmp_path / f"a\x1b[31m-{threads}t.cubex", main, threads=threads)
        edit_anchor(path, (rb"NAME", "\x1b[31m\x07\x9b\u202e".encode()))
        runs.append(path)
    results = [
        cubetools.tree(runs[1], spread=True),
        cubetools.diff(*runs),
        cubetools.scaling(runs),
        cubetools.filter(runs[0], tmp_path / "b\x1b.filter"),
        cubetools.report(runs),
    ]
    for result in results:
        for format in ("table", "markdown", "html"):
            text = result.render(format)
            assert not re.search("[\x1b\x07\x9b\u202e]", text)
            assert "x1b" in text
    results[0].plot(tmp_path / "tree.svg")
    assert r"step\x1b[31m\x07" in "".join(ET.parse(tmp_path / "tree.svg").getroot().itertext())
