# Libraries from conda-forge, for test/run and test/rdma to source.

from_conda() { # VARIABLE PACKAGE...
  local prefix=${XDG_CACHE_HOME:-$HOME/.cache}/rollcall/$1
  if [[ -z ${!1-} ]] && command -v micromamba >/dev/null; then
    if [[ ! -e $prefix/complete ]]; then
      micromamba create -q -y -p "$prefix" -c conda-forge "${@:2}" >/dev/null
      touch "$prefix/complete"
    fi
    export "$1=$prefix"
  fi
}

pmix_version() { # PREFIX
  basename "$1"/conda-meta/libpmix-*.json | cut -d- -f2
}

# conda-forge's libpmix has no headers. Debian's serve, as for a user who upgrades the library.
build_with_libraries() { # BUILD PREFIX COMPILER
  [[ -z $2 ]] || contrib/build "$1" --enable-werror CC="$3" CFLAGS=-O0 --with-{ucx,hwloc,libevent}="$2" \
    PMIX_LIBS="-L$2/lib -lpmix -Wl,-rpath,$2/lib" PMIX_VERSION="$(pmix_version "$2")"
}
