// Shared by the shim's files. ../ffi.rs declares the same functions for Rust.
#pragma once

#include "llvm/ADT/StringRef.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/IR/Module.h"

// Borrowed bytes, not terminated.
struct Bytes {
  const char *Data;
  size_t Size;

  operator llvm::StringRef() const { return {Data, Size}; }
};

inline Bytes borrow(llvm::StringRef Text) { return {Text.data(), Text.size()}; }

// Appends to a `Vec<u8>` that Rust owns.
struct RustVec;
extern "C" void devshadow_append(RustVec *, Bytes);

// Inline code in some versions' headers reads variables that other versions lack. Data
// is bound at load time, which would fail before the version check could explain.
asm(".weak UseNewDbgInfoFormat");
asm(".weak _ZN4llvm11APFloatBase18semPPCDoubleDoubleE");
