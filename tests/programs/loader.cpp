// Loads module.cu's image through the driver API or HIP's, and knows nothing of devshadow.
//
//   loader LOOKUP LOAD IMAGE ENDING
#include "gpu.h"

#include <dlfcn.h>
#include <unistd.h>

#include <fstream>
#include <sstream>
#include <string>

#if IS_HIP
#define NAME(name) "hip" #name
#define LAUNCH hipModuleLaunchKernel
#else
#define NAME(name) "cu" #name
#define LAUNCH cuLaunchKernel
#endif
#define TEXT(name) QUOTED(name)
#define QUOTED(name) #name

extern "C" int LAUNCH(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *, void **, void **);

static std::string lookup;

// `second` is the suffix of the form that CUDA's header would pick.
template <class... Arguments> static void call(std::string name, const char *second, Arguments... arguments) {
  void *library = IS_HIP ? RTLD_DEFAULT : dlopen("libcuda.so.1", RTLD_NOW), *function = nullptr;
  if (lookup == "ask" && name != "cuInit") {
    auto find = (int (*)(const char *, void **, int, u64, void *))dlsym(library, "cuGetProcAddress_v2");
    EXPECT_OK(find(name.c_str(), &function, name == "cuCtxCreate" ? 3020 : 12000, 0, nullptr));
  } else {
    function = dlsym(library, (name + second).c_str());
  }
  EXPECT_OK(((int (*)(Arguments...))function)(arguments...));
}

static void *load_and_launch(const std::string &load, const char *path, unsigned threads) {
  std::stringstream file;
  file << std::ifstream(path).rdbuf();
  std::string bytes = file.str();
  void *image, *kernel, *none = nullptr;
  if (load == "module-file")
    call(NAME(ModuleLoad), "", &image, path);
  else if (load == "module-data")
    call(NAME(ModuleLoadData), "", &image, bytes.c_str());
  else if (load == "library-file")
    call(NAME(LibraryLoadFromFile), "", &image, path, none, none, 0, none, none, 0);
  else
    call(NAME(LibraryLoadData), "", &image, bytes.c_str(), none, none, 0, none, none, 0);
  // The driver has made its copy.
  bytes.assign(bytes.size(), 0);
  call(load[0] == 'm' ? NAME(ModuleGetFunction) : NAME(LibraryGetKernel), "", &kernel, image, "count");
  if (lookup == "link")
    EXPECT_OK(LAUNCH(kernel, 1, 1, 1, threads, 1, 1, 0, nullptr, nullptr, nullptr));
  else
    call(TEXT(LAUNCH), "", kernel, 1, 1, 1, threads, 1, 1, 0, none, none, none);
  return image;
}

static void *start(bool is_own) {
  void *context = nullptr;
  if (!IS_HIP && is_own)
    call("cuCtxCreate", "_v2", &context, 0, 0);
  else if (!IS_HIP)
    call("cuDevicePrimaryCtxRetain", "", &context, 0), call("cuCtxSetCurrent", "", context);
  return context;
}

// The counts add up to 30.
int main(int, char **arguments) {
  std::string load = arguments[2], ending = arguments[4];
  lookup = arguments[1];
  if (!IS_HIP)
    call("cuInit", "", 0);
  void *context = start(ending == "destroy"), *image = load_and_launch(load, arguments[3], 10);
  if (ending == "unload")
    call(load[0] == 'm' ? NAME(ModuleUnload) : NAME(LibraryUnload), "", image);
  else if (ending == "destroy")
    call("cuCtxDestroy", "_v2", context);
  else if (ending == "reset")
    IS_HIP ? call("hipDeviceReset", "") : call("cuDevicePrimaryCtxReset", "_v2", 0);
  else if (ending == "release")
    call("cuDevicePrimaryCtxRelease", "_v2", 0);
  start(false);
  load_and_launch(load, arguments[3], 20);
  passed();
  fflush(stdout);
  if (ending == "_exit")
    _exit(0);
}
