// A clang whose front end is linked statically, as in LLVM's release archives and in ROCm.
//
// It runs -cc1 jobs itself. For the rest it becomes the installed driver under its own name,
// so that the driver starts this program for each job.

#include "clang/Basic/DiagnosticOptions.h"
#include "clang/Frontend/CompilerInstance.h"
#include "clang/Frontend/TextDiagnosticPrinter.h"
#include "clang/FrontendTool/Utils.h"
#include "llvm/Support/TargetSelect.h"

#include <unistd.h>

int main(int Count, const char **Words) {
  if (Count < 2 || llvm::StringRef(Words[1]) != "-cc1") {
    std::vector<const char *> Driver = {Words[0], "-no-canonical-prefixes", "-fno-integrated-cc1",
                                        "-resource-dir=" RESOURCE_DIR, "-B" LLVM_BIN};
    Driver.insert(Driver.end(), Words + 1, Words + Count + 1);
    return execv(LLVM_BIN "/clang", const_cast<char **>(Driver.data()));
  }
  llvm::InitializeAllTargets();
  llvm::InitializeAllTargetMCs();
  llvm::InitializeAllAsmPrinters();
  llvm::InitializeAllAsmParsers();

  clang::DiagnosticOptions Options;
  clang::DiagnosticsEngine Early(new clang::DiagnosticIDs, Options,
                                 new clang::TextDiagnosticPrinter(llvm::errs(), Options));
  clang::CompilerInstance Clang;
  if (!clang::CompilerInvocation::CreateFromArgs(Clang.getInvocation(), {Words + 2, Words + Count}, Early, Words[0]))
    return 1;
  Clang.createVirtualFileSystem();
  Clang.createDiagnostics();
  return !clang::ExecuteCompilerInvocation(&Clang);
}
