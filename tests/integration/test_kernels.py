"""The probes must load on kernels that are older, patched, or built with other options."""

import re

import pytest
from pytest import approx

from lab.btf import Types
from lab.host import BUILD, find_tool, run

# All that an essential hook may read without asking whether it exists. Each is in every build of
# Linux since 5.13, or is one of several forms of which the hooks know all.
ALWAYS_THERE = {
    "task_struct": """thread_info __state state flags stack nr_cpus_allowed pid tgid in_iowait se
        mm real_parent group_leader thread_pid clear_child_tid utime stime start_time self_exec_id
        nvcsw nivcsw min_flt maj_flt comm files nsproxy signal cgroups exit_code exit_state
        in_execve real_cred""",
    "thread_info": "status flags",
    "pt_regs": "di si dx r10 r8 ax orig_ax ip sp regs pc orig_x0 syscallno",
    "sched_entity": "sum_exec_runtime nr_migrations",
    "signal_struct": "maxrss",
    "mm_struct": "rss_stat hiwater_rss arg_start env_start env_end exe_file",
    "mm_rss_stat": "count",
    "percpu_counter": "count",
    "pid": "level numbers",
    "upid": "nr ns",
    "pid_namespace": "ns",
    "mnt_namespace": "ns",
    "ns_common": "inum",
    "nsproxy": "mnt_ns",
    "css_set": "subsys dfl_cgrp",
    "cgroup_subsys_state": "cgroup",
    "cgroup": "kn",
    "kernfs_node": "name id parent __parent",
    # Only the daemon reads these, but older kernels verify even a function that is never called.
    "cred": "uid suid euid gid sgid egid cap_permitted cap_ambient user_ns",
    "user_namespace": "parent level owner",
    "files_struct": "fdt",
    "fdtable": "max_fds fd",
    "file": "f_path f_inode private_data",
    "path": "dentry",
    "dentry": "d_name",
    "qstr": "name hash",
    "inode": "i_mode i_rdev i_sb i_ino i_generation",
    "super_block": "s_magic",
    "eventpoll": "rbr",
    "rb_root_cached": "rb_root",
    "rb_root": "rb_node",
    "rb_node": "rb_left rb_right",
}


def test_essential_hooks_need_only_what_every_kernel_has(record, work, scratch):
    types = Types()
    types.hide_all_but({name: fields.split() for name, fields in ALWAYS_THERE.items()})
    job = record(work, "threads:2:0.2", wrapper=types.wrapper(scratch))

    assert job.fingerprint["mode"] == "ebpf", "WHORL_DEBUG=1 names the field; guard it, or list it"
    assert job.cpu_s == approx(job.truth["cpu_s"], rel=0.05)
    assert "calls hook is refused" in job.fingerprint["unavailable"]["io"]
    late = run(["sqlite3", scratch / "job.whorl", "SELECT reason FROM absences"])
    assert "walk hook is refused" in late


def test_the_count_of_execs_is_found_where_rhel_8_has_it(record, work, scratch):
    types = Types()
    types.move_to_annex("self_exec_id")
    chain = ("env", "nice", "sh", "-c", 'exec "$0" files:.', work)
    job = record(*chain, wrapper=types.wrapper(scratch))
    programs = run(["sqlite3", scratch / "job.whorl", "SELECT program FROM processes ORDER BY id"])

    assert job.fingerprint["mode"] == "ebpf"
    assert programs.split() == ["env", "nice", "dash", "work"]
    assert job.fingerprint["io"]["write_bytes"] == job.truth["steps"]["files"]["write_bytes"]


def test_without_a_count_of_execs_proc_is_used(record, work, scratch):
    types = Types()
    types.hide("task_struct", "self_exec_id")

    assert record(work, "compute:0.1", wrapper=types.wrapper(scratch)).fingerprint["mode"] == "proc"


def test_without_accounting_of_storage_no_read_passes_for_a_cache_hit(record, work, scratch):
    types = Types()
    types.hide("task_io_accounting", "read_bytes")
    without_file = [find_tool("strace"), "-fo", "/dev/null", "-P", "/proc/self/io"]
    without_file += ["-e", "trace=openat", "-e", "inject=openat:error=ENOENT"]
    fingerprint = record("cksum", work, wrapper=types.wrapper(scratch) + without_file).fingerprint

    assert fingerprint["io"]["read_bytes"] > 0
    assert fingerprint["io"]["cache_hit_share"] is None
    assert fingerprint["block_io"] == {"read_bytes": None, "write_bytes": None}
    assert "ACCOUNTING" in fingerprint["unavailable"]["block_io"]


@pytest.mark.parametrize("name", ["probes", "direct_probes", "usual_probes", "serving"])
def test_no_atomic_instruction_gives_a_result(whorl, name):
    """arm64 refuses those before Linux 5.18. An immediate of 0 is the plain addition."""
    listing = run([find_tool("llvm-objdump"), "-d", BUILD / f"generated/{name}.bpf.o"])
    immediates = re.findall(r"^ +\d+:\s(?:c3|db) .. .. .. (.. .. .. ..)", listing, re.MULTILINE)

    assert set(immediates) == {"00 00 00 00"}
