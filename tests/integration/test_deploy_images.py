"""Real images, built from a Dockerfile on a local base and run by each runtime."""

from pathlib import Path

import pytest

from lab.engines import podman_by_name
from lab.host import find_tool, run
from lab.recording import read_fingerprint
from lab.workloads import parse_truth

DOCKERFILE = """FROM localhost/base
RUN echo "[$CFLAGS]" >/before
# whorl: site
COPY source /source
RUN echo "$CFLAGS" >/after
"""


@pytest.fixture(scope="module")
def podman(tiny_image):
    with podman_by_name() as (wrapper, options):
        run([*wrapper, "podman", "import", tiny_image.archive(), "localhost/base"])
        yield wrapper, options


@pytest.mark.parametrize("runtime", ["apptainer", "charliecloud", "podman"])
def test_an_image_is_built_for_the_target_and_cached_by_content(desk, podman, runtime):
    desk.wrapper, options = podman
    find_tool("apptainer")
    desk.save("image/Dockerfile", DOCKERFILE)
    desk.save("image/source", "first\n")
    site = {
        "runtime": runtime,
        "runtime_options": {
            "apptainer": ["--userns"],
            "podman": [*options, "--cgroups=no-conmon"],
        }.get(runtime, []),
        "build_options": [*options, "--network=none", "--pull=never"],
        "microarchitecture": "x86-64-v3",
        "mpi": {"library": "mpich", "dockerfile": "RUN echo of the site >/mpi"},
    }
    step = {"shell": "cat /before /after /mpi /source >seen"}
    job = {"dockerfile": "image/Dockerfile", "steps": [step]}

    def deploy():
        ended = desk.deploy(job, site)
        cached = {path: path.stat().st_mtime_ns for path in desk.folder.glob("cache/whorl/*")}
        return Path(ended["folder"], "image").read_text(), cached, ended["profile"]

    image, cached, profile = deploy()
    assert (desk.folder / "seen").read_text() == "[]\n-O3 -march=x86-64-v3\nof the site\nfirst\n"
    assert [row["runtime"] for row in read_fingerprint(Path(profile))["containers"]] == [runtime]
    assert len(cached) == (runtime != "podman")

    (desk.folder / "image/source").touch()
    assert deploy()[:2] == (image, cached)

    desk.save("image/source", "second\n")
    assert deploy()[0] != image
    assert (desk.folder / "seen").read_text().endswith("second\n")


def test_a_failed_build_submits_nothing(desk, podman):
    desk.wrapper, options = podman
    desk.save("Dockerfile", "FROM localhost/base\nRUN echo no compiler; false\n")
    site = {"runtime": "charliecloud", "build_options": [*options, "--network=none"]}
    job = {"dockerfile": "Dockerfile", "steps": "true"}
    result = desk.call("deploy", *desk.files(job, site), status=1)

    assert "no compiler" in result.stderr
    assert "has no line `# whorl: site`" in result.stderr
    assert desk.answer("deploy", "--status", "job.yaml")["state"] == "unsubmitted"


def site_for(runtime, podman_options, *more):
    options = {"apptainer": ["--userns"], "podman": [*podman_options, "--cgroups=no-conmon"]}
    return {"runtime": runtime, "runtime_options": [*options.get(runtime, []), *more]}


@pytest.mark.parametrize(
    ("runtime", "more"),
    [("apptainer", []), ("apptainer", ["--cleanenv"]), ("charliecloud", []), ("podman", [])],
)
def test_the_environment_reaches_a_container_and_no_file(desk, podman, tiny_image, runtime, more):
    desk.wrapper, options = podman
    find_tool("apptainer")
    secret = "s3cret $(touch pwned) 'x'\n\"y\""
    step = {"shell": 'printf %s "$TOKEN $PATH" >seen'}
    job = {"image": str(tiny_image.root), "steps": [step]}
    job["environment"] = {"TOKEN": secret, "PATH": "/bin:/own"}
    ended = desk.deploy(job, site_for(runtime, options, *more))
    stored = [path.read_bytes() for path in Path(ended["folder"]).rglob("*") if path.is_file()]

    assert (desk.folder / "seen").read_text() == f"{secret} /bin:/own"
    assert b"s3cret" not in b"".join(stored)


def test_a_pilot_in_a_container_has_a_copy_and_what_is_shared(desk, tiny_image):
    desk.save("data/table", "row\n")
    step = {"shell": "cat data/table >>out"}
    job = {"image": str(tiny_image.root), "steps": [step], "shared": "data"}
    desk.deploy(job, {"runtime": "charliecloud"}, "--pilot")

    assert (desk.folder / "out").read_text() == "row\n"


def test_ranks_in_podman_find_each_other_by_pmi(desk, podman, debian_image):
    desk.wrapper, options = podman
    site = site_for("podman", options) | {"mpi": {"library": "mpich", "launcher": "mpirun.mpich"}}
    step = {"run": "mpi-mpich allreduce 0.2 0", "ranks": 2}
    job = {"image": str(debian_image.root), "steps": [step], "parameters": {"UCX_TLS": "sm,self"}}
    log = Path(desk.deploy(job, site)["folder"], "log").read_text()

    assert len(parse_truth(log)["ranks"]) == 2


def test_podman_keeps_to_the_gpus_that_the_scheduler_gave(desk, podman, tiny_image):
    """No GPU is here, so a front for Podman leaves the device out."""
    wrapper, options = podman
    desk.wrapper = [*wrapper, "env", "CUDA_VISIBLE_DEVICES=2,3"]
    desk.install("podman", f'exec {find_tool("podman")} "${{@/nvidia.com\\/gpu=all//dev/null}}"')
    step = {"shell": 'echo "$CUDA_VISIBLE_DEVICES" >seen'}
    job = {"image": str(tiny_image.root), "steps": [step], "resources": {"gpus": 2}}
    desk.deploy(job, site_for("podman", options))

    assert (desk.folder / "seen").read_text() == "2,3\n"


def test_a_pilot_in_apptainer_cannot_write_to_the_home(scratch, desk, tiny_image):
    find_tool("apptainer")
    desk.folder, desk.wrapper = scratch / "home/project", ["env", f"HOME={scratch}/home"]
    desk.save("../result", "precious\n")
    spelt = "+".join((scratch / "home/result").parts[1:])
    step = {"shell": f'f=$(echo +{spelt} | tr + /); cat "$f" >seen; echo "$by" >>"$f" || true'}
    job = {"image": str(tiny_image.root), "steps": [step], "parameters": {"by": "job"}}
    job["pilot"] = {"parameters": {"by": "pilot"}}
    desk.deploy(job, site_for("apptainer", [], "--bind", str(scratch)))

    assert (scratch / "home/result").read_text() == "precious\njob\n"
