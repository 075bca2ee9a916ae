// Reports the source line at which a kernel first makes a NaN out of numbers.
//
// This is the whole tool. It asks for a report after each floating-point operation, and devshadow
// brings that to the host, prints it once, and fails the run. Compile with -g for the lines.

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"
#if LLVM_VERSION_MAJOR >= 22
#include "llvm/Plugins/PassPlugin.h"
#else
#include "llvm/Passes/PassPlugin.h"
#endif

using namespace llvm;

namespace {

// Only these can make a NaN. Loads, selects and conversions pass one on.
bool isArithmetic(const Instruction &I) {
  return I.getType()->isFloatingPointTy() && (isa<BinaryOperator>(I) || isa<CallInst>(I));
}

std::string nameOf(const Instruction &I) {
  auto *Call = dyn_cast<CallInst>(&I);
  return Call && Call->getCalledFunction() ? Call->getCalledFunction()->getName().str() : I.getOpcodeName();
}

void check(Instruction &I, FunctionCallee Report) {
  IRBuilder<> B(I.getNextNode());
  B.SetCurrentDebugLocation(I.getDebugLoc());
  Value *IsFirst = B.CreateFCmpUNO(&I, &I);
  SmallVector<Value *> Inputs;
  for (Value *Input : I.operands())
    if (Input->getType()->isFloatingPointTy() && Inputs.size() < 4) {
      IsFirst = B.CreateAnd(IsFirst, B.CreateFCmpORD(Input, Input));
      Inputs.push_back(Input);
    }
  if (Inputs.empty())
    return;

  std::string Message = "`" + nameOf(I) + "` of %g";
  for (size_t More = 1; More < Inputs.size(); ++More)
    Message += " and %g";
  SmallVector<Value *> Arguments = {IsFirst, B.CreateGlobalString("nan"), B.CreateGlobalString(Message + " is NaN")};
  Arguments.append(Inputs);
  B.CreateCall(Report, Arguments);
}

struct FirstNaN : PassInfoMixin<FirstNaN> {
  PreservedAnalyses run(Module &M, ModuleAnalysisManager &) {
    Triple Target(M.getTargetTriple());
    if (!Target.isNVPTX() && !Target.isAMDGCN())
      return PreservedAnalyses::all();

    // The math library makes NaNs on purpose, and has no lines. Its results are checked where it is called.
    SmallVector<Instruction *> Operations;
    for (Function &F : M)
      for (Instruction &I : instructions(F))
        if (isArithmetic(I) && I.getDebugLoc())
          Operations.push_back(&I);

    IRBuilder<> B(M.getContext());
    auto *Type = FunctionType::get(B.getVoidTy(), {B.getInt1Ty(), B.getPtrTy(), B.getPtrTy()}, /*isVarArg=*/true);
    for (Instruction *I : Operations)
      check(*I, M.getOrInsertFunction("devshadow_report", Type));
    return PreservedAnalyses::none();
  }

  static bool isRequired() { return true; }
};

} // namespace

extern "C" PassPluginLibraryInfo llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "first-nan", "1", [](PassBuilder &Builder) {
            Builder.registerPipelineStartEPCallback(
                [](ModulePassManager &Passes, OptimizationLevel) { Passes.addPass(FirstNaN()); });
          }};
}
