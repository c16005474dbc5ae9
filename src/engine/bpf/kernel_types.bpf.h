/*
 * The fields of the kernel's types that the programs read. libbpf finds each by its name in the
 * running kernel's own description of its types. It ignores a suffix such as "___x86".
 */
#pragma once

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct list_head {
	struct list_head *next;
};

struct perf_event_attr {
	unsigned long long config2;
};

struct perf_event {
	struct list_head event_entry;
	struct perf_event_attr attr;
};

struct perf_event_context {
	struct list_head event_list;
	int nr_events;
};

struct vm_area_struct {
	unsigned long vm_flags;
};

struct task_struct {
	int pid, tgid;
	unsigned int in_iowait : 1;
	void *stack;
	struct perf_event_context *perf_event_ctxp;
};

struct thread_info___x86 {
	unsigned int status;
};

struct task_struct___x86 {
	struct thread_info___x86 thread_info;
};

struct pt_regs___x86 {
	unsigned long orig_ax;
};

struct pt_regs___arm64 {
	int syscallno;
};

#pragma clang attribute pop
