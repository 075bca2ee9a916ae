//! The way to one unit's symbols: its host shadows, or its names in a loaded image.

use std::ffi::CString;
use std::sync::Arc;
use std::time::Duration;

use devshadow_formats::abi::Api;
use devshadow_formats::manifest::{Kind, Language};

use crate::gpu::{self, Context};
use crate::lifecycle::Owner;
use crate::state::{self, Origin, Shared, Unit};
use crate::sys::error::{Error, Result, Status};
use crate::sys::gpu::{Calls, Driver, Hip, Image, Launch, RuntimeApi, Stream};
use crate::sys::host_table::HostTable;
use crate::sys::{Address, thread};

pub struct Route<'a> {
    unit: &'a Unit,
    way: Way<'a>,
}

enum Way<'a> {
    Shadows(RuntimeApi<'a>, &'a HostTable),
    Driver(Driver, Image),
    HipModule(RuntimeApi<'a>, Image),
}

/// Runs `work` while the unit cannot be unloaded.
pub fn lease<T>(unit: &Unit, work: impl FnOnce() -> Result<T>) -> Result<T> {
    Shared.lease(unit.id, work).unwrap_or_else(|| {
        let why = format!("the library that held {} was unloaded", unit.manifest.source);
        Err(Error::new(Status::NotFound, why))
    })
}

pub fn with<T>(unit: &Unit, work: impl FnOnce(&Route) -> Result<T>) -> Result<T> {
    lease(unit, || work(&Route::to(unit)?))
}

/// For work in a context that concerns no unit. A hook must have seen a call of this language.
pub fn without_unit<T>(
    language: Language,
    work: impl FnOnce(&dyn Calls) -> Result<T>,
) -> Result<T> {
    let lacking = || Error::new(Status::Gpu, format!("the {language} library is too old"));
    if language == Language::Cuda {
        return work(&Driver::find().ok_or_else(lacking)?);
    }
    #[derive(Default)]
    struct HipFunctions(Option<Arc<Api>>);
    let known = state::with_own(|HipFunctions(api)| api.clone());
    let api = known.or_else(|| Some(Arc::new(Hip::known()?.table()))).ok_or_else(lacking)?;
    state::with_own(|HipFunctions(known)| *known = Some(api.clone()));
    work(&RuntimeApi::new(&api, language))
}

/// Whether there is a route now. The CUDA runtime cannot be called while it calls us.
pub fn is_open(unit: &Unit) -> bool {
    unit.image().is_some() || !thread::mode().is_under_runtime
}

/// What the CUDA runtime has not loaded has not run.
pub fn may_have_run(unit: &Unit) -> bool {
    is_open(unit) || !state::with(|state| state.notes.sees_runtime_loads)
}

/// Runs `tell` with the context current, or without if that fails: pinned variables are still
/// there. It holds no lease meanwhile, since a callback may wait for the dynamic loader.
pub fn with_current(unit: &Unit, context: Context, tell: impl Fn()) {
    if let Some(driver) = Driver::known().filter(|_| context.language == Language::Cuda) {
        let entered = gpu::enter(&driver, context, || {
            tell();
            Ok(())
        });
        return entered.unwrap_or_else(|_| tell());
    }
    let set = |device| _ = with(unit, |route| route.gpu().set_device(device));
    let before = with(unit, |route| route.gpu().current_device()).ok();
    if before == Some(context.device) {
        return tell();
    }
    set(context.device);
    tell();
    before.into_iter().for_each(set);
}

impl<'a> Route<'a> {
    /// The caller has a lease on the unit, or is unloading it.
    pub fn to(unit: &'a Unit) -> Result<Self> {
        if state::is_forked_child() {
            // The driver's locks may be held by threads that the child lacks.
            return Err(Error::new(
                Status::Gpu,
                "a child that is forked after a launch has no GPU",
            ));
        }
        let way = match (&unit.origin, unit.image().zip(Driver::known())) {
            (Origin::Image { hip: Some(api), image, .. }, _) => {
                Way::HipModule(RuntimeApi::new(api, Language::Hip), *image)
            }
            (_, Some((image, driver))) => Way::Driver(driver, image),
            (Origin::Host { table, .. }, _) if is_open(unit) => {
                Way::Shadows(table.runtime(unit.language()), table)
            }
            _ => {
                let why = "the CUDA runtime has not loaded it where the driver API can find it";
                return Err(Error::new(Status::Gpu, why));
            }
        };
        Ok(Self { unit, way })
    }

    pub fn gpu(&self) -> &dyn Calls {
        match &self.way {
            Way::Shadows(runtime, _) | Way::HipModule(runtime, _) => runtime,
            Way::Driver(driver, _) => driver,
        }
    }

    /// The context whose copy a `device` argument of the C API asks for.
    pub fn context(&self, device: i32) -> Result<Context> {
        match self.unit.home() {
            Some(home) if home.is_named_by(device) => Ok(home),
            Some(home) => {
                let why = format!("its module is loaded on device {}, not {device}", home.device);
                Err(Error::new(Status::Argument, why))
            }
            None => Context::named(self.gpu(), device),
        }
    }

    /// Runs `work` in `context`, in the order of `stream`, unless that would harm a capture.
    pub fn in_stream<T: Send>(
        &self,
        context: Context,
        stream: Stream,
        work: impl FnOnce(Stream) -> Result<T> + Send,
    ) -> Result<T> {
        let gpu = self.gpu();
        gpu::within(gpu, context, stream, || {
            if stream == Stream::DEFAULT && thread::mode().avoids_default_stream {
                return gpu::aside(gpu, work);
            }
            let unless_captured = || {
                if gpu.is_capturing(stream) {
                    let why =
                        "the stream is being captured, or waits for one that is; give another";
                    return Err(Error::new(Status::Argument, why));
                }
                work(stream)
            };
            match stream == Stream::DEFAULT {
                // Any other thread could start a capture that this stream would wait for.
                true => Shared.quietly(Duration::ZERO, |_| unless_captured()),
                false => unless_captured(),
            }
        })
    }

    /// Where a variable's symbol is, as the current context sees it.
    pub fn address(&self, index: usize) -> Result<Address> {
        let variable = &self.unit.manifest.variables[index];
        match self.way {
            Way::Shadows(_, table)
                if (variable.kind, self.unit.language()) == (Kind::Managed, Language::Hip) =>
            {
                let address = Some(table.managed_address(index)).filter(|&address| address != 0);
                address.ok_or_else(|| Error::new(Status::Gpu, "HIP could not allocate it"))
            }
            Way::Shadows(runtime, table) => runtime.symbol_address(table.shadow(index)),
            Way::Driver(_, image) | Way::HipModule(_, image) => {
                let symbol = CString::new(&*variable.symbol).unwrap_or_default();
                self.gpu().address_in(image, &symbol, variable.kind == Kind::Managed)
            }
        }
    }

    /// Has the unit's code loaded into the current context. Doing so waits for every kernel there.
    pub fn load(&self) -> Result<Address> {
        self.address(0)
    }

    pub fn gather(&self, launch: &Launch) -> Result {
        let mode = thread::ThreadMode { is_own_launch: true, ..thread::mode() };
        mode.run(|| match self.way {
            Way::Shadows(runtime, table) => {
                runtime.launch(table.gather_kernel().unwrap_or(0), launch)
            }
            Way::Driver(_, image) | Way::HipModule(_, image) => {
                let name = self.unit.manifest.gather.clone().unwrap_or_default();
                self.gpu().launch_in(image, &CString::new(name).unwrap_or_default(), launch)
            }
        })
    }
}
