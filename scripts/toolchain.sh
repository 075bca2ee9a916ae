# Sourced by the other scripts. Each `need_*` installs what is missing and
# leaves it under $TOOLCHAIN in one layout, wherever it came from.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
TOOLCHAIN=${DEVSHADOW_TOOLCHAIN:-$ROOT/.toolchain}
export DEVSHADOW_TOOLCHAIN=$TOOLCHAIN
export PATH=$PATH:$TOOLCHAIN/python/bin
mkdir -p "$TOOLCHAIN"

say() { printf '== %s\n' "$*" >&2; }

die() { say "$@" && exit 1; }

can_be_root() { [ "$(id -u)" = 0 ] || command -v sudo >/dev/null; }

as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }

apt_refresh() {
  [ -n "${APT_REFRESHED:-}" ] || ! can_be_root || as_root apt-get update -qq
  APT_REFRESHED=1
}

apt_installed() { [ "$(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null)" = installed ]; }

apt_offers() { apt-cache show "$1" 2>/dev/null | grep '^Version' >/dev/null; }

# unpack_debs FOLDER PACKAGE...: their files, with nothing installed.
unpack_debs() {
  apt_refresh
  mkdir -p "$1"
  (
    cd "$1"
    said=$(apt-get download -qq "${@:2}" 2>&1) || die "cannot download ${*:2}: $said"
    for deb in *.deb; do dpkg -x "$deb" . && rm "$deb"; done
  )
}

