project('scale', 'c', 'cuda')
add_project_arguments('-arch=sm_90', '-dc', language: 'cuda')
kernels = static_library('kernels', 'scale.cu', 'clamp.cu')
executable('app', 'main.c', link_with: kernels, link_args: '-arch=sm_90')
