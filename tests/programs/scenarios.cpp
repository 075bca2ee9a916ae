// An application that knows nothing of devshadow, built with g++. Its argument says what to do.
#include "gpu.h"

#include <dlfcn.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include <string>
#include <thread>
#include <vector>

extern "C" const void *count_kernel(), *fault_kernel();

static int launch(int threads, const void *kernel = count_kernel(), void *stream = nullptr) {
  return GPU(LaunchKernel)(kernel, 1, threads, nullptr, 0, stream);
}

static void *new_stream() {
  const unsigned non_blocking = 1;
  void *stream;
  EXPECT_OK(GPU(StreamCreateWithFlags)(&stream, non_blocking));
  return stream;
}

static void launch_graph() {
  void *stream = new_stream(), *graph, *instance;
  EXPECT_OK(GPU(StreamBeginCapture)(stream, 0));
  EXPECT_OK(launch(32, count_kernel(), stream));
  EXPECT_OK(GPU(StreamEndCapture)(stream, &graph));
  EXPECT_OK(GPU(GraphInstantiateWithFlags)(&instance, graph, 0));
  EXPECT_OK(GPU(GraphLaunch)(instance, stream));
}

struct LaunchesWhenDestroyed {
  ~LaunchesWhenDestroyed() { EXPECT_OK(launch(7)); }
};

template <class... Arguments> static void call_driver(const char *name, Arguments... arguments) {
  EXPECT_OK(((int (*)(Arguments...))dlsym(dlopen("libcuda.so.1", RTLD_NOW), name))(arguments...));
}

static void launch_on_two_devices(int (*launch_all)(LaunchParams *)) {
  LaunchParams list[2];
  for (int device : {0, 1}) {
    EXPECT_OK(GPU(SetDevice)(device + 1));
    list[device] = {count_kernel(), 1, 16, nullptr, 0, new_stream()};
  }
  EXPECT_OK(GPU(SetDevice)(0));
  EXPECT_OK(launch_all(list));
}

// The ways to start and end work that the library could miss, or get in the way of.
static bool unusual(const std::string &scenario, char *program) {
  if (scenario == "workers") {
    for (int worker = 0; worker < 3; ++worker) {
      if (fork() == 0)
        exit(launch(10));
      if (worker == 0)
        wait(nullptr);
    }
    while (wait(nullptr) > 0)
      ;
  } else if (scenario == "own-context" || scenario == "destroyed-context") {
    void *own;
    EXPECT_OK(launch(32));
    call_driver("cuCtxCreate_v2", &own, 0, 0);
    EXPECT_OK(launch(16));
    if (scenario == "destroyed-context")
      call_driver("cuCtxDestroy_v2", own);
  } else if (scenario == "driver-reset") {
    EXPECT_OK(launch(32));
    call_driver("cuDevicePrimaryCtxReset_v2", 0);
  } else if (scenario == "_exit" || scenario == "quick_exit" || scenario == "exec") {
    EXPECT_OK(launch(32, count_kernel(), new_stream()));
    passed(), fflush(stdout);
    if (scenario == "exec")
      execl(program, program, "_exit", "2", "3", "4", "5", "6", "7", nullptr);
    scenario == "_exit" ? _exit(0) : quick_exit(0);
  } else if (scenario == "signal-asleep" || scenario == "signal-launching") {
    signal(SIGALRM, [](int) { exit(3); });
    EXPECT_OK(launch(32));
    ualarm(30000 + getpid() % 977, 0);
    for (;;)
      scenario == "signal-asleep" ? pause() : launch(32);
  } else if (scenario == "restless") {
    EXPECT_OK(launch(32));
    std::thread([] {
      while (launch(1) == 0)
        usleep(50);
    }).detach();
  } else if (scenario == "many-resets") {
    for (int round = 0; round < 40; ++round) {
      EXPECT_OK(launch(1));
      EXPECT_OK(GPU(DeviceReset)());
    }
  } else if (scenario == "multi-device") {
    launch_on_two_devices([](LaunchParams *list) {
#if IS_HIP
      EXPECT_OK(hipExtLaunchMultiKernelMultiDevice(list, 1, 0));
      return hipLaunchCooperativeKernelMultiDevice(list + 1, 1, 0);
#elif defined(HAS_MULTI_DEVICE)
      return cudaLaunchCooperativeKernelMultiDevice(list, 2, 0);
#else
      return 1;
#endif
    });
  } else if (scenario == "other-stream") {
    launch_on_two_devices([](LaunchParams *list) { return launch(32, count_kernel(), list[1].stream); });
#if IS_HIP
  } else if (scenario == "by-pointer") {
    EXPECT_OK(hipConfigureCall(1, 32, 0, nullptr));
    EXPECT_OK(hipLaunchByPtr(count_kernel()));
#endif
  } else {
    return false;
  }
  return true;
}

