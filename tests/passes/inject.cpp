// A pass for tests, which adds whatever variables the program describes.
//
//   pass_variable("@hits = internal addrspace(1) global i64 3")   its address
//   pass_counters(n)                                              adds c0 = 0, c1 = 1, ...
//
// INJECT_LIBRARY names a bitcode file to link into device code.
// INJECT_AT=last runs it at the end of the pipeline. INJECT_LATER=resize, rename
// or erase has a second pass do that to `hits` there.

#include "twin.h"

#include "llvm/Analysis/ValueTracking.h"
#include "llvm/AsmParser/Parser.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/SourceMgr.h"
#if LLVM_VERSION_MAJOR >= 22
#include "llvm/Plugins/PassPlugin.h"
#else
#include "llvm/Passes/PassPlugin.h"
#endif

using namespace llvm;

namespace {

StringRef setting(const char *Name) { return getenv(Name) ? getenv(Name) : ""; }

SmallVector<CallInst *> callsTo(Module &M, StringRef Name) {
  SmallVector<CallInst *> Calls;
  if (Function *F = M.getFunction(Name))
    for (User *U : F->users())
      Calls.insert(Calls.begin(), cast<CallInst>(U));
  return Calls;
}

GlobalVariable *addVariable(Module &M, StringRef Text) {
  LLVMContext &Context = M.getContext();
  SMDiagnostic Problem;
  bool Discarding = Context.shouldDiscardValueNames();
  Context.setDiscardValueNames(false);
  std::unique_ptr<Module> Parsed = parseAssemblyString(Text.str(), Problem, Context);
  Context.setDiscardValueNames(Discarding);
  if (!Parsed)
    report_fatal_error(Problem.getMessage());
  GlobalVariable *New = &*Parsed->global_begin();
  if (auto *Known = M.getGlobalVariable(New->getName(), true))
    return Known;
  auto *Copy = new GlobalVariable(
      M, New->getValueType(), New->isConstant(), New->getLinkage(),
      New->hasInitializer() ? New->getInitializer() : nullptr, New->getName(), nullptr,
      New->getThreadLocalMode(), New->getAddressSpace());
  Copy->copyAttributesFrom(New);
  Copy->copyMetadata(New, 0);
  return Copy;
}

void linkLibrary(Module &M) {
  SMDiagnostic Problem;
  std::unique_ptr<Module> Library = parseIRFile(setting("INJECT_LIBRARY"), Problem, M.getContext());
  if (!Library || Linker::linkModules(M, std::move(Library)))
    report_fatal_error("cannot link the library");
}

void inject(Module &M) {
  if (isDevice(M) && !setting("INJECT_LIBRARY").empty())
    linkLibrary(M);
  for (CallInst *Call : callsTo(M, "pass_variable")) {
    StringRef Text;
    if (!getConstantStringInfo(Call->getArgOperand(0), Text))
      report_fatal_error("pass_variable takes a literal");
    Call->replaceAllUsesWith(ConstantExpr::getPointerCast(addVariable(M, Text), Call->getType()));
    Call->eraseFromParent();
  }
  for (CallInst *Call : callsTo(M, "pass_counters")) {
    Type *I64 = Type::getInt64Ty(M.getContext());
    for (uint64_t I = 0; I < cast<ConstantInt>(Call->getArgOperand(0))->getZExtValue(); ++I)
      new GlobalVariable(M, I64, false, GlobalValue::InternalLinkage, ConstantInt::get(I64, I),
                         "c" + Twine(I), nullptr, GlobalValue::NotThreadLocal, 1);
    Call->eraseFromParent();
  }
  for (StringRef Name : {"pass_variable", "pass_counters"})
    if (Function *Declaration = M.getFunction(Name))
      Declaration->eraseFromParent();
}

void changeLater(Module &M) {
  StringRef Change = setting("INJECT_LATER");
  if (Change.empty() || !isDevice(M))
    return;
  GlobalVariable *Hits = M.getGlobalVariable("hits", true);
  if (!Hits)
    report_fatal_error("the pass cannot find its variable");
  if (Change == "rename")
    return Hits->setName("renamed");
  if (Change == "resize") {
    Type *Larger = ArrayType::get(Hits->getValueType(), 4);
    auto *New = new GlobalVariable(M, Larger, false, Hits->getLinkage(), Constant::getNullValue(Larger),
                                   "", nullptr, GlobalValue::NotThreadLocal, Hits->getAddressSpace());
    New->takeName(Hits);
    Hits->replaceAllUsesWith(New);
  }
  Hits->removeDeadConstantUsers();
  if (!Hits->use_empty())
    report_fatal_error("something else uses the pass's variable");
  Hits->eraseFromParent();
}

struct Step : PassInfoMixin<Step> {
  void (*Work)(Module &);
  PreservedAnalyses run(Module &M, ModuleAnalysisManager &) {
    Work(M);
    return PreservedAnalyses::none();
  }
  static bool isRequired() { return true; }
};

auto adding(void (*Work)(Module &)) {
  return [Work](ModulePassManager &Passes, auto...) { Passes.addPass(Step{{}, Work}); };
}

} // namespace

extern "C" PassPluginLibraryInfo llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "test-passes", "1", [](PassBuilder &Builder) {
            if (setting("INJECT_AT") == "last")
              Builder.registerOptimizerLastEPCallback(adding(inject));
            else
              Builder.registerPipelineStartEPCallback(adding(inject));
            Builder.registerOptimizerLastEPCallback(adding(changeLater));
            // Registered later than devshadow registers its own last run.
            Builder.registerOptimizerEarlyEPCallback([&Builder](auto &&...) {
              Builder.registerOptimizerLastEPCallback(adding(saveTwin));
            });
            Builder.registerPipelineParsingCallback([](StringRef Name, ModulePassManager &Passes, auto) {
              if (Name == "inject" || Name == "twin")
                adding(Name == "twin" ? saveTwin : inject)(Passes);
              return Name == "inject" || Name == "twin";
            });
          }};
}
