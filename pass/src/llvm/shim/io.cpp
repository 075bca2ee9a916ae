// Reading, linking and writing modules, with errors as text.

#include "shim.h"

#include "llvm-c/Core.h"
#include "llvm/AsmParser/LLParser.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Linker/Linker.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Support/raw_ostream.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/Utils/Cloning.h"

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

void devshadow_delete_body(Function *F);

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

// Writes a module that defines only these functions, and leaves them in `M` as declarations.
void devshadow_set_aside(Module *M, Function **Functions, size_t Count, RustVec *Vec) {
  SmallPtrSet<const GlobalValue *, 8> Chosen(Functions, Functions + Count);
  ValueToValueMapTy Copies;
  auto Aside = CloneModule(*M, Copies, [&](const GlobalValue *G) { return Chosen.contains(G); });
  StripDebugInfo(*Aside);
  while (!Aside->named_metadata_empty())
    Aside->eraseNamedMetadata(&*Aside->named_metadata_begin());
  LLVMSetModuleInlineAsm2(wrap(&*Aside), "", 0);
  for (Function *F : ArrayRef(Functions, Count)) {
    cast<Function>(Copies[F])->setLinkage(GlobalValue::ExternalLinkage);
    devshadow_delete_body(F);
  }
  VecStream Out(Vec);
  WriteBitcodeToFile(*Aside, Out);
}

void devshadow_delete_body(Function *F) {
  F->deleteBody();
  F->setComdat(nullptr);
}

// Links in what `Into` declares and the bitcode defines, and makes the functions internal.
bool devshadow_link_needed(Module *Into, Bytes Code, RustVec *Error) {
  LLVMContext &Context = Into->getContext();
  auto Parsed = parseBitcodeFile(MemoryBufferRef(Code, "library"), Context);
  if (!Parsed) {
    VecStream(Error) << toString(Parsed.takeError());
    return false;
  }
  // A variable that an earlier link has brought must stay the only copy.
  SmallVector<std::pair<GlobalVariable *, GlobalValue::LinkageTypes>> Shared;
  for (GlobalVariable &G : make_early_inc_range((*Parsed)->globals())) {
    GlobalVariable *Known = Into->getGlobalVariable(G.getName(), /*AllowInternal=*/true);
    if (G.hasAppendingLinkage() || G.getName() == "llvm.used" || G.getName() == "llvm.compiler.used") {
      G.eraseFromParent();
    } else if (Known && !Known->isDeclaration() && (G.isDeclaration() || !G.isConstant())) {
      G.setInitializer(nullptr);
      G.setComdat(nullptr);
      G.setLinkage(GlobalValue::ExternalLinkage);
      Shared.push_back({Known, Known->getLinkage()});
      Known->setLinkage(GlobalValue::ExternalLinkage);
    }
  }
  auto Internalize = [](Module &M, const StringSet<> &Linked) {
    for (const auto &Name : Linked)
      if (Function *F = M.getFunction(Name.getKey()); F && !F->isDeclaration()) {
        F->setLinkage(GlobalValue::InternalLinkage);
        F->setComdat(nullptr);
      }
  };
  bool HasFailed = Linker::linkModules(*Into, std::move(*Parsed), Linker::LinkOnlyNeeded, Internalize);
  for (auto [G, Linkage] : Shared)
    G->setLinkage(Linkage);
  return !HasFailed;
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
