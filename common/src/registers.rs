//! How an NVIDIA GPU shares out its registers.

/// With so many registers, a kernel takes the largest block.
pub const FOR_ANY_BLOCK: u32 = 64;
/// With so many, registers never limit how many blocks are resident.
pub const FOR_ANY_GRID: u32 = 32;

/// Each quarter of a multiprocessor has 16,384 registers, which it gives to warps 256 at a time.
pub fn warps_in_a_quarter(registers: u32) -> u32 {
    16384 / (32 * registers.max(FOR_ANY_GRID).next_multiple_of(8))
}

/// The most registers with which as many warps are resident as with `registers`.
pub fn as_many_warps_as(registers: u32) -> u32 {
    (16384 / 32 / warps_in_a_quarter(registers) / 8 * 8).min(255)
}

#[cfg(test)]
mod tests {
    #[test]
    fn registers_are_given_out_in_steps() {
        let most = [12, 33, 64, 65, 80, 81, 97, 129, 169, 255].map(super::as_many_warps_as);
        assert_eq!(most, [32, 40, 64, 72, 80, 96, 128, 168, 255, 255]);
    }
}
