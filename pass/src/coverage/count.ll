; Stands for "add a step to this counter" until inlining is done. It must run
; exactly as often as written, but should cost the optimiser no other freedom.

declare void @__devshadow_count(i32, i64) nocallback nofree nomerge nosync nounwind willreturn memory(inaccessiblemem: readwrite) "call-inline-cost"="0"

; The linker brings a declaration along only if something uses it.
@__devshadow_count_user = constant ptr @__devshadow_count
