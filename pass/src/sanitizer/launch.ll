; Notes which kernel this launch is of, for the checks in the functions that it calls.
; A slot holds the address of the name, and that mixed with the launch, so a torn one fits no launch.

@__devshadow.table = external addrspace(1) global i32
@__devshadow.launches = external addrspace(1) global i64

define void @{name}(i32 %kernel) {target} {
entry:
  %text = getelementptr i32, ptr addrspace(1) @__devshadow.table, i32 %kernel
  %name = ptrtoint ptr addrspace(1) %text to i64
  %launch = call i64 @{name}.launch()
  %seal = xor i64 %name, %launch
  %index = urem i64 %launch, {LAUNCH_SLOTS}
  %at.name = getelementptr [2 x i64], ptr addrspace(1) @__devshadow.launches, i64 %index, i64 0
  %at.seal = getelementptr [2 x i64], ptr addrspace(1) @__devshadow.launches, i64 %index, i64 1
  %old.seal = load i64, ptr addrspace(1) %at.seal, align 8
  %is.noted = icmp eq i64 %old.seal, %seal
  br i1 %is.noted, label %exit, label %note

note:
  store volatile i64 %name, ptr addrspace(1) %at.name, align 8
  store volatile i64 %seal, ptr addrspace(1) %at.seal, align 8
  br label %exit

exit:
  ret void
}
