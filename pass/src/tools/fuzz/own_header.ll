; The variable's header for the threads of a grid's first block, and zeros for all others.

define [2 x ptr addrspace(1)] @{name}(ptr addrspace(1) %variable) {target} {
  %header = load [2 x ptr addrspace(1)], ptr addrspace(1) %variable, align 16, !invariant.load !0
  %block = call i32 @{name}.block()
  %is.first = icmp eq i32 %block, 0
  %own = select i1 %is.first, [2 x ptr addrspace(1)] %header, [2 x ptr addrspace(1)] zeroinitializer
  ret [2 x ptr addrspace(1)] %own
}

!0 = !{}
