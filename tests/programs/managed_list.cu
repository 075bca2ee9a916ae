// A managed variable has one address on both sides, so a list linked by one can be walked by the other.
#include "gpu.h"

struct Node {
  int value;
  Node *next;
};

namespace list {
__managed__ Node nodes[4] = {{1}, {20}, {300}, {4000}};
__managed__ Node *head;
} // namespace list

__global__ void reverse(int *count) {
  Node *reversed = nullptr;
  while (Node *node = list::head) {
    list::head = node->next;
    node->next = reversed;
    reversed = node;
    ++*count;
  }
  list::head = reversed;
}

__managed__ int length;

int main() {
  for (Node &node : list::nodes) {
    node.next = list::head;
    list::head = &node;
  }
  reverse<<<1, 1>>>(&length);
  EXPECT_OK(cudaDeviceSynchronize());
  for (Node *node = list::head; node; node = node->next)
    printf("%d of %d\n", node->value, length);
  return passed();
}
