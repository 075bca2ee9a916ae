fn main() {
    let mut build = cc::Build::new();
    build.cuda(true).cudart("none").flag("-arch=sm_90").files(["scale.cu", "clamp.cu"]);
    build.compile("kernels");
    println!("cargo::rustc-link-search={}/lib64", std::env::var("CUDA_HOME").unwrap());
    println!("cargo::rustc-link-lib={}", std::env::var("GPU_RUNTIME").unwrap());
}