int main(int, char **arguments) {
  std::string scenario = arguments[1];
  if (scenario == "exit") {
    EXPECT_OK(launch(32, count_kernel(), new_stream()));
    EXPECT_OK(chdir("/"));
    exit(3);
  } else if (scenario == "resets") {
    for (int threads : {10, 20}) {
      EXPECT_OK(launch(threads));
      EXPECT_OK(GPU(DeviceReset)());
    }
  } else if (scenario == "threads") {
    std::vector<std::thread> threads;
    for (int i = 0; i < 8; ++i)
      threads.emplace_back([stream = new_stream()] {
        for (int round = 0; round < 100; ++round)
          EXPECT_OK(launch(32, count_kernel(), stream));
      });
    for (std::thread &thread : threads)
      thread.join();
  } else if (scenario == "late") {
    // The destructor runs after the first last read, and before the runtime goes.
    EXPECT_OK(GPU(DeviceSynchronize)());
    static LaunchesWhenDestroyed late;
    EXPECT_OK(launch(32));
  } else if (scenario == "per-thread") {
#if IS_HIP
    EXPECT_OK(hipLaunchKernel_spt(count_kernel(), 1, 32, nullptr, 0, nullptr));
#else
    EXPECT_OK(cudaLaunchKernel_ptsz(count_kernel(), 1, 32, nullptr, 0, nullptr));
#endif
  } else if (scenario == "extended") {
#if IS_HIP
    EXPECT_OK(hipExtLaunchKernel(count_kernel(), 1, 32, nullptr, 0, nullptr, nullptr, nullptr, 0));
#else
    cudaLaunchConfig_t configuration = {1, 32, 0, nullptr, nullptr, 0};
    EXPECT_OK(cudaLaunchKernelExC(&configuration, count_kernel(), nullptr));
#endif
  } else if (scenario == "cooperative") {
    EXPECT_OK(GPU(LaunchCooperativeKernel)(count_kernel(), 1, 32, nullptr, 0, nullptr));
  } else if (scenario == "graph") {
    launch_graph();
  } else if (scenario == "fault") {
    EXPECT_OK(launch(5));
    EXPECT_OK(GPU(DeviceReset)());
    EXPECT_OK(launch(1, fault_kernel()));
  } else if (scenario == "fork") {
    // The first child needs a driver that has not been started; the second must leave ours alone.
    for (int threads : {9, 0}) {
      if (fork() == 0)
        exit(threads ? launch(threads) : 0);
      int status;
      wait(&status);
      EXPECT_EQ(status, 0);
      EXPECT_OK(launch(16));
    }
  } else if (scenario == "hide-devices") {
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    EXPECT_EQ(launch(1), 100);
  } else if (scenario == "two-of-three") {
    for (int device : {1, 2})
      std::thread([device] {
        EXPECT_OK(GPU(SetDevice)(device));
        EXPECT_OK(launch(device * 10));
      }).join();
  } else if (scenario == "careless") {
    int launched = launch(10) ? 0 : 10;
    GPU(DeviceReset)();
    printf("launched %d\n", launched + (launch(20) ? 0 : 20));
  } else {
    EXPECT_EQ(scenario == "idle" || unusual(scenario, arguments[0]), true);
  }
  return passed();
}
