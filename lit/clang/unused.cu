// A marked static is exposed though no code refers to it, and a marked declaration draws no warning.
// RUN: %cuda -O2 -Werror -Wno-unused-command-line-argument %devshadow -Rpass=devshadow -c %s -o %t.o 2>&1 | FileCheck %s
// RUN: %hip -O2 -fgpu-rdc -Werror %devshadow -Rpass=devshadow -c %s -o %t.o 2>&1 | FileCheck %s

#include <devshadow.h>

// CHECK: exposed device variable `device`
static DEVSHADOW_DEVICE int device = 1;
// CHECK: exposed managed variable `managed`
static DEVSHADOW_MANAGED int managed = 2;
// CHECK: exposed pinned variable `pinned`
static DEVSHADOW_PINNED int pinned = 3;
extern DEVSHADOW_DEVICE int elsewhere;
