// Late in the pipeline, the user's pass can still find its variable, and resize, rename or erase it.
// RUN: env INJECT_LATER=resize %cuda -O2 %devshadow %inject -cuid=abc %device_ir %s | FileCheck %s --check-prefix=RESIZED
// RUN: env INJECT_LATER=resize %hip -O2 %inject %devshadow -cuid=abc %device_ir %s | FileCheck %s --check-prefix=RESIZED
// RUN: env INJECT_LATER=rename %hip -O2 %devshadow %inject -cuid=abc %device_ir %s | FileCheck %s --check-prefix=RENAMED
// RUN: env INJECT_LATER=erase %hip -O2 %devshadow %inject %device_ir %s | FileCheck %s --check-prefix=ERASED

// RESIZED: @hits{{.*}}static{{.*}} = {{.*}} externally_initialized global [4 x i64]
// RENAMED: @renamed.static.{{[0-9a-f]+}} = protected
// ERASED-NOT: {{@hits|@__devshadow}}

#include "gpu.h"

__global__ void k() { pass_variable("@hits = internal addrspace(1) global i64 0"); }
