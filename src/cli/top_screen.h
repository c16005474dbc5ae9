/* sdt top on a terminal: the screen and its keys. */
#pragma once

#include "views/top.h"

struct top_screen;

struct sdt_error *top_screen_open(struct top_screen **screen);
/* Gives the terminal back, and says the messages that came meanwhile. */
void top_screen_close(struct top_screen *screen);
DEFINE_AUTO_PTR(top_screen, top_screen_close)

/* Takes over the interval. */
void top_screen_show(struct top_screen *screen, struct top_interval *interval);
/* Shows a message, which would be lost if it were printed now. */
void top_screen_say(struct top_screen *screen, enum notice_level level, const char *text);
/* Obeys the keys that were pressed, and a new size. Returns false if the user wants to quit. */
bool top_screen_listen(struct top_screen *screen);
