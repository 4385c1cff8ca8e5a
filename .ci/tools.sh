# shellcheck shell=bash
# Sourced by the scripts that need a program which the machine may lack.

tools_dir=${XDG_CACHE_HOME:-$HOME/.cache}/shardwise/tools

# conda_tool NAME PACKAGE... installs conda-forge packages once, and puts their programs on PATH.
conda_tool() {
  local prefix=$tools_dir/$1
  shift
  if [[ $(cat "$prefix/installed" 2>/dev/null) != "$*" ]]; then
    if ! command -v micromamba >/dev/null; then
      echo "micromamba is needed to install $*" >&2
      return 1
    fi
    rm -rf "$prefix"
    micromamba create --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" >/dev/null
    echo "$*" >"$prefix/installed"
  fi
  PATH=$prefix/bin:$PATH
}

# debian_tool PROGRAM PACKAGE installs a Debian package if the program is missing.
debian_tool() {
  command -v "$1" >/dev/null && return
  if ((EUID != 0)); then
    echo "$1 is missing: install the package $2" >&2
    return 1
  fi
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "$2" >/dev/null
}
