"""For `spack dev-build whorl` in a checkout; docs/install.md has the steps."""

from spack.package import depends_on, license, requires, variant, version
from spack_repo.builtin.build_systems.cmake import CMakePackage


class Whorl(CMakePackage):
    """Tells where a containerised HPC job's time goes, with eBPF.

    Spack has no libbpf, bpftool or libcsv, so those come from the system.
    """

    has_code = False
    license("MIT")
    version("0.1.0")
    variant("slurm", default=False, description="Build the plug-in for Slurm")
    requires("platform=linux")

    depends_on("c", type="build")
    depends_on("cmake@3.20:", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("llvm@14: +clang targets=bpf", type="build")
    depends_on("capstone")
    depends_on("curl@7.66:")
    depends_on("elfutils")
    depends_on("hwloc@2.1:")
    depends_on("jansson")
    depends_on("libiberty+pic")
    depends_on("libevent")
    depends_on("libyaml")
    depends_on("sqlite@3.31:")
    depends_on("xz")
    depends_on("zlib-api")
    depends_on("zydis@4:")
    depends_on("slurm", when="+slurm")

    def cmake_args(self) -> list[str]:
        headers = self.spec["slurm"].prefix.include if self.spec.satisfies("+slurm") else ""
        return [self.define("SLURM_HEADERS", headers)]
