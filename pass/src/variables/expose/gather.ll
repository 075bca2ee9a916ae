; Each thread copies one piece, { source, offset, size }, into the buffer:
; by words if all three are multiples of eight, else by bytes.

{declaration}
declare i32 @{block}()
declare i32 @{thread}()

define {convention} void @{name}(ptr addrspace(1) %pieces, i64 %count, ptr addrspace(1) %buffer) nounwind {attributes} {
entry:
  %block = call i32 @{block}()
  %thread = call i32 @{thread}()
  %first = mul i32 %block, {threads}
  %narrow = add i32 %first, %thread
  %index = zext i32 %narrow to i64
  %busy = icmp ult i64 %index, %count
  br i1 %busy, label %start, label %exit

start:
  %piece = getelementptr [3 x i64], ptr addrspace(1) %pieces, i64 %index
  %fields = load [3 x i64], ptr addrspace(1) %piece, align 8
  %address = extractvalue [3 x i64] %fields, 0
  %offset = extractvalue [3 x i64] %fields, 1
  %size = extractvalue [3 x i64] %fields, 2
  %is.in.table = icmp ult i64 %address, {below}
  %in.table = getelementptr i8, ptr addrspace(1) {table}, i64 %address
  %elsewhere = inttoptr i64 %address to ptr addrspace(1)
  %source = select i1 %is.in.table, ptr addrspace(1) %in.table, ptr addrspace(1) %elsewhere
  %target = getelementptr i8, ptr addrspace(1) %buffer, i64 %offset
  %both = or i64 %address, %offset
  %all = or i64 %both, %size
  %odd = and i64 %all, 7
  %aligned = icmp eq i64 %odd, 0
  br i1 %aligned, label %words, label %bytes

words:
  %w = phi i64 [ 0, %start ], [ %w.next, %words ]
  %w.from = getelementptr i8, ptr addrspace(1) %source, i64 %w
  %w.to = getelementptr i8, ptr addrspace(1) %target, i64 %w
  %word = load i64, ptr addrspace(1) %w.from, align 8
  store i64 %word, ptr addrspace(1) %w.to, align 8
  %w.next = add i64 %w, 8
  %w.more = icmp ult i64 %w.next, %size
  br i1 %w.more, label %words, label %exit

bytes:
  %b = phi i64 [ 0, %start ], [ %b.next, %bytes ]
  %b.from = getelementptr i8, ptr addrspace(1) %source, i64 %b
  %b.to = getelementptr i8, ptr addrspace(1) %target, i64 %b
  %byte = load i8, ptr addrspace(1) %b.from
  store i8 %byte, ptr addrspace(1) %b.to
  %b.next = add i64 %b, 1
  %b.more = icmp ult i64 %b.next, %size
  br i1 %b.more, label %bytes, label %exit

exit:
  ret void
}
