// Reading, linking and writing modules, with errors as text.

#include "shim.h"

#include "llvm/AsmParser/LLParser.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Linker/Linker.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Support/raw_ostream.h"
#include "llvm/Target/TargetMachine.h"

#include <mutex>

using namespace llvm;

namespace {

class VecStream : public raw_ostream {
  RustVec *Vec;
  uint64_t Written = 0;

  void write_impl(const char *Data, size_t Size) override {
    devshadow_append(Vec, {Data, Size});
    Written += Size;
  }
  uint64_t current_pos() const override { return Written; }

public:
  explicit VecStream(RustVec *Vec) : Vec(Vec) {}
  ~VecStream() override { flush(); }
};

// Debug info is not upgraded here: that runs the verifier and dies on a broken module.
bool parseInto(Module &M, StringRef Text, RustVec *Error,
               DataLayoutCallbackTy Layout) {
  SourceMgr Sources;
  unsigned Id =
      Sources.AddNewSourceBuffer(MemoryBuffer::getMemBufferCopy(Text), SMLoc());
  SMDiagnostic Problem;
  LLParser Parser(Sources.getMemoryBuffer(Id)->getBuffer(), Sources, Problem,
                  &M, nullptr, M.getContext());
  if (!Parser.Run(/*UpgradeDebugInfo=*/false, Layout))
    return true;
  VecStream(Error) << Problem.getLineNo() << ':' << Problem.getColumnNo() + 1
                   << ": " << Problem.getMessage();
  return false;
}

// Sizes depend on the data layout, so like `opt` we take the target's where text states none.
std::optional<std::string> layoutOfTarget(StringRef Name, StringRef Stated) {
  if (!Stated.empty())
    return std::nullopt;
  // A compiler has registered its own targets, and may lack others that our headers list.
  static std::once_flag Once;
  std::call_once(Once, [] {
    if (!TargetRegistry::targets().empty())
      return;
    InitializeAllTargets();
    InitializeAllTargetMCs();
  });
  // A string before LLVM 21, and a `Triple` since.
  std::decay_t<decltype(std::declval<Module>().getTargetTriple())> Triple(Name.str());
  std::string Ignored;
  const Target *Found = TargetRegistry::lookupTarget(Triple, Ignored);
  std::unique_ptr<TargetMachine> Machine(
      Found ? Found->createTargetMachine(Triple, "", "", {}, std::nullopt) : nullptr);
  if (!Machine)
    return std::nullopt;
  return Machine->createDataLayout().getStringRepresentation();
}

} // namespace

extern "C" {

Module *devshadow_parse_text(LLVMContext *Context, Bytes Name, Bytes Text,
                             RustVec *Error) {
  auto M = std::make_unique<Module>(Name, *Context);
  return parseInto(*M, Text, Error, layoutOfTarget) ? M.release() : nullptr;
}

Module *devshadow_parse_bitcode(LLVMContext *Context, Bytes Name, Bytes Code,
                                bool WithBodies, RustVec *Error) {
  auto M = WithBodies ? parseBitcodeFile(MemoryBufferRef(Code, Name), *Context)
                      : getOwningLazyBitcodeModule(
                            MemoryBuffer::getMemBufferCopy(Code, StringRef(Name)),
                            *Context, /*ShouldLazyLoadMetadata=*/true);
  if (M)
    return M->release();
  VecStream(Error) << toString(M.takeError());
  return nullptr;
}

bool devshadow_link_text(Module *Into, Bytes Text, RustVec *Error) {
  LLVMContext &Context = Into->getContext();
  auto M = std::make_unique<Module>("devshadow", Context);
  M->setDataLayout(Into->getDataLayout());
  M->setTargetTriple(Into->getTargetTriple());
  // Clang discards value names, and text cannot be parsed without them.
  bool Discarding = Context.shouldDiscardValueNames();
  Context.setDiscardValueNames(false);
  bool Parsed = parseInto(*M, Text, Error, [](StringRef, StringRef) { return std::nullopt; });
  // LLVM 16's linker leaves names dangling if it must move them while they are discarded.
  for (Function &F : *M) {
    for (Argument &A : F.args())
      A.setName("");
    for (BasicBlock &Block : F) {
      Block.setName("");
      for (Instruction &I : Block)
        I.setName("");
    }
  }
  Context.setDiscardValueNames(Discarding);
  return Parsed && !Linker::linkModules(*Into, std::move(M));
}

// `opt` leaves a missing layout missing before LLVM 18, though `llc` will use the target's.
void devshadow_ensure_layout(Module *M, Bytes Triple) {
  if (auto Layout = layoutOfTarget(Triple, M->getDataLayoutStr()))
    M->setDataLayout(*Layout);
}

void devshadow_on_fatal_error(void (*Handler)(const char *)) {
  auto Forward = [](void *Handler, const char *Reason, bool) {
    reinterpret_cast<void (*)(const char *)>(Handler)(Reason);
  };
  install_fatal_error_handler(Forward, reinterpret_cast<void *>(Handler));
}

bool devshadow_verify(Module *M, RustVec *Error) {
  VecStream Out(Error);
  return !verifyModule(*M, &Out);
}

void devshadow_write(Module *M, bool AsText, RustVec *Vec) {
  VecStream Out(Vec);
  if (AsText)
    M->print(Out, nullptr);
  else
    WriteBitcodeToFile(*M, Out);
}
}
