"""Rollcall's recipe for Spack 1. docs/installing.md says how to use it."""
import os

from spack_repo.builtin.build_systems.autotools import AutotoolsPackage  # type: ignore

from spack.package import depends_on, variant, version  # type: ignore


class Rollcall(AutotoolsPackage):  # type: ignore
    """A launcher for Open MPI and MPICH programs."""

    url = f"file://{os.getcwd()}/rollcall-0.3.0.tar.gz"
    manual_download = True

    version("0.3.0")

    variant("ucx", default=True, description="Run collectives over UCX")
    variant("cache", default=True, description="Offer --cache, with libfuse")
    variant("stacks", default=True, description="Show the ranks' stacks, with libdw")

    depends_on("c", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("uthash")  # only headers, but Spack gives the compiler those of link dependencies alone
    depends_on("hwloc@2.1:")
    depends_on("libevent@2.1:")
    depends_on("pmix@4.2.4:")
    depends_on("libsodium")
    depends_on("jansson@2.7:")
    depends_on("libunistring")
    depends_on("lz4@1.8:")
    depends_on("ucx@1.12:", when="+ucx")
    depends_on("libfuse@3.3:", when="+cache")
    depends_on("elfutils@0.170:", when="+stacks")

    def configure_args(self) -> list[str]:
        libraries = {"hwloc": "hwloc", "libevent": "libevent", "pmix": "pmix", "ucx": "ucx", "libdw": "elfutils", "fuse": "libfuse"}
        return [f"--with-{option}={self.spec[package].prefix}" if package in self.spec else f"--without-{option}"
                for option, package in libraries.items()]
