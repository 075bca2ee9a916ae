; The id of the kernel that this thread runs in, or zero.
define i32 @{name}() noinline norecurse nounwind {target} {
  %noted = call i64 @{name}.noted()
  %kernel = trunc i64 %noted to i32
  ret i32 %kernel
}
