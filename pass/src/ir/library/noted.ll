@__devshadow.launches = external addrspace(1) global i64

; What the running launch has noted, or zero. launches.rs has the scheme.
define i64 @{name}.noted() {
  %launch = call i64 @{name}.launch()
  %index = urem i64 %launch, {LAUNCH_SLOTS}
  %at.value = getelementptr [2 x i64], ptr addrspace(1) @__devshadow.launches, i64 %index, i64 0
  %at.seal = getelementptr [2 x i64], ptr addrspace(1) @__devshadow.launches, i64 %index, i64 1
  %value = load volatile i64, ptr addrspace(1) %at.value, align 8
  %seal = load volatile i64, ptr addrspace(1) %at.seal, align 8
  %noted.launch = xor i64 %value, %seal
  %is.ours = icmp eq i64 %noted.launch, %launch
  %noted = select i1 %is.ours, i64 %value, i64 0
  ret i64 %noted
}

