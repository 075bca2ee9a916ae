// Where devshadow hooks into LLVM's pipelines. The Rust side does the work.

#include "shim.h"

#include "llvm/Passes/PassBuilder.h"
#if LLVM_VERSION_MAJOR >= 22
#include "llvm/Plugins/PassPlugin.h"
#else
#include "llvm/Passes/PassPlugin.h"
#endif

#include <dlfcn.h>

using namespace llvm;

// `any_cast` compares the addresses of these tags, so ours must be LLVM's own.
extern template struct llvm::Any::TypeId<const Module *>;

struct Session;

// `Table` in ../plugin.rs.
struct RustHooks {
  Session *(*Create)();
  void (*Destroy)(Session *);
  bool (*BeforePass)(Session *, const Module *, Bytes Pass, Bytes Options);
  bool (*Simplify)(Session *, Function *);
  bool (*AfterInlining)(Session *, Module *, Bytes Options);
  void (*Finish)(Session *, Module *, Bytes Options);
};

namespace {

RustHooks Call;

// Redoes what the placeholders held back: counts in loops become trip counts, and branches selects.
constexpr StringRef CleanupPasses = "function(sccp,instcombine"
#if LLVM_VERSION_MAJOR >= 18
                                     "<no-verify-fixpoint>"
#endif
                                     ",simplifycfg,gvn,loop(indvars),simplifycfg)";

constexpr Bytes NoOptions = {nullptr, 0};

using Ticket = std::shared_ptr<char>;

// One for each PassBuilder. Pipelines are complete before any pass runs.
struct Hooks {
  std::unique_ptr<Session, void (*)(Session *)> Rust{Call.Create(), Call.Destroy};
  bool InDefaultPipeline = false;
  // Of the first `devshadow<...>` that a pipeline names. Naming it turns the default run off.
  std::optional<std::string> NamedOptions;
  // Each `Finish` shares one of these until it has run or been thrown away.
  Ticket DefaultRuns = std::make_shared<char>();
  Ticket NamedRuns = std::make_shared<char>();

  FunctionAnalysisManager *FunctionAnalyses = nullptr;

  // If not, nothing may be changed: no one would undo it.
  bool runIsToCome() const {
    return (NamedOptions ? NamedRuns : DefaultRuns).use_count() > 1;
  }
};

struct Simplify : PassInfoMixin<Simplify> {
  std::shared_ptr<Hooks> Shared;

  PreservedAnalyses run(Function &F, FunctionAnalysisManager &) {
    if (!Call.Simplify(Shared->Rust.get(), &F))
      return PreservedAnalyses::all();
    return PreservedAnalyses::allInSet<CFGAnalyses>();
  }
  static StringRef name() { return "devshadow-simplify"; }
};

struct AfterInlining : PassInfoMixin<AfterInlining> {
  std::shared_ptr<Hooks> Shared;
  ModulePassManager Cleanup;

  PreservedAnalyses run(Module &M, ModuleAnalysisManager &Analyses) {
    auto &Named = Shared->NamedOptions;
    if (!Call.AfterInlining(Shared->Rust.get(), &M, Named ? borrow(*Named) : NoOptions))
      return PreservedAnalyses::all();
    Analyses.invalidate(M, PreservedAnalyses::none());
    Cleanup.run(M, Analyses);
    return PreservedAnalyses::none();
  }
  static StringRef name() { return "devshadow-after-inlining"; }
  static bool isRequired() { return true; }
};

struct Finish : PassInfoMixin<Finish> {
  std::shared_ptr<Hooks> Shared;
  std::optional<std::string> Options;
  Ticket Pending;

