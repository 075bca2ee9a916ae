# Sourced by the other scripts. Builds into build/llvm-MAJOR.

DEVSHADOW_INNER_TARGET_DIR=$(realpath -m "${CARGO_TARGET_DIR:-$ROOT/target}/inner")
export DEVSHADOW_INNER_TARGET_DIR

# build_pass MAJOR OUTPUT SOURCE...: a C++ pass plugin, if it is out of date.
build_pass() {
  local llvm=$TOOLCHAIN/llvm-$1 output=$ROOT/build/llvm-$1/$2
  shift 2
  [ ! -e "$output" ] || [ -n "$(find "$@" -newer "$output")" ] || return 0
  mkdir -p "${output%/*}"
  c++ -std=c++17 -shared -fPIC -fno-rtti -fno-exceptions -DNDEBUG -isystem "$llvm/include" "$@" -o "$output"
}

build_example_pass() { build_pass "$1" block-counter.so "$ROOT/examples/block-counter/BlockCounter.cpp"; }

build_tracer() { build_pass "$1" memory-trace.so "$ROOT/examples/memory-trace/MemoryTrace.cpp"; }

build_nan_finder() { build_pass "$1" first-nan.so "$ROOT/examples/first-nan/FirstNaN.cpp"; }

build_test_passes() { build_pass "$1" test-passes.so "$ROOT"/tests/passes/*.cpp; }

# The tests use `dev`, which compiles in a third of the time and checks for overflows.
PROFILE=${PROFILE:-release}

# Naming the command each time gives the dependencies one set of features, so none is compiled twice.
cargo_build() {
  cargo build --profile "$PROFILE" --locked --manifest-path "$ROOT/Cargo.toml" --package devshadow-cli "$@"
  BUILT=${CARGO_TARGET_DIR:-$ROOT/target}/${PROFILE/dev/debug}
}

# One target folder serves every LLVM, so the dependencies are compiled once.
build_devshadow() {
  mkdir -p "$ROOT/build/llvm-$1"
  LLVM_CONFIG=$TOOLCHAIN/llvm-$1/bin/llvm-config cargo_build --package devshadow
  cp --remove-destination "$BUILT"/{libdevshadow.so,devshadow} "$ROOT/build/llvm-$1/"
}

build_stand_in() {
  cargo_build --package stand-in --lib
  cp --remove-destination "$BUILT/libstand_in.so" "$ROOT/build/"
  # The driver is known by this name, so an empty library of that name leads to the stand-in.
  mkdir -p "$ROOT/build/stand-in"
  cc -shared -o "$ROOT/build/stand-in/libcuda.so.1" -Wl,-soname,libcuda.so.1,--no-as-needed \
    "-L$ROOT/build" -lstand_in '-Wl,-rpath,$ORIGIN/..'
}

# build/static-clang/clang++, from the static libraries of LLVM 22.
build_static_clang() {
  local llvm=$TOOLCHAIN/llvm-22 source=$ROOT/tests/static-clang/main.cpp output=$ROOT/build/static-clang/clang++
  [ ! "$output" -nt "$source" ] || return 0
  need_static_llvm
  say "building a statically linked clang"
  mkdir -p "${output%/*}"
  "$llvm/bin/clang++" -std=c++17 -fno-rtti -isystem "$llvm/include" "$source" -o "$output" \
    "-DLLVM_BIN=\"$llvm/bin\"" "-DRESOURCE_DIR=\"$("$llvm/bin/clang" -print-resource-dir)\"" \
    -fuse-ld=lld -rdynamic -s "-L$llvm/lib" "$llvm"/lib/libclang[A-Z]*.a \
    $("$llvm/bin/llvm-config" --link-static --libs --system-libs)
}

# llvm-plugin supports LLVM up to 18, so this is built for 16.
build_rust_example() {
  local target=${CARGO_TARGET_DIR:-$ROOT/target}/rust-pass
  LLVM_SYS_160_PREFIX=$TOOLCHAIN/llvm-16 PATH=$TOOLCHAIN/llvm-16/bin:$PATH \
    cargo build --locked --manifest-path "$ROOT/examples/rust-pass/Cargo.toml" --target-dir "$target"
  cp --remove-destination "$target/debug/libcall_counter.so" "$ROOT/build/llvm-16/"
}

# build_for_tests "MAJOR...": the tools and products that the tests look for.
build_for_tests() {
  export DEVSHADOW_TEST_LLVM=$1
  PROFILE=dev
  need_rust
  need_python_test_tools
  need_cuda 12.6
  [ -n "${DEVSHADOW_TEST_QUICK:-}" ] || need_cuda 13.0
  local llvm
  for llvm in $1; do
    need_llvm "$llvm"
    [ -z "${SKIP_BUILD:-}" ] || continue
    say "building for LLVM $llvm"
    (build_example_pass "$llvm" && build_tracer "$llvm" && build_nan_finder "$llvm" && build_test_passes "$llvm") &
    build_devshadow "$llvm"
    wait $!
    [ "$llvm" != 16 ] || build_rust_example
  done
  export LLVM_CONFIG=$TOOLCHAIN/llvm-$llvm/bin/llvm-config
}
