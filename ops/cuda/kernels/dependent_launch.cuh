// From Hopper on, a kernel may start while the one before it still runs.
#pragma once

__device__ inline void let_next_kernel_start() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// Only a kernel that calls this is ever started early. It must do so before it touches a tensor.
__device__ inline void wait_for_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

__device__ inline void follow_previous_kernel() {
  let_next_kernel_start();
  wait_for_previous_kernel();
}
