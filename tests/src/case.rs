//! One test's folder and its commands, in one mode.

use std::fs;
use std::path::{Path, PathBuf};

use crate::{Backend, Cmd, Cuda, Mode, Output, backend, root, toolchain};

pub struct Case {
    pub mode: Mode,
    pub folder: PathBuf,
    /// The `clang++` that compiles and links.
    compiler: PathBuf,
}

/// Ends a test whose programs are to run on another machine.
pub struct Packed;

pub type Tested = Result<(), Packed>;

impl Case {
    pub(crate) fn new(name: &str, mode: Mode) -> Self {
        let results = if backend() == Backend::StandIn { "build/tests" } else { "build/gpu" };
        let folder = root().join(results).join(name.replace("::", "-"));
        if backend() != Backend::Check {
            _ = fs::remove_dir_all(&folder);
            fs::create_dir_all(folder.join("twins")).unwrap();
        }
        let compiler = toolchain().join(format!("llvm-{}/bin/clang++", mode.llvm));
        Self { mode, folder, compiler }
    }

    /// The same test, with another `clang++`.
    pub fn with_compiler(&self, compiler: PathBuf) -> Self {
        Self { mode: self.mode, folder: self.folder.clone(), compiler }
    }

    pub fn cmd(&self, program: impl AsRef<Path>) -> Cmd {
        let path = format!(
            "{}:{}:{}",
            self.llvm_bin().display(),
            self.cuda().join("bin").display(),
            std::env::var("PATH").unwrap()
        );
        let cmd = Cmd::new(&self.folder, program)
            .env("PATH", path)
            .env("XDG_CACHE_HOME", root().join("build/cache"));
        // `devshadow build` must take this mode's compilers, whatever else the machine has.
        let cmd = cmd
            .env("DEVSHADOW_CLANG", self.llvm_bin().join("clang++"))
            .env("CUDA_HOME", self.cuda());
        cmd.env("PROGRAMS", root().join("tests/programs"))
    }

    pub fn llvm_bin(&self) -> PathBuf {
        toolchain().join(format!("llvm-{}/bin", self.mode.llvm))
    }

    pub fn llvm(&self, tool: &str) -> Cmd {
        self.cmd(self.llvm_bin().join(tool))
    }

    pub fn cuda(&self) -> PathBuf {
        toolchain().join(format!("cuda-{}", self.mode.cuda))
    }

    pub fn nvcc(&self) -> Cmd {
        self.cmd(toolchain().join(format!("conda/cuda-{}/bin/nvcc", self.mode.cuda)))
            .args("-ccbin g++ -arch=sm_90")
    }

    /// Something that `scripts/test` built for this LLVM.
    pub fn product(&self, name: &str) -> PathBuf {
        root().join(format!("build/llvm-{}/{name}", self.mode.llvm))
    }

    pub fn devshadow(&self, words: &str) -> Cmd {
        self.cmd(self.product("devshadow")).args(words)
    }

    /// Runs `code` with the package, NumPy and DuckDB at hand.
    pub fn python(&self, code: &str) -> Cmd {
        let python = self.cmd(toolchain().join("python/bin/python")).args("-B -c").arg(code);
        python.env("PYTHONPATH", root().join("python"))
    }

    pub fn source(&self, name: &str) -> PathBuf {
        root().join("tests/programs").join(name)
    }

    pub fn read(&self, file: &str) -> Vec<u8> {
        fs::read(self.folder.join(file))
            .unwrap_or_else(|error| panic!("{}/{file}: {error}", self.folder.display()))
    }

