declare i32 @dprintf(i32, ptr, ...)

define void @__devshadow_warn_if_defined(ptr %named, ptr %ours, ptr %format, ptr %text) nounwind {
  %defined = icmp ne ptr %named, null
  %other = icmp ne ptr %named, %ours
  %clash = and i1 %defined, %other
  br i1 %clash, label %warn, label %exit

warn:
  %ignored = call i32 (i32, ptr, ...) @dprintf(i32 2, ptr %format, ptr %text)
  br label %exit

exit:
  ret void
}
