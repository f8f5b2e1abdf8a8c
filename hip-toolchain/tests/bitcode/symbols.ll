target triple = "amdgcn-amd-amdhsa"

@device = addrspace(1) externally_initialized global i32 0
@constant = addrspace(4) externally_initialized constant i32 1
@counter = internal addrspace(1) global i32 0
@text = private unnamed_addr addrspace(4) constant [3 x i8] c"hi\00"
@tile = internal addrspace(3) global [4 x float] undef
@template = linkonce_odr local_unnamed_addr addrspace(1) global i32 0
@elsewhere = external addrspace(1) global i32
@used = internal global [3 x ptr] [ptr @declared, ptr @kernel, ptr @hook]

@alias = unnamed_addr alias void (), ptr @hook

define amdgpu_kernel void @kernel(ptr addrspace(1) %out, float %x) {
  %a = call fast float @declared(float %x)
  %b = fadd float %a, 2.0
  %c = fptosi float %b to i32
  %d = call i32 asm "v_mov_b32 $0, $1", "=v,v"(i32 %c)
  store i32 %d, ptr addrspace(1) %out
  fence seq_cst
  switch i32 %d, label %done [i32 0, label %never]
never:
  unreachable
done:
  ; The alias is the module's last symbol, so a reader that counts one value too many sees a pointer.
  call void @alias()
  ret void
}

define weak void @hook() local_unnamed_addr {
  ret void
}

declare float @declared(float)

define available_externally void @for_inlining() {
  ret void
}

!llvm.module.flags = !{!0, !1}
!0 = !{i32 1, !"wchar_size", i32 4}
!1 = !{i32 1, !"amdhsa_code_object_version", i32 500}
