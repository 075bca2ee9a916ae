#pragma once

#include "llvm/IR/Module.h"

bool isDevice(const llvm::Module &M);

// If TWIN_DIR is set, saves there a copy of a finished device module that runs
// on the CPU, and leaves its name in the image as the variable `__devshadow_twin_<id>`.
void saveTwin(llvm::Module &M);
