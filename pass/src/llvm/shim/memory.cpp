// What checks of addresses and indices ask about pointers, objects and accesses.

#include "shim.h"

#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Analysis/Utils/Local.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/MDBuilder.h"
#include "llvm/Transforms/Utils/PromoteMemToReg.h"

using namespace llvm;

// The constant that is added to all else.
static int64_t constantTerm(const SCEV *Sum) {
  if (auto *Number = dyn_cast<SCEVConstant>(Sum))
    return Number->getAPInt().getSExtValue();
  return isa<SCEVAddExpr, SCEVAddRecExpr>(Sum) ? constantTerm(cast<SCEVNAryExpr>(Sum)->getOperand(0)) : 0;
}

extern "C" {

// Appends the six words of a `Position` for each pointer.
void devshadow_positions(Function *F, Value **Pointers, size_t Count, RustVec *Words) {
  DominatorTree Tree(*F);
  LoopInfo Loops(Tree);
  AssumptionCache Assumptions(*F);
  TargetLibraryInfoImpl Library{Triple(F->getParent()->getTargetTriple())};
  TargetLibraryInfo LibraryInfo(Library, F);
  ScalarEvolution Evolution(*F, LibraryInfo, Assumptions, Tree, Loops);
  for (Value *Pointer : ArrayRef(Pointers, Count)) {
    const SCEV *Whole = Evolution.getSCEV(Pointer), *Offset = Evolution.removePointerBase(Whole);
    auto *Base = dyn_cast<SCEVUnknown>(Evolution.getPointerBase(Whole));
    int64_t Constant = constantTerm(Offset);
    const SCEV *Rest = Evolution.getAddExpr(Whole, Evolution.getConstant(Offset->getType(), -uint64_t(Constant), true));
#if LLVM_VERSION_MAJOR >= 17
    uint64_t Zeros = Evolution.getMinTrailingZeros(Offset);
#else
    uint64_t Zeros = Evolution.GetMinTrailingZeros(Offset);
#endif
    // Only a variable's offset is worth the time.
    bool IsInVariable = Base && isa<llvm::Constant, AllocaInst>(Base->getValue());
    ConstantRange Range = IsInVariable ? Evolution.getSignedRange(Offset).sextOrTrunc(64) : ConstantRange::getFull(64);
    uint64_t Position[] = {reinterpret_cast<uintptr_t>(Rest),
                           uint64_t(Constant),
                           reinterpret_cast<uintptr_t>(Base ? Base->getValue() : Pointer),
                           Base ? Zeros : 64,
                           Range.getSignedMin().getZExtValue(),
                           Range.getSignedMax().getZExtValue()};
    devshadow_append(Words, {reinterpret_cast<const char *>(Position), sizeof Position});
  }
}

// Without the step's promise to stay in bounds, which is what is in question.
Value *devshadow_step_offset(Instruction *Place, User *Step) {
  IRBuilder<> B(Place);
  return emitGEPOffset(&B, Place->getModule()->getDataLayout(), Step, /*NoAssumptions=*/true);
}

bool devshadow_local_size(Module *M, Value *Object, uint64_t *Size) {
  if (auto *Parameter = dyn_cast<Argument>(Object); Parameter && Parameter->hasPointeeInMemoryValueAttr()) {
    *Size = M->getDataLayout().getTypeAllocSize(Parameter->getPointeeInMemoryValueType());
    return true;
  }
  auto *Slot = dyn_cast<AllocaInst>(Object);
  auto Known = Slot ? Slot->getAllocationSize(M->getDataLayout()) : std::nullopt;
  *Size = Known ? Known->getKnownMinValue() : 0;
  return Known.has_value();
}

uint64_t devshadow_store_size(Module *M, Type *Ty) { return M->getDataLayout().getTypeStoreSize(Ty); }

uint64_t devshadow_access_alignment(Instruction *I, unsigned Operand) {
  if (auto *Load = dyn_cast<LoadInst>(I))
    return Load->getAlign().value();
  if (auto *Store = dyn_cast<StoreInst>(I))
    return Store->getAlign().value();
  if (auto *Update = dyn_cast<AtomicRMWInst>(I))
    return Update->getAlign().value();
  if (auto *Swap = dyn_cast<AtomicCmpXchgInst>(I))
    return Swap->getAlign().value();
  return cast<CallBase>(I)->getParamAlign(Operand).valueOrOne().value();
}

bool devshadow_touches_memory(Instruction *I) {
  auto *Intrinsic = dyn_cast<IntrinsicInst>(I);
  return I->mayReadOrWriteMemory() && !(Intrinsic && Intrinsic->isAssumeLikeIntrinsic());
}

Instruction *devshadow_after_definition(Function *F, Value *V) {
  auto *I = dyn_cast<Instruction>(V);
  BasicBlock::iterator Next = !I              ? F->getEntryBlock().begin()
                              : isa<PHINode>(I) ? I->getParent()->getFirstInsertionPt()
                                                : std::next(I->getIterator());
  while (isa<AllocaInst>(Next) && (!I || isa<AllocaInst>(I)))
    ++Next;
  return &*Next;
}

void devshadow_promise_below(Instruction *I, uint64_t End) {
  unsigned Bits = I->getType()->getIntegerBitWidth();
  I->setMetadata(LLVMContext::MD_range, MDBuilder(I->getContext()).createRange(APInt(Bits, 0), APInt(Bits, End)));
}

bool devshadow_is_promotable(AllocaInst *Slot) { return isAllocaPromotable(Slot); }

bool devshadow_has_no_signed_wrap(Value *V) {
  auto *Arithmetic = dyn_cast<OverflowingBinaryOperator>(V);
  return Arithmetic && Arithmetic->hasNoSignedWrap();
}

bool devshadow_is_disjoint([[maybe_unused]] Value *V) {
#if LLVM_VERSION_MAJOR >= 18
  if (auto *Or = dyn_cast<PossiblyDisjointInst>(V))
    return Or->isDisjoint();
#endif
  return false;
}

// `Names` gets the function, the file, its folder and the unit's, and `Numbers` the line and the column.
bool devshadow_frame(Instruction *I, unsigned Depth, Bytes *Names, unsigned *Numbers) {
  const DILocation *Location = I->getDebugLoc();
  for (; Location && Depth; --Depth)
    Location = Location->getInlinedAt();
  if (!Location)
    return false;
  const DISubprogram *Function = Location->getScope()->getSubprogram();
  Names[0] = borrow(Function->getName());
  Names[1] = borrow(Location->getFilename());
  Names[2] = borrow(Location->getDirectory());
  Names[3] = Function->getUnit() ? borrow(Function->getUnit()->getDirectory()) : Names[2];
  Numbers[0] = Location->getLine();
  Numbers[1] = Location->getColumn();
  return true;
}
}
