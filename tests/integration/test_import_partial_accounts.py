"""Output of sacct that lacks a column or some rows."""

import json

import pytest

HEADER = "JobID|JobName|Elapsed|Timelimit|MaxRSS|ReqMem|NNodes|ExitCode"


def advice_for(desk, elapsed, peak):
    rows = [f"7|melt|{elapsed}|00:10:00||1000M|1|0:0", f"7.batch|batch|{elapsed}||{peak}||1|0:0"]
    desk.call("import", desk.save("jobs", "\n".join([HEADER, *rows])), "-o", "history.json")
    text = desk.call("size", "history.json", "--format", "slurm").stdout
    words = [word.split("=") for word in text.split() if word.startswith("--") and "=" in word]
    return dict(words)


def test_with_no_state_a_run_at_a_limit_did_not_finish(desk):
    finished = advice_for(desk, "00:02:00", "100M")
    timed_out = advice_for(desk, "00:10:26", "100M")
    killed = advice_for(desk, "00:02:00", "999M")

    assert finished["--mem"] != "1000M" == timed_out["--mem"]
    assert finished["--time"] < killed["--time"] == "00:10:00" < "00:20:00" <= timed_out["--time"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("JobID|JobName|State|End\n65|a|COMPLETED|2026-01-30T09:10:50", "no column Elapsed"),
        ("JobID|JobName|State|Elapsed\n65.batch|batch|COMPLETED|00:01:07", "rows for job steps"),
        ("JobID|JobName|State|Elapsed\n65|a|COMPLETED|", "no job has a run time"),
    ],
)
def test_jobs_that_ran_never_become_an_empty_list(desk, text, cause):
    result = desk.call("import", desk.save("jobs", text), status=1)

    assert (result.stdout, cause in result.stderr) == ("", True)


@pytest.mark.parametrize("rows", ["", "65|a|PENDING|00:00:00\n"])
def test_an_account_in_which_no_job_has_begun_is_an_empty_list(desk, rows):
    result = desk.call("import", desk.save("jobs", f"JobID|JobName|State|Elapsed\n{rows}"))

    assert json.loads(result.stdout) == []
