/* The names of this machine's system calls. */
#pragma once

#include <stdbool.h>

/* NULL for a negative number, or one that is newer than sdt's build. Only x86 has two tables. */
const char *syscall_name(long number, bool is_i386);