  PreservedAnalyses run(Module &M, ModuleAnalysisManager &) {
    if (!Options && Shared->NamedOptions)
      return PreservedAnalyses::all();
    Call.Finish(Shared->Rust.get(), &M, Options ? borrow(*Options) : NoOptions);
    Pending.reset();
    // A JIT may run the same pipeline on another module.
    if (!Shared->runIsToCome())
      Shared->Rust.reset(Call.Create());
    return PreservedAnalyses::none();
  }
  static StringRef name() { return "devshadow"; }
  static bool isRequired() { return true; }
};

void hookDefaultPipelines(PassBuilder &Builder, std::shared_ptr<Hooks> Shared) {
  // Callbacks run in the order of registration. Registering ours only once a
  // pipeline is being built puts it after every other plugin's.
  Builder.registerPipelineStartEPCallback([&Builder, Shared](auto &&...) {
    if (std::exchange(Shared->InDefaultPipeline, true))
      return;
    Builder.registerPeepholeEPCallback(
        [Shared](FunctionPassManager &Passes, auto...) { Passes.addPass(Simplify{{}, Shared}); });
    Builder.registerOptimizerEarlyEPCallback(
        [&Builder, Shared](ModulePassManager &Passes, auto...) {
          AfterInlining Pass{{}, Shared, ModulePassManager()};
          cantFail(Builder.parsePassPipeline(Pass.Cleanup, CleanupPasses));
          Passes.addPass(std::move(Pass));
        });
    Builder.registerOptimizerLastEPCallback(
        [Shared](ModulePassManager &Passes, auto...) {
          Passes.addPass(Finish{{}, Shared, std::nullopt, Shared->DefaultRuns});
        });
  });
}

void hookPassName(PassBuilder &Builder, std::shared_ptr<Hooks> Shared) {
  Builder.registerPipelineParsingCallback(
      [Shared](StringRef Name, ModulePassManager &Passes, auto) {
        if (!Name.consume_front("devshadow"))
          return false;
        if (!Name.empty() && !(Name.consume_front("<") && Name.consume_back(">")))
          return false;
        if (!Shared->NamedOptions)
          Shared->NamedOptions = Name.str();
        Passes.addPass(Finish{{}, Shared, Name.str(), Shared->NamedRuns});
        return true;
      });
}

// No extension point comes before the first plugin's pass, or between a pass
// that adds a variable and one that deletes it. Instrumentation does.
void hookEveryModulePass(PassBuilder &Builder, std::shared_ptr<Hooks> Shared) {
  auto *Callbacks = Builder.getPassInstrumentationCallbacks();
  if (!Callbacks)
    return;
  Builder.registerAnalysisRegistrationCallback(
      [Shared](FunctionAnalysisManager &Analyses) { Shared->FunctionAnalyses = &Analyses; });
  Callbacks->registerBeforeNonSkippedPassCallback(
      [Shared](StringRef Pass, const Any &Unit) {
        auto *const *M = any_cast<const Module *>(&Unit);
        auto &Named = Shared->NamedOptions;
        if (!M || !Shared->runIsToCome())
          return;
        bool HasChanged = Call.BeforePass(Shared->Rust.get(), *M, borrow(Pass),
                                          Named ? borrow(*Named) : NoOptions);
        // No pass reports this change, and what was known of memory accesses is out of date.
        if (HasChanged && Shared->FunctionAnalyses)
          Shared->FunctionAnalyses->clear();
      });
}

} // namespace

// Zero if the loading tool does not say. Our own copy of the C API is hidden from `dlsym`.
extern "C" unsigned devshadow_loading_version() {
  unsigned Major = 0;
  if (void *Get = dlsym(RTLD_DEFAULT, "LLVMGetVersion")) {
    reinterpret_cast<void (*)(unsigned *, unsigned *, unsigned *)>(Get)(&Major, nullptr, nullptr);
  } else if (void *Get = dlsym(RTLD_DEFAULT, "_ZN5clang19getClangFullVersionB5cxx11Ev")) {
    std::string Banner = reinterpret_cast<std::string (*)()>(Get)();
    if (const char *Found = strstr(Banner.c_str(), "clang version "))
      sscanf(Found, "clang version %u", &Major);
  }
  return Major;
}

// With assertions, LLVM's classes have other layouts. Each build defines one of two variables to say
// which it has. LLVM's own check binds to that at load time, which gives no useful message.
extern "C" bool devshadow_abi_checks_differ() {
  return dlsym(RTLD_DEFAULT, LLVM_ENABLE_ABI_BREAKING_CHECKS ? "_ZN4llvm24DisableABIBreakingChecksE"
                                                             : "_ZN4llvm23EnableABIBreakingChecksE");
}

extern "C" void devshadow_describe_plugin(PassPluginLibraryInfo *Info,
                                          const char *Version,
                                          const RustHooks &Rust) {
  Call = Rust;
  *Info = {};
  Info->APIVersion = LLVM_PLUGIN_API_VERSION;
  Info->PluginName = "devshadow";
  Info->PluginVersion = Version;
  Info->RegisterPassBuilderCallbacks = [](PassBuilder &Builder) {
    auto Shared = std::make_shared<Hooks>();
    hookDefaultPipelines(Builder, Shared);
    hookPassName(Builder, Shared);
    hookEveryModulePass(Builder, Shared);
  };
}
