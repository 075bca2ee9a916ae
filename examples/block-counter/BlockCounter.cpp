// Counts how often each basic block of a GPU module runs.
//
// This is the whole tool. It adds two device variables and knows nothing of
// how the host will reach them:
//
//   block_counts   one counter for each block, in the order of the module; with -g,
//                  each is labelled with the block's first source line
//   count_step     what each run of a block adds; the host may change it

#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"
#if LLVM_VERSION_MAJOR >= 22
#include "llvm/Plugins/PassPlugin.h"
#else
#include "llvm/Passes/PassPlugin.h"
#endif

using namespace llvm;

namespace {

constexpr unsigned GlobalAddressSpace = 1;

GlobalVariable *addVariable(Module &M, StringRef Name, Constant *Value) {
  return new GlobalVariable(M, Value->getType(), /*isConstant=*/false,
                            GlobalValue::InternalLinkage, Value, Name, nullptr,
                            GlobalValue::NotThreadLocal, GlobalAddressSpace);
}

DILocation *firstLine(BasicBlock &Block) {
  for (Instruction &I : Block)
    if (DILocation *Location = I.getDebugLoc(); Location && Location->getLine())
      return Location;
  return nullptr;
}

struct BlockCounter : PassInfoMixin<BlockCounter> {
  PreservedAnalyses run(Module &M, ModuleAnalysisManager &) {
    Triple Target(M.getTargetTriple());
    if (!Target.isNVPTX() && !Target.isAMDGCN())
      return PreservedAnalyses::all();

    SmallVector<BasicBlock *> Blocks;
    for (Function &F : M)
      for (BasicBlock &Block : F)
        Blocks.push_back(&Block);
    if (Blocks.empty())
      return PreservedAnalyses::all();

    IRBuilder<> B(M.getContext());
    Type *CountsType = ArrayType::get(B.getInt64Ty(), Blocks.size());
    auto *Counts = addVariable(M, "block_counts", Constant::getNullValue(CountsType));
    auto *Step = addVariable(M, "count_step", B.getInt64(1));

    SmallVector<Metadata *> Lines;
    for (BasicBlock *Block : Blocks)
      Lines.push_back(firstLine(*Block));
    if (any_of(Lines, [](Metadata *Line) { return Line; }))
      Counts->setMetadata("devshadow.labels", MDNode::get(M.getContext(), Lines));

    for (size_t I = 0; I < Blocks.size(); ++I) {
      B.SetInsertPoint(Blocks[I]->getTerminator());
      B.CreateAtomicRMW(AtomicRMWInst::Add, B.CreateConstInBoundsGEP2_64(CountsType, Counts, 0, I),
                        B.CreateLoad(B.getInt64Ty(), Step), Align(8), AtomicOrdering::Monotonic);
    }
    return PreservedAnalyses::none();
  }

  static bool isRequired() { return true; }
};

} // namespace

extern "C" PassPluginLibraryInfo llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "block-counter", "1", [](PassBuilder &Builder) {
            Builder.registerPipelineStartEPCallback(
                [](ModulePassManager &Passes, OptimizationLevel) { Passes.addPass(BlockCounter()); });
            Builder.registerPipelineParsingCallback([](StringRef Name, ModulePassManager &Passes, auto) {
              if (Name == "block-counter")
                Passes.addPass(BlockCounter());
              return Name == "block-counter";
            });
          }};
}
