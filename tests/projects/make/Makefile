# CLANG, PASS and GPU_RUNTIME come from the command line.
DEVSHADOW ?= devshadow

app: kernels.o main.o
	g++ $(shell $(DEVSHADOW) flags --link) $^ $(GPU_RUNTIME) -o $@

kernels.o: ../cmake/kernels.cu
	$(CLANG) $(PASS) $(shell $(DEVSHADOW) flags) -MD -c $< -o $@

main.o: ../cmake/main.cpp
	g++ $(shell $(DEVSHADOW) flags --header) -c $< -o $@

-include kernels.d
