//! NVIDIA's compiler for run time. A process may have loaded several versions of it.

use std::ffi::{CStr, CString, c_char, c_int};
use std::mem::transmute;

use super::Address;
use super::loader::Library;

/// What the program has given NVRTC for one compilation.
#[derive(Default)]
pub struct Request {
    /// Its own name and text, and then those of its headers.
    pub texts: Vec<[CString; 2]>,
    /// The names of the templates' instances that it wants.
    pub instances: Vec<CString>,
    pub options: Vec<CString>,
}

#[derive(Clone, Copy)]
pub enum Output {
    Ptx,
    Cubin,
    Log,
}

#[derive(Clone, Copy)]
pub struct Compiler(Library);

impl Compiler {
    pub fn holding(function: Address) -> Option<Self> {
        Library::holding(function).map(Self)
    }

    /// Each function takes its arguments in these registers, and ignores any more.
    fn call(self, name: &CStr, given: &[usize]) -> Option<()> {
        type Function = unsafe extern "C" fn(usize, usize, usize, usize, usize, usize) -> c_int;
        let [a, b, c, d, e, f] = std::array::from_fn(|it| given.get(it).copied().unwrap_or(0));
        // SAFETY: the callers below pass what NVRTC's header asks for.
        (unsafe { transmute::<Address, Function>(self.0.symbol(name)?)(a, b, c, d, e, f) } == 0)
            .then_some(())
    }

    /// Of a program that has been compiled. Nothing if its options do not ask for this.
    pub fn output(self, program: usize, output: Output) -> Option<Vec<u8>> {
        let [measure, fetch] = match output {
            Output::Ptx => [c"nvrtcGetPTXSize", c"nvrtcGetPTX"],
            Output::Cubin => [c"nvrtcGetCUBINSize", c"nvrtcGetCUBIN"],
            Output::Log => [c"nvrtcGetProgramLogSize", c"nvrtcGetProgramLog"],
        };
        let mut size = 0_usize;
        self.call(measure, &[program, &raw mut size as usize]).filter(|()| size > 1)?;
        let mut bytes = vec![0; size];
        self.call(fetch, &[program, bytes.as_mut_ptr() as usize]).map(|()| bytes)
    }

    /// Gives the PTX, or else the first line of the log.
    pub fn compile(self, request: &Request) -> Result<String, String> {
        let pointers = |all: &mut dyn Iterator<Item = &CString>| {
            Vec::<*const c_char>::from_iter(all.map(|it| it.as_ptr()))
        };
        let [names, texts] =
            [0, 1].map(|part| pointers(&mut request.texts.iter().map(|it| &it[part])));
        let (options, mut program) = (pointers(&mut request.options.iter()), 0_usize);
        let headers = |list: &[*const c_char]| list[1..].as_ptr() as usize;
        let given = [
            &raw mut program as usize,
            texts[0] as usize,
            names[0] as usize,
            texts.len() - 1,
            headers(&texts),
            headers(&names),
        ];
        self.call(c"nvrtcCreateProgram", &given).ok_or("NVRTC has refused it")?;
        let text = |output| {
            Some(
                String::from_utf8_lossy(&self.output(program, output)?)
                    .trim_end_matches('\0')
                    .to_owned(),
            )
        };
        let ptx = (request.instances.iter())
            .try_for_each(|it| {
                self.call(c"nvrtcAddNameExpression", &[program, it.as_ptr() as usize])
            })
            .and_then(|()| {
                self.call(
                    c"nvrtcCompileProgram",
                    &[program, options.len(), options.as_ptr() as usize],
                )
            })
            .and_then(|()| text(Output::Ptx));
        let outcome = ptx.ok_or_else(|| {
            text(Output::Log)
                .unwrap_or_default()
                .lines()
                .next()
                .unwrap_or("NVRTC has given no PTX")
                .into()
        });
        self.call(c"nvrtcDestroyProgram", &[&raw mut program as usize]);
        outcome
    }
}
