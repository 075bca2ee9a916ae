// A library that clang links whole keeps its linkage, and still is not taken for the source.
// RUN: %cuda -O2 -fgpu-rdc --cuda-device-only -emit-llvm -c %programs/device_library.cu -o %t.bc
// RUN: %cuda -O2 %devshadow -Rpass=devshadow -Xclang -mlink-bitcode-file -Xclang %t.bc %device_ir %s 2>&1 >/dev/null \
// RUN:   | FileCheck %s --implicit-check-not=scratch --implicit-check-not=in_source
// CHECK-DAG: exposed pinned variable `progress`
// CHECK-DAG: exposed device variable `plain` (4 bytes) as `plain`

__attribute__((device)) int in_source;
