// Found through `-isystem`.
__device__ inline int systems_square(int value) { return value * value; }
