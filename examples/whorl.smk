# For `include:` at the top of a Snakefile, with Snakemake 7 or later and any cluster executor.
# A submitted job is Snakemake again, which here starts over under whorl, named after its rule.
def _record_with_whorl():
    import itertools
    import os
    import sys

    def values(option):
        after = itertools.dropwhile(lambda word: word != option, sys.argv)
        return list(itertools.takewhile(lambda word: word[:2] != "--", list(after)[1:]))

    # Slurm's executor does it twice: in the batch script, and in a step that it starts with srun.
    place = "{}.{}".format(os.getenv("SLURM_JOB_ID"), os.getenv("SLURM_STEP_ID"))
    if values("--mode")[:1] not in (["remote"], ["2"]) or os.getenv("WHORL_TASK") == place:
        return
    rules = "+".join(sorted({job.partition(":")[0] for job in values("--target-jobs")}))
    profiles = os.getenv("WHORL_PROFILES", "profiles") + "/"
    recorder = ["whorl", "run", "-q", "--name", rules or "snakemake", "-o", profiles, "--"]
    os.environ["WHORL_TASK"] = place
    try:
        os.execvp("whorl", [*recorder, sys.executable, "-m", "snakemake", *sys.argv[1:]])
    except OSError as error:
        print(f"whorl does not record this job: {error}", file=sys.stderr)


_record_with_whorl()
