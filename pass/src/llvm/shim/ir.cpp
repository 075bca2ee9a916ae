// Operations on IR that the core of LLVM's C API lacks.

#include "shim.h"

#include "llvm/BinaryFormat/Dwarf.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Support/Signals.h"

using namespace llvm;

namespace {

constexpr const char *PassName = "devshadow";

class Message : public DiagnosticInfo {
  StringRef Text;

  static int kind() {
    static const int Kind = getNextAvailablePluginDiagnosticKind();
    return Kind;
  }

public:
  Message(DiagnosticSeverity Severity, StringRef Text)
      : DiagnosticInfo(kind(), Severity), Text(Text) {}
  void print(DiagnosticPrinter &Printer) const override { Printer << Text; }
};

// `Out` starts zeroed. Fails where the value is not known until link time.
bool writeBytes(const DataLayout &Layout, const Constant *C, uint8_t *Out) {
  if (isa<UndefValue>(C) || C->isNullValue())
    return true;
  Type *Ty = C->getType();
  auto WriteBits = [&](const APInt &Bits) {
    StoreIntToMemory(Bits, Out, (Bits.getBitWidth() + 7) / 8);
    return true;
  };
  if (auto *Data = dyn_cast<ConstantDataSequential>(C)) {
    llvm::copy(Data->getRawDataValues(), Out);
    return true;
  }
  if (auto *Vector = dyn_cast<FixedVectorType>(Ty)) {
    // Lanes are packed bit by bit, unlike the elements of an array.
    unsigned Width = Layout.getTypeSizeInBits(Vector->getElementType());
    APInt Bits(Width * Vector->getNumElements(), 0);
    for (unsigned I = 0; I < Vector->getNumElements(); ++I) {
      const Constant *Lane = C->getAggregateElement(I);
      if (auto *Int = dyn_cast_or_null<ConstantInt>(Lane))
        Bits.insertBits(Int->getValue(), I * Width);
      else if (auto *Float = dyn_cast_or_null<ConstantFP>(Lane))
        Bits.insertBits(Float->getValueAPF().bitcastToAPInt(), I * Width);
      else if (!Lane || !(isa<UndefValue>(Lane) || Lane->isNullValue()))
        return false;
    }
    return WriteBits(Bits);
  }
  if (auto *Int = dyn_cast<ConstantInt>(C))
    return WriteBits(Int->getValue());
  if (auto *Float = dyn_cast<ConstantFP>(C))
    return WriteBits(Float->getValueAPF().bitcastToAPInt());
  if (!isa<ConstantAggregate>(C))
    return false;
  auto *Struct = dyn_cast<StructType>(Ty);
  for (unsigned I = 0; I < C->getNumOperands(); ++I) {
    auto *Element = cast<Constant>(C->getOperand(I));
    uint64_t Offset =
        Struct ? uint64_t(Layout.getStructLayout(Struct)->getElementOffset(I))
               : I * uint64_t(Layout.getTypeAllocSize(Element->getType()));
    if (!writeBytes(Layout, Element, Out + Offset))
      return false;
  }
  return true;
}

// A pointer's address space is part of its type, so what is computed from it must be made anew.
bool moveReads(Instruction *From, Value *To) {
  while (!From->use_empty()) {
    auto *User = cast<Instruction>(From->user_back());
    IRBuilder<> B(User);
    if (isa<LoadInst>(User)) {
      User->setOperand(0, To);
    } else if (auto *Copy = dyn_cast<MemCpyInst>(User)) {
      B.CreateMemCpy(Copy->getRawDest(), Copy->getDestAlign(), To,
                     Copy->getSourceAlign(), Copy->getLength());
      Copy->eraseFromParent();
    } else if (auto *Step = dyn_cast<GetElementPtrInst>(User)) {
      SmallVector<Value *> Indices(Step->indices());
      if (!moveReads(Step, B.CreateGEP(Step->getSourceElementType(), To, Indices)))
        return false;
    } else if (isa<AddrSpaceCastInst>(User) && User->getType() == To->getType()) {
      User->replaceAllUsesWith(To);
      User->eraseFromParent();
    } else {
      return false;
    }
  }
  From->eraseFromParent();
  return true;
}

// Both numbers are in bits.
bool isSignedAt(const DIType *Ty, uint64_t Offset, uint64_t Size) {
  if (auto *Basic = dyn_cast_or_null<DIBasicType>(Ty))
    return Offset == 0 && Basic->getSizeInBits() == Size && Basic->getName() != "char" &&
           Basic->getSignedness() == DIBasicType::Signedness::Signed;
  if (auto *Derived = dyn_cast_or_null<DIDerivedType>(Ty))
    return Derived->getTag() != dwarf::DW_TAG_pointer_type && !Derived->isBitField() &&
           isSignedAt(Derived->getBaseType(), Offset, Size);
  auto *Composite = dyn_cast_or_null<DICompositeType>(Ty);
  if (!Composite)
    return false;
  // An array's element, or an enumeration's underlying type.
  if (const DIType *Element = Composite->getBaseType()) {
    while (!Element->getSizeInBits() && isa<DIDerivedType>(Element))
      Element = cast<DIDerivedType>(Element)->getBaseType();
    return Element->getSizeInBits() && isSignedAt(Element, Offset % Element->getSizeInBits(), Size);
  }
  return any_of(Composite->getElements(), [&](const DINode *Node) {
    auto *Member = dyn_cast<DIDerivedType>(Node);
    if (!Member || Member->isStaticMember() || Offset < Member->getOffsetInBits())
      return false;
    uint64_t Inside = Offset - Member->getOffsetInBits();
    return (Member->getTag() == dwarf::DW_TAG_inheritance || Inside < Member->getSizeInBits()) &&
           isSignedAt(Member, Inside, Size);
  });
}

} // namespace