    pub fn write(&self, file: &str, contents: impl AsRef<[u8]>) {
        let path = self.folder.join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    /// Writes a shell script, and returns its path.
    pub fn script(&self, file: &str, body: &str) -> PathBuf {
        self.write(file, format!("#!/bin/sh\n{body}\n"));
        self.cmd("chmod").arg("+x").arg(file).succeeds();
        self.folder.join(file)
    }

    pub fn has(&self, file: &str) -> bool {
        self.folder.join(file).exists()
    }

    /// Clang with the mode's target flags, for compiling or linking.
    pub fn driver(&self) -> Cmd {
        let Mode { language, rdc, new_driver, .. } = self.mode;
        let clang = self
            .cmd(&self.compiler)
            .args("-Wno-unknown-cuda-version -Wno-unused-command-line-argument -fPIC");
        let clang = match language {
            Cuda => clang.arg(format!("--cuda-path={}", self.cuda().display())),
            _ => clang.args("-no-hip-rt -fhip-new-launch-api"),
        };
        let clang = clang.arg(format!("--offload-arch={}", self.mode.arch())).args(if rdc {
            "-fgpu-rdc"
        } else {
            ""
        });
        clang.arg(if new_driver { "--offload-new-driver" } else { "--no-offload-new-driver" })
    }

    /// Compiles with the vendor's headers and no plugin.
    pub fn stock_clang(&self) -> Cmd {
        let language = if self.mode.language == Cuda { "cuda" } else { "hip" };
        self.driver().args("-std=c++17 -O2 -x").arg(language).arg("-I").arg(root().join("include"))
    }

    /// Compiles with `gpu.h`'s few declarations, which take a tenth of the time.
    pub fn bare_clang(&self) -> Cmd {
        // Clang picks the launch API by the toolkit's version, which it reads only with the headers.
        let version = "-Xclang -target-sdk-version=11.8 --cuda-feature=+ptx78";
        self.stock_clang().args("-nogpuinc -nogpulib").args(if self.mode.language == Cuda {
            version
        } else {
            ""
        })
    }

    pub fn clang_without_devshadow(&self) -> Cmd {
        let clang = self.bare_clang().arg(self.plugin_flag("test-passes.so"));
        if backend() == Backend::StandIn {
            clang.env("TWIN_DIR", self.folder.join("twins"))
        } else {
            clang
        }
    }

    /// Compiles a file of this test's own, which can include `gpu.h`, through `devshadow cc`.
    pub fn cc_own(&self, words: &str, file: &str, source: &str) -> Cmd {
        self.write(file, format!("#include \"gpu.h\"\n#include <devshadow.h>\n{source}"));
        self.cc(words).arg("-I").arg(self.source("")).arg(file)
    }

    pub fn clang(&self) -> Cmd {
        self.clang_without_devshadow().arg(self.plugin_flag("libdevshadow.so"))
    }

    /// The same through `devshadow cc`, which brings its own plugin. `words` go to `cc`.
    pub fn cc(&self, words: &str) -> Cmd {
        self.clang_without_devshadow().through(self.devshadow("cc").args(words))
    }

    /// Links with the run-time library.
    #[track_caller]
    pub fn link_with_library(&self, words: &str, inputs: &str, output: &str) {
        self.build(self.linker(inputs, output).through(self.devshadow("cc").args(words)));
    }

    pub fn plugin_flag(&self, plugin: &str) -> String {
        format!("-fpass-plugin={}", self.product(plugin).display())
    }

    /// Runs a command whose only result is files. A check of packed tests has them already.
    #[track_caller]
    pub fn build(&self, command: Cmd) {
        if backend() != Backend::Check {
            command.succeeds();
        }
    }

    /// Compiles one of `tests/programs`, as GPU code or with g++.
    #[track_caller]
    pub fn compile(&self, source: &str, object: &str, flags: &str) {
        let compiler = match source.ends_with(".cu") {
            true => self.clang(),
            false => self.host_compiler(if source.ends_with(".c") { "gcc" } else { "g++" }),
        };
        self.build(
            compiler.args(flags).arg("-c").arg(self.unit(source, object)).args("-o").arg(object),
        );
    }

    /// The file to compile for `object`. NVIDIA's device link tells clang's units apart by file name alone.
    pub fn unit(&self, source: &str, object: &str) -> PathBuf {
        let Mode { language, rdc, new_driver, .. } = self.mode;
        if language != Cuda || !rdc || new_driver || !source.ends_with(".cu") {
            return self.source(source);
        }
        let unit = format!("{object}.cu");
        self.write(&unit, format!("#include {:?}\n", self.source(source)));
        unit.into()
    }

    pub fn host_compiler(&self, name: &str) -> Cmd {
        let language = if self.mode.language == Cuda { "" } else { "-DUSE_HIP" };
        self.cmd(name).args("-O2 -fPIC -Wall -Werror -I").arg(root().join("include")).args(language)
    }

    /// The command that links `inputs`, after NVIDIA's device link if the mode needs that.
    pub fn linker(&self, inputs: &str, output: &str) -> Cmd {
        let Mode { language, rdc, new_driver, .. } = self.mode;
        let mut linker = self
            .driver()
            .args(if language == Cuda { "" } else { "-nogpulib" })
            .args(inputs)
            .args("-o")
            .arg(output);
        if language == Cuda && rdc && !new_driver {
            let files: Vec<_> = inputs
                .split(' ')
                .filter(|word| word.ends_with(".o") || word.ends_with(".a"))
                .collect();
            let linked = format!("{output}.dlink.o");
            self.build(
                self.nvcc()
                    .args("-dlink -cudadevrt none -Xcompiler -fPIC -o")
                    .arg(&linked)
                    .args(&files.join(" ")),
            );
            linker = linker.arg(linked);
        } else if language == Cuda && rdc {
            linker = linker.arg("--offload-link");
        } else if rdc {
            linker = linker.args(if new_driver { "--offload-link" } else { "--hip-link" });
        }
        linker.args(&self.runtime_flags(inputs.contains("-DSHARED_RUNTIME")))
    }

    pub fn runtime_flags(&self, shared: bool) -> String {
        let (build, cuda) = (root().join("build"), self.cuda().join("lib64"));
        let quoted = |path: &Path| shlex::try_quote(path.to_str().unwrap()).unwrap().into_owned();
        let runtime = match backend() {
            Backend::StandIn => format!("-L{0} -lstand_in -Wl,-rpath,{0}", quoted(&build)),
            _ => format!(
                "-L{} {} -lrt",
                quoted(&cuda),
                if shared { "-lcudart" } else { "-lcudart_static" }
            ),
        };
        runtime + " -ldl -lpthread -Wl,-rpath,$ORIGIN"
    }

    #[track_caller]
    pub fn link(&self, inputs: &str, output: &str) {
        self.build(self.linker(inputs, output));
    }

    /// A program of this folder, to pass to [`Self::run`].
    pub fn program(&self, words: &str) -> Cmd {
        let cmd = Cmd::new(&self.folder, "timeout").arg("120").args(&format!("./{words}"));
        // NVIDIA's driver maps addresses that AddressSanitizer would keep for itself.
        let cmd = cmd.env("ASAN_OPTIONS", "protect_shadow_gap=0");
        match backend() {
            Backend::StandIn => cmd
                .env("LD_LIBRARY_PATH", root().join("build/stand-in"))
                .env("TWIN_DIR", self.folder.join("twins"))
                .env("TWIN_CLANG", self.llvm_bin().join("clang")),
            Backend::Gpu => cmd.env("LD_LIBRARY_PATH", self.cuda().join("lib64")),
            Backend::Pack | Backend::Check => cmd.env("LD_LIBRARY_PATH", "../lib"),
        }
    }

    /// The same through `devshadow run` with these options.
    pub fn under_run(&self, options: &str, words: &str) -> Cmd {
        self.under(&format!("run {options}"), words)
    }

    /// The same through any of devshadow's commands that runs another.
    pub fn under(&self, command: &str, words: &str) -> Cmd {
        let (devshadow, cache) = match backend() {
            Backend::StandIn | Backend::Gpu => {
                (self.product("devshadow"), root().join("build/cache"))
            }
            Backend::Pack | Backend::Check => {
                ("../lib/devshadow".into(), "/tmp/devshadow-tests".into())
            }
        };
        let launcher = Cmd::new(&self.folder, devshadow).args(command).arg("--");
        self.program(words).through(launcher.env("XDG_CACHE_HOME", cache))
    }

    /// Runs all of a test's programs. A test that can run on a GPU calls this once.
    pub fn run<const N: usize>(&self, programs: [Cmd; N]) -> Result<[Output; N], Packed> {
        let mut numbers = 0..;
        match backend() {
            Backend::StandIn | Backend::Gpu => Ok(programs.map(|program| program.run())),
            Backend::Pack => {
                let line = |(program, n): (&Cmd, usize)| {
                    format!("{} >{n}.out 2>{n}.err; echo $? >{n}.status\n", program.shell_line())
                };
                self.write("run.sh", programs.iter().zip(numbers).map(line).collect::<String>());
                Err(Packed)
            }
            Backend::Check => Ok(programs.map(|program| {
                let number = numbers.next().unwrap();
                let read = |kind| {
                    String::from_utf8_lossy(&self.read(&format!("{number}.{kind}"))).into_owned()
                };
                let status = read("status").trim().parse().unwrap();
                Output {
                    command: program.shell_line(),
                    status,
                    stdout: read("out"),
                    stderr: read("err"),
                }
            })),
        }
    }

    /// Links `inputs` as `app`, which must pass its own checks.
    #[track_caller]
    pub fn link_and_pass(&self, inputs: &str) -> Tested {
        self.link(inputs, "app");
        let [app] = self.run([self.program("app")])?;
        app.passed();
        Ok(())
    }
}
