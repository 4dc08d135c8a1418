// On the CPU, one kernel ends before the next starts.
inline void let_next_kernel_start() {}
inline void wait_for_previous_kernel() {}
inline void follow_previous_kernel() {}
