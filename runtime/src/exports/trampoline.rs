//! Standing in front of a function that cannot be called on: one with variable arguments, or
//! one that looks at who called it.

/// Defines `$name`, which calls `$choose` with its first two arguments, then jumps to the
/// address that this returns, with every argument and the return address as they were.
#[macro_export]
macro_rules! trampoline {
    ($(#[$attribute:meta])* $name:ident => $choose:path) => {
        $(#[$attribute])*
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            std::arch::naked_asm!(
                ".cfi_startproc",
                ".irp register, rdi, rsi, rdx, rcx, r8, r9, rax",
                "push \\register",
                ".cfi_adjust_cfa_offset 8",
                ".endr",
                "call {choose}",
                "mov r11, rax",
                ".irp register, rax, r9, r8, rcx, rdx, rsi, rdi",
                "pop \\register",
                ".cfi_adjust_cfa_offset -8",
                ".endr",
                "jmp r11",
                ".cfi_endproc",
                choose = sym $choose,
            );
        }
    };
}
