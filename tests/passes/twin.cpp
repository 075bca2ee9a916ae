// The stand-in runtime runs kernels through these twins, one thread at a time.

#include "twin.h"

#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Support/MD5.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

using namespace llvm;

#if LLVM_VERSION_MAJOR >= 21
static std::string triple(const Module &M) { return M.getTargetTriple().str(); }
#else
static std::string triple(const Module &M) { return M.getTargetTriple(); }
#endif

bool isDevice(const Module &M) {
  return triple(M).rfind("nvptx", 0) == 0 || triple(M).rfind("amdgcn", 0) == 0;
}

static bool isKernel(const Function &F) {
  if (F.getCallingConv() == CallingConv::PTX_Kernel || F.getCallingConv() == CallingConv::AMDGPU_KERNEL)
    return true;
  if (NamedMDNode *Notes = F.getParent()->getNamedMetadata("nvvm.annotations"))
    for (MDNode *Note : Notes->operands())
      if (mdconst::dyn_extract_or_null<Function>(Note->getOperand(0)) == &F &&
          cast<MDString>(Note->getOperand(1))->getString() == "kernel")
        return true;
  return false;
}

// void __twin_launch_NAME(void **arguments)
static void addLauncher(Function &Kernel) {
  Module &M = *Kernel.getParent();
  IRBuilder<> B(M.getContext());
  auto *Launcher = Function::Create(FunctionType::get(B.getVoidTy(), {B.getPtrTy()}, false),
                                    GlobalValue::WeakAnyLinkage, "__twin_launch_" + Kernel.getName(), M);
  B.SetInsertPoint(BasicBlock::Create(M.getContext(), "", Launcher));
  SmallVector<Value *> Arguments;
  for (Argument &A : Kernel.args()) {
    Value *Place = B.CreateLoad(B.getPtrTy(), B.CreateConstGEP1_32(B.getPtrTy(), Launcher->getArg(0), A.getArgNo()));
    Arguments.push_back(A.hasPointeeInMemoryValueAttr() ? B.CreatePointerCast(Place, A.getType())
                                                        : B.CreateLoad(A.getType(), Place));
  }
  B.CreateCall(&Kernel, Arguments)->setAttributes(Kernel.getAttributes().removeFnAttributes(M.getContext()));
  B.CreateRetVoid();
}

// What pass/src/device/counters/warp.rs writes, for a warp of one thread.
static void writeOut(CallInst &Call, StringRef Text) {
  IRBuilder<> B(&Call);
  unsigned Fields = 1, Width = 64, Values = Call.arg_size() - 1;
  sscanf(Text.split("// ").second.str().c_str(), "%u fields of %u bits", &Fields, &Width);
  Value *Row = Call.getArgOperand(0);
  if (unsigned Last, Stride; sscanf(Text.split("%ctaid.x;").second.str().c_str(),
                                    " and.b32 part, part, %u; mad.wide.u32 to, part, %u", &Last, &Stride) == 2) {
    Value *Block = B.CreateCall(Call.getModule()->getOrInsertFunction("twin_block", B.getInt32Ty()));
    Row = B.CreateGEP(B.getInt8Ty(), Row, B.CreateMul(B.CreateAnd(Block, Last), B.getInt32(Stride)));
  }
  for (unsigned Field = 0; Field < Fields; ++Field) {
    Value *Place = B.CreateConstGEP1_32(B.getInt64Ty(), Row, Field);
    if (Text.contains("to a table"))
      Place = B.CreateLoad(Place->getType(), Place);
    Value *Word = B.CreateZExt(Call.getArgOperand(1 + Field % Values), B.getInt64Ty());
    Value *Count = B.CreateAnd(B.CreateLShr(Word, Field / Values * Width), maskTrailingOnes<uint64_t>(Width));
    B.CreateAtomicRMW(AtomicRMWInst::Add, Place, Count, Align(8), AtomicOrdering::Monotonic);
  }
}

// The atomics of pass/src/device/counters/fold.ll.
static Value *exchangeOrAdd(CallInst &Call, StringRef Text) {
  bool IsExchange = Text.contains("exch");
  Value *Operand = IsExchange ? Constant::getNullValue(Call.getType()) : Call.getArgOperand(1);
  return IRBuilder<>(&Call).CreateAtomicRMW(IsExchange ? AtomicRMWInst::Xchg : AtomicRMWInst::Add, Call.getArgOperand(0),
                                            Operand, MaybeAlign(), AtomicOrdering::SequentiallyConsistent);
}

