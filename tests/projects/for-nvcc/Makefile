CUDA_HOME = /nowhere/cuda
NVCC := $(CUDA_HOME)/bin/nvcc -arch=sm_90

out/app: out/main.o out/scale.o out/clamp.o out/device.o
	g++ $(LDFLAGS) $^ -L$(CUDA_HOME)/lib64 -lcudadevrt -lcudart_static -o $@
out/device.o: out/scale.o out/clamp.o
	$(NVCC) -dlink $^ -o $@
out/%.o: %.cu | out
	$(NVCC) -dc $< -o $@
out/%.o: %.c | out
	gcc -c $< -o $@
out:
	mkdir $@
