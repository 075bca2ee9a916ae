; A GPU triple is understood or refused by name. With nothing to expose, any is left alone.
; RUN: not %opt -mtriple=nvptx64-unknown-unknown -passes=devshadow %s 2>&1 | FileCheck %s -DTARGET=nvptx64-unknown-unknown
; RUN: not %opt -mtriple=amdgcn-amd-amdpal -passes=devshadow %s 2>&1 | FileCheck %s -DTARGET=amdgcn-amd-amdpal
; RUN: %opt -mtriple=amdgcn-amd-amdpal -passes='devshadow<exclude=hits>' %s | not grep devshadow_
; CHECK: error: devshadow: `hits` cannot be exposed in code for `[[TARGET]]`

@hits = internal addrspace(1) global i64 0
