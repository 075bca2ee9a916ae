//! What the three APIs do alike.

use std::ffi::{CStr, CString, c_char, c_void};

use devshadow_formats::Name;

use crate::context::Launch;
use crate::image::Image;
use crate::state::{Registered, State, trace};
use crate::status::*;

pub type Arguments = *mut *mut c_void;

/// Of each context, in bytes. Small allocations always succeed.
pub const MEMORY: usize = 320 << 20;

pub unsafe fn name_at(text: *const c_char) -> Name {
    unsafe { CStr::from_ptr(text) }.to_bytes().into()
}

impl State {
    pub fn image(&mut self, handle: usize) -> Outcome<&mut Image> {
        assert!(self.homes.get(&handle) != Some(&0), "this module went with its context");
        Ok(&mut self.images.get_mut(&handle).ok_or(INVALID_HANDLE)?.1)
    }

    pub fn load(&mut self, image: Image, is_module: bool) -> Outcome<usize> {
        let handle = self.new_handle();
        if is_module {
            self.context()?;
            let home = self.current();
            self.homes.insert(handle, home);
        }
        self.images.insert(handle, (0, image));
        Ok(handle)
    }

    pub fn function(&mut self, handle: usize, name: Name) -> Outcome<usize> {
        self.image(handle)?.kernels.contains(&name).then_some(()).ok_or(NOT_FOUND)?;
        let function = self.new_handle();
        self.symbols.insert(function, Registered { handle, name });
        Ok(function)
    }

    /// A variable's address in the current context, or its module's, and its size.
    pub fn global(&mut self, handle: usize, name: &Name) -> Outcome<(usize, usize)> {
        let is_busy = !self.context()?.endless.is_empty();
        let (context, is_hip) =
            (self.homes.get(&handle).copied().unwrap_or(self.current()), self.is_hip);
        let image = self.image(handle)?;
        let size = image.variables.get(name).filter(|it| it.reachable).ok_or(NOT_FOUND)?.size;
        // CUDA loads code at its first use, and that waits for every kernel.
        if is_busy && !is_hip && !image.is_in(context) {
            return Err(WAITS_FOR_EVER);
        }
        Ok((image.on(context).address(name).ok_or(NOT_FOUND)?, size as usize))
    }

    /// The same for a registered variable.
    pub fn resolve(&mut self, shadow: usize) -> Outcome<(usize, usize)> {
        self.context()?;
        let context = self.current();
        self.fill_managed_slots(context);
        let is_value = |(slot, _): &(&usize, _)| unsafe { *(**slot as *const usize) } == shadow;
        if let Some((_, (Registered { handle, name }, _))) = self.managed.iter().find(is_value) {
            let name = name.with_suffix(if self.is_hip { ".managed" } else { "" });
            return Ok((shadow, self.images[handle].1.variables[&name].size as usize));
        }
        let Registered { handle, name } = self.symbols.get(&shadow).ok_or(INVALID_SYMBOL)?.clone();
        match self.global(handle, &name) {
            Err(NOT_FOUND) if self.is_hip => panic!("HIP aborts here: the image has no `{name}`"),
            Err(NOT_FOUND) => Err(INVALID_SYMBOL),
            outcome => outcome,
        }
    }

    /// CUDA tells the host where a managed variable is; HIP tells the device.
    fn fill_managed_slots(&mut self, context: usize) {
        for (&slot, (Registered { handle, name }, allocation)) in &self.managed {
            let image = &mut self.images.get_mut(handle).unwrap().1;
            assert!(
                !allocation.is_empty() || image.variables[name].managed,
                "`{name}` is not managed in the image"
            );
            let (slot, symbol) = (slot as *mut usize, image.on(context).address(name).unwrap());
            unsafe {
                if allocation.is_empty() { *slot = symbol } else { *(symbol as *mut usize) = *slot }
            }
        }
    }

    pub fn launch(&mut self, launch: Launch, arguments: Arguments, stream: usize) -> Outcome {
        let (owner, stream) = (self.owner(stream), self.context_of(stream)?.stream(stream)?);
        let Registered { handle, name } =
            self.symbols.get(&launch.kernel).ok_or(INVALID_FUNCTION)?.clone();
        if !self.image(handle)?.kernels.contains(&name) {
            return Err(INVALID_FUNCTION);
        }
        let context = self.context_at(owner)?;
        if let Some(capture) = context.captures.get_mut(&stream) {
            return capture
                .as_mut()
                .map(|launches| launches.push(launch))
                .ok_or(CAPTURE_INVALIDATED);
        }
        let is_pending = context.pending.iter().any(|it| (it.0, it.1) == (stream, handle));
        let (is_busy, is_endless) =
            (!context.endless.is_empty(), name.to_string().contains("endless"));
        if !self.is_hip && self.image(handle)?.launched.insert((owner, name.clone())) && is_busy {
            return Err(WAITS_FOR_EVER);
        }
        self.fill_managed_slots(owner);
        let twin = self.image(handle)?.on(owner);
        let before = (!is_pending && !is_endless).then(|| (stream, handle, twin.values()));
        let finished = twin.run(&name, arguments, launch.blocks, launch.threads);
        let context = self.context_at(owner)?;
        context.pending.extend(before);
        context.endless.extend(is_endless.then_some(stream));
        context.faulted = !finished;
        Ok(())
    }

