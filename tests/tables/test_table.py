import os
import threading

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cubetools import InputError
from cubetools.formats.tables import is_table
from cubetools.formats.tables.columns import ValueType, Wanted
from cubetools.formats.tables.headings import TIME_ALIASES
from cubetools.formats.tables.reader import has_columns, read_table

COLUMNS = (
    Wanted("name", ValueType.LABEL, required=False),
    Wanted("tasks", ValueType.WHOLE, positive=True),
    Wanted("time_s", ValueType.SECONDS, TIME_ALIASES),
)
CLEAN = {"tasks": [14, 2185], "time_s": [0.25, 1234.5]}
reusing_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def values(table, name):
    return [row[name] for row in table.rows()]


@pytest.fixture
def read(tmp_path):
    def parsed(content):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, COLUMNS)

    return parsed


@pytest.mark.parametrize(
    "text",
    [
        "tasks,time_s\n14,0.25\n2185,1234.5",
        "\ufefftasks,time_s\r\n14,0.25\r\n2185,1234.5\r\n",
        "tasks,time_s\r14,0.25\r2185,1234.5\r",
        "Time (s); Number of tasks ;\n0,25;14;\n;;\n1.234,5;2.185;\n",
        "sep=;\ntasks;seconds\n14;0,25\n2\u00a0185;1\u202f234,5\n",
        'tasks,time_s\n"14","0,25"\n"2185","1234,5"\n',
        'tasks, time_s\n14, 0.25\n"2,185", "1,234.5"\n',
        "TASKS\tTIME_S\n14.0\t2.5e-1\n2'185\t1.2345D3\n",
        "# tasks   time\n   14    0.25\n 2185  1234.5\n",
        "| tasks | time [ms] |\n|---:|:--|\n| 14 | 250 |\n| 2185 | 1234500 |\n",
        "```csv\ntasks,time_ms\n14,250\n2185,1234.5 s\n```\n",
        "Tasks over time\n\n# today\ntasks,time\n-,ms\n14,250\n2185,1234500\n",
        "tasks,time\n14,250000 µs\n2185,20m34.5s\n",
        "tasks,elapsed\n14,0:00.25\n2185,0-00:20:34.5\n",
        "tasks,time_s\n\uff11\uff14,0.25\ntasks,time_s\n2185,1234.5\nTotal,1234.75\n",
        "note,tasks,time_s,name\nfirst,14,0.25,\n,2185,1234.5,\n",
    ],
)
def test_every_spelling_gives_the_clean_values(read, text):
    table = read(text)
    columns = {name: values(table, name) for name in table.used}
    assert columns == {name: pytest.approx(values) for name, values in CLEAN.items()}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("tasks,time_s\n", "no rows"),
        ("tasks,speed\n1,2\n", "no column 'time_s'"),
        ("tasks,time,time\n1,2,3\n", "could both be"),
        ("tasks,time_s\n14,0,25\n", "line 2: '25' stands under no heading"),
        ("tasks,time_s,\n14,0,25\n", "line 2: '25' stands under no heading"),
        ("tasks;time_s\n14;1,234\n", "line 2: time_s '1,234' could be 1.234 or 1234"),
        ("tasks;time_s\n14;1.234\n", "could be 1.234 or 1234"),
        ("tasks,time_s\n500,2.5\n1.000,1.5\n", "line 3: tasks '1.000' could be 1 or 1000"),
        ("tasks,time_s\n14,1:30\n", "line 2: time_s '1:30' is not a time"),
        ("tasks,time_s\n\n14,about 3\n", "line 3: time_s 'about 3'"),
        ("tasks,time_s\n14,NaN\n", "no usable value"),
        ("tasks,time_s\n14,1e999\n", "is not a time"),
        ("tasks,time_s\n14,1e300\n", "Check its exponent"),
        ("tasks,time_s\n14,-1\n", "0 or more"),
        ("tasks,time_s\n0,1\n", "above 0"),
        ("tasks,time_s\n1,1\n2_4,1\n", "line 3: tasks '2_4' is not a number"),
        ("tasks,time_s\n1.5,1\n", "not a whole number"),
        ("tasks,time (cycles)\n1,1\n", "is in 'cycles'"),
        ("tasks (millions),time\n1,1\n", "Write values in full"),
        ("tasks,time_min\n1,1\n", "no column 'time_s'"),
        ("name,tasks,time\na,1,1\n,2,1\n", "line 3: name is empty"),
        ('tasks,time,name\n1,1,"a\n2,1,b\n3,1,c\n', "line 2: a quote is not closed"),
        ("tasks,time\n1,1\n".encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_what_cannot_be_read_is_named(read, text, message):
    with pytest.raises(InputError, match=r"table\.csv") as refusal:
        read(text)
    assert message in str(refusal.value)


def test_rows_know_their_lines(read):
    assert read('title\n\nname,tasks,time\n"a\nb",1,1\n\nc,2,1\n').lines == [4, 7]


def test_spellings_of_a_label_become_the_commonest(read):
    rows = read("name,tasks,time\nMesh.,1,1\nmesh,2,1\nmesh,3,1\ne\u0301,1,1\né,2,1\n")
    assert values(rows, "name") == ["mesh", "mesh", "mesh", "é", "é"]
    assert "'Mesh.' is read as 'mesh'" in rows.warnings[0]


def test_a_series_named_total_is_kept(read):
    assert len(read("name,tasks,time\ntotal,1,2\ntotal,2,1\n").lines) == 2


def test_a_row_that_is_commented_out_is_reported(read):
    rows = read("name,tasks,time\na,1,2\n#a,2,1\n# a remark\n")
    assert len(rows.lines) == len(rows.warnings) == 1


def test_an_oversized_table_is_refused(read):
    with pytest.raises(InputError, match="limit of 100 MB"):
        read("tasks,time\n" + "1,1\n" * 25_000_000)


def test_a_pipe_is_a_table(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    assert is_table(pipe)
    writer = threading.Thread(target=pipe.write_text, args=("tasks,time\n3,1\n",))
    writer.start()
    assert values(read_table(pipe, COLUMNS), "tasks") == [3]
    writer.join()


def test_predicates(tmp_path):
    (table := tmp_path / "a.CSV").write_text("Tasks;Seconds\n1;2\n")
    (folder := tmp_path / "runs.csv").mkdir()
    assert is_table(table) and not is_table(folder) and not is_table("profile.cubex")
    assert has_columns(table, COLUMNS)
    assert not has_columns(table, [Wanted("depth", ValueType.WHOLE)])
    assert not has_columns(folder, COLUMNS)


@reusing_folder
@given(
    st.lists(st.tuples(st.integers(1, 10**12), st.floats(1e-3, 1e7)), min_size=1, max_size=5),
    st.sampled_from([(",", ".", ""), (";", ",", "."), ("\t", ".", ","), (";", ",", " ")]),
)
def test_numbers_survive_every_locale(read, rows, locale):
    separator, mark, group = locale
    local = str.maketrans({".": mark, ",": group})
    lines = [
        (f"{tasks:,}".translate(local), f"{time:,.4f}".translate(local)) for tasks, time in rows
    ]
    table = read("\n".join(separator.join(cells) for cells in [("tasks", "time"), *lines]))
    assert values(table, "tasks") == [tasks for tasks, _ in rows]
    assert values(table, "time_s") == pytest.approx([time for _, time in rows], abs=1e-4)


@reusing_folder
@given(st.text(alphabet='019.,;:"#e-ms \n\t|²٣', max_size=30))
def test_any_text_is_read_or_refused(read, text):
    try:
        rows = read("tasks,time\n" + text)
    except InputError as refusal:
        assert "table.csv" in str(refusal)
    else:
        assert min(values(rows, "tasks")) > 0 and min(values(rows, "time_s")) >= 0