extern "C" {

void devshadow_diagnose(Module *M, bool IsError, Bytes Text) {
  M->getContext().diagnose(Message(IsError ? DS_Error : DS_Warning, Text));
}

void devshadow_remove_unfinished_outputs() { sys::RunInterruptHandlers(); }

bool devshadow_remarks_enabled(Module *M) {
  LLVMContext &Context = M->getContext();
  return Context.getLLVMRemarkStreamer() ||
         Context.getDiagHandlerPtr()->isPassedOptRemarkEnabled(PassName);
}

void devshadow_remark(Function *Anchor, Bytes Text) {
  OptimizationRemark Remark(PassName, "Exposed", Anchor);
  Anchor->getContext().diagnose(Remark << StringRef(Text));
}

GlobalValue *devshadow_named_value(Module *M, Bytes Name) {
  return M->getNamedValue(Name);
}

bool devshadow_constant_bytes(Module *M, Constant *C, uint8_t *Out) {
  return writeBytes(M->getDataLayout(), C, Out);
}

Value *devshadow_strip_offset(Module *M, Value *Pointer, int64_t *Offset) {
  const DataLayout &Layout = M->getDataLayout();
  APInt Sum(Layout.getIndexTypeSizeInBits(Pointer->getType()), 0);
  Value *Base = Pointer->stripAndAccumulateConstantOffsets(Layout, Sum, true);
  *Offset = Sum.getSExtValue();
  return Base;
}

Value *devshadow_strip_casts(Value *V) { return V->stripPointerCasts(); }

// Opcodes are renumbered between versions; their names stay.
Bytes devshadow_opcode_name(Value *V) {
  if (auto *Expression = dyn_cast<ConstantExpr>(V))
    return borrow(Expression->getOpcodeName());
  auto *I = dyn_cast<Instruction>(V);
  return borrow(I ? I->getOpcodeName() : "");
}

bool devshadow_is_atomic_add(Value *V) {
  auto *Update = dyn_cast<AtomicRMWInst>(V);
  return Update && Update->getOperation() == AtomicRMWInst::Add &&
         !Update->isVolatile();
}

// The pointer that a volatile store or copy writes through.
Value *devshadow_volatile_target(Value *V) {
  if (auto *Store = dyn_cast<StoreInst>(V); Store && Store->isVolatile())
    return Store->getPointerOperand();
  auto *Copy = dyn_cast<MemTransferInst>(V);
  return Copy && Copy->isVolatile() ? Copy->getRawDest() : nullptr;
}

bool devshadow_is_must_tail_call(Value *V) {
  auto *Call = dyn_cast<CallInst>(V);
  return Call && Call->isMustTailCall();
}

Bytes devshadow_assembly_text(InlineAsm *Assembly) { return borrow(Assembly->getAsmString()); }

void devshadow_set_assembly_text(CallBase *Call, Bytes Text) {
  auto *Old = cast<InlineAsm>(Call->getCalledOperand());
  Call->setCalledOperand(InlineAsm::get(Old->getFunctionType(), Text, Old->getConstraintString(),
                                        Old->hasSideEffects(), Old->isAlignStack(),
                                        Old->getDialect(), Old->canThrow()));
}

Instruction *devshadow_expression_as_instruction(ConstantExpr *Expression) {
  return Expression->getAsInstruction();
}

bool devshadow_read_past_cast(AddrSpaceCastInst *Cast) {
  return moveReads(Cast, Cast->getPointerOperand());
}

void devshadow_drop_dead_users(Constant *C) { C->removeDeadConstantUsers(); }

// Asking for a kind's number would register it, and that shows in bitcode.
bool devshadow_is_metadata_kind(Module *M, unsigned Kind, Bytes Name) {
  SmallVector<StringRef, 64> Names;
  M->getMDKindNames(Names);
  return Names[Kind] == StringRef(Name);
}

bool devshadow_location(Metadata *Node, Bytes *File, Bytes *Folder, unsigned *Line) {
  auto *Location = dyn_cast<DILocation>(Node);
  if (!Location)
    return false;
  *File = borrow(Location->getFilename());
  *Folder = borrow(Location->getDirectory());
  *Line = Location->getLine();
  return true;
}

bool devshadow_is_signed_at(GlobalVariable *G, uint64_t Offset, uint64_t Size) {
  SmallVector<DIGlobalVariableExpression *> Descriptions;
  G->getDebugInfo(Descriptions);
  return !Descriptions.empty() && isSignedAt(Descriptions[0]->getVariable()->getType(), 8 * Offset, 8 * Size);
}

bool devshadow_is_tuple(Metadata *Node) { return isa<MDTuple>(Node); }

bool devshadow_is_dso_local(GlobalValue *G) { return G->isDSOLocal(); }

void devshadow_set_dso_local(GlobalValue *G) { G->setDSOLocal(true); }

Bytes devshadow_comdat_name(GlobalObject *G) {
  return borrow(G->hasComdat() ? G->getComdat()->getName() : "");
}

void devshadow_set_own_comdat(GlobalObject *G) {
  G->setComdat(G->getParent()->getOrInsertComdat(G->getName()));
}

void devshadow_leave_comdat(GlobalObject *G) { G->setComdat(nullptr); }

void devshadow_exempt_from_sanitizers(GlobalVariable *G) {
  GlobalValue::SanitizerMetadata Flags;
  if (G->hasSanitizerMetadata())
    Flags = G->getSanitizerMetadata();
  Flags.NoAddress = Flags.NoHWAddress = true;
  G->setSanitizerMetadata(Flags);
}

// Everything but the type, the address space, the initializer and the uses.
void devshadow_take_identity(GlobalVariable *To, GlobalVariable *From) {
  To->setLinkage(From->getLinkage());
  To->copyAttributesFrom(From);
  To->setConstant(From->isConstant());
  To->setComdat(From->getComdat());
  To->copyMetadata(From, 0);
  To->takeName(From);
}

uint64_t devshadow_size_of(Module *M, Type *Ty) {
  return M->getDataLayout().getTypeAllocSize(Ty);
}

unsigned devshadow_default_globals_space(Module *M) {
  return M->getDataLayout().getDefaultGlobalsAddressSpace();
}

uint64_t devshadow_field_offset(Module *M, StructType *Ty, unsigned Field) {
  return M->getDataLayout().getStructLayout(Ty)->getElementOffset(Field);
}

unsigned devshadow_preferred_alignment(GlobalVariable *G) {
  return G->getParent()->getDataLayout().getPreferredAlign(G).value();
}

uint64_t devshadow_array_length(ArrayType *Ty) { return Ty->getNumElements(); }

Type *devshadow_array_type(Type *Element, uint64_t Length) {
  return ArrayType::get(Element, Length);
}

// A call that touches nothing the program can see, but must not be dropped.
void devshadow_set_hidden_effect(CallBase *Call) {
  Call->setOnlyAccessesInaccessibleMemory();
  Call->setDoesNotThrow();
  Call->addFnAttr(Attribute::WillReturn);
}
}