    pub fn start_capture(&mut self, stream: usize) -> Outcome {
        self.context_of(stream)?.captures.insert(stream, Some(Vec::new()));
        Ok(())
    }

    /// Captured kernels take no arguments.
    pub fn end_capture(&mut self, stream: usize) -> Outcome<usize> {
        let launches = self.context_of(stream)?.captures.remove(&stream).ok_or(INVALID_VALUE)?;
        self.graphs.push(launches.ok_or(CAPTURE_INVALIDATED)?);
        Ok(self.graphs.len() - 1)
    }

    pub fn launch_graph(&mut self, graph: usize, stream: usize) -> Outcome {
        self.graphs[graph]
            .clone()
            .into_iter()
            .try_for_each(|it| self.launch(it, std::ptr::null_mut(), stream))
    }

    pub fn set_stack_limit(&mut self, bytes: usize) -> Outcome {
        trace(format_args!("stack limit {bytes}"));
        self.context().map(|context| context.stack_limit = bytes)
    }

    pub fn create_stream(&mut self, flags: u32) -> Outcome<usize> {
        let stream = self.new_handle();
        self.context()?.streams.insert(stream, flags == 0);
        Ok(stream)
    }

    pub fn destroy_stream(&mut self, stream: usize) -> Outcome {
        self.context_of(stream)?.streams.remove(&stream).map(drop).ok_or(INVALID_HANDLE)
    }

    pub fn room(&mut self) -> Outcome<usize> {
        Ok(MEMORY
            - self.context()?.allocations.values().map(|words| 8 * words.len()).sum::<usize>())
    }

    pub fn allocate(&mut self, size: usize) -> Outcome<usize> {
        if size > 1 << 20 && size > self.room()? {
            return Err(OUT_OF_MEMORY);
        }
        let words = vec![0xDEAD_BEEF_u64; size.div_ceil(8).max(1)];
        let start = words.as_ptr() as usize;
        self.context()?.unsafe_in_capture()?.allocations.insert(start, words);
        Ok(start)
    }

    pub fn free(&mut self, address: usize) -> Outcome {
        let context = self.context()?.unsafe_in_capture()?;
        if address != 0 && !context.endless.is_empty() {
            return Err(WAITS_FOR_EVER);
        }
        let freed = context.allocations.remove(&address);
        assert!(
            freed.is_some() || address == 0,
            "this was never allocated, or was lost in a reset"
        );
        Ok(())
    }

    pub unsafe fn copy(&mut self, to: usize, from: usize, size: usize, stream: usize) -> Outcome {
        self.context_of(stream)?.wait_for(stream)?;
        if !self.is_device_memory(to, size) && !self.is_device_memory(from, size) {
            return Err(INVALID_VALUE);
        }
        unsafe { (to as *mut u8).copy_from(self.context_of(stream)?.as_seen(from) as _, size) };
        Ok(())
    }

    pub unsafe fn traced_copy(
        &mut self,
        to: usize,
        from: usize,
        size: usize,
        stream: usize,
    ) -> Outcome {
        trace(format_args!("copy of {size} bytes"));
        unsafe { self.copy(to, from, size, stream) }
    }

    pub unsafe fn fill(&mut self, to: usize, value: u8, size: usize, stream: usize) -> Outcome {
        unsafe { self.copy(to, vec![value; size].as_ptr() as usize, size, stream) }
    }

    /// A stream that never ends never gets to it.
    pub unsafe fn write_value(&mut self, to: *mut u32, value: u32, stream: usize) -> Outcome {
        let context = self.context_of(stream)?;
        assert!(context.capture_status(stream) == Ok(false), "this would be added to a graph");
        if !context.endless.contains(&context.stream(stream)?) {
            unsafe { to.write_volatile(value) };
        }
        Ok(())
    }

    pub fn name_of(&mut self, kernel: usize) -> Outcome<*const c_char> {
        let name = &self.symbols.get(&kernel).ok_or(INVALID_FUNCTION)?.name;
        let spell = || CString::new(name.as_bytes()).unwrap();
        Ok(self.c_names.entry(name.clone()).or_insert_with(spell).as_ptr())
    }

    pub fn pin(&mut self, address: usize) -> Outcome {
        if self.pinned(address).is_ok() {
            return Err(ALREADY_PINNED);
        }
        self.context()?.unsafe_in_capture()?.pinned.insert(address);
        Ok(())
    }

    pub fn unpin(&mut self, address: usize) -> Outcome {
        let was_pinned = self.contexts.values_mut().any(|context| context.pinned.remove(&address));
        was_pinned.then_some(()).ok_or(INVALID_VALUE)
    }

    pub fn pinned(&self, address: usize) -> Outcome<usize> {
        let is_pinned = self.contexts.values().any(|context| context.pinned.contains(&address));
        is_pinned.then_some(address).ok_or(INVALID_VALUE)
    }

    /// Whether a range lies within one allocation or variable: real copies cannot span two.
    fn is_device_memory(&mut self, start: usize, size: usize) -> bool {
        let within = |base: usize, length: usize| base <= start && start + size <= base + length;
        let context = self.current();
        let mut allocations =
            self.contexts.get(&context).into_iter().flat_map(|it| &it.allocations);
        allocations.any(|(&base, words)| within(base, words.len() * 8))
            || self.managed.values().any(|(_, bytes)| within(bytes.as_ptr() as usize, bytes.len()))
            || self.images.values().any(|(_, image)| image.holds(context, start, size))
    }
}
