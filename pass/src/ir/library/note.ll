; Notes a value for the running launch. launches.rs has the scheme.

define void @{name}(i64 %value) {target} {
entry:
  %launch = call i64 @{name}.launch()
  %seal = xor i64 %value, %launch
  %index = urem i64 %launch, {LAUNCH_SLOTS}
  %at.value = getelementptr [2 x i64], ptr addrspace(1) @__devshadow.launches, i64 %index, i64 0
  %at.seal = getelementptr [2 x i64], ptr addrspace(1) @__devshadow.launches, i64 %index, i64 1
  %old = load <2 x i64>, ptr addrspace(1) %at.value, align 16
  %old.value = extractelement <2 x i64> %old, i32 0
  %old.seal = extractelement <2 x i64> %old, i32 1
  %has.value = icmp eq i64 %old.value, %value
  %has.seal = icmp eq i64 %old.seal, %seal
  %is.noted = and i1 %has.value, %has.seal
  br i1 %is.noted, label %exit, label %note

note:
  store volatile i64 %value, ptr addrspace(1) %at.value, align 8
  store volatile i64 %seal, ptr addrspace(1) %at.seal, align 8
  br label %exit

exit:
  ret void
}
