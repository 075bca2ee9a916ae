/* The C API, from C. Linked with two units that each have a `hits`. */
#include "gpu.h"

#include <devshadow.h>
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

int launch_in_library(int threads);

/* HIP's reset leaves variables as they are. */
enum { HERE = DEVSHADOW_CURRENT_DEVICE, AFTER_RESET = IS_HIP ? 36 : 4 };

static devshadow_variable only(const char *name) {
  devshadow_variable found;
  size_t count;
  EXPECT_OK(devshadow_find(name, &found, 1, &count));
  EXPECT_EQ(count, 1);
  return found;
}

static u64 value_of(devshadow_handle handle, int device) {
  u64 value;
  EXPECT_OK(devshadow_read(handle, 0, sizeof value, &value, device, NULL));
  return value;
}

static devshadow_variable hits[2];
static u64 seen[4];

static void last_read(devshadow_point point, int device, void *user) {
  EXPECT_EQ(user == seen, 1);
  seen[point] += value_of(hits[0].handle, device);
  if (point == DEVSHADOW_AT_EXIT)
    printf("at exit on device %d: %llu\n", device, seen[point]);
}

static void lookup(void) {
  size_t count;
  EXPECT_OK(devshadow_list(NULL, 0, &count));
  EXPECT_EQ(count, 7);
  EXPECT_OK(devshadow_find("hits", hits, 2, &count));
  EXPECT_EQ(count, 2);
  EXPECT_EQ(strcmp(hits[0].symbol, hits[1].symbol) != 0 && strstr(hits[0].unit, ".cu") && !strcmp(hits[1].name, "hits"), 1);
  EXPECT_EQ(only("bins").size, 400);
  EXPECT_EQ(only("bins").kind, DEVSHADOW_KIND_DEVICE);
  EXPECT_EQ(devshadow_find("absent", NULL, 0, &count), DEVSHADOW_ERROR_NOT_FOUND);
  EXPECT_EQ(strstr(devshadow_error_message(), "`absent`") != NULL, 1);
  EXPECT_EQ(devshadow_list(NULL, 1, &count), DEVSHADOW_ERROR_ARGUMENT);
}

static void parts(void) {
  void *stream;
  unsigned some[3] = {7, 8, 9};
  devshadow_handle bins = only("bins").handle;
  EXPECT_OK(GPU(StreamCreateWithFlags)(&stream, 0));
  EXPECT_OK(devshadow_write(bins, 40, sizeof some, some, 0, stream));
  EXPECT_OK(devshadow_zero(bins, 44, 4, 0, stream));
  EXPECT_OK(devshadow_read(bins, 36, sizeof some, some, 0, stream));
  EXPECT_EQ(some[0] * 100 + some[1] * 10 + some[2], 270);
  EXPECT_EQ(devshadow_read(bins, 396, 8, some, 0, NULL), DEVSHADOW_ERROR_ARGUMENT);
  EXPECT_EQ(devshadow_zero(bins, 8, (size_t)-4, 0, NULL), DEVSHADOW_ERROR_ARGUMENT);
  EXPECT_EQ(devshadow_zero(0, 0, 0, 0, NULL), DEVSHADOW_ERROR_NOT_FOUND);
}

static void thread_state(void) {
  u64 value;
  int device, count;
  EXPECT_EQ(devshadow_read(hits[0].handle, 0, 8, &value, 99, NULL), DEVSHADOW_ERROR_GPU);
  EXPECT_OK(GPU(GetLastError)());

  EXPECT_EQ(GPU(SetDevice)(99), 101);
  EXPECT_EQ(value_of(hits[0].handle, HERE), 32);
  EXPECT_EQ(devshadow_read(hits[0].handle, 0, 8, &value, 98, NULL), DEVSHADOW_ERROR_GPU);
  EXPECT_EQ(GPU(GetLastError)(), 101);

  EXPECT_OK(GPU(GetDeviceCount)(&count));
  if (count > 1)
    EXPECT_EQ(value_of(hits[0].handle, 1), 0);
  EXPECT_OK(GPU(GetDevice)(&device));
  EXPECT_EQ(device, 0);
}

