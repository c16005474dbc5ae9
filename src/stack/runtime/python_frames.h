/*
 * How CPython's frames get from the kernel to sdt. A code object may be freed, or its process gone,
 * long before sdt could look at it, so the BPF program copies all that names a frame. This file is
 * compiled for both sides.
 */
#pragma once

#include <linux/types.h>

#define PYTHON_PROCESSES_MAX 16384
#define PYTHON_THREADS_MAX 4096
/* Of all frames of one stack together, and of one name or path. */
#define PYTHON_BYTES_MAX 65536
#define PYTHON_TEXT_MAX 1024

/*
 * A fork keeps these two addresses and an exec changes them, as with the interpreter's own. With a
 * `stack_start` of 0 it stands for every process of one program, and the other addresses, here and
 * in the layout, count from the start of its code.
 */
struct python_process {
	__u64 stack_start, code_end;
};

/* Where things are in one process. The small numbers are offsets of CPython's members. */
struct python_layout {
	__u64 interpreters; /* the address of the pointer to the newest */
	__u64 code;	    /* any address in the interpreter's machine code */
	__u16 minor;	    /* 11 for Python 3.11 */
	__u16 interpreter_next, interpreter_threads;
	__u16 thread_next, thread_id, thread_frame;
	__u16 frame_previous, frame_code, frame_instruction;
	__u16 frame_entry; /* `is_entry` in 3.11, and `owner` later */
	__u16 code_name, code_file, code_lines, code_first_line, code_instructions;
	__u16 ascii_size, compact_size; /* of a PyASCIIObject, and a PyCompactUnicodeObject */
};

enum python_part {
	PYTHON_NAME,
	PYTHON_FILE,
	PYTHON_LINES, /* co_linetable */
	PYTHON_PARTS,
};

/* Its parts follow it, and the next frame starts on a word. The innermost frame comes first. */
struct python_frame {
	/*
	 * One C function runs many Python frames. In the outermost of those, this is the address
	 * of a variable of that function, and so tells their place among the native frames.
	 */
	__u64 entry;
	__s32 first_line;  /* 0 in a frame that the interpreter made for its own use */
	__s32 instruction; /* its offset in bytes */
	__u16 sizes[PYTHON_PARTS];
	__u8 widths[2]; /* the bytes of a character in the name, and in the file */
};

/* The frames follow it. */
struct python_stack {
	__u64 code;	/* as in the layout */
	__u64 is_whole; /* else the next frame could not be read, or had no room */
};
