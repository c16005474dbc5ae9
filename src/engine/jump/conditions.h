/* What the jump engine needs of the installation, the kernel and the command. */
#pragma once

#include "base/error.h"

/* Gives the path of the library, which the caller frees, or says why the engine cannot run. */
struct sdt_error *jump_check_machine(char **library);
/* Fails if the library could not enter this program, or not safely. */
struct sdt_error *jump_check_program(const char *path, uid_t user);
