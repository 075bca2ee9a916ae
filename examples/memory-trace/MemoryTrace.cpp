// Records each load from and store to a GPU's global memory, with its source line.
//
// This is the whole tool. It has no host code and links nothing.

#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/DebugInfoMetadata.h"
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

// A generic pointer counts unless it is known to lead to the stack, or to shared or constant memory.
static bool isGlobal(Value *Pointer) {
  const Value *Base = getUnderlyingObject(Pointer, /*MaxLookup=*/0);
  auto *Parameter = dyn_cast<Argument>(Base);
  return Base->getType()->getPointerAddressSpace() <= 1 && !isa<AllocaInst>(Base) &&
         !(Parameter && Parameter->hasByValAttr());
}

struct MemoryTrace : PassInfoMixin<MemoryTrace> {
  PreservedAnalyses run(Module &M, ModuleAnalysisManager &) {
    Triple Target(M.getTargetTriple());
    SmallVector<Instruction *> Accesses;
    for (Function &F : M)
      for (Instruction &I : instructions(F))
        if (Value *Pointer = getLoadStorePointerOperand(&I); Pointer && isGlobal(Pointer))
          Accesses.push_back(&I);
    if (Accesses.empty() || !(Target.isNVPTX() || Target.isAMDGCN()))
      return PreservedAnalyses::all();

    LLVMContext &C = M.getContext();
    IRBuilder<> B(C);
    auto *Record = StructType::get(B.getPtrTy(), B.getInt32Ty(), B.getInt16Ty(), B.getInt8Ty(), B.getInt8Ty());
    auto *Stream = new GlobalVariable(M, Record, false, GlobalValue::InternalLinkage, Constant::getNullValue(Record),
                                      "accesses", nullptr, GlobalValue::NotThreadLocal, /*AddressSpace=*/1);
    auto Text = [&](StringRef Word) { return MDString::get(C, Word); };
    Stream->setMetadata("devshadow", MDNode::get(C, Text("stream")));
    Stream->setMetadata("devshadow.fields",
                        MDNode::get(C, {Text("address"), Text("site"), Text("thread"), Text("size"), Text("is_store")}));

    SmallVector<Metadata *> Sites;
    for (Instruction *Access : Accesses) {
      B.SetInsertPoint(Access);
      auto ThreadId = Target.isNVPTX() ? "llvm.nvvm.read.ptx.sreg.tid.x" : "llvm.amdgcn.workitem.id.x";
      Value *Fields[] = {B.CreatePointerCast(getLoadStorePointerOperand(Access), B.getPtrTy()), B.getInt32(Sites.size()),
                         B.CreateTrunc(B.CreateCall(M.getOrInsertFunction(ThreadId, B.getInt32Ty())), B.getInt16Ty()),
                         B.getInt8(M.getDataLayout().getTypeStoreSize(getLoadStoreType(Access))),
                         B.getInt8(isa<StoreInst>(Access))};
      Value *Whole = PoisonValue::get(Record);
      for (unsigned I = 0; I < std::size(Fields); ++I)
        Whole = B.CreateInsertValue(Whole, Fields[I], I);
      B.CreateStore(Whole, Stream, /*isVolatile=*/true);
      Sites.push_back(Access->getDebugLoc().get());
    }
    Stream->setMetadata("devshadow.labels", MDNode::get(C, Sites));
    return PreservedAnalyses::none();
  }

  static bool isRequired() { return true; }
};

// It runs last, so it sees the accesses that the optimiser has left.
extern "C" PassPluginLibraryInfo llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "memory-trace", "1", [](PassBuilder &Builder) {
            Builder.registerOptimizerLastEPCallback(
                [](ModulePassManager &Passes, auto...) { Passes.addPass(MemoryTrace()); });
          }};
}
