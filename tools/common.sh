# shellcheck shell=bash
# What the scripts in this folder share. They source it; it installs and builds nothing by itself.

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
build=$(realpath -m "${GRIDGEMM_BUILD:-$root/build}")
venv=$root/.venv
jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
# With relative paths in its keys, ccache also serves the copies of this checkout that pip builds in the tests.
export CCACHE_BASEDIR=$root
export CCACHE_SLOPPINESS=locale # Python sets one for its children where there is none

program_packages=(
  g++ cmake ninja-build ccache pkg-config libopenmpi-dev openmpi-bin libhdf5-openmpi-dev libopenblas-dev
  libcli11-dev libtomlplusplus-dev nlohmann-json3-dev libfmt-dev libhwloc-dev zlib1g-dev
  liblzf-dev
)
developer_packages=(
  libgtest-dev libgmock-dev libscalapack-openmpi-dev scalapack-mpi-test gfortran python3-venv python3-dev git time
  matio-tools
)
slurm_daemons=(munge slurmctld slurmd)

say() { echo "${0##*/}: $*" >&2; }

die() {
  say "$@"
  exit 1
}

# Prints the comment at the top of the calling script.
usage() { sed -n '2,/^[^#]/s/^# \?//p' "$0"; }

# missing_packages NAME...: prints those of Debian's packages that are not installed.
missing_packages() {
  local package
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || echo "$package"
  done
}

# install_packages NAME...: installs those that are missing, and asks for no password when none is.
install_packages() {
  local package missing=() offered=() as_root=()
  if ! command -v apt-get >/dev/null; then
    say "this system has no apt, so the libraries in docs/building.md must be installed already"
    return
  fi
  mapfile -t missing < <(missing_packages "$@")
  ((${#missing[@]})) || return 0

  if ((EUID != 0)); then
    command -v sudo >/dev/null || die "there is no sudo; as root, run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  say "installing ${missing[*]}"
  # One broken third-party source fails the update, although the system's own lists did arrive.
  "${as_root[@]}" apt-get update -qq || say "going on with the package lists that there are"
  for package in "${missing[@]}"; do
    if apt-cache show "$package" &>/dev/null; then
      offered+=("$package")
    else
      say "this release has no $package; install that library yourself, and add it to CMAKE_PREFIX_PATH"
    fi
  done
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${offered[@]}"
}

# For tests/cluster, which needs root and starts daemons of its own. A machine that has a SLURM or a munge keeps its own.
install_cluster_packages() {
  ((EUID == 0)) && command -v apt-get >/dev/null || return 0
  install_packages iproute2
  ! command -v sbatch >/dev/null || return 0
  local daemon new=()
  for daemon in "${slurm_daemons[@]}"; do
    [[ -e /etc/init.d/$daemon ]] || new+=("$daemon")
  done
  install_packages slurm-client "${slurm_daemons[@]}"
  # Debian starts a daemon as it installs it, and again at each boot.
  for daemon in "${new[@]}"; do
    { invoke-rc.d --quiet "$daemon" stop && update-rc.d "$daemon" disable; } || say "could not turn $daemon off"
  done
}

# run_in_conda FILE PREFIX COMMAND...: makes the environment of FILE in PREFIX, unless that is up to date, and
# replaces this script by the command, run in it.
run_in_conda() {
  local file=$1 prefix=$2 conda streaming=()
  shift 2
  conda=$(type -P micromamba mamba conda | head -n 1) || true
  [[ $conda ]] || die "this needs micromamba, mamba or conda. Install the first with this, and try again in a new shell:
  bash <(curl -L https://micro.mamba.pm/install.sh)"
  if ! cmp -s "$file" "$prefix/environment.yml"; then
    say "installing packages from conda-forge into $prefix"
    CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true "$conda" env create --quiet --file "$file" --prefix "$prefix"
    cp "$file" "$prefix/environment.yml"
  fi
  [[ $conda != */conda ]] || streaming=(--no-capture-output)
  exec "$conda" run "${streaming[@]}" --prefix "$prefix" "$@"
}

make_venv() {
  local wanted=$root/tools/requirements.txt installed=$venv/requirements.txt
  [[ -x $venv/bin/python ]] && cmp -s "$wanted" "$installed" && return
  say "installing Python packages into $venv"
  python3 -m venv "$venv"
  "$venv/bin/python" -m pip install --quiet --requirement "$wanted"
  cp "$wanted" "$installed"
}

# configure CMAKE_OPTION...
configure() {
  # CMake reads these only for a new folder, so one that was configured by hand keeps its choices.
  if command -v ninja >/dev/null; then local -x CMAKE_GENERATOR=Ninja; fi
  if command -v ccache >/dev/null; then
    local -x CMAKE_CXX_COMPILER_LAUNCHER=ccache CMAKE_CUDA_COMPILER_LAUNCHER=ccache
  fi
  cmake -S "$root" -B "$build" ${GRIDGEMM_WERROR:+"-DGRIDGEMM_WERROR=$GRIDGEMM_WERROR"} "$@"
}

# compile TARGET...
compile() { cmake --build "$build" --parallel "$jobs" --target "$@"; }

# Everything that the tests, the benchmarks and the linters need, short of compiling.
set_up_for_development() {
  install_packages "${program_packages[@]}" "${developer_packages[@]}"
  make_venv
  configure -DGRIDGEMM_TESTS=ON -DGRIDGEMM_BENCHMARKS=ON -DGRIDGEMM_PYTHON=ON -DPython3_EXECUTABLE="$venv/bin/python" \
    -DGRIDGEMM_PRECOMPILE="${GRIDGEMM_PRECOMPILE:-OFF}"
}

# Leaves GRIDGEMM_BIN naming a folder of programs, and the Python to run them with first on PATH.
# A folder that the caller named is taken as it is, for hosts that can neither install nor build.
provide_programs() {
  if [[ -z ${GRIDGEMM_BIN:-} ]]; then
    set_up_for_development
    compile all
    GRIDGEMM_BIN=$build
    PATH=$venv/bin:$PATH
  fi
  [[ -d $GRIDGEMM_BIN ]] || die "GRIDGEMM_BIN=$GRIDGEMM_BIN is not a folder"
  GRIDGEMM_BIN=$(realpath "$GRIDGEMM_BIN")
  export GRIDGEMM_BIN
}

# Keeps MPI and NCCL on this machine, for any user and any number of cores. The caller's own values win.
stay_on_this_machine() {
  local setting name
  for setting in \
    OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1 \
    OMPI_MCA_hwloc_base_binding_policy=none OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo \
    OMPI_MCA_plm=isolated PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe \
    HYDRA_IFACE=lo UCX_TLS=self,sm FI_PROVIDER=tcp FI_TCP_IFACE=lo \
    NCCL_SOCKET_IFNAME=lo NCCL_NET=Socket NCCL_IB_DISABLE=1 NCCL_RAS_ENABLE=0; do
    name=${setting%%=*}
    [[ -v $name ]] || export "${setting?}"
  done
}
