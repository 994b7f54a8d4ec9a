; Code for version 1 of the C ABI, from autodiff-compile --emit=llvm. It gives row i of x @ y.
; ModuleID = 'autodiff'
source_filename = "autodiff"

@runtime.data.6 = private constant [15 x i64] [i64 3, i64 1, i64 8, i64 2, i64 -9223372036854775808, i64 2, i64 8, i64 2, i64 2, i64 2, i64 4, i64 0, i64 8, i64 1, i64 2]
@runtime.data.5 = private constant [13 x i8] c"sum.mlir:1:1\00"
@runtime.data.4 = private constant [60 x i8] c"'autodiff.gather' op index {} is out of range for extent {}\00"
@runtime.data.3 = private constant [13 x i8] c"sum.mlir:3:8\00"
@runtime.data.2 = private constant [1 x i64] [i64 2]
@runtime.data.1 = private constant [13 x i8] c"sum.mlir:2:8\00"

declare i32 @autodiffRtInvoke(ptr, ptr, ptr, ptr, ptr, ptr)

; Function Attrs: nounwind
define i32 @autodiff_f(ptr %0, ptr %1, ptr %2) #0 {
  %4 = call i32 @autodiffRtInvoke(ptr %0, ptr nonnull @entry.f.start, ptr nonnull @runtime.data.5, ptr nonnull @runtime.data.6, ptr %1, ptr %2) #2
  ret i32 %4
}

; Function Attrs: nounwind
define internal void @entry.f.start(ptr %0, ptr %1) #0 {
  %3 = alloca { i64, i64 }, align 8
  %4 = alloca { i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64 }, align 8
  %5 = alloca { i64, i64 }, align 8
  %6 = getelementptr i8, ptr %0, i64 24
  %7 = load i64, ptr %6, align 4
  %8 = load ptr, ptr %0, align 8
  %9 = getelementptr i8, ptr %0, i64 152
  %10 = load ptr, ptr %9, align 8
  %11 = getelementptr i8, ptr %0, i64 304
  %12 = load ptr, ptr %11, align 8
  call void @llvm.lifetime.start.p0(ptr nonnull %3)
  call void @llvm.lifetime.start.p0(ptr nonnull %4)
  call void @llvm.lifetime.start.p0(ptr nonnull %5)
  store i64 %7, ptr %5, align 4
  %13 = getelementptr inbounds nuw i8, ptr %5, i64 8
  store i64 2, ptr %13, align 4
  %14 = call ptr @autodiffRtAllocate(ptr nonnull @runtime.data.1, i64 8, ptr nonnull %5, i64 2) #2
  %15 = icmp eq ptr %14, null
  br i1 %15, label %58, label %16, !prof !1

16:                                               ; preds = %2
  %17 = shl i64 %7, 1
  store i64 %7, ptr %4, align 4
  %18 = getelementptr inbounds nuw i8, ptr %4, i64 8
  store i64 2, ptr %18, align 4
  %19 = getelementptr inbounds nuw i8, ptr %4, i64 16
  store i64 0, ptr %19, align 4
  %20 = getelementptr inbounds nuw i8, ptr %4, i64 24
  store i64 2, ptr %20, align 4
  %21 = getelementptr inbounds nuw i8, ptr %4, i64 32
  store i64 2, ptr %21, align 4
  %22 = getelementptr inbounds nuw i8, ptr %4, i64 40
  store i64 1, ptr %22, align 4
  %23 = getelementptr inbounds nuw i8, ptr %4, i64 48
  store i64 2, ptr %23, align 4
  %24 = getelementptr inbounds nuw i8, ptr %4, i64 56
  store i64 0, ptr %24, align 4
  %25 = getelementptr inbounds nuw i8, ptr %4, i64 64
  store i64 2, ptr %25, align 4
  %26 = getelementptr inbounds nuw i8, ptr %4, i64 72
  store i64 0, ptr %26, align 4
  %27 = getelementptr inbounds nuw i8, ptr %4, i64 80
  store i64 1, ptr %27, align 4
  %28 = getelementptr inbounds nuw i8, ptr %4, i64 88
  store i64 1, ptr %28, align 4
  call void @autodiffRtContract(i32 8, ptr %8, ptr %10, ptr nonnull %14, ptr nonnull %4, i64 3, i64 %17) #2
  %29 = call i8 @autodiffRtFailed() #2
  %30 = trunc i8 %29 to i1
  br i1 %30, label %58, label %31, !prof !1

