"""The names that a profile stores for native and generated code, against binutils' answers."""

import re
import shutil
import sqlite3
import struct
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import pytest

from lab import host, recording, service
from lab.host import run, words
from lab.workloads import workload

JIT = 2
PLAIN = {"main", "exported", "hidden_neighbour", "cloned"}


class Frame(NamedTuple):
    name: str
    file: str | None
    line: int
    declared_line: int
    language: int


def query(profile, sql, *values):
    with closing(sqlite3.connect(profile)) as database:
        database.text_factory = lambda text: text.decode()
        return database.execute(sql, values).fetchall()


def frames_in(profile, name, build_id=None):
    """By offset, for the objects with that file name. The frames come innermost first."""
    rows = query(
        profile,
        "SELECT offset, name, CAST(sources.path AS TEXT), lines.line, functions.line, language"
        " FROM objects JOIN locations ON object = objects.id"
        " JOIN lines ON location = locations.id JOIN functions ON function = functions.id"
        " LEFT JOIN sources ON lines.source = sources.id"
        " WHERE '/' || objects.path LIKE ?1 AND (?2 IS NULL OR build_id = ?2)"
        " ORDER BY offset, location, depth",
        f"%/{name}",
        build_id,
    )
    frames = {}
    for offset, *frame in rows:
        frames.setdefault(offset, []).append(Frame(*frame))
    return frames


def names_in(profile, name, build_id=None):
    return {one.name for frames in frames_in(profile, name, build_id).values() for one in frames}


def build_id_of(program):
    return re.search(r"Build ID: (\w+)", run(["readelf", "-n", program]))[1]


def symbols_of(program):
    rows = [line.split() for line in run(["nm", "-S", "--defined-only", program]).splitlines()]
    return {row[3]: (int(row[0], 16), int(row[1], 16)) for row in rows if len(row) == 4}


def overwrite_section(program, section, byte):
    pattern = rf"{re.escape(section)} +\w+ +\w+ (\w+) (\w+)"
    offset, size = re.search(pattern, run(["readelf", "-SW", program])).groups()
    with program.open("r+b") as file:
        file.seek(int(offset, 16))
        file.write(byte * int(size, 16))


def make_variants(folder):
    program = workload("names-gcc")
    run(["strip", "-o", folder / "stripped", program])
    run(["strip", "-g", "-o", folder / "no-dwarf", program])
    run(["strip", "-g", "-o", folder / "fortran-no-dwarf", workload("names-fortran")])
    (sections_offset,) = struct.unpack_from("Q", program.read_bytes(), 40)
    for name in ("truncated", "bad-dwarf", "bad-symbols"):
        shutil.copy(program, folder / name)
    with (folder / "truncated").open("r+b") as file:
        file.truncate(sections_offset + 100)
    overwrite_section(folder / "bad-dwarf", ".debug_abbrev", b"\xff")
    overwrite_section(folder / "bad-dwarf", ".debug_line", b"\x7f")
    overwrite_section(folder / "bad-symbols", ".symtab", b"\xf2")


@pytest.fixture(scope="module")
def programs(whorl):
    """One job that runs each program, and then deletes it."""
    host.require_root("eBPF")
    with host.scratch_folder() as folder:
        (folder / "bin").mkdir()
        for name in ("gcc", "clang", "cpp", "fortran"):
            shutil.copy(workload(f"names-{name}"), folder / "bin" / name)
        make_variants(folder / "bin")
        script = "for program in bin/*; do $program; rm $program; done"
        yield recording.record(folder, "sh", "-c", script), folder / "job.whorl"


@pytest.mark.parametrize("name", ["gcc", "clang", "cpp", "fortran"])
def test_lines_and_inlined_calls_are_those_of_addr2line(programs, name):
    """In these programs, an address in the code equals its offset in the file."""
    program = workload(f"names-{name}")
    found = frames_in(programs[1], name, build_id_of(program))
    found = {offset: frames for offset, frames in found.items() if frames[0].line}

    assert len(found) >= 5
    for offset, frames in found.items():
        output = run(["llvm-addr2line", "-i", "-e", program, hex(offset)])
        truth = re.findall(r"^(.*?):(\d+)", output, re.M)
        # A region that was inlined into its own wrapper is one frame.
        is_wrapped = name == "clang" and frames[-1].name == "in_parallel"
        expected = truth[: len(frames)] if is_wrapped else truth
        assert [(Path(frame.file).name, frame.line) for frame in frames] == [
            (Path(file).name, int(line)) for file, line in expected
        ]
        assert all(Path(frame.file).is_file() for frame in frames)


@pytest.mark.parametrize("name", ["gcc", "clang", "no-dwarf"])
def test_clones_and_regions_go_by_the_name_of_their_function(programs, name):
    names = names_in(programs[1], name)

    assert {"cloned.constprop.0", "in_parallel._omp_fn.0"} <= set(symbols_of(workload("names-gcc")))
    assert names >= PLAIN | {"in_parallel"}
    assert ("inlined" in names) == (name != "no-dwarf")
    assert not [name for name in names if "." in name]


