import shutil
import subprocess

import pytest

# Stands in for Score-P's user interface, and prints what it is told.
SCOREP_USER = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
typedef char *SCOREP_User_RegionHandle;
#define SCOREP_USER_INVALID_REGION NULL
#define SCOREP_USER_REGION_INIT(handle, name, type) handle = strcpy((char *)malloc(32), name);
#define SCOREP_USER_REGION_ENTER(handle) printf("+%s ", handle);
#define SCOREP_USER_REGION_END(handle) printf("-%s ", handle);
"""
PROGRAM = r"""
#include "cubetools_depth.h"
static int visit(int depth) {
    CUBETOOLS_DEPTH(depth);
    if (depth != 0) return 0;
    return visit(300) + visit(-1) + visit(1 << 20);
}
static void sized(long long n) { CUBETOOLS_SIZE(n); }
int main(void) {
    const long long sizes[] = {-5, 7, 9, 1000, 1023, 1024, 9223372036854775807};
    for (int at = 0; at < 7; at++) sized(sizes[at]);
    return visit(0);
}
"""


@pytest.mark.parametrize(("compiler", "source"), [("gcc", "a.c"), ("g++", "a.cpp")])
@pytest.mark.parametrize("is_measured", [True, False])
def test_every_way_out_closes_the_tag(tmp_path, run, compiler, source, is_measured):
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is absent")
    (tmp_path / "scorep").mkdir()
    (tmp_path / "scorep/SCOREP_User.h").write_text(SCOREP_USER)
    (tmp_path / source).write_text(PROGRAM)
    (tmp_path / "cubetools_depth.h").write_text(run("header").stdout)
    flags = ["-I.", "-Wall", "-Wextra", "-Werror", *["-DSCOREP_USER_ENABLE"] * is_measured]
    subprocess.run([compiler, *flags, source, "-o", "a"], cwd=tmp_path, check=True)
    printed = subprocess.run([tmp_path / "a"], capture_output=True, text=True, check=True).stdout
    sizes = [f"{way}size={n}" for n in (0, 7, 8, 896, 896, 1024, 7 << 60) for way in "+-"]
    depths = ["+depth=0", "+depth=300", "-depth=300", "-depth=0"]
    assert printed.split() == (sizes + depths) * is_measured


def test_the_header_can_be_written_to_a_file(tmp_path, run):
    assert run("header", "-o", tmp_path / "depth.h").exit_code == 0
    assert (tmp_path / "depth.h").read_text() == run("header").stdout
