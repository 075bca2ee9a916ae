; Reads the entry of an address's page. It has no branch, so that several such reads overlap.

@__devshadow.directory = external addrspace({SPACE}) global ptr addrspace(1)
@{name}_unknown = private addrspace(1) constant <2 x i64> zeroinitializer, align 16

define <2 x i64> @{name}{page}(i64 %address) nounwind norecurse {target} {
  %root = load ptr addrspace(1), ptr addrspace({SPACE}) @__devshadow.directory, align 8, !invariant.load !{}
  %has.root = icmp ne ptr addrspace(1) %root, null
  %entries = select i1 %has.root, ptr addrspace(1) %root, ptr addrspace(1) @{name}_unknown
  %last = select i1 %has.root, i64 {LAST_ROOT_ENTRY}, i64 0
  %number = lshr i64 %address, {PAGE_BITS}
  %index = and i64 %number, %last
  %at.page = getelementptr <2 x i64>, ptr addrspace(1) %entries, i64 %index
  %of.page = load <2 x i64>, ptr addrspace(1) %at.page, align 16, !invariant.load !{}
  ret <2 x i64> %of.page
}
