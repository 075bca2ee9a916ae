; From the bits of a 16-bit floating-point number to those of the same number as a float.
define i64 @__devshadow_widen_{type}(i64 %operand) {
  %bits = trunc i64 %operand to i16
  %narrow = bitcast i16 %bits to {type}
  %wide = fpext {type} %narrow to float
  %wide.bits = bitcast float %wide to i32
  %result = zext i32 %wide.bits to i64
  ret i64 %result
}