need_apt() {
  local package missing=()
  for package; do apt_installed "$package" || missing+=("$package"); done
  [ ${#missing[@]} -gt 0 ] || return 0
  can_be_root || die "there is no sudo here; ask for \`apt-get install ${missing[*]}\`, and run this again"
  say "installing ${missing[*]}"
  apt_refresh
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null
}

# $TOOLCHAIN/python, with just what installs conda packages.
need_python() {
  [ ! -e "$TOOLCHAIN/python/ready" ] || return 0
  need_apt ca-certificates python3-venv
  /usr/bin/python3 -m venv "$TOOLCHAIN/python"
  "$TOOLCHAIN/python/bin/pip" install --quiet py-rattler==0.30.0
  touch "$TOOLCHAIN/python/ready"
}

need_python_test_tools() {
  [ ! -e "$TOOLCHAIN/python/ready-for-tests" ] || return 0
  need_python
  "$TOOLCHAIN/python/bin/pip" install --quiet lit ruff mypy numpy duckdb matplotlib flit_core \
    diff-cover markdown-it-py playwright pycobertura meson ninja check-jsonschema pytest pytest-cov pytest-xdist
  touch "$TOOLCHAIN/python/ready-for-tests"
}

# need_conda NAME SPEC...: fills $TOOLCHAIN/conda/NAME.
need_conda() {
  local prefix=$TOOLCHAIN/conda/$1
  shift
  [ ! -e "$prefix/ready" ] || return 0
  need_python
  say "installing $*"
  "$TOOLCHAIN/python/bin/python" "$ROOT/scripts/conda_install.py" "$prefix" "$@"
  touch "$prefix/ready"
}

need_rust() {
  need_apt build-essential
  local minor
  minor=$(rustc --version 2>/dev/null | cut -d. -f2) || true
  [ "${minor:-0}" -lt 95 ] || return 0
  need_conda rust 'rust>=1.95'
  mkdir -p "$TOOLCHAIN/rust"
  ln -sf "$TOOLCHAIN"/conda/rust/bin/{cargo*,rust*,clippy-driver} "$TOOLCHAIN/rust/"
  export PATH=$TOOLCHAIN/rust:$PATH
}

# Has Cargo compile and link against glibc 2.28, so that the results run on any distribution since 2018.
need_portable_compiler() {
  need_conda portable gxx_impl_linux-64=8 sysroot_linux-64=2.28
  local tools=$TOOLCHAIN/conda/portable/bin/x86_64-conda-linux-gnu
  export CC=$tools-gcc CXX=$tools-g++ CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER=$tools-gcc
  # That compiler would leave its own folder in the search path of each binary.
  "$CC" -dumpspecs | sed 's/-rpath [^ }]*//g' >"$TOOLCHAIN/conda/portable/specs"
  export RUSTFLAGS="${RUSTFLAGS:-} -Clink-arg=-specs=$TOOLCHAIN/conda/portable/specs"
}

# need_llvm MAJOR: $TOOLCHAIN/llvm-MAJOR, from the distribution if it has that version.
need_llvm() {
  local n=$1
  [ ! -e "$TOOLCHAIN/llvm-$n/bin/llvm-config" ] || return 0
  need_apt build-essential
  apt_installed "llvm-$n-dev" || apt_refresh
  if apt_installed "llvm-$n-dev" || { can_be_root && apt_offers "llvm-$n-dev"; }; then
    need_apt "clang-$n" "clang-tools-$n" "lld-$n" "llvm-$n-dev" "llvm-$n-tools" "libclang-rt-$n-dev"
    ln -sfn "/usr/lib/llvm-$n" "$TOOLCHAIN/llvm-$n"
  elif [ "$n" -ge 23 ]; then
    need_unstable_llvm "$n"
  else
    # Clang's CUDA headers cannot parse a C++ library that is much newer than they are.
    need_conda "llvm-$n" {clangxx,clang-tools,llvmdev,lld,compiler-rt}="$n" {libstdcxx,libgcc}-devel_linux-64=12
    # On the PATH, these would hand the system's GCC a linker that cannot find the system's libraries.
    rm -f "$TOOLCHAIN/conda/llvm-$n"/bin/{ld,ld.bfd}
    ln -sfn "conda/llvm-$n" "$TOOLCHAIN/llvm-$n"
  fi
}

# need_unstable_llvm MAJOR: only Debian unstable has the newest LLVM's headers and tools. They are
# unpacked, not installed, and run on that release's C library.
need_unstable_llvm() {
  local n=$1 root=$TOOLCHAIN/unstable-$1
  local llvm=$root/usr/lib/llvm-$n libraries=$root/usr/lib/x86_64-linux-gnu
  need_apt patchelf debian-archive-keyring
  need_conda "libllvm-$n" "libllvm$n" "compiler-rt${n}_linux-64"
  say "unpacking LLVM $n from Debian unstable"
  mkdir -p "$root"/apt/{lists,archives}/partial
  apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' |
    sed 's/.*/deb & unstable main/;q' >"$root/apt/sources.list"
  local apt=(apt-get -qq -oDir::Etc::{SourceList="$root/apt/sources.list",SourceParts=/dev/null} -oAPT::Sandbox::User="$(id -un)"
    -oDir::State::{Lists="$root/apt/lists",Status=/dev/null} -oDir::Cache="$root/apt")
  "${apt[@]}" update
  "${apt[@]}" install -y --download-only --no-install-recommends \
    "clang-$n" "clang-tools-$n" "lld-$n" "llvm-$n-dev" "llvm-$n-tools" "libclang-rt-$n-dev"
  # With GCC's files here, clang would take that release's C++ library for the system's.
  rm "$root"/apt/archives/lib{gcc,stdc++,objc}-*-dev_*.deb
  for deb in "$root"/apt/archives/*.deb; do dpkg -x "$deb" "$root"; done
  rm -r "$root/apt"
  for tool in $(find "$llvm/bin" -type f); do
    ! patchelf --print-interpreter "$tool" >/dev/null 2>&1 ||
      patchelf --set-interpreter "$libraries/ld-linux-x86-64.so.2" --force-rpath --set-rpath "$libraries:$llvm/lib" "$tool"
  done
  # A search path of their own would hide the tools' from them.
  patchelf --remove-rpath $(find "$root" -type f -name 'libLLVM.so*' -o -type f -name 'libclang-cpp.so*')
  # The devshadow command and the tests' programs run on the system's C library, so they get
  # conda-forge's builds. Those lack the experimental targets.
  ln -sf "$TOOLCHAIN/conda/libllvm-$n"/lib/libLLVM.so.$n.* "$llvm/lib/libLLVM-$n.so"
  cp "$TOOLCHAIN/conda/libllvm-$n/lib/clang/$n"/lib/linux/*x86_64* "$llvm/lib/clang/$n/lib/linux"
  sed -i '/(M68k)\|(Xtensa)/d' "$llvm"/include/llvm/Config/*.def
  ln -sfn "$llvm" "$TOOLCHAIN/llvm-$n"
}

# need_cuda VERSION: $TOOLCHAIN/cuda-VERSION, in the SDK layout that clang expects.
need_cuda() {
  local sdk=$TOOLCHAIN/cuda-$1 from=$TOOLCHAIN/conda/cuda-$1
  [ ! -e "$sdk/nvvm" ] || return 0
  need_conda "cuda-$1" "cuda-version=$1" cuda-{nvcc-tools,nvcc-impl,cudart-dev,cudart-static} \
    cuda-{cuobjdump,nvdisasm,cccl} libcurand-dev
  mkdir -p "$sdk/bin"
  ln -sf "$from"/bin/{ptxas,fatbinary,nvlink,cuobjdump,nvdisasm,nvcc,crt} "$sdk/bin/"
  ln -sfn "$from"/targets/*-linux/include "$sdk/include"
  ln -sfn "$from"/targets/*-linux/lib "$sdk/lib64"
  ln -sfn "$from/nvvm" "$sdk/nvvm"
}

# $TOOLCHAIN/rocm: HIP's headers and device libraries from the distribution,
# unpacked rather than installed, and its runtime library from conda-forge.
need_rocm() {
  local sdk=$TOOLCHAIN/rocm
  [ ! -e "$sdk/ready" ] || return 0
  need_conda rocm hip-runtime-amd=6.3.3 rocm-device-libs=6.4.3
  unpack_debs "$sdk" libamdhip64-dev rocm-device-libs
  touch "$sdk/ready"
}

# $TOOLCHAIN/cutlass/include, for the benchmarks.
need_cutlass() {
  [ ! -e "$TOOLCHAIN/cutlass/include" ] || return 0
  need_python
  "$TOOLCHAIN/python/bin/pip" install --quiet --no-deps --upgrade --target "$TOOLCHAIN/cutlass" nvidia-cutlass==4.2.0.0
  ln -s cutlass_library/source/include "$TOOLCHAIN/cutlass/include"
}

# What LLVM 22's static libraries need in order to link.
need_static_llvm() { need_apt libclang-22-dev libpolly-22-dev zlib1g-dev libzstd-dev libxml2-dev libz3-dev; }

# Tools whose output devshadow must read, or whose commands it must pass through.
need_other_tools() {
  need_conda clang-23 clangxx=23
  need_conda actionlint actionlint
  need_conda nvrtc cuda-version=12.6 cuda-nvrtc
  local tools=$TOOLCHAIN/other
  [ ! -e "$tools/ready" ] || return 0
  need_apt libfile-which-perl liburi-encode-perl file
  unpack_debs "$tools/hipcc" hipcc
  "$TOOLCHAIN/python/bin/pip" install --quiet --no-deps --upgrade --target "$tools/cuda-13.5" nvidia-cuda-nvcc==13.5.37
  touch "$tools/ready"
}

# $TOOLCHAIN/triton-VERSION, for PYTHONPATH.
need_triton() {
  local folder=$TOOLCHAIN/triton-$1
  [ ! -e "$folder/ready" ] || return 0
  need_python
  say "installing Triton $1"
  "$TOOLCHAIN/python/bin/pip" install --quiet --no-deps --no-compile --upgrade --target "$folder" "triton==$1"
  touch "$folder/ready"
}

has_gpu() { nvidia-smi -L >/dev/null 2>&1; }