// What pass/src/ir/library/*.ll ask, for a warp of one thread in a grid of one dimension.
static Value *askOfWarp(CallInst &Call, StringRef What) {
  if (What.starts_with("activemask") || What.contains("amdgcn.ballot"))
    return ConstantInt::get(Call.getType(), 1);
  if (What.starts_with("mov.u32 $0, %lanemask_lt") || What.contains("amdgcn.mbcnt") || What.contains("%ctaid.y"))
    return ConstantInt::get(Call.getType(), 0);
  if (What.starts_with("llvm.") && (What.ends_with("id.y") || What.ends_with("id.z")))
    return ConstantInt::get(Call.getType(), What.contains("sreg.n"));
  if (What.starts_with("shfl.sync.idx") || What.contains("amdgcn.readfirstlane"))
    return Call.getArgOperand(0);
  return nullptr;
}

// The functions named here are in twin_runner.c.
static void translate(CallInst &Call) {
  IRBuilder<> B(&Call);
  auto *Assembly = dyn_cast<InlineAsm>(Call.getCalledOperand());
  StringRef What = Assembly ? StringRef(Assembly->getAsmString()) : Call.getCalledOperand()->getName();
  const char *Helper = nullptr;
  if (What.contains("sreg.tid.x") || What.contains("workitem.id.x"))
    Helper = "twin_thread";
  else if (What.contains("sreg.ctaid.x") || What.contains("workgroup.id.x") || What.contains("sreg.smid"))
    Helper = "twin_block";
  else if (What.contains("sreg.ntid.x"))
    Helper = "twin_threads";
  else if (What.contains("sreg.nctaid.x"))
    Helper = "twin_blocks";
  else if (What.contains("%gridid") || What.contains("amdgcn.dispatch.ptr"))
    Helper = "twin_launch";
  else if (Assembly && What.contains("atom") && What.contains("// devshadow"))
    Call.replaceAllUsesWith(exchangeOrAdd(Call, What));
  else if (Value *Answer = askOfWarp(Call, What))
    Call.replaceAllUsesWith(Answer);
  else if (What.contains("%globaltimer") || What.contains("amdgcn.s.sleep"))
    Helper = "twin_nap";
  else if (What == "llvm.trap")
    Helper = "twin_trap";
  else if (What == "exit;" || What == "s_endpgm" || What == "llvm.nvvm.exit" || What == "llvm.amdgcn.endpgm")
    Helper = "twin_exit";
  else if (Assembly && What.contains("red.global.add.u64"))
    writeOut(Call, What);
  else if (What.contains("llvm.nvvm.membar") || What.contains("bar.warp.sync") || What.contains("wave.barrier")) // A warp of one thread.
    B.CreateFence(AtomicOrdering::SequentiallyConsistent);
  else if (Assembly || What.contains("llvm.nvvm.") || What.contains("llvm.read_register") || What.contains("llvm.amdgcn."))
    Helper = "twin_unsupported";
  else
    return;
  if (Helper)
    Call.replaceAllUsesWith(B.CreateCall(Call.getModule()->getOrInsertFunction(Helper, Call.getType())));
  Call.eraseFromParent();
}

static void retarget(Module &M) {
  StripDebugInfo(M);
  for (Function *F : to_vector(make_pointer_range(M))) {
    bool IsKernel = isKernel(*F);
    if (!F->isIntrinsic())
      F->setAttributes(F->getAttributes().removeFnAttributes(M.getContext()));
    if (IsKernel) {
      F->setCallingConv(CallingConv::C);
      addLauncher(*F);
    }
    for (Instruction &I : make_early_inc_range(instructions(*F)))
      if (auto *Call = dyn_cast<CallInst>(&I))
        translate(*Call);
  }
  for (GlobalValue &G : M.global_values())
    if (!G.hasLocalLinkage() && !G.isDeclaration() && !G.hasAppendingLinkage())
      G.setVisibility(GlobalValue::ProtectedVisibility);
  while (!M.named_metadata_empty())
    M.eraseNamedMetadata(&*M.named_metadata_begin());
  M.setTargetTriple({});
  M.setDataLayout("");
}

void saveTwin(Module &M) {
  const char *Folder = getenv("TWIN_DIR");
  // With `-ffat-lto-objects`, clang 23 comes to the end of the pipeline twice.
  auto IsMark = [](GlobalVariable &G) { return G.getName().starts_with("__devshadow_twin_"); };
  if (!Folder || !isDevice(M) || any_of(M.globals(), IsMark))
    return;
  std::unique_ptr<Module> Twin = CloneModule(M);
  retarget(*Twin);
  std::string Bitcode;
  raw_string_ostream Stream(Bitcode);
  WriteBitcodeToFile(*Twin, Stream);
  std::string Name = "__devshadow_twin_" + std::to_string(MD5Hash(Bitcode));
  std::error_code Error;
  raw_fd_ostream(Folder + ("/" + Name) + ".bc", Error) << Bitcode;

  Type *Byte = Type::getInt8Ty(M.getContext());
  auto *Mark = new GlobalVariable(M, Byte, false, GlobalValue::WeakAnyLinkage, ConstantInt::get(Byte, 1), Name,
                                  nullptr, GlobalValue::NotThreadLocal, 1, true);
  appendToCompilerUsed(M, {Mark});
}
