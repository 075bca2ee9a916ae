// An application that knows nothing of devshadow, built with g++. Its argument says what to do.
#include "gpu.h"

#include <dlfcn.h>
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
    EXPECT_EQ(scenario == "idle", true);
  }
  return passed();
}