static void *snapshots(void *unused) {
  devshadow_handle chosen[] = {only("odd").handle, only("large").handle, hits[0].handle, only("scale").handle, only("bins").handle};
  devshadow_snapshot *snapshot;
  EXPECT_OK(devshadow_snapshot_create(chosen, 5, HERE, &snapshot));
  for (int round = 0; round < 3; ++round) {
    EXPECT_OK(devshadow_snapshot_take(snapshot, NULL));
    EXPECT_EQ(memcmp(devshadow_snapshot_value(snapshot, 0), "abc", 3), 0);
    EXPECT_EQ(*(const u64 *)devshadow_snapshot_value(snapshot, 2), 32);
    EXPECT_EQ(*(const float *)devshadow_snapshot_value(snapshot, 3) * 4, 2);
    EXPECT_EQ(((const unsigned *)devshadow_snapshot_value(snapshot, 4))[31], 2);
  }
  EXPECT_EQ(devshadow_snapshot_value(snapshot, 5) == NULL, 1);
  devshadow_snapshot_destroy(snapshot);
  return unused;
}

static void across_a_reset(void) {
  devshadow_snapshot *all;
  EXPECT_OK(devshadow_snapshot_create(NULL, 0, 0, &all));
  EXPECT_EQ(devshadow_snapshot_count(all), 7);
  EXPECT_OK(devshadow_snapshot_take(all, NULL));
  EXPECT_OK(GPU(DeviceReset)());
  EXPECT_EQ(seen[DEVSHADOW_BEFORE_RESET], 32);
  EXPECT_OK(launch_in_library(4));
  EXPECT_OK(devshadow_snapshot_take(all, NULL));
  EXPECT_EQ(*(const u64 *)devshadow_snapshot_value(all, 0), AFTER_RESET);
  devshadow_snapshot_destroy(all);
}

static void across_an_unload(void) {
  u64 value;
  devshadow_snapshot *all;
  void *library = dlopen("./libcounted.so", RTLD_NOW);
  EXPECT_OK(((int (*)(int))dlsym(library, "launch_in_library"))(6));
  devshadow_handle loaded = only("loaded").handle;
  EXPECT_EQ(value_of(loaded, HERE), 6);
  EXPECT_OK(devshadow_snapshot_create(NULL, 0, HERE, &all));
  EXPECT_OK(devshadow_snapshot_take(all, NULL));
  EXPECT_EQ(*(const u64 *)devshadow_snapshot_value(all, 7), 6);
  dlclose(library);
  EXPECT_EQ(seen[DEVSHADOW_BEFORE_UNLOAD], AFTER_RESET);
  EXPECT_EQ(devshadow_read(loaded, 0, 8, &value, HERE, NULL), DEVSHADOW_ERROR_NOT_FOUND);
  EXPECT_EQ(devshadow_snapshot_take(all, NULL), DEVSHADOW_ERROR_NOT_FOUND);
  devshadow_snapshot_destroy(all);
}

int main(void) {
  lookup();
  EXPECT_OK(devshadow_add_last_read(last_read, seen));
  EXPECT_OK(devshadow_add_last_read(last_read, NULL));
  EXPECT_OK(devshadow_remove_last_read(last_read, NULL));
  EXPECT_OK(launch_in_library(32));
  EXPECT_EQ(value_of(hits[0].handle, HERE), 32);
  EXPECT_EQ(value_of(hits[1].handle, HERE), 0);
  parts();
  thread_state();
  EXPECT_OK(devshadow_flush());
  EXPECT_EQ(seen[DEVSHADOW_AT_FLUSH], 32);

  pthread_t threads[4];
  for (int i = 0; i < 4; ++i)
    pthread_create(&threads[i], NULL, snapshots, NULL);
  for (int i = 0; i < 4; ++i)
    pthread_join(threads[i], NULL);
  across_a_reset();
  across_an_unload();
  return passed();
}
