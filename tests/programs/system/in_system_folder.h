// Found through `-isystem`.
__host__ __device__ inline int systems_square(int value) { return value * value; }
