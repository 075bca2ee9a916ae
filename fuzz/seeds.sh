# Sourced by scripts/fuzz in an empty folder. Makes a small file of each kind that the parsers read.

find "$ROOT/tests/samples" -type f -exec cp --backup=numbered -t . {} +
printf 'devshadow<include=a*;exclude=[a-z]?;cuid=u;manifest=m;coverage;counters=atomic>' >options
printf 'out/%%h-%%p-%%q{RANK}-%%%%.json' >pattern

cat >unit.cu <<'SOURCE'
static __attribute__((device)) long hits = 3;
__attribute__((constant)) int table[2];
__attribute__((device)) void count(int n) { for (; n && table[0]; --n) ++hits; }
SOURCE
compile() {
  local output=$1
  shift
  devshadow cc --include hits "${cover[@]}" clang++ -O1 -w -nogpuinc -nogpulib "$@" -c unit.cu -o "$output"
}
cuda=("--cuda-path=$TOOLCHAIN/cuda-12.6" --offload-arch=sm_90) hip=(-xhip --offload-arch=gfx90a) cover=()

compile cubin "${cuda[@]}" --cuda-device-only
compile ptx "${cuda[@]}" --cuda-device-only -S
fatbinary -64 --create fatbin --image3=kind=elf,sm=90,file=cubin --image3=kind=ptx,sm=90,file=ptx
fatbinary -64 --create lz4.fatbin --compress-all --image3=kind=elf,sm=90,file=cubin
"$TOOLCHAIN/cuda-13.0/bin/fatbinary" -64 --create zstd.fatbin --compress-all --image3=kind=elf,sm=90,file=cubin
compile cuda.o "${cuda[@]}"
compile entries.o "${cuda[@]}" -fgpu-rdc --offload-new-driver
objcopy --dump-section .llvm.offloading=offload --dump-section .devshadow=record entries.o /dev/null
ld.lld -shared entries.o -o entries.so
compile hsaco "${hip[@]}" --cuda-device-only --no-gpu-bundle-output
compile bundle "${hip[@]}" --cuda-device-only
compile compressed.bundle "${hip[@]}" --cuda-device-only --offload-compress
compile bundled.o "${hip[@]}" -fgpu-rdc --no-offload-new-driver
ar rc archive.a entries.o
ar rcT thin.a entries.o

cover=(--coverage --emit-manifest coverage.json)
compile /dev/null "${cuda[@]}" --cuda-device-only -S
python -c '
import json, pathlib
profile = json.load(open("coverage.json"))["profile"]
pathlib.Path("mapping").write_bytes(bytes.fromhex(profile["functions"][0]["regions"]["encoded"]))
pathlib.Path("files").write_bytes(bytes.fromhex(profile["file_tables"][0]))'
