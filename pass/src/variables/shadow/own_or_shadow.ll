define ptr @__devshadow_own_or_shadow(ptr %own, ptr %shadow) nounwind willreturn memory(none) {
  %undefined = icmp eq ptr %own, null
  %address = select i1 %undefined, ptr %shadow, ptr %own
  ret ptr %address
}
