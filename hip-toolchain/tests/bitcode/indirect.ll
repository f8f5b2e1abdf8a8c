target triple = "amdgcn-amd-amdhsa"

declare i32 @declared()

; %callee is the first value after the symbols, so a reader that counts one value too few sees a
; direct call.
define void @caller(ptr %callee, ptr %p, float %x) {
entry:
  %a = alloca i32, addrspace(5)
  %b = load i32, ptr %p
  %c = getelementptr i32, ptr %p, i32 %b
  %d = load atomic i32, ptr %c monotonic, align 4
  %e = atomicrmw add ptr %p, i32 %d monotonic
  %f = cmpxchg ptr %p, i32 %d, i32 %e monotonic monotonic
  %g = extractvalue { i32, i1 } %f, 0
  %h = insertvalue { i32, i1 } %f, i32 %g, 0
  %i = insertelement <2 x i32> undef, i32 %g, i32 0
  %j = shufflevector <2 x i32> %i, <2 x i32> %i, <2 x i32> zeroinitializer
  %k = extractelement <2 x i32> %j, i32 1
  %l = fneg float %x
  %m = fptosi float %l to i32
  %n = add i32 %k, %m
  %o = freeze i32 %n
  %q = call i32 @declared()
  %r = icmp eq i32 %o, %q
  %s = select i1 %r, i32 %o, i32 %q
  br label %next
next:
  %t = phi i32 [%s, %entry]
  call void %callee()
  ret void
}