def test_a_cpp_function_has_one_name_whether_it_is_inlined_or_not(programs):
    stacks = {tuple(one.name for one in each) for each in frames_in(programs[1], "cpp").values()}

    for name in ("Grid<double>::relax", "(anonymous namespace)::local<unsigned long>"):
        assert {(f"solver::{name}",), (f"solver::{name}", "main")} <= stacks


@pytest.mark.parametrize("name", ["fortran", "fortran-no-dwarf"])
def test_fortran_has_the_names_of_its_source(programs, name):
    names = names_in(programs[1], name)

    assert names >= {"MAIN__", "physics::advance", "legacy", "internal"}
    assert not [name for name in names if re.search(r"_MOD_|\.|[a-z]_$", name)]


@pytest.mark.parametrize("name", ["stripped", "truncated"])
def test_a_function_without_a_symbol_is_named_by_its_start(programs, name):
    start, size = symbols_of(workload("names-gcc"))["hidden_neighbour"]
    found = frames_in(programs[1], name)
    inside = [frames[0].name for offset, frames in found.items() if 0 <= offset - start < size]

    assert len(inside) >= 2
    assert set(inside) == {f"{name}+{start:#x}"}
    assert ("exported" in names_in(programs[1], name)) == (name == "stripped")


def test_a_damaged_part_of_a_file_costs_only_what_it_held(programs):
    job, profile = programs
    unnamed = job.fingerprint["recorder"]["unnamed"]

    assert names_in(profile, "bad-dwarf") >= PLAIN
    assert names_in(profile, "bad-symbols") >= PLAIN | {"inlined"}
    assert unnamed["no_symbol"] > 0
    assert (unnamed["pending"], unnamed["over_limit"], unnamed["overwritten"]) == (0, 0, 0)


def test_the_c_library_has_the_names_that_programs_call(programs):
    names = names_in(programs[1], "libc.so.6")

    assert {"wait4", "__libc_start_main", "__libc_start_call_main"} <= names
    assert not [name for name in names if "__GI_" in name or re.search("@(?!plt)", name)]


@pytest.mark.parametrize("replace", ["cp", "install"])
def test_a_program_that_is_rebuilt_keeps_the_names_of_each_build(record, scratch, replace):
    """cp writes in place, and install makes a new file, which often gets the same inode."""
    builds = [workload("names-static"), workload("names-rebuilt")]
    record("sh", "-c", f'for build; do {replace} "$build" a.out; ./a.out; done', "sh", *builds)
    first, second = (names_in(scratch / "job.whorl", "a.out", build_id_of(one)) for one in builds)

    assert {name for name in first if "neighbour" in name} == {"hidden_neighbour"}
    assert {name for name in second if "neighbour" in name} == {"rebuilt_neighbour"}


def test_a_job_can_unmount_the_file_system_of_its_program(record, scratch):
    (scratch / "mount").mkdir()
    steps = 'mount -t tmpfs none mount; cp "$0" mount/a.out; mount/a.out; umount mount'
    record("unshare", "--mount", "sh", "-ec", steps, workload("names-static"))

    assert names_in(scratch / "job.whorl", "a.out") >= PLAIN | {"inlined"}


def test_a_program_that_cannot_be_copied_keeps_no_mount_busy(record, scratch):
    """It is larger than any file that the recorder may write."""
    (scratch / "mount").mkdir()
    steps = """mount -t tmpfs none mount; ulimit -Sf unlimited
        cp "$0" mount/a.out; truncate -s 200M mount/a.out; mount/a.out; sleep 0.5; umount mount"""
    job = record(
        "unshare", "--mount", "sh", "-ec", steps, workload("names-static"),
        wrapper=["prlimit", f"--fsize={100 << 20}:unlimited"],
    )  # fmt: skip

    assert job.fingerprint["exit_code"] == 0


def test_dwarf_that_exhausts_the_helper_costs_only_its_lines(record, scratch):
    """Its line table has ten million rows, each a byte that moves on by one line."""
    rows = 10_000_000
    header = b"\1\1\0\1\1" + b"\0" + b"a.c\0\0\0\0" + b"\0"
    body = struct.pack("<HI", 2, len(header)) + header + b"\2" * rows
    program = workload("names-static")
    offset = re.findall(r"DW_AT_stmt_list +: (\w+)", run(["readelf", "-wi", program]))[-1]
    (scratch / "table").write_bytes(bytes(int(offset, 0)) + struct.pack("<I", len(body)) + body)
    run(["objcopy", f"--update-section=.debug_line={scratch}/table", program, scratch / "vast"])
    shutil.copy(program, scratch / "sound")
    job = record("sh", "-c", "./vast; ./sound")

    assert names_in(scratch / "job.whorl", "vast") & (PLAIN | {"inlined"}) == PLAIN
    assert names_in(scratch / "job.whorl", "sound") >= PLAIN | {"inlined"}
    assert job.fingerprint["recorder"]["unnamed"]["no_lines"] > 0