31:                                               ; preds = %16
  call void @autodiffRtRelease(ptr null) #2
  call void @autodiffRtRelease(ptr null) #2
  %32 = load i64, ptr %12, align 4
  call void @autodiffRtRelease(ptr null) #2
  %33 = icmp slt i64 %32, 0
  %34 = select i1 %33, i64 %7, i64 0
  %35 = add i64 %32, %34
  %36 = icmp ult i64 %35, %7
  %37 = call ptr @autodiffRtAllocate(ptr nonnull @runtime.data.3, i64 8, ptr nonnull @runtime.data.2, i64 1) #2
  %38 = icmp eq ptr %37, null
  br i1 %38, label %58, label %39, !prof !1

39:                                               ; preds = %31
  %40 = insertvalue { ptr, ptr, i64, [1 x i64], [1 x i64] } poison, ptr %37, 0
  %41 = insertvalue { ptr, ptr, i64, [1 x i64], [1 x i64] } %40, ptr %37, 1
  %42 = insertvalue { ptr, ptr, i64, [1 x i64], [1 x i64] } %41, i64 0, 2
  %43 = insertvalue { ptr, ptr, i64, [1 x i64], [1 x i64] } %42, i64 2, 3, 0
  %44 = insertvalue { ptr, ptr, i64, [1 x i64], [1 x i64] } %43, i64 1, 4, 0
  %.idx = shl i64 %35, 4
  %45 = getelementptr i8, ptr %14, i64 %.idx
  br label %46

46:                                               ; preds = %52, %39
  %47 = phi i64 [ %56, %52 ], [ 0, %39 ]
  %48 = icmp slt i64 %47, 2
  br i1 %48, label %49, label %57

49:                                               ; preds = %46
  br i1 %36, label %52, label %50, !prof !2

50:                                               ; preds = %49
  store i64 %32, ptr %3, align 4
  %51 = getelementptr inbounds nuw i8, ptr %3, i64 8
  store i64 %7, ptr %51, align 4
  call void @autodiffRtFail(ptr nonnull @runtime.data.3, ptr nonnull @runtime.data.4, ptr nonnull %3, i64 2) #2
  br label %58

52:                                               ; preds = %49
  %53 = getelementptr double, ptr %45, i64 %47
  %54 = load double, ptr %53, align 8
  %55 = getelementptr inbounds nuw double, ptr %37, i64 %47
  store double %54, ptr %55, align 8
  %56 = add i64 %47, 1
  br label %46

57:                                               ; preds = %46
  call void @autodiffRtRelease(ptr nonnull %14) #2
  call void @llvm.lifetime.end.p0(ptr nonnull %3)
  call void @llvm.lifetime.end.p0(ptr nonnull %4)
  call void @llvm.lifetime.end.p0(ptr nonnull %5)
  br label %entry.f.exit

58:                                               ; preds = %50, %31, %16, %2
  call void @llvm.lifetime.end.p0(ptr nonnull %3)
  call void @llvm.lifetime.end.p0(ptr nonnull %4)
  call void @llvm.lifetime.end.p0(ptr nonnull %5)
  br label %entry.f.exit

entry.f.exit:                                     ; preds = %58, %57
  %59 = phi { ptr, ptr, i64, [1 x i64], [1 x i64] } [ %44, %57 ], [ poison, %58 ]
  %60 = extractvalue { ptr, ptr, i64, [1 x i64], [1 x i64] } %59, 1
  store ptr %60, ptr %1, align 8
  %61 = extractvalue { ptr, ptr, i64, [1 x i64], [1 x i64] } %59, 0
  %62 = getelementptr i8, ptr %1, i64 8
  store ptr %61, ptr %62, align 8
  %63 = extractvalue { ptr, ptr, i64, [1 x i64], [1 x i64] } %59, 3, 0
  %64 = getelementptr i8, ptr %1, i64 24
  store i64 %63, ptr %64, align 4
  ret void
}

declare i8 @autodiffRtFailed()

declare void @autodiffRtFail(ptr, ptr, ptr, i64)

declare void @autodiffRtRelease(ptr)

declare void @autodiffRtContract(i32, ptr, ptr, ptr, ptr, i64, i64)

declare ptr @autodiffRtAllocate(ptr, i64, ptr, i64)

; Function Attrs: nocallback nofree nosync nounwind willreturn memory(argmem: readwrite)
declare void @llvm.lifetime.start.p0(ptr captures(none)) #1

; Function Attrs: nocallback nofree nosync nounwind willreturn memory(argmem: readwrite)
declare void @llvm.lifetime.end.p0(ptr captures(none)) #1

attributes #0 = { nounwind "prefer-vector-width"="512" "probe-stack"="inline-asm" }
attributes #1 = { nocallback nofree nosync nounwind willreturn memory(argmem: readwrite) }
attributes #2 = { nounwind }

!llvm.module.flags = !{!0}

!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = !{!"branch_weights", i32 1, i32 2000}
!2 = !{!"branch_weights", i32 2000, i32 1}
