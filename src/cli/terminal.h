/* The whole screen of the terminal on standard output, given back however sdt ends. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

struct terminal;

/* Whether standard input and output are a terminal with a screen, and sdt is in its foreground. */
bool terminal_is_usable(void);

struct sdt_error *terminal_open(struct terminal **terminal);
void terminal_close(struct terminal *terminal);
DEFINE_AUTO_PTR(terminal, terminal_close)
