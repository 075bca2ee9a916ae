; for (row = rows; row != end; ++row)
;   if (row->symbol)
;     __XRegisterVar(handle, row->shadow, row->symbol, row->symbol, 0, row->size, row->constant, 0);

declare void @__{x}RegisterVar(ptr, ptr, ptr, ptr, i32, i64, i32, i32)

define void @__devshadow_register_rows(ptr %handle, ptr %rows, ptr %end) nounwind {
entry:
  br label %load

load:
  %row = phi ptr [ %rows, %entry ], [ %next, %advance ]
  %symbol.at = getelementptr i8, ptr %row, i64 {symbol}
  %symbol = load ptr, ptr %symbol.at
  %skip = icmp eq ptr %symbol, null
  br i1 %skip, label %advance, label %register

register:
  %shadow.at = getelementptr i8, ptr %row, i64 {shadow}
  %shadow = load ptr, ptr %shadow.at
  %size.at = getelementptr i8, ptr %row, i64 {size}
  %size = load i64, ptr %size.at
  %flag.at = getelementptr i8, ptr %row, i64 {constant}
  %flag = load i64, ptr %flag.at
  %constant = trunc i64 %flag to i32
  call void @__{x}RegisterVar(ptr %handle, ptr %shadow, ptr %symbol, ptr %symbol, i32 0, i64 %size, i32 %constant, i32 0)
  br label %advance

advance:
  %next = getelementptr i8, ptr %row, i64 {next}
  %done = icmp eq ptr %next, %end
  br i1 %done, label %exit, label %load

exit:
  ret void
}