def make_debug_root(root):
    """Each program is stripped, and has its symbols in another way."""
    program, other = workload("names-static"), workload("names-rebuilt")
    for folder in ("bin/.debug", "store", "usr/lib/debug/bin"):
        (root / folder).mkdir(parents=True)
    shutil.copy(host.find_tool("busybox"), root / "sh")

    # An absolute link must be followed within the root. dwz moves the inlined function's name.
    for name in ("by-id", "twin"):
        shutil.copy(other, root / "store" / name)
    run(["dwz", "-m", root / "store/shared", "-M", "/store/shared", *(root / "store").iterdir()])
    run(["strip", "-o", root / "bin/by-id", other])
    build_id = build_id_of(other)
    link = root / f"usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"
    link.parent.mkdir(parents=True)
    link.symlink_to("/store/by-id")

    anonymous = root / "store/anonymous"
    run(["objcopy", "-R", ".note.gnu.build-id", program, anonymous])
    for name in ("by-link", "mismatched"):
        debug = root / f"usr/lib/debug/bin/{name}.debug"
        run(["objcopy", "--only-keep-debug", "--compress-debug-sections", anonymous, debug])
        run(["objcopy", "-S", f"--add-gnu-debuglink={debug}", anonymous, root / "bin" / name])
        run(["mkfifo", root / f"bin/.debug/{name}.debug"])
    shutil.copy(other, root / "usr/lib/debug/bin/mismatched.debug")

    mini = root / "store/mini"
    run(["objcopy", "--only-keep-debug", program, mini])
    run(["objcopy", "--strip-debug", mini])
    run(["xz", "-1", mini])
    run(["objcopy", "-S", f"--add-section=.gnu_debugdata={mini}.xz", program, root / "bin/mini"])


def test_debug_files_are_found_in_the_root_of_the_container(record, scratch):
    root, profile = scratch / "root", scratch / "job.whorl"
    make_debug_root(root)
    script = "for program in /bin/*; do $program; done"
    record("bwrap", "--ro-bind", root, "/", "/sh", "-c", script)

    assert names_in(profile, "by-id") >= {"rebuilt_neighbour", "inlined"}
    assert names_in(profile, "by-link") >= PLAIN | {"inlined"}
    assert names_in(profile, "mini") >= PLAIN
    assert {name.partition("+")[0] for name in names_in(profile, "mismatched")} == {"mismatched"}


@pytest.mark.parametrize("runtime", ["apptainer-sif", "docker", "charliecloud"])
def test_a_brief_job_has_its_names_after_its_container_has_gone(launch, runtime):
    launcher = launch(runtime)
    profile = launcher.data / "job.whorl"
    recording.record_command(launcher.observed(profile, "work", "scalar:0.1"), profile)
    frames = [each[-1] for each in frames_in(profile, "work-static").values()]

    assert {"main", "step_scalar"} <= {frame.name for frame in frames if frame.line}


def test_an_ordinary_user_sees_names_while_the_job_runs(whorl, background):
    with service.daemon() as daemon:
        profile, program = daemon.folder / "job.whorl", daemon.folder / "a.out"
        shutil.chown(shutil.copy(workload("names-static"), program), daemon.users[0])
        script = "./a.out; rm -f a.out; echo ran; read line"
        job = background(
            *words(*daemon.as_user(), daemon.whorl, "run", "-q", "-o", profile, "--"),
            *("sh", "-c", script),
            stdin=-1,
        )
        assert job.stdout.readline() == "ran\n"
        functions = [*daemon.as_user(), daemon.whorl, "functions", profile, "--format=csv"]
        service.wait_until(
            lambda: "hidden_neighbour" in run(["sh", "-c", '"$@" || :', "", *functions])
        )
        job.communicate("\n")

        assert job.returncode == 0
        assert names_in(profile, "a.out") >= PLAIN | {"inlined"}


def with_own_tmp(*command):
    """The process has another id inside, and its /tmp goes when it ends."""
    return [
        "bwrap",
        "--dev-bind",
        "/",
        "/",
        "--tmpfs",
        "/tmp",
        "--unshare-pid",
        "--proc",
        "/proc",
        *command,
    ]


def test_node_functions_are_named_by_its_perf_map(record, scratch):
    script = scratch / "spin.js"
    script.write_text(
        "\nfunction churn() { let sum = 0; for (let i = 0; i < 1e6; i++) sum += i % 7; return sum }"
        "\nfor (let i = 0; i < 150; i++) churn();"
    )
    record(*with_own_tmp("node", "--perf-basic-prof", script))
    frames = {each[0] for each in frames_in(scratch / "job.whorl", "[generated code]").values()}

    assert Frame("churn", str(script), 0, 2, JIT) in frames


def test_java_methods_are_named_by_the_map_that_is_written_at_exit(record, scratch):
    shutil.copy(workload("Spin.class"), scratch)
    flags = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit", "-XX:-Inline"]
    record(*with_own_tmp("java", *flags, "-cp", scratch, "Spin"))

    assert "Spin.churn" in names_in(scratch / "job.whorl", "[generated code]")
