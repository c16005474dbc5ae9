/* The files of a rotated recording: FILE is the newest, and FILE.1, FILE.2, ... came before it. */
#pragma once

#include "trace/destination.h"

/*
 * Before a new recording. The parts of the one that is there become FILE.old.N, beside its
 * FILE.old, in place of those of the one before. If the new one `rotates`, any other FILE.N becomes
 * FILE.N.old.
 */
struct sdt_error *parts_retire(const struct destination *destination, bool rotates);
