// What needs LLVM's analyses, or its utilities for changing functions.

#include "shim.h"

#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/MDBuilder.h"
#include "llvm/IR/Operator.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/Local.h"
#include "llvm/Transforms/Utils/LoopSimplify.h"
#include "llvm/Transforms/Utils/LoopUtils.h"
#include "llvm/Transforms/Utils/PromoteMemToReg.h"

using namespace llvm;

// Those that are missing are zero, and those that are left over are dropped.
static SmallVector<Value *> argumentsFor(Function *Callee, SmallVector<Value *> Given) {
  Given.resize(Callee->arg_size(), ConstantInt::get(Type::getInt64Ty(Callee->getContext()), 0));
  return Given;
}

extern "C" {

void devshadow_promote(AllocaInst **Slots, size_t Count) {
  DominatorTree Tree(*Slots[0]->getFunction());
  PromoteMemToReg({Slots, Count}, Tree);
}

Instruction *devshadow_add_rare_branch(Instruction *Before, Value *Condition) {
  MDNode *Weights = MDBuilder(Before->getContext()).createBranchWeights(1, 127);
  return SplitBlockAndInsertIfThen(Condition, Before, false, Weights);
}

// It is in no module.
Function *devshadow_blank_function(FunctionType *Ty) {
  return Function::Create(Ty, GlobalValue::ExternalLinkage, 0u);
}

void devshadow_match_callee(CallInst *Call) {
  Function *Callee = Call->getCalledFunction();
  Call->setCallingConv(Callee->getCallingConv());
  Call->setAttributes(Callee->getAttributes().removeFnAttributes(Call->getContext()));
}

// It has no body, and `Count` more parameters of 64 bits.
Function *devshadow_add_variant(Function *F, Bytes Name, unsigned Count) {
  SmallVector<Type *> Parameters(F->getFunctionType()->params());
  Parameters.append(Count, Type::getInt64Ty(F->getContext()));
  Function *Variant = Function::Create(FunctionType::get(F->getReturnType(), Parameters, false), F->getLinkage(),
                                       F->getAddressSpace(), StringRef(Name), F->getParent());
  Variant->copyAttributesFrom(F);
  Variant->removeFnAttr(Attribute::AlwaysInline);
  Variant->addFnAttr(Attribute::NoInline);
  return Variant;
}

void devshadow_move_body(Function *From, Function *To) {
  To->setSubprogram(From->getSubprogram());
  From->setSubprogram(nullptr);
  To->splice(To->begin(), From);
  for (auto [Old, New] : zip(From->args(), To->args()))
    Old.replaceAllUsesWith(&New);
}

void devshadow_forward(Function *From, Function *To) {
  IRBuilder<> B(BasicBlock::Create(From->getContext(), "", From));
  CallInst *Call = B.CreateCall(To, argumentsFor(To, to_vector_of<Value *>(make_pointer_range(From->args()))));
  devshadow_match_callee(Call);
  B.CreateRet(Call->getType()->isVoidTy() ? nullptr : Call);
}

void devshadow_redirect_calls(Function *From, Function *To) {
  for (Use &U : make_early_inc_range(From->uses())) {
    auto *Old = dyn_cast<CallInst>(U.getUser());
    if (!Old || !Old->isCallee(&U) || Old->getFunctionType() != From->getFunctionType())
      continue;
    if (To->getFunctionType() == From->getFunctionType()) {
      U.set(To);
      continue;
    }
    CallInst *New = IRBuilder<>(Old).CreateCall(To, argumentsFor(To, to_vector_of<Value *>(Old->args())));
    New->setCallingConv(Old->getCallingConv());
    New->setAttributes(Old->getAttributes());
    New->copyMetadata(*Old);
    Old->replaceAllUsesWith(New);
    Old->eraseFromParent();
  }
}

bool devshadow_observes_other_blocks(Instruction *I) {
  constexpr unsigned SharedSpace = 3;
  if (isa<FenceInst>(I))
    return true;
  if (I->use_empty() || !isa<LoadInst, AtomicRMWInst, AtomicCmpXchgInst>(I) || !(I->isAtomic() || I->isVolatile()))
    return false;
  // Taking a ticket is no wait.
  if (auto *Update = dyn_cast<AtomicRMWInst>(I); Update && Update->getOperation() == AtomicRMWInst::Add)
    if (auto *Step = dyn_cast<ConstantInt>(Update->getValOperand()); Step && !Step->isZero())
      return false;
  const Value *Object = getUnderlyingObject(I->getOperand(0), 0);
  return !isa<AllocaInst>(Object) && Object->getType()->getPointerAddressSpace() != SharedSpace;
}

// `Old` is never freed, so that no later function gets its address.
void devshadow_move_function(Function *Old, Function *New) {
  New->setLinkage(Old->getLinkage());
  Old->getParent()->getFunctionList().insert(Old->getIterator(), New);
#if LLVM_VERSION_MAJOR >= 18 && LLVM_VERSION_MAJOR <= 20
  New->IsNewDbgInfoFormat = Old->IsNewDbgInfoFormat;
#endif
  New->copyAttributesFrom(Old);
  New->setComdat(Old->getComdat());
  New->copyMetadata(Old, 0);
  New->takeName(Old);
  New->stealArgumentListFrom(*Old);
  New->splice(New->begin(), Old);
  Old->replaceAllUsesWith(New);
  Old->deleteBody();
  Old->setComdat(nullptr);
  Old->removeFromParent();
}

bool devshadow_is_speculatable(Instruction *I) { return isSafeToSpeculativelyExecute(I); }

void devshadow_move_before(Instruction *I, Instruction *Place) {
  I->moveBefore(*Place->getParent(), Place->getIterator());
}

Instruction *devshadow_copy_before(Instruction *I, Instruction *Place, Value **Operands) {
  Instruction *Copy = I->clone();
  for (Use &Operand : Copy->operands())
    Operand.set(Operands[Operand.getOperandNo()]);
  Copy->dropPoisonGeneratingFlags();
  Copy->setDebugLoc({});
  Copy->insertInto(Place->getParent(), Place->getIterator());
  return Copy;
}

// Whether it points into a variable, a stack slot or a structure that was passed by value.
bool devshadow_has_known_object(Value *Pointer) {
  const Value *Object = getUnderlyingObject(Pointer, 0);
  auto *Parameter = dyn_cast<Argument>(Object);
  return isa<AllocaInst, GlobalVariable>(Object) || (Parameter && Parameter->hasPointeeInMemoryValueAttr());
}

// A pointer that is a multiple of `Bytes` away from this one, or null if this one is so aligned.
Value *devshadow_aligned_base(Module *M, Value *Pointer, uint64_t Bytes) {
  const DataLayout &Layout = M->getDataLayout();
  for (Value *Base = Pointer;; Base = cast<User>(Base)->getOperand(0)) {
    auto *Step = dyn_cast<GEPOperator>(Base);
    if (Step && Step->getMaxPreservedAlignment(Layout) >= Bytes)
      Pointer = Step->getPointerOperand();
    else if (!isa<AddrSpaceCastOperator>(Base))
      return isa<GlobalVariable>(Base) && Base->getPointerAlignment(Layout) >= Bytes ? nullptr : Pointer;
  }
}

// Appends words for each loop with one way in and one way back, outer ones first: the blocks that
// those start from, the number of its blocks, and each of them, from the header on.
void devshadow_loops(Function *F, RustVec *Words) {
  auto Append = [&](auto Word) { devshadow_append(Words, {reinterpret_cast<const char *>(&Word), sizeof Word}); };
  LoopInfo Loops{DominatorTree(*F)};
  for (Loop *L : Loops.getLoopsInPreorder()) {
    if (!L->getLoopPredecessor() || !L->getLoopLatch())
      continue;
    Append(L->getLoopPredecessor());
    Append(L->getLoopLatch());
    Append(uint64_t(L->getNumBlocks()));
    for_each(L->blocks(), Append);
  }
}

// Each loop, which is innermost and simplified, gets a copy that runs instead if its condition holds.
void devshadow_copy_loops(Function *F, BasicBlock **Headers, Value **Conditions, size_t Count) {
  DominatorTree Tree(*F);
  LoopInfo Loops(Tree);
  for (size_t I = 0; I < Count; ++I)
    formLCSSA(*Loops.getLoopFor(Headers[I]), Tree, &Loops, nullptr);
  for (size_t I = 0; I < Count; ++I) {
    Loop *L = Loops.getLoopFor(Headers[I]);
    BasicBlock *Fork = L->getLoopPreheader(), *Entry = SplitBlock(Fork, Fork->getTerminator(), &Tree, &Loops);
    ValueToValueMapTy Copies;
    SmallVector<BasicBlock *> Blocks;
    cloneLoopWithPreheader(Entry, Fork, L, Copies, ".copy", &Loops, &Tree, Blocks);
    remapInstructionsInBlocks(Blocks, Copies);
    SmallVector<Loop::Edge> Exits;
    L->getExitEdges(Exits);
    for (auto [From, To] : Exits)
      for (PHINode &Join : To->phis()) {
        Value *Own = Join.getIncomingValueForBlock(From), *Copy = Copies.lookup(Own);
        Join.addIncoming(Copy ? Copy : Own, cast<BasicBlock>(Copies[From]));
      }
    Fork->getTerminator()->eraseFromParent();
    IRBuilder<>(Fork).CreateCondBr(Conditions[I], Blocks[0], Entry);
  }
}

// Each comes after those that it uses.
void devshadow_sink(Function *F, Instruction **List, size_t Count) {
  DominatorTree Tree(*F);
  LoopInfo Loops(Tree);
  for (Instruction *I : reverse(ArrayRef(List, Count))) {
    BasicBlock *Target = nullptr;
    for (Use &U : I->uses()) {
      auto *Join = dyn_cast<PHINode>(U.getUser());
      BasicBlock *Block = Join ? Join->getIncomingBlock(U) : cast<Instruction>(U.getUser())->getParent();
      Target = Target ? Tree.findNearestCommonDominator(Target, Block) : Block;
    }
    while (Target && Target != I->getParent() && Loops.getLoopFor(Target) != Loops.getLoopFor(I->getParent()))
      Target = Tree.getNode(Target)->getIDom()->getBlock();
    if (Target && Target != I->getParent())
      I->moveBefore(*Target, Target->getFirstInsertionPt());
  }
}

void devshadow_erase_with_dead_operands(Instruction *I) {
  SmallVector<WeakTrackingVH> Operands(I->value_op_begin(), I->value_op_end());
  I->eraseFromParent();
  RecursivelyDeleteTriviallyDeadInstructionsPermissive(Operands);
}

void devshadow_erase_dead_code(Function *F) {
  SmallVector<WeakTrackingVH> All;
  for (Instruction &I : instructions(F))
    All.push_back(&I);
  RecursivelyDeleteTriviallyDeadInstructionsPermissive(All);
}

void devshadow_erase_unreachable_blocks(Function *F) { EliminateUnreachableBlocks(*F); }

// CodeGenPrepare starts again after many of its changes, unless it takes the function for huge.
void devshadow_expect_huge_functions() {
  static constexpr char Name[] = "cgpp-huge-func";
  cl::Option *Blocks = cl::getRegisteredOptions().lookup(Name);
  if (Blocks && !Blocks->getNumOccurrences())
    Blocks->addOccurrence(0, Name, "128");
}

bool devshadow_inline(CallBase *Call) {
  InlineFunctionInfo Info;
  return InlineFunction(*Call, Info).isSuccess();
}

// Appends a header's address and its most runs, as two words, for each loop that has a limit.
void devshadow_simplify_loops(Function *F, RustVec *Limits) {
  DominatorTree Tree(*F);
  LoopInfo Loops(Tree);
  if (Loops.empty())
    return;
  AssumptionCache Assumptions(*F);
  for (Loop *L : to_vector(Loops))
    simplifyLoop(L, &Tree, &Loops, nullptr, &Assumptions, nullptr, false);

  TargetLibraryInfoImpl Library{Triple(F->getParent()->getTargetTriple())};
  TargetLibraryInfo LibraryInfo(Library, F);
  ScalarEvolution Evolution(*F, LibraryInfo, Assumptions, Tree, Loops);
  for (Loop *L : Loops.getLoopsInPreorder()) {
    uint64_t Limit[] = {reinterpret_cast<uintptr_t>(L->getHeader()),
                        Evolution.getSmallConstantMaxTripCount(L)};
    if (Limit[1])
      devshadow_append(Limits, {reinterpret_cast<const char *>(Limit), sizeof Limit});
  }
}
}
